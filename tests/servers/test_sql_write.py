"""Writing to PostgreSQL, MariaDB and MySQL."""

import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal

import pytest
from harness import PROGRAM, SANITIZED, run
from relay import cut
from site_with_sources import has_succeeded, order, save_job, stage
from sql_site import only_postgres

pytestmark = pytest.mark.xdist_group("sql")
OLD = [["1", "padding of row 1"], ["2", "padding of row 2"]]


def test_four_modes(site):
    site.write("a.csv", "id,name,n\n1,one,10\n2,two,20\n")
    site.write("b.csv", "NAME,id\nthree,3\n")
    site.write("c.csv", "id,name\n4,four\n2,TWO\n")
    rows = "SELECT * FROM t ORDER BY id"
    site.load("a.csv", "db/t")
    assert "db/t exists" in site.load_failure("b.csv", "db/t")
    site.load("b.csv", "db/t", "append")
    site.load("c.csv", "db/t", "upsert", "id")
    assert site.sql(rows) == [
        ["1", "one", "10"],
        ["2", "TWO", "20"],
        ["3", "three", "NULL"],
        ["4", "four", "NULL"],
    ]
    site.load("db/t/id=2", "db/t", "replace")
    assert site.sql(rows) == [["2", "TWO", "20"]]
    site.load("c.csv/cols:id", "db/t", "upsert", "id")
    assert site.sql(rows) == [["2", "TWO", "20"], ["4", "NULL", "NULL"]]
    site.load("a.csv/id=9", "db/t", "replace")
    assert site.sql(rows) == []
    for mode in "append", "replace", "upsert":
        site.load("a.csv", f"db/by_{mode}", mode, "id,name")
    site.load("c.csv", "db/by_upsert", "upsert", "id,name")
    assert site.sql("SELECT count(*) FROM by_upsert") == [["4"]]
    assert site.tables() == {"t", "by_append", "by_replace", "by_upsert"}
    assert site.text("db/count") == "8\n"


def test_values_survive_round_trips(site):
    characters = "".join(map(chr, [*range(1, 0x300), 0x2028, 0xFEFF, 0xFFFF, 0x1F600, 0x10FFFF]))
    texts = ["NULL", "''", "'\\N'", "' 007 '", "'NA'", "'" + characters.replace("'", "''") + "'"]
    rows = [
        f"{-(2**63)}, '-12345678901234567890123456.789', -1e-300, '0001-01-01 00:00:00', x'00ff'",
        f"{2**63 - 1}, '0.001', 1.7976931348623157e308, '9999-12-31 23:59:59.999999', x''",
        "NULL, NULL, NULL, NULL, NULL",
        "0, '10000.001', 0.1, '1969-12-31 23:59:59.5', x'5c4e090a'",
        "9007199254740993, '-0.011', 5e-324, '2026-03-29 02:30:00', x'27'",
        "-1, '0.999', 1, '2000-01-01 00:00:00', x'" + bytes(range(256)).hex() + "'",
    ]
    with closing(sqlite3.connect(site.path / "in.sqlite")) as database:
        database.executescript(
            "CREATE TABLE t (s TEXT, i INTEGER, n TEXT, d REAL, ts DATETIME, b BLOB);"
            + "".join(f"INSERT INTO t VALUES ({s}, {r});" for s, r in zip(texts, rows, strict=True))
        )
    source = "in.sqlite/t/set:n=num(n),ts=time(ts)/set:day=date(ts)"
    expected = site.text(f"{source}/out.jsonl")
    site.load(source, "db/first")
    site.load("db/first", "db/second")
    site.load("db/first", "db/second", "replace")
    assert site.text("db/first/out.jsonl") == site.text("db/second/out.jsonl") == expected
    assert site.sql("SELECT n FROM first WHERE i < -1") == [["-12345678901234567890123456.789"]]
    assert site.sql("SELECT char_length(s) FROM first WHERE i = -1") == [[str(len(characters))]]
    # A file with no types serves too, where the table has them.
    site.write("plain.csv", site.raw("db/first"))
    site.load("plain.csv", "db/second", "replace")
    assert site.text("db/second/out.jsonl") == expected
    # One column of a type that has no binary form here turns PostgreSQL's whole load to text.
    site.sql("ALTER TABLE second ADD clock time")
    site.load("db/first/set:clock='10:00:00'", "db/second", "replace")
    assert site.text("db/second/drop:clock/out.jsonl") == expected


