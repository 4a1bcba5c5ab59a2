"""What the private database servers share: a folder, a port, a certificate and a process."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

TIMEOUT = 120
PASSWORD = "s3cret; pa%ss'word"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def make_certificate(folder: Path, name: str) -> None:
    """Writes NAME.crt and NAME.key, self-signed, for localhost and not for 127.0.0.1."""
    subprocess.run(
        ["openssl", "req", "-x509", "-nodes", "-days", "2"]
        + ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        + ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        + ["-keyout", f"{name}.key", "-out", f"{name}.crt"],
        cwd=folder,
        check=True,
        capture_output=True,
        timeout=TIMEOUT,
    )


class Server(ABC):
    """A server on loopback, with the database `shop`, which the user `etl` owns."""

    scheme: str
    stop_signal = signal.SIGTERM
    user, password, database = "etl", PASSWORD, "shop"

    def __init__(self) -> None:
        self.port = free_port()
        self.process: subprocess.Popen[bytes] | None = None
        # Neither server will run as root.
        self.account: dict[str, Any] = {}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    @abstractmethod
    def initialize(self) -> None:
        """Makes the data folder."""

    @abstractmethod
    def command(self) -> list[str]:
        """The server's command line."""

    @abstractmethod
    def client(self, admin: bool = False) -> list[str]:
        """A client that reads SQL from its input and prints tab-separated rows."""

    @abstractmethod
    def grant(self) -> None:
        """Makes the user."""

    @abstractmethod
    def empty_database(self) -> None:
        """Leaves an empty database, which the user owns, of the name that `database` now has."""

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix=f"siftfs-{self.scheme}-"))
        self.ca_file = self.folder / "server.crt"
        self.password_file = self.folder / "password"
        try:
            make_certificate(self.folder, "server")
            self.password_file.touch(0o600)
            self.password_file.write_text(self.password + "\n")
            for path in [self.folder, *self.folder.iterdir()] if self.account else []:
                os.chown(path, self.account["user"], self.account["group"])
            self.initialize()
            self.start()
            self.grant()
            self.empty_database()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *failure: object) -> None:
        try:
            self.stop(self.stop_signal)
        finally:
            shutil.rmtree(self.folder)

    def prepare(self, *command: str) -> None:
        """Runs a program as the server's user."""
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, timeout=TIMEOUT, **self.account
        )
        assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")

    def start(self) -> None:
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, stdout=output, stderr=output, **self.account
            )
        deadline = time.monotonic() + TIMEOUT
        while self.attempt("SELECT 1", admin=True).returncode:
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)

    def stop(self, how: signal.Signals) -> None:
        if self.process:
            self.process.send_signal(how)
            self.process.wait(TIMEOUT)
        self.process = None

    @abstractmethod
    def crash(self) -> None:
        """Ends the server with no shutdown. start() recovers it."""

    def attempt(self, text: str, admin: bool = False) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            self.client(admin), input=text.encode(), capture_output=True, timeout=TIMEOUT
        )

    def sql(self, text: str, admin: bool = False) -> list[list[str]]:
        """Runs statements, and returns the rows that they print, with NULL for a null."""
        done = self.attempt(text, admin)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return [line.split("\t") for line in done.stdout.decode().split("\n")[:-1]]

    def url(self, host: str = "127.0.0.1", port: int | None = None) -> str:
        return f"{self.scheme}://{self.user}@{host}:{port or self.port}/{self.database}"

    def section(self, name: str, url: str | None = None, **keys: object) -> str:
        """A writable source for a sources file."""
        keys = {"password_file": self.password_file, "writable": "yes", **keys}
        lines = [f"[{name}]", f"url = {url or self.url()}", *(f"{k} = {keys[k]}" for k in keys)]
        return "\n".join(lines) + "\n"
