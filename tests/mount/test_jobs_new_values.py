"""new = COLUMN."""

import pytest
from job_harness import run_job


def job(new="id", query="shop/t", mode="append", into="dw/t", **keys):
    more = "".join(f"{key} = {value}\n" for key, value in keys.items())
    new = f"new = {new}\n" if new else ""
    return f"[load]\nquery = {query}\n{new}into = {into}\nmode = {mode}\n{more}"


@pytest.fixture
def site(loader):
    loader.sql("CREATE TABLE t (id INTEGER, at, note TEXT)")
    return loader


def add(site, *rows):
    site.sql("INSERT INTO t VALUES " + ",".join(map(repr, rows)).replace("None", "NULL"))


def ids(rows):
    return [int(row[0]) for row in rows]


def test_each_run_sends_only_what_is_new(site):
    site.save(job(query="shop/t/note!=skip/cols:id,note"))
    assert site.sent() == [] and not (site.folder / "dw.db").exists()
    add(site, (1, 0, "a"), (2, 0, "skip"), (3, 0, "b"))
    assert ids(site.sent()) == [1, 3]
    before = (site.folder / "dw.db").read_bytes()
    assert site.sent() == [] and (site.folder / "dw.db").read_bytes() == before
    add(site, (9, 0, "skip"))
    assert site.sent() == []
    add(site, (10, 0, "c"))
    assert ids(site.sent()) == [10] and site.ids("dw/t") == [1, 3, 10]


@pytest.mark.parametrize(
    ("first", "same", "later"),
    [
        (7, 7.0, 8),
        (-2.5, -2.5, -1e-3),
        (2026, 2026, 2027),
        ("2026-01-05", "2026-01-05", "2026-01-06"),
        ("2026-01-05", "2026-01-05T00:00:00Z", "2026-01-05T00:00:01Z"),
        ("2026-01-05 10:00:00.25", "2026-01-05T11:00:00.25+01:00", "2026-01-05 10:00:00.26"),
        ("9" * 30, "9" * 30, "1" + "0" * 30),
    ],
)
def test_rows_that_come_later_with_the_same_value_are_written_once(site, first, same, later):
    site.save(job("at", "shop/t/cols:id"))
    add(site, (1, first, "a"), (1, first, "a"))
    assert ids(site.sent()) == [1, 1]
    add(site, (2, same, "b"), (1, first, "a"))
    assert ids(site.sent()) == [2, 1]
    assert site.sent() == []
    add(site, (3, same, "c"), (4, later, "d"))
    assert ids(site.sent()) == [3, 4]
    assert site.sent() == []


def test_a_row_that_changes_is_not_appended_again(site):
    site.save(job("at"))
    add(site, (1, 5, "a"), (2, 5, "a"))
    site.start()
    site.sql("UPDATE t SET note = 'b' WHERE id = 2; ALTER TABLE t ADD more")
    assert site.sent() == []
    site.sql("UPDATE t SET note = 'c' WHERE id = 2; INSERT INTO t VALUES (3, 5, 'a', NULL)")
    assert "cannot be told apart" in site.refusal()


@pytest.mark.parametrize(("mode", "expected"), [("append", [3]), ("upsert", [2, 3])])
def test_a_key_tells_a_changed_row_from_a_new_one(site, mode, expected):
    site.save(job("at", mode=mode, key="id"))
    add(site, (1, 5, "a"), (2, 5, "a"))
    site.start()
    site.sql("UPDATE t SET note = 'b' WHERE id = 2; INSERT INTO t VALUES (3, 5, 'a')")
    assert ids(site.sent()) == expected


@pytest.mark.parametrize("late", ["2026-01-05T09:30:00Z", "2020-01-01", None])
def test_a_late_row_fails_the_stage_until_there_is_a_lookback(site, late):
    site.save(job("at", key="id"))
    add(site, (1, "2026-01-05T08:00:00Z", "a"), (2, "2026-01-05T10:00:00Z", "a"))
    site.start()
    add(site, (3, late, "late"), (4, "2026-01-05T11:00:00Z", "a"))
    for _ in range(2):
        assert "1 row has arrived with at below 2026-01-05T10:00:00Z" in (said := site.refusal())
    assert "lookback = 1h" in said and site.ids("dw/t") == [1, 2]
    site.save(job("at", mode="upsert", key="id", lookback="1h"))
    site.start()
    assert site.ids("dw/t") == [1, 2, 3, 4] and site.sent() == []


def test_a_lookback_sends_its_stretch_again(site):
    site.save(job(mode="upsert", key="id", lookback=10))
    add(site, (1, 0, "a"), (95, 0, "a"), (100, 0, "a"))
    site.start()
    assert site.sent() == []
    add(site, (90, 0, "late"), (102, 0, "a"))
    assert sorted(ids(site.sent())) == [90, 95, 100, 102]
    site.sql("UPDATE t SET note = 'changed' WHERE id = 95")
    assert ids(site.sent()) == [95, 100, 102]
    site.save(job(mode="upsert", key="id", lookback=50))
    site.start()
    add(site, (60, 0, "late"))
    assert 60 in ids(site.sent())
    add(site, (2, 0, "too late"))
    assert "A longer lookback" in site.refusal()