def test_decimals_keep_every_digit(site):
    choose = random.Random(3)
    numbers = [
        Decimal(f"{choose.randrange(-(10**digits), 10**digits)}e-{choose.randrange(13)}")
        for digits in range(1, 26)
        for _ in range(20)
    ]
    written = [f"{number:f}" for number in numbers] + ["1.5e-7", "1e20", "-2.5e0"]
    site.write("a.csv", "id,n\n" + "".join(f"{i},{n}\n" for i, n in enumerate(written)))
    site.sql("CREATE TABLE t (id int, n decimal(38, 12))")
    site.load("a.csv", "db/t", "append")
    found = site.sql("SELECT n FROM t ORDER BY id")
    assert [Decimal(n) for (n,) in found] == list(map(Decimal, written))


def test_a_file_in_another_dialect_fits_a_table(site):
    site.write("a.csv", "n;day;ok;code\n1.234,5;31.01.2026;true;007\nNA;01.02.2026;false;NA\n")
    site.sql("CREATE TABLE t (n decimal(9, 2), day date, ok boolean, code varchar(3))")
    site.load("a.csv", "db/t", "append")
    assert site.sql("SELECT n, day, code FROM t WHERE ok") == [["1234.50", "2026-01-31", "007"]]
    assert site.sql("SELECT n, day FROM t WHERE NOT ok") == [["NULL", "2026-02-01"]]


def test_nothing_is_rounded_or_cut_to_fit(site):
    site.sql(
        "CREATE TABLE t (id int PRIMARY KEY, i smallint, n decimal(5, 2), day date,"
        f" ts {site.pick('timestamp(0)', 'datetime')}, s varchar(3), r float(24),"
        f" coarse {site.pick('numeric(5, -2)', 'int')})"
    )
    for column, value, cause in [
        ("i", "1.5", "not a whole number"),
        ("i", "40000", "range"),
        ("coarse", site.pick("1250", "0.5"), "round() it"),
        ("i", "x", 'column "i" (smallint'),
        ("n", "1.234", "more decimal places"),
        ("n", "1000", site.pick("overflow", "range")),
        ("day", "2026-01-05T10:00", "time of day"),
        ("ts", "2026-01-05T10:00:00.5", "finer"),
        ("s", "long", "too long"),
        ("s", "abc  ", "too long"),
        ("r", "1e39", "range"),
        ("other", "1", 'no column for "other"'),
    ]:
        site.write("a.csv", f"id,{column}\n1,\n2,{value}\n")
        assert cause in site.load_failure("a.csv", "db/t", "append"), (column, value)
    assert site.sql("SELECT * FROM t") == []


def test_names_and_values_stay_text(site):
    name = "a\"`'); DROP TABLE keep; -- $1 ? @ %s"
    site.sql("CREATE TABLE keep (id int)")
    quoted = '"' + name.replace('"', '""') + '"'
    site.write("a.csv", f"id,{quoted}\n1,{quoted}\n")
    for mode in "create", "upsert", "replace":
        site.load("a.csv", f"db/{site.pick('public.', '')}x`\"'; -- y.zip", mode, "id")
    assert site.text("db/x`\"'; -- y.zip") == site.text("a.csv")
    assert site.tables() == {"keep", "x`\"'; -- y.zip"}
    site.write("long.csv", "n" * 70 + "\n1\n")
    site.load_failure("long.csv", "db/long_column")
    site.load_failure("a.csv", "db/" + "n" * 70)
    assert len(site.tables()) == 2


