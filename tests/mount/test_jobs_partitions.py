"""partition, into a folder and into a table."""

import csv
import io
import shutil
from concurrent.futures import ThreadPoolExecutor

import duckdb
import polars as pl
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

VALUES = ["a b", "a/b", "50%", "x=y", "..", "_x", "é:#?", "NULL", "+1", "two\nlines", "0042"]


def save(site, mode="append", out="load.csv", by="day", query="t.csv", into="lake/t", name="job"):
    keys = f"query = {query}\nout = {out}\ninto = {into}\npartition = {by}\nmode = {mode}\n"
    site.save(f"[load]\n{keys}", name)


def files(site):
    return sorted(site.lake.glob("t/*=*/**/part-*"))


def folders(site):
    return [str(path.parent.relative_to(site.lake / "t")) for path in files(site)]


@pytest.mark.parametrize("extension", ["csv", "csv.gz", "jsonl", "avro", "parquet"])
def test_rows_go_to_folders_without_their_columns(loader, extension):
    loader.write("t.csv", "id,day,region\n1,2026-01-05,eu\n2,2026-01-06,\n3,2026-01-05,eu\n")
    save(loader, "create", f"t.{extension}", "region,day")
    loader.start()
    assert folders(loader) == [
        "region=__HIVE_DEFAULT_PARTITION__/day=2026-01-06",
        "region=eu/day=2026-01-05",
    ]
    shutil.copy(files(loader)[1], loader.path / f"one.{extension}")
    assert loader.text(f"one.{extension}/out.csv") == "id\n1\n3\n"
    assert loader.text("lake/t/sort:id/cols:id,day,region/out.csv") == loader.text("t.csv/out.csv")
    loader.write("t.csv", "id,day,region\n4,2026-01-07,eu\n")
    assert "t has files" in loader.refusal()


def test_other_readers_get_awkward_values_back(loader):
    text = io.StringIO()
    csv.writer(text).writerows([("id", "day"), *enumerate([*VALUES, None])])
    loader.write("t.csv", text.getvalue())
    save(loader, out="t.parquet")
    loader.start()
    home, expected = loader.lake / "t", [*VALUES, None]
    assert loader.rows("lake/t/sort:id/cols:id,day/out.csv") == loader.rows("t.csv/out.csv")
    table = pyarrow.dataset.dataset(home, partitioning="hive").to_table().sort_by("id")
    assert table["day"].to_pylist() == expected
    assert pl.read_parquet(home).sort("id")["day"].to_list() == expected
    found = duckdb.sql(
        f"SELECT day FROM '{home}/**/*.parquet' WHERE id < {len(VALUES)} ORDER BY id"
    )
    assert [day for (day,) in found.fetchall()] == VALUES


def test_a_folder_has_no_dialect(loader):
    loader.write("t.csv", "id;day;rate\n1;31/01/2026;1,5\n2;01/02/2026;2,5\n")
    save(loader, by="day,rate")
    loader.start()
    assert loader.rows("lake/t/month(day)=2/cols:id,twice=rate*2/out.csv") == [["2", "5"]]


def test_all_files_share_one_schema(loader):
    loader.write("t.csv", "day,total,note\n1,5,\n2,2.25,\n3,,x\n")
    loader.save(
        "[load]\nquery = t.csv\nnew = _file\nout = t.parquet\n"
        "into = lake/t\npartition = day\nmode = append\n"
    )
    loader.start()
    loader.append("t.csv", "1,7,8\n")
    loader.start()
    assert folders(loader) == ["day=1", "day=1", "day=2", "day=3"]
    assert len({pq.read_schema(path) for path in files(loader)}) == 1
    assert loader.rows("lake/t/day=1/cols:total/out.csv") == [["5.00"], ["7.00"]]
    loader.append("t.csv", "0,1,x\n4,1.234,x\n")
    assert "t/day=4" in loader.refusal() and len(files(loader)) == 4


