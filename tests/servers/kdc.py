"""A real MIT KDC on loopback, with the keys of a secured Hadoop and of its users."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from jvm import free_ports

REALM = "SIFTFS.TEST"
KEYTABS = {"servers": ["hadoop/localhost", "HTTP/localhost"], "etl": ["etl"], "guest": ["guest"]}
SERVER, WEB = (f"{name}@{REALM}" for name in KEYTABS["servers"])


@dataclass
class Kdc:
    folder: Path

    def keytab(self, name: str) -> Path:
        return self.folder / f"{name}.keytab"

    def environment(self, cache: str = "none") -> dict[str, str]:
        """For a client, whose tickets are in the cache of that name."""
        return {
            "KRB5_CONFIG": str(self.folder / "krb5.conf"),
            "KRB5_KDC_PROFILE": str(self.folder / "kdc.conf"),
            "KRB5CCNAME": f"FILE:{self.folder}/{cache}.tickets",
            "KRB5_CLIENT_KTNAME": str(self.keytab("none")),
        }

    def run(self, *command: str, cache: str = "none") -> None:
        environment = {
            **os.environ,
            **self.environment(cache),
            "PATH": f"{os.environ['PATH']}:/usr/sbin",
        }
        subprocess.run(command, env=environment, check=True, capture_output=True, timeout=60)

    def log_in(self, user: str) -> dict[str, str]:
        self.run("kinit", "-kt", str(self.keytab(user)), user, cache=user)
        return self.environment(user)

    @property
    def java_options(self) -> list[str]:
        return [f"-Djava.security.krb5.conf={self.folder}/krb5.conf"]


@contextmanager
def kdc_server(folder: Path) -> Iterator[Kdc]:
    (port,) = free_ports(1)
    kdc, address = Kdc(folder), f"127.0.0.1:{port}"
    (folder / "krb5.conf").write_text(
        f"[libdefaults]\ndefault_realm = {REALM}\nudp_preference_limit = 1\nrdns = false\n"
        "dns_lookup_kdc = false\ndns_lookup_realm = false\ndns_canonicalize_hostname = false\n"
        f'qualify_shortname = ""\n[realms]\n{REALM} = {{\nkdc = {address}\n}}\n'
    )
    (folder / "kdc.conf").write_text(
        f"[realms]\n{REALM} = {{\nkdc_listen = {address}\nkdc_tcp_listen = {address}\n"
        f"database_name = {folder}/principals\nkey_stash_file = {folder}/stash\n}}\n"
        f"[logging]\nkdc = FILE:{folder}/log\n"
    )
    kdc.run("kdb5_util", "create", "-s", "-P", "master")
    for keytab, principals in KEYTABS.items():
        for principal in principals:
            kdc.run("kadmin.local", "addprinc", "-randkey", principal)
            kdc.run("kadmin.local", "ktadd", "-k", str(kdc.keytab(keytab)), principal)
    (folder / "log").touch()
    with subprocess.Popen(["/usr/sbin/krb5kdc", "-n"], env=kdc.environment()) as process:
        try:
            while "commencing operation" not in (folder / "log").read_text():
                assert process.poll() is None
                time.sleep(0.02)
            yield kdc
        finally:
            process.kill()
