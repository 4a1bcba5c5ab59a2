"""A real HBase and its REST gateway on loopback, and a client that shares no code with siftfs."""

import json
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jvm import free_ports, java_server, request, tell, write_site

JSON = {"Accept": "application/json", "Content-Type": "application/json"}


@dataclass
class Hbase:
    port: int
    java: "subprocess.Popen[str]"

    @property
    def url(self) -> str:
        """What a sources file says for this server."""
        return f"hbase+http://127.0.0.1:{self.port}"

    def call(self, method: str, path: str, body: object = None) -> Any:
        sent = None if body is None else json.dumps(body).encode()
        reply = request(method, f"http://127.0.0.1:{self.port}/{path}", sent, JSON)
        return json.loads(reply) if reply else None

    def tables(self) -> list[str]:
        return [table["name"] for table in self.call("GET", "")["table"]]

    def create(self, table: str, *families: str, **attributes: str) -> None:
        schema = [{"name": family, **attributes} for family in families]
        self.call("PUT", f"{table}/schema", {"name": table, "ColumnSchema": schema})

    def create_split(self, table: str, family: str, splits: Sequence[str]) -> None:
        """A table with one more region than there are keys in `splits`."""
        tell(self.java, "create", table, family, *splits)

    def describe(self, table: str) -> str:
        """The regions and every setting, also those that the gateway does not show."""
        return tell(self.java, "describe", table)

    def put(self, table: str, rows: Mapping[bytes, Mapping[bytes, bytes]], **more: int) -> None:
        cell_set = [
            {
                "key": _encode(key),
                "Cell": [
                    {"column": _encode(name), "$": _encode(row[name]), **more} for name in row
                ],
            }
            for key, row in rows.items()
        ]
        self.call("PUT", f"{table}/rows", {"Row": cell_set})

    def rows(self, table: str) -> dict[bytes, dict[bytes, bytes]]:
        """The newest value of every cell."""
        return {
            b64decode(row["key"]): {b64decode(c["column"]): b64decode(c["$"]) for c in row["Cell"]}
            for row in self.call("GET", f"{table}/*?maxversions=1")["Row"]
        }


def _encode(raw: bytes) -> str:
    return b64encode(raw).decode()


def hbase_settings(folder: Path, port: int, zookeeper: int) -> dict[str, object]:
    settings: dict[str, object] = {
        "hbase.tmp.dir": folder,
        "hbase.cluster.distributed": "false",
        "hbase.unsafe.stream.capability.enforce": "false",
        "hbase.wal.provider": "filesystem",
        "hbase.zookeeper.quorum": "127.0.0.1",
        "hbase.zookeeper.property.clientPort": zookeeper,
        "hbase.zookeeper.property.clientPortAddress": "127.0.0.1",
        "hbase.master.hostname": "localhost",
        "hbase.unsafe.regionserver.hostname": "localhost",
        "hbase.master.wait.on.regionservers.timeout": 100,
        "hbase.master.wait.on.regionservers.interval": 100,
        "hbase.procedure.remote.dispatcher.delay.msec": 1,
        "hbase.assignment.dispatch.wait.msec": 1,
        "hbase.client.pause": 20,
        "hbase.rest.host": "127.0.0.1",
        "hbase.rest.port": port,
        "hbase.rest.info.port": -1,
    }
    for role in ("master", "regionserver"):
        settings[f"hbase.{role}.ipc.address"] = "127.0.0.1"
        settings[f"hbase.{role}.port"] = 0
        settings[f"hbase.{role}.info.port"] = -1
    return settings


@contextmanager
def hbase_server(folder: Path) -> Iterator[Hbase]:
    """Keeps its data in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    port, zookeeper = free_ports(2)
    write_site(folder / "hbase-site.xml", hbase_settings(folder, port, zookeeper))
    listing = f"http://127.0.0.1:{port}/namespaces"
    with java_server("hbase", folder, [], lambda: request("GET", listing, None, JSON)) as java:
        yield Hbase(port, java)