def test_keys(site):
    site.write("cases.csv", 'k,n\na,1\nA,2\n"a ",3\n')
    site.load("cases.csv", "db/exact", "upsert", "k")
    site.load("cases.csv/set:n=n*2", "db/exact", "upsert", "k")
    assert site.sql("SELECT sum(n) FROM exact") == [["12"]]
    site.fill("t", 2)
    site.write("same.csv", "id,pad\n1,x\n1.0,y\n")
    assert "repeats" in site.load_failure("same.csv", "db/t", "upsert", "id")
    site.write("none.csv", "id,pad\n,x\n")
    assert "missing" in site.load_failure("none.csv", "db/t", "upsert", "id")
    site.write("taken.csv", "id,pad\n3,x\n1,y\n")
    assert "uplicate" in site.load_failure("taken.csv", "db/t", "append")
    assert site.sql("SELECT * FROM t ORDER BY id") == OLD
    site.sql("CREATE TABLE loose (k text, n int); INSERT INTO loose VALUES ('a', 0)")
    site.load("cases.csv/head:1", "db/loose", "upsert", "k")
    assert site.sql("SELECT * FROM loose") == [["a", "1"]]


def test_what_cannot_be_written_safely_is_refused(site):
    site.fill("t", 2)
    site.write("a.csv", "id\n1\n")
    site.sql(
        "CREATE VIEW v AS SELECT * FROM t; CREATE TABLE child (id int,"
        " FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO child VALUES (1)"
    )
    assert "is a view" in site.load_failure("a.csv", "db/v", "append")
    assert "would change those of child" in site.load_failure("a.csv", "db/t", "replace")
    assert site.sql("SELECT * FROM child") == [["1"]]
    if site.is_postgres:
        site.write("nul.jsonl", '{"s": "a\\u0000"}\n')
        assert "NUL" in site.load_failure("nul.jsonl", "db/new")
    else:
        site.sql("CREATE TABLE old (id int) ENGINE = MyISAM")
        assert "InnoDB" in site.load_failure("a.csv", "db/old", "append")
        site.write("long.csv", "k\n" + "x" * 800 + "\n")
        assert "too long" in site.load_failure("long.csv", "db/new", "create", "k")
    assert site.tables() - {"old"} == {"t", "v", "child"}


@only_postgres
def test_postgres_schemas_and_special_values(site):
    site.sql(
        "CREATE SCHEMA other; CREATE TABLE t AS SELECT 'NaN'::numeric n, '-Infinity'::float8 d,"
        " 'infinity'::timestamp ts, '-infinity'::date dt, '{\"a\": [1]}'::jsonb j, true b,"
        " 0.1::real r, 1::int2 i; CREATE TABLE other.same (LIKE t)"
    )
    site.load("db/t", "db/other.same", "append")
    assert site.sql("TABLE other.same") == site.sql("TABLE t")
    site.load("db/t/cols:j,b", "db/other.new")
    assert site.sql("SELECT j -> 'a', b FROM other.new") == [["[1]", "t"]]


def test_stages_side_by_side_share_a_new_table(site):
    site.write("a.csv", "id\n1\n2\n")
    job = "".join(stage("a.csv", "db/t", "append", name=f"s{i}") for i in range(4))
    run(*site.job_command(job, "threads=4"))
    assert site.sql("SELECT count(*) FROM t") == [["8"]]


def test_a_server_at_work_is_not_taken_for_silent(site):
    site.fill("t", 2)
    site.sql(
        site.pick(
            "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS"
            " 'BEGIN PERFORM pg_sleep(3); RETURN NULL; END';"
            "CREATE TRIGGER slow AFTER INSERT ON t EXECUTE FUNCTION slow()",
            "CREATE TRIGGER slow AFTER INSERT ON t FOR EACH ROW DO SLEEP(3)",
        )
    )
    site.set_far(timeout=2)
    site.write("a.csv", "id\n3\n")
    site.load("a.csv", "far/t", "append")
    assert site.sql("SELECT count(*) FROM t") == [["3"]]


def start_stalled_write(site, mount, mode):
    """Returns a mount whose job has sent half of 20,000 rows to `t`, or to `new` for create."""
    site.fill("t", 2)
    site.write("a.csv", "id,pad\n" + "".join(f"{i},new row {i}\n" for i in range(3, 20003)))
    relay = site.relay
    relay.to_server = lambda chunk: relay.stall(chunk) if len(relay.sent) > 250_000 else chunk
    mounted = mount(site.option, [site.path])
    save_job(mounted, stage("a.csv", "far/new" if mode == "create" else "far/t", mode, "id"))
    order(mounted, "start")
    relay.wait_for_stall()
    return mounted


