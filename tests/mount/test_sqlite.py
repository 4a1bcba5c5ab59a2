"""SQLite files in and out, against Python's module and the sqlite3 shell."""

import json
import math
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest
from harness import PROGRAM, TIMEOUT, TINY_SPLITS, Folder, parse_csv, public, run, wait_until

SMALL_SPLITS = {"SIFTFS_TASK_BYTES": "4096"}
NUMBERS = """
    CREATE TABLE t (n INTEGER, pad TEXT);
    WITH RECURSIVE c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c WHERE n < 6000)
    INSERT INTO t SELECT n, printf('%0100d', n) FROM c;
"""


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def create(data, script, name="a.sqlite"):
    with connect(data.path / name) as db:
        db.executescript("PRAGMA synchronous=OFF;" + script)
    return data.path / name


def written(data, query, **arguments):
    """The declared types and the rows of a query's SQLite output."""
    file = data.path.parent / "written.sqlite"
    file.write_bytes(data.raw(f"{query}/out.sqlite", **arguments))
    with connect(file) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        types = dict(db.execute("SELECT name, type FROM pragma_table_info('result')"))
        return types, db.execute("SELECT * FROM result").fetchall()


def test_tables_and_views_are_listed_and_entered_only_by_name(data, mount):
    create(
        data,
        """
        CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, x); INSERT INTO t VALUES (1, 'a');
        CREATE TABLE "in/out `%`" ("a`b"); INSERT INTO "in/out `%`" VALUES (2);
        CREATE VIEW v AS SELECT upper(x) AS y FROM t;
        CREATE VIRTUAL TABLE words USING fts5(word); INSERT INTO words VALUES ('hello');
        """,
        "shop.db",
    )
    data.write("b.csv", "z\n9\n")
    live = mount()
    listed = run("ls", live.root / "q/shop.db").stdout.decode().splitlines()
    assert sorted(listed) == ["in%2Fout `%25`", "t", "v", "words"]
    assert live.cat("q/shop.db/in%2Fout `%25`/out.csv") == "a`b\n2\n"
    assert live.cat("q/shop.db/v/out.csv") == "y\nA\n"
    assert live.cat("q/shop.db/words/out.csv") == "word\nhello\n"
    assert live.cat("q/shop.db/t/join:v,id=y/count") == "0\n"
    assert live.cat("q/out.csv") == "z\n9\n"
    assert "No such file" in live.failure("q/shop.db/absent/out.csv")
    assert run("cat", live.root / "data/shop.db").stdout == (data.path / "shop.db").read_bytes()


@pytest.mark.parametrize(
    "definition",
    [
        "(k INTEGER PRIMARY KEY, v); CREATE INDEX by_v ON t (v DESC)",
        "(k INTEGER PRIMARY KEY, v) WITHOUT ROWID",
        "(rowid, _ROWID_)",
        "(k, v); ALTER TABLE t ADD g AS (k || v)",
    ],
)
def test_rows_keep_their_order_wherever_splits_fall(data, definition):
    keys = [-(2**63), -5, 0, *range(1, 200), 2**40, 2**63 - 1]
    values = ",".join(f"({key}, 'v{place}')" for place, key in enumerate(keys))
    create(data, f"CREATE TABLE t {definition}; INSERT INTO t VALUES {values}")
    expected = [[str(key), f"v{place}"] for place, key in enumerate(keys)]
    for env in [None, TINY_SPLITS]:
        assert [row[:2] for row in data.rows("a.sqlite/t", env=env)] == expected


def test_an_empty_table_and_one_of_a_single_row(data):
    create(data, "CREATE TABLE none (x); CREATE TABLE one (x); INSERT INTO one VALUES (1)")
    assert data.text("a.sqlite/none", env=TINY_SPLITS) == "x\n"
    assert data.text("a.sqlite/one", env=TINY_SPLITS) == "x\n1\n"


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le"])
def test_values_keep_their_storage_and_declared_types(data, encoding):
    create(
        data,
        f"""
        PRAGMA encoding='{encoding}';
        CREATE TABLE t (mixed, price NUMERIC(10,2), flag BOOLEAN, at DATETIME, doc JSON, id TEXT);
        INSERT INTO t VALUES (1, 0.1, 1, '2024-01-02 03:04:05', '{{"a": [1]}}', '12'),
            (2.5, 0.2, 0, NULL, NULL, '13'), ('é', 3, NULL, NULL, NULL, NULL),
            (x'00ff', NULL, NULL, NULL, NULL, NULL), (x'', NULL, NULL, NULL, NULL, NULL);
        """,
    )
    first = ["1", "0.10", "true", "2024-01-02 03:04:05", '{"a":[1]}', "12"]
    assert data.rows("a.sqlite/t")[0] == first
    assert data.rows("a.sqlite/t/agg:sum(price),sum(doc.a[0]),sum(id)") == [["3.30", "1", "25"]]
    types, rows = written(data, "a.sqlite/t")
    assert list(types.values()) == ["", "REAL", "BOOLEAN", "DATETIME", "JSON", "TEXT"]
    assert repr([row[0] for row in rows]) == repr([1, 2.5, "é", b"\0\xff", b""])
    assert rows[0][1:] == (0.1, 1, "2024-01-02 03:04:05", '{"a":[1]}', "12")