def test_deleted_rows_hide_no_later_arrival(site):
    site.save(job())
    add(site, *((id, 0, "a") for id in range(10, 20)))
    site.start()
    site.sql("DELETE FROM t WHERE id IN (10, 11, 19)")
    assert site.sent() == []
    add(site, (5, 0, "late"))
    assert "1 row has arrived" in site.refusal()
    site.sql("DELETE FROM t; INSERT INTO t VALUES (1, 0, 'anew')")
    assert "as if it had started again" in site.refusal()


def test_files_keep_their_dialects_names_and_zone(site):
    site.write("logs/a.csv", "id;at;sum\n1;31.01.2026 10:00;1,5\n")
    site.write("hosts.csv", "id,host\n1,a\n2,b\n")
    query = "logs/read:zone=Europe.Berlin/join:hosts.csv,id/set:at=time(at),sum=sum*2,f=_file"
    site.save(job("at", query))
    assert site.sent() == [["1", "2026-01-31T09:00:00Z", "3", "a", "logs/a.csv"]]
    site.write("logs/b.csv", "id;at;sum\n2;31.01.2026 10:30;2,5\n")
    assert site.sent() == [["2", "2026-01-31T09:30:00Z", "5", "b", "logs/b.csv"]]


def test_rerun_starts_from_nothing_and_never_repeats_an_append(site):
    site.save(job())
    add(site, (1, 0, "a"))
    site.start()
    add(site, (2, 0, "a"))
    assert "append again what dw/t already has" in site.refusal("--rerun")
    assert ids(site.sent()) == [2]
    site.sql("DELETE FROM t", "dw")
    assert ids(site.sent("--rerun")) == [1, 2] and site.sent() == []
    site.save(job(mode="upsert", key="id"))
    assert ids(site.sent("--rerun")) == [1, 2] and site.ids("dw/t") == [1, 2]


@pytest.mark.parametrize("new", ["id", "_file"])
def test_a_changed_append_is_refused_and_new_carries_on_from_it(site, new):
    site.write("t.csv", "id\n" + "".join(f"{id}\n" for id in range(10_000)))
    site.save(job(None, "t.csv"))
    site.start()
    site.append("t.csv", "".join(f"{id}\n" for id in range(10_000, 15_000)))
    said = site.refusal()
    assert "new = COLUMN or new = _file" in said and "would append all 15000 of them" in said
    site.save(job(new, "t.csv"))
    site.sql("CREATE TRIGGER no BEFORE INSERT ON t BEGIN SELECT raise(FAIL, 'no'); END", "dw")
    site.refusal()
    site.sql("DROP TRIGGER no", "dw")
    assert len(site.sent()) == 5000
    assert site.ids("dw/t") == list(range(15_000)) and site.sent() == []


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (job(None), job(query="shop/t/sort:-id"), "not just the first"),
        (job(), job("at"), "position is for new = id of shop/t"),
        (job(), job().replace("load", "renamed"), 'former stage "load"'),
    ],
)
def test_a_position_that_does_not_fit_repeats_no_row(site, first, second, message):
    add(site, (1, 1, "a"), (2, 2, "a"))
    site.save(first)
    site.start()
    add(site, (3, 3, "a"))
    site.save(second)
    assert message in site.refusal() and site.ids("dw/t") == [1, 2]


def test_a_failed_check_moves_no_position(site):
    site.save(job(fail_if="@load/note=bad"))
    add(site, (1, 0, "a"), (2, 0, "bad"))
    assert "2,0,bad" in site.refusal()
    site.sql("UPDATE t SET note = 'good'")
    assert ids(site.sent()) == [1, 2]


def test_a_later_stage_waits_for_the_load_that_it_reads(site):
    site.save(job(into="lake/t", partition="note") + "[sum]\nquery = lake/t/agg:sum(id)\n")
    for id, total in [(1, 1), (2, 3)]:
        add(site, (id, 0, "a"))
        site.start()
        assert (site.folder / "job/out/sum.csv").read_text() == f"sum_id\n{total}\n"


def test_siftfs_run_keeps_the_position_with_no_state_option(site):
    for id in range(3):
        add(site, (id, 0, "a"))
        run_job(site, job(), site.option)
    assert site.ids("dw/t") == [0, 1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a]\nquery = shop/t\nnew = id\n", "new needs into"),
        (job(mode="replace"), "append or upsert"),
        (job("idd"), 'job:3: no column "idd"'),
        (job("note"), "numbers or times"),
        (job("at"), "no row has one"),
        (job("_file"), "say new = COLUMN"),
        (job(lookback="1h"), "needs mode = upsert"),
        (job(mode="upsert", key="id", lookback="soon"), "a time such as 1h"),
        (job(query="shop/t/by:note"), "does not go row by row"),
        (job(query="shop/t/head:5"), "does not go row by row"),
        (job(query="shop/t/set:n=row()"), "does not go row by row"),
        (job(engine="spark"), "engine = spark"),
        (job() + "[b]\nquery = @load\ninto = dw/u\nmode = append\n", "one run's new rows"),
    ],
)
def test_refusals(site, text, message):
    add(site, (1, None, "a"))
    site.save(text)
    assert message in site.refusal()
