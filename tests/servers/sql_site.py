"""A site whose source `db` is a new, empty database, also reached through a relay as `far`."""

from relay import Relay
from site_with_sources import Site


class SqlSite(Site):
    def __init__(self, folder, server):
        super().__init__(folder)
        self.server, self.sql = server, server.sql
        self.is_postgres = server.scheme == "postgresql"
        self.relay = Relay(server.port)
        self.set_far()

    def set_far(self, sslmode="disable", **keys):
        url = f"{self.server.url(port=self.relay.port)}?sslmode={sslmode}"
        self.configure(self.server.section("db") + self.server.section("far", url, **keys))

    def pick(self, postgres, mariadb):
        return postgres if self.is_postgres else mariadb

    def fill(self, table, count):
        """Makes rows of `id` and `pad`, which the server has counted."""
        numbers = self.pick(f"generate_series(1, {count}) seq", f"seq_1_to_{count}")
        self.sql(
            f"CREATE TABLE {table} (id int PRIMARY KEY, pad varchar(40));"
            f"INSERT INTO {table} SELECT seq, concat('padding of row ', seq) FROM {numbers};"
            f"ANALYZE {self.pick('', 'TABLE')} {table}"
        )

    def tables(self):
        schema = self.pick("current_schema", "database()")
        found = f"SELECT table_name FROM information_schema.tables WHERE table_schema = {schema}"
        return {name for (name,) in self.sql(found)} - {"_siftfs_writes"}
