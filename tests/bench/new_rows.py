"""What a job with `new` takes for 1% more rows, beside its first load of 10 million."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import answers
import datasets
import duckdb
from mariadb import MariaDB
from measure import time_command
from mysql import MySQL
from postgres import Postgres
from process import Server
from setting import Setting

ROWS, ADDED = 10_000_000, 100_000
COLUMNS = (
    "ts timestamp, host text, ip text, cpu decimal(4,1), "
    "mem int, user_id int, status text, msg text"
)
TO_LAKE = "into = lake/t\nout = t.parquet\npartition = day"


def numbered(first: int, end: int) -> str:
    """SQL for the readings, with ids that have gaps."""
    rows = datasets.readings(end).replace("range(", f"range({first}, ")
    return rows.replace("SELECT", "SELECT i + i // 7 AS id,", 1).replace("chr(10)", "' '")


def write_rows(folder: Path, number: int) -> Path:
    """Those of the first load, or of a later one."""
    first, end = (ROWS + (number - 1) * ADDED if number else 0), ROWS + number * ADDED
    path = folder / f"{number}.csv"
    if not path.exists():
        datasets.copy(
            numbered(first, end), path.with_suffix(".tmp"), f"FORMAT csv, HEADER {number == 0}"
        )
        path.with_suffix(".tmp").rename(path)
    return path


def measure(
    setting: Setting,
    label: str,
    stage: str,
    add: Callable[[Path, Path], None],
    server: Server | None = None,
) -> None:
    """`add` is given a file of rows, and the input folder."""
    (rows := setting.folder / "new_rows").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=setting.folder) as name:
        top, seconds = Path(name), []
        for folder in ["data", "lake", "job"]:
            (top / folder).mkdir()
        section = server.section("db", server.url() + "?sslmode=disable") if server else ""
        (top / "sources").write_text(f"[lake]\nurl = file:lake\nwritable = yes\n{section}")
        (top / "job/job").write_text(f"[load]\n{stage}\nmode = append\n")
        options = f"{setting.options},sources={top}/sources,state={top}/state"
        command = [
            setting.program,
            "run",
            "-o",
            options,
            top / "data",
            top / "job/job",
            top / "out",
        ]
        for number in range(1 + setting.repeats):
            add(write_rows(rows, number), top / "data")
            time_command("sync")
            seconds.append(time_command(*command))
        totals = "SELECT count(*), sum(id), sum(mem) FROM "
        expected = duckdb.execute(
            f"{totals} ({numbered(0, ROWS + setting.repeats * ADDED)})"
        ).fetchall()
        if server and "into = db" in stage:
            found = [tuple(map(int, server.sql(totals + "t")[0]))]
        else:
            found = duckdb.execute(f"{totals} '{top}/lake/t/*/*.parquet'").fetchall()
        answers.require(found == expected, label)
    first, later = seconds[0], min(seconds[1:])
    print(f"{label}: first load {first:.2f} s; 1% more {later * 1e3:.0f} ms; 1/{first / later:.0f}")


def append_to_log(rows: Path, data: Path) -> None:
    with rows.open("rb") as new, (data / "log.csv").open("ab") as log:
        shutil.copyfileobj(new, log)


def time_duckdb(setting: Setting) -> None:
    with tempfile.TemporaryDirectory(dir=setting.folder) as lake:
        rows, start = setting.folder / "new_rows/0.csv", time.perf_counter()
        datasets.copy(
            f"SELECT *, ts::date AS day FROM '{rows}'",
            Path(lake),
            "FORMAT parquet, PARTITION_BY day",
        )
        print(f"DuckDB, CSV to partitioned Parquet: {time.perf_counter() - start:.2f} s")


def from_server(setting: Setting, label: str, server: Server) -> None:
    def add(rows: Path, _: Path) -> None:
        is_first = rows.stem == "0"
        if isinstance(server, Postgres):
            server.sql(f"\\copy t FROM '{rows}' CSV {'HEADER' * is_first}\nVACUUM ANALYZE t")
        else:
            time_command(
                *server.client(admin=True),
                "--local-infile",
                "-e",
                f"SET GLOBAL local_infile = 1; LOAD DATA LOCAL INFILE '{rows}' "
                f"INTO TABLE {server.database}.t FIELDS TERMINATED BY ',' "
                f"OPTIONALLY ENCLOSED BY '\"' IGNORE {int(is_first)} LINES; "
                f"ANALYZE TABLE {server.database}.t",
            )

    server.sql(f"DROP TABLE IF EXISTS t; CREATE TABLE t (id bigint PRIMARY KEY, {COLUMNS})")
    stage = f"query = db/t/set:day=date(ts)\nnew = id\n{TO_LAKE}"
    measure(setting, f"{label}, new = id, to Parquet", stage, add, server)


def run(setting: Setting) -> None:
    for new in ["_file", "id"]:
        stage = f"query = log.csv/set:day=date(ts)\nnew = {new}\n{TO_LAKE}"
        measure(setting, f"CSV, new = {new}, to Parquet", stage, append_to_log)
    time_duckdb(setting)
    with Postgres() as postgres:
        postgres.sql(f"CREATE TABLE t (id bigint, {COLUMNS})")
        stage = "query = log.csv\nnew = _file\ninto = db/t"
        measure(setting, "CSV, new = _file, to PostgreSQL", stage, append_to_log, postgres)
        from_server(setting, "PostgreSQL", postgres)
    for kind in [MySQL, MariaDB]:
        with kind() as server:
            from_server(setting, kind.__name__, server)
