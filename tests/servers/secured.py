"""HDFS and HBase as they run with Kerberos, for their clients and among themselves."""

import urllib.error
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hbase import hbase_settings
from hdfs import CLIENT_SETTINGS
from jvm import free_ports, java_server, request, tell, write_site
from kdc import SERVER, WEB, Kdc


def asks_for_a_login(url: str) -> None:
    try:
        request("GET", url)
    except urllib.error.HTTPError as refusal:
        if refusal.code != 401:
            raise
    else:
        raise RuntimeError(f"{url} is not secured")


def core_settings(kdc: Kdc) -> dict[str, object]:
    return {
        "hadoop.security.authentication": "kerberos",
        "hadoop.http.authentication.type": "kerberos",
        "hadoop.http.authentication.kerberos.principal": WEB,
        "hadoop.http.authentication.kerberos.keytab": kdc.keytab("servers"),
        "hadoop.proxyuser.hadoop.hosts": "*",
        "hadoop.proxyuser.hadoop.users": "*",
    }


@contextmanager
def secured_hdfs(folder: Path, kdc: Kdc) -> Iterator[int]:
    """Gives the NameNode's web port."""
    port, rpc_port = free_ports(2)
    settings: dict[str, object] = {
        "dfs.block.access.token.enable": "true",
        "dfs.datanode.hostname": "localhost",
        "dfs.web.authentication.kerberos.principal": WEB,
        "dfs.web.authentication.kerberos.keytab": kdc.keytab("servers"),
        "ignore.secure.ports.for.testing": "true",
    }
    for role in ("namenode", "datanode"):
        settings[f"dfs.{role}.kerberos.principal"] = SERVER
        settings[f"dfs.{role}.keytab.file"] = kdc.keytab("servers")
    write_site(folder / "hdfs-site.xml", settings | CLIENT_SETTINGS)
    write_site(folder / "core-site.xml", core_settings(kdc))
    arguments = [str(folder / "data"), str(port), str(rpc_port)]
    url = f"http://127.0.0.1:{port}/webhdfs/v1/?op=LISTSTATUS"
    with java_server(
        "hdfs", folder, arguments, lambda: asks_for_a_login(url), kdc.java_options
    ) as java:
        tell(java, "sync", "ready", "")
        yield port


@contextmanager
def secured_hbase(folder: Path, kdc: Kdc) -> Iterator[int]:
    """Gives the gateway's port."""
    port, zookeeper = free_ports(2)
    settings = hbase_settings(folder, port, zookeeper) | {
        "hbase.security.authentication": "kerberos",
        "hbase.rest.authentication.type": "kerberos",
        "hbase.rest.authentication.kerberos.principal": WEB,
        "hbase.rest.authentication.kerberos.keytab": kdc.keytab("servers"),
        "hbase.rest.support.proxyuser": "true",
    }
    for role in ("master", "regionserver", "rest"):
        settings[f"hbase.{role}.kerberos.principal"] = SERVER
        settings[f"hbase.{role}.keytab.file"] = kdc.keytab("servers")
    write_site(folder / "hbase-site.xml", settings)
    write_site(folder / "core-site.xml", core_settings(kdc))
    url = f"http://127.0.0.1:{port}/namespaces"
    with java_server("hbase", folder, [], lambda: asks_for_a_login(url), kdc.java_options) as java:
        tell(java, "create", "ready", "d", "m")
        yield port