def test_text_that_is_not_utf8_spoils_only_its_row(data):
    create(data, "CREATE TABLE t (x); INSERT INTO t VALUES ('a'), (CAST(x'ff' AS TEXT)), ('b')")
    assert 'a.sqlite/t: row 2: column "x" holds text that is not' in data.failure("a.sqlite/t")
    assert data.rows("a.sqlite/t/read:bad=skip") == [["a"], ["b"]]


def test_a_result_is_never_reused_and_sees_the_log(data, mount):
    file = create(data, "PRAGMA journal_mode=WAL; CREATE TABLE t (x)")
    live = mount()
    with connect(file) as db:
        for count in range(1, 4):
            db.execute("INSERT INTO t VALUES (1)")
            assert live.cat("q/a.sqlite/t/count") == f"{count}\n"
        db.executescript("BEGIN; INSERT INTO t VALUES (1)")
        assert live.cat("q/a.sqlite/t/count") == "3\n"


def test_a_query_reads_one_snapshot_while_a_writer_goes_on(data):
    file = create(data, "PRAGMA journal_mode=WAL;" + NUMBERS)
    command = [PROGRAM, "query", "-o", "threads=4", data.path, "a.sqlite/t"]
    env = {**os.environ, **SMALL_SPLITS}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, bufsize=0) as query:
        # The pipe is far smaller than the table, so most ranges are still to be read.
        start = query.stdout.read(1000)
        with connect(file) as db:
            db.executescript("UPDATE t SET n = -n; PRAGMA wal_checkpoint")
        rest = query.communicate(timeout=TIMEOUT)[0]
    assert query.returncode == 0
    assert [int(row[0]) for row in parse_csv((start + rest).decode())[1:]] == [*range(1, 6001)]


def test_reading_the_file_itself_does_not_unlock_a_running_query(data, mount):
    slow = "CREATE VIEW slow AS SELECT sum(a.n + b.n + c.n) AS x FROM t a, t b, t c"
    file = create(data, NUMBERS + slow)
    live = mount()

    def is_locked():
        return run("sqlite3", file, "BEGIN EXCLUSIVE", check=False).returncode != 0

    with subprocess.Popen(["cat", live.root / "q/a.sqlite/slow/count"]) as reader:
        try:
            wait_until(lambda: all(is_locked() for _ in range(5)))
            for _ in range(3):
                run("cat", live.root / "data/a.sqlite")
            assert is_locked()
        finally:
            reader.terminate()
    wait_until(lambda: not is_locked())


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_reading_leaves_the_folder_as_it_was(data, mode):
    file = create(data, f"PRAGMA journal_mode={mode};" + NUMBERS)
    before = file.read_bytes(), file.stat().st_mtime_ns
    assert data.rows("a.sqlite/t/agg:sum(n)", env=SMALL_SPLITS) == [["18003000"]]
    assert list(data.path.iterdir()) == [file]
    assert (file.read_bytes(), file.stat().st_mtime_ns) == before


def test_a_wal_database_is_read_from_a_folder_that_cannot_be_written(data):
    create(data, "PRAGMA journal_mode=WAL;" + NUMBERS, "a?%.sqlite")
    data.path.chmod(0o555)
    as_plain_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert run(*as_plain_user, "touch", data.path / "x", check=False).returncode != 0
    done = run(*as_plain_user, PROGRAM, "query", data.path, "a?%.sqlite/t/count")
    data.path.chmod(0o755)
    assert done.stdout == b"6000\n"


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda whole: whole[:-100], "cut short at byte"),
        (lambda whole: whole[:-4096], "malformed"),
        (lambda whole: b"name,age\n" * 100, "not a database"),
        (lambda whole: whole[:81920] + b"\xff" * 4096 + whole[86016:], "a.sqlite/t: row "),
        (lambda whole: whole[:81920] + whole[-4096:] + whole[86016:], "out of order"),
    ],
)
def test_a_damaged_database_is_an_error(data, damage, reason):
    data.write("a.sqlite", damage(create(data, NUMBERS).read_bytes()))
    for env in [None, SMALL_SPLITS]:
        message = data.failure("a.sqlite/t/read:bad=skip/count", env=env)
        assert "a.sqlite" in message
        assert reason in message


def test_a_view_that_fails_or_never_ends(data):
    create(
        data,
        """
        CREATE VIEW broken AS SELECT * FROM gone;
        CREATE VIEW failing AS SELECT json('{') AS x;
        CREATE VIEW endless AS WITH c(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM c)
            SELECT * FROM c;
        """,
    )
    assert "a.sqlite/broken: no such table" in data.failure("a.sqlite/broken")
    assert "row 1: malformed JSON" in data.failure("a.sqlite/failing")
    assert data.rows("a.sqlite/endless/head:2") == [["1"], ["2"]]