def check_untouched(site):
    assert site.sql("SELECT * FROM t ORDER BY id") == OLD
    assert site.rows("db/by:_file") == [["db/t", "2"]]


def finish_write(site, mounted, mode):
    site.relay.cut_all()
    site.relay.mend()
    order(mounted, "start")
    assert has_succeeded(mounted), mounted.cat("jobs/load/error")
    assert site.text("db/count") == ("20000\n" if mode == "replace" else "20002\n")
    assert site.tables() <= {"t", "new"}


@pytest.mark.parametrize("mode", ["create", "append", "replace", "upsert"])
def test_killing_the_daemon_in_a_write_changes_nothing(site, mount, mode):
    mounted = start_stalled_write(site, mount, mode)
    check_untouched(site)
    mounted.kill()
    site.relay.resumed.set()
    check_untouched(site)
    finish_write(site, mount(site.option, [site.path]), mode)


@pytest.mark.parametrize("mode", ["create", "replace"])
def test_killing_the_server_in_a_write_changes_nothing(site, mount, mode):
    mounted = start_stalled_write(site, mount, mode)
    site.server.crash()
    site.relay.resumed.set()
    failed = not has_succeeded(mounted)
    site.server.start()
    assert failed
    check_untouched(site)
    finish_write(site, mounted, mode)


def test_killing_the_job_in_a_write_changes_nothing(site, mount):
    mounted = start_stalled_write(site, mount, "replace")
    order(mounted, "kill")
    assert not has_succeeded(mounted)
    site.relay.resumed.set()
    check_untouched(site)
    finish_write(site, mounted, "replace")


@pytest.mark.parametrize("table", ["t", "new"])
@pytest.mark.parametrize("lost", ["COMMIT", "its answer", "the last answer"])
def test_a_commit_in_doubt_is_neither_lost_nor_repeated(site, mount, table, lost):
    site.fill("t", 2)
    site.write("a.csv", "id\n3\n")
    site.sql(f"ALTER TABLE t DROP {site.pick('CONSTRAINT t_pkey', 'PRIMARY KEY')}")
    relay = site.relay
    renames = lost == "the last answer" and table == "new" and not site.is_postgres
    last = b"RENAME TABLE" if renames else b"COMMIT\0" if site.is_postgres else b"\3COMMIT"
    breaker = "to_server" if lost == "COMMIT" else "to_client"
    setattr(relay, breaker, lambda chunk: cut(chunk) if last in relay.sent else chunk)
    mounted = mount(site.option, [site.path])
    save_job(mounted, stage("a.csv", f"far/{table}", "append"))
    order(mounted, "start")
    assert not has_succeeded(mounted)
    relay.mend()
    order(mounted, "start")
    assert has_succeeded(mounted), mounted.cat("jobs/load/error")
    assert site.sql(f"SELECT count(*) FROM {table} WHERE id = 3") == [["1"]]
    assert site.tables() == {"t", table}


def peak_megabytes(command):
    """A process's peak starts at its parent's size, so a small one stands between."""
    parent = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", parent, *command])) / 1024


@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds freed memory back")
@pytest.mark.parametrize("site", ["postgres", "mariadb"], indirect=True)
def test_memory_stays_flat_for_ten_million_rows(site):
    options, count = "memory=16M,threads=2", 10_000_000
    if site.is_postgres:
        site.sql(
            f"CREATE VIEW many AS SELECT generate_series(1, {count}) id;"
            "CREATE UNLOGGED TABLE t (id bigint)"
        )
    else:
        site.sql(f"CREATE VIEW ids AS SELECT seq FROM seq_1_to_{count}")
        read = [PROGRAM, "query", "-o", f"{site.option},{options}", site.path, "db/ids"]
        assert peak_megabytes(read) < 80
        # InnoDB takes long over that many rows, so it gets as many bytes in fewer.
        count = 100_000
        site.sql(
            f"CREATE VIEW many AS SELECT repeat('x', 1000) id FROM seq_1_to_{count};"
            "CREATE TABLE t (id text)"
        )
    assert peak_megabytes(site.job_command(stage("db/many", "db/t", "append"), options)) < 80
    assert site.text("db/t/count") == f"{count}\n"
