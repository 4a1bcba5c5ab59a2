"""A private PostgreSQL: `with Postgres() as server: server.sql("SELECT 1")`."""

import signal
from pathlib import Path

from process import Server


def program(name: str) -> str:
    """Debian keeps the server's programs off the PATH."""
    found = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    return str(max(found, key=lambda path: float(path.parts[-3]), default=name))


class Postgres(Server):
    scheme = "postgresql"
    stop_signal = signal.SIGQUIT

    def initialize(self) -> None:
        self.prepare(
            program("initdb"),
            *["-D", "data", "-U", "admin", "-E", "UTF8", "--locale=C", "--no-sync"],
            *["--auth-local=trust", "--auth-host=scram-sha-256"],
        )

    def command(self) -> list[str]:
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": self.folder,
            "ssl": "on",
            "ssl_cert_file": self.ca_file,
            "ssl_key_file": self.folder / "server.key",
            "fsync": "off",
        }
        return [program("postgres"), "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]

    def client(self, admin: bool = False) -> list[str]:
        user, database = ("admin", "postgres") if admin else (self.user, self.database)
        return [
            program("psql"),
            *["-X", "-q", "-A", "-t", "-v", "ON_ERROR_STOP=1", "-P", "null=NULL"],
            *["-F", "\t", "-h", str(self.folder), "-p", str(self.port), "-U", user],
            f"dbname={database} client_encoding=UTF8",
        ]

    def grant(self) -> None:
        self.sql(f"CREATE USER {self.user} PASSWORD $${self.password}$$", admin=True)

    def empty_database(self) -> None:
        name = self.database
        self.attempt(f"CREATE DATABASE {name} OWNER {self.user}", admin=True)
        self.sql(
            f"ALTER DATABASE {name} RESET ALL; ALTER DATABASE {name} CONNECTION LIMIT -1", True
        )
        self.sql(f"DROP OWNED BY {self.user} CASCADE")

    def crash(self) -> None:
        self.stop(signal.SIGQUIT)
