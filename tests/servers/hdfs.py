"""A real HDFS on loopback, and a client for it that shares no code with siftfs."""

import json
import string
import urllib.error
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jvm import free_ports, java_server, request, write_site

USER = "etl"
LISTING_PAGE = 5
BLOCK_BYTES = 1 << 20


@dataclass
class Hdfs:
    port: int

    def url(self, path: str = "", user: str = USER) -> str:
        """What a sources file says for this folder."""
        return f"webhdfs://{user}@127.0.0.1:{self.port}/{quote(path)}"

    def call(self, method: str, path: str, op: str, **parameters: str) -> bytes:
        query = urlencode({"op": op, "user.name": USER, **parameters})
        return request(method, f"http://127.0.0.1:{self.port}/webhdfs/v1/{quote(path)}?{query}")

    def write(self, path: str, content: bytes, append: bool = False) -> None:
        method, op = ("POST", "APPEND") if append else ("PUT", "CREATE")
        place = json.loads(self.call(method, path, op, overwrite="true", noredirect="true"))
        request(
            method,
            quote(place["Location"], string.punctuation),
            content,
            {"Content-Type": "application/octet-stream"},
        )

    def read(self, path: str) -> bytes:
        return self.call("GET", path, "OPEN")

    def status(self, path: str) -> Any:
        return json.loads(self.call("GET", path, "GETFILESTATUS"))["FileStatus"]

    def names(self, path: str) -> list[str]:
        """The entries of a folder; none if it is absent."""
        try:
            listed = json.loads(self.call("GET", path, "LISTSTATUS"))
        except urllib.error.HTTPError as refusal:
            if refusal.code == 404:
                return []
            raise
        return [entry["pathSuffix"] for entry in listed["FileStatuses"]["FileStatus"]]


@contextmanager
def hdfs_server(folder: Path) -> Iterator[Hdfs]:
    """Keeps its data in `folder`. Pages and blocks are small, so that tests cross them."""
    folder.mkdir(parents=True, exist_ok=True)
    (port,) = free_ports(1)
    settings = {
        "dfs.ls.limit": LISTING_PAGE,
        "dfs.blocksize": BLOCK_BYTES,
        "dfs.replication": 1,
        "dfs.datanode.hostname": "127.0.0.1",
        "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 10,
    }
    write_site(folder / "hdfs-site.xml", settings)
    hdfs = Hdfs(port)
    arguments = [str(folder / "data"), str(port)]
    with java_server("hdfs", folder, arguments, lambda: hdfs.write("ready", b"yes")):
        yield hdfs
