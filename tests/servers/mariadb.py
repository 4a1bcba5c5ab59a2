"""A private MariaDB: `with MariaDB() as server: server.sql("SELECT 1")`."""

import shutil
import signal

from process import Server

SMALL = ["--innodb-log-file-size=32M", "--innodb-flush-log-at-trx-commit=2"]


class MariaDB(Server):
    scheme = "mysql"
    stop_signal = signal.SIGKILL

    def initialize(self) -> None:
        self.prepare(
            "mariadb-install-db",
            "--no-defaults",
            f"--datadir={self.folder}/data",
            f"--tmpdir={self.folder}",
            *["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"],
            *SMALL,
        )

    def command(self) -> list[str]:
        settings = {
            "datadir": self.folder / "data",
            "tmpdir": self.folder,
            "socket": self.folder / "socket",
            "bind-address": "127.0.0.1",
            "port": self.port,
            "ssl-cert": self.ca_file,
            "ssl-key": self.folder / "server.key",
        }
        return [
            shutil.which("mariadbd") or "/usr/sbin/mariadbd",
            *["--no-defaults", "--skip-name-resolve", *SMALL],
            *(f"--{k}={v}" for k, v in settings.items()),
        ]

    def client(self, admin: bool = False) -> list[str]:
        return [
            *["mariadb", "--no-defaults", "--batch", "--raw", "--skip-column-names", "--user=root"],
            "--default-character-set=utf8mb4",
            f"--socket={self.folder}/socket",
            *([] if admin else [self.database]),
        ]

    def grant(self) -> None:
        password = self.password.replace("'", "''")
        self.sql(
            "DELETE FROM mysql.global_priv WHERE user = 'root' AND host <> 'localhost';"
            f"FLUSH PRIVILEGES; CREATE USER {self.user}@'127.0.0.1' IDENTIFIED BY '{password}'",
            admin=True,
        )

    def empty_database(self) -> None:
        name = self.database
        self.sql(
            f"DROP DATABASE IF EXISTS {name}; CREATE DATABASE {name} CHARACTER SET utf8mb4;"
            f"GRANT ALL ON {name}.* TO {self.user}@'127.0.0.1'",
            admin=True,
        )

    def crash(self) -> None:
        self.stop(signal.SIGKILL)