def test_replace_takes_only_the_partitions_that_the_rows_have(loader):
    for folder in ["day=New%20York", "day=kept"]:
        (loader.lake / "t" / folder).mkdir(parents=True)
        (loader.lake / "t" / folder / "data_0.csv").write_text("id\n0\n")
    (loader.lake / "t/_SUCCESS").touch()
    save(loader, "replace")
    for rows, expected in [("1,New York\n2,b\n", "201"), ("3,b\n", "301"), ("", "301")]:
        loader.write("t.csv", "id,day\n" + rows)
        loader.start()
        assert (
            "".join(id for (id,) in loader.rows("lake/t/sort:lower(day)/cols:id/out.csv"))
            == expected
        )
    assert len(list(loader.lake.glob("t/day=*/*"))) == 3


@pytest.mark.parametrize(
    ("there", "keys", "rows", "message"),
    [
        ("t/rows.csv", {}, "1,a", "does not fit partition = day"),
        ("t/month=1/rows.csv", {}, "1,a", "does not fit"),
        ("t/day=a/hour=1/rows.csv", {"mode": "replace"}, "1,a", "does not fit"),
        ("t/day=b/rows.jsonl", {}, "1,a", "not in the format of out"),
        ("", {}, '1,""\n2,a', "empty text"),
        ("", {}, f"1,{'x' * 300}", "too long"),
        ("", {"by": "id,day"}, "1,a", "leaves no column"),
        ("", {"by": "dy"}, "1,a", 'job:5: the stage\'s rows have no column "dy"'),
        ("", {"mode": "upsert\nkey = id"}, "1,a", "create, append or replace"),
        ("", {"out": "t.svg"}, "1,a", "format of out"),
    ],
)
def test_refusals_write_no_file(loader, there, keys, rows, message):
    if there:
        (loader.lake / there).parent.mkdir(parents=True)
        (loader.lake / there).write_text("id\n0\n")
    loader.write("t.csv", f"id,day\n{rows}\n")
    save(loader, **keys)
    assert message in loader.refusal() and not files(loader)


def test_many_rows_in_no_order(loader):
    loader.write(
        "t.csv", "id,day\n" + "".join(f"{id},{id * 7919 % 300}\n" for id in range(200_000))
    )
    save(loader)
    loader.start()
    assert len(files(loader)) == 300
    assert loader.text("lake/t/sort:id/out.csv") == loader.text("t.csv/out.csv")


def test_readers_and_writers_side_by_side(loader):
    loader.write("t.csv", "day,n\n" + "".join(f"{day},1\n" for day in range(8)))
    for name in "ab":
        save(loader, "replace", query="t.csv/set:version=now()", name=name)
    loader.start(name="a")
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(lambda n=n: [loader.start(name=n) for _ in range(12)]) for n in "ab"]
        reads = 0
        while not all(writer.done() for writer in writers):
            assert loader.rows("lake/t/agg:count(),count_distinct(version)/out.csv") == [["8", "1"]]
            reads += 1
        assert [len(writer.result()) for writer in writers] == [12, 12] and reads
    assert len(files(loader)) == 8


def test_in_a_table_replace_takes_only_the_rows_with_those_values(loader):
    loader.sql(
        "CREATE TABLE t (id, day, region);"
        "INSERT INTO t VALUES (1,1,'eu'), (2,1,'us'), (3,2,'eu'), (4,2,NULL), (5,NULL,NULL)",
        "dw",
    )
    save(loader, "replace", by="day,region", into="dw/t")
    for rows, expected in [
        ("6,1,eu\n7,2,us\n", [2, 3, 4, 5, 6, 7]),
        ("8,2,\n9,1,us\n", [3, 5, 6, 7, 8, 9]),
    ]:
        loader.write("t.csv", "id,day,region\n" + rows)
        loader.start()
        assert loader.ids("dw/t") == expected
    loader.sql(
        "ALTER TABLE t ADD parent REFERENCES t(id) ON DELETE CASCADE;"
        "CREATE UNIQUE INDEX i ON t(id)",
        "dw",
    )
    loader.write("t.csv", "id,day,region\n10,1,eu\n")
    assert "by a foreign key" in loader.refusal()