def test_text_columns_get_the_narrowest_type_that_loses_nothing(data):
    data.write(
        "a.csv",
        "n,price,id,flag,day,at,code,none,empty\n"
        '1,1.5,18000000000000000001,true,2024-02-29,2024-02-29T06:00:00.25+01:00,007,,""\n'
        "-2,2,2,false,31 Dec 1969,2024-03-01,8,,x\n",
    )
    types, rows = written(data, "a.csv")
    assert " ".join(types.values()) == "INTEGER REAL TEXT BOOLEAN DATE DATETIME TEXT TEXT TEXT"
    assert rows == [
        (
            1,
            1.5,
            "18000000000000000001",
            1,
            "2024-02-29",
            "2024-02-29 05:00:00.25",
            "007",
            None,
            "",
        ),
        (-2, 2.0, "2", 0, "1969-12-31", "2024-03-01 00:00:00", "8", None, "x"),
    ]


def test_doubles_printed_in_full_are_doubles_again(data):
    data.write(
        "a.csv",
        "plain,tiny,finer\n0.30000000000000004,1e-05,0.10000000000000001\n2,0.30000000000000004,2\n",
    )
    assert written(data, "a.csv")[1] == [
        (0.1 + 0.2, 1e-05, "0.10000000000000001"),
        (2.0, 0.1 + 0.2, "2"),
    ]


def test_names_stay_names(data):
    data.write("a.csv", 'select,"a`); DROP TABLE result; --",b\nx,y,z\n')
    types, rows = written(data, "a.csv/cols:select,B=b,b,${a`); DROP TABLE result; --}")
    assert list(types) == ["select", "B", "b_2", "a`); DROP TABLE result; --"]
    assert rows == [("x", "z", "z", "y")]


def test_what_sqlite_cannot_hold_is_refused(data):
    data.write("wide.csv", ",".join(f"c{i}" for i in range(2001)) + "\n")
    assert "2001 columns" in data.failure("wide.csv/out.sqlite")
    create(data, "CREATE TABLE t (x REAL); INSERT INTO t VALUES (9e999)")
    assert written(data, "a.sqlite/t")[1] == [(math.inf,)]


@pytest.mark.parametrize(("count", "width"), [(0, 1), (1, 2000), (300, 3), (20_000, 1)])
def test_results_of_any_size(data, count, width):
    rows = [(f"t{i}" * (i * i % 3000 + 1 if width == 3 else 1),) * width for i in range(count)]
    lines = [[f"c{i}" for i in range(width)], *rows]
    data.write("a.csv", "".join(",".join(line) + "\n" for line in lines))
    assert written(data, "a.csv/read:header=yes", env=SMALL_SPLITS)[1] == rows


def test_records_of_every_size_around_a_page_fill_a_deep_tree(data):
    sizes = [size + step for size in [57, 8150, 9200, 16340, 24540] for step in range(-70, 70)]
    rows = [("x" * max(size, 1),) for size in sizes] + [("y" * 4100,)] * 600
    data.write("a.csv", "text\n" + "".join(f"{text}\n" for (text,) in rows))
    assert written(data, "a.csv")[1] == rows
    with connect(data.path.parent / "written.sqlite") as db:
        db.executescript("INSERT INTO result VALUES ('z'); DELETE FROM result WHERE rowid % 2")
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_integers_of_every_width(data):
    numbers = [sign * 2**bits + step for bits in range(63) for sign in (1, -1) for step in (-1, 0)]
    numbers += [2**63 - 1, -(2**63)]
    data.write("a.csv", "n\n" + "".join(f"{number}\n" for number in numbers))
    assert written(data, "a.csv") == ({"n": "INTEGER"}, [(number,) for number in numbers])


def test_the_shell_opens_a_result_in_the_mount(data, mount):
    data.write("a.csv", "x\n1\n2\n")
    leaf = mount().root / "q/a.csv/out.sqlite"
    assert run("sqlite3", leaf, "SELECT sum(x), typeof(x) FROM result").stdout == b"3|integer\n"


def test_chinook():
    folder = Folder(public("corpus/sqlite-chinook"))
    counts = folder.rows("Chinook_Sqlite.sqlite/by:_file")
    assert [int(count) for _, count in counts] == [
        347,
        275,
        59,
        8,
        25,
        412,
        2240,
        5,
        18,
        8715,
        3503,
    ]
    invoices = "Chinook_Sqlite.sqlite/Invoice"
    assert folder.rows(f"{invoices}/agg:sum(Total)") == [["2328.60"]]
    leaders = folder.rows(f"{invoices}/by:BillingCountry/agg:count(),sum(Total)/sort:-count/head:2")
    assert leaders == [["USA", "91", "523.06"], ["Canada", "56", "303.96"]]


@pytest.mark.parametrize("text", ['{"a":"x\ny"}', '["\t"]', "[007]"])
def test_what_is_nearly_json_stays_text(data, text):
    create(data, f"CREATE TABLE t (doc JSON); INSERT INTO t VALUES ('{text}')")
    assert json.loads(data.raw("a.sqlite/t/out.jsonl")) == {"doc": text}
