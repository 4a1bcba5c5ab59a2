"""out.parquet, as pyarrow, DuckDB and Polars read it."""

import datetime as dt
import io
import json
import random
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from arrow_tables import FLAT, NESTED, check_rows, our_rows, random_table, rows_of, saved
from harness import Folder
from job_harness import run_job


def written(data, query, **arguments):
    return pq.ParquetFile(
        io.BytesIO(data.raw(f"{query}/out.parquet", **arguments)), page_checksum_verification=True
    )


@pytest.mark.parametrize("seed", range(4))
def test_every_reader_gets_the_rows_back(data, seed):
    table = random_table(seed, 2600, FLAT | NESTED)
    data.write("a.parquet", saved(table))
    file = data.write("b.parquet", data.raw("a.parquet/out.parquet"))
    expected = rows_of(table)
    check_rows(rows_of(pq.read_table(file)), expected)
    check_rows(our_rows(data, "b.parquet", table.schema), expected)
    # DuckDB has no nanoseconds in a time with a zone, and Polars no maps.
    by_duckdb = pa.table(duckdb.sql(f"SELECT * EXCLUDE nanos FROM '{file}'").arrow())
    check_rows(rows_of(by_duckdb), rows_of(table.drop(["nanos"])))
    check_rows(
        rows_of(pl.read_parquet(file).drop("counts").to_arrow()), rows_of(table.drop(["counts"]))
    )


def test_untyped_text_gets_the_types_that_lose_nothing(data):
    data.write(
        "a.csv",
        "n,price,x,ok,day,ts,zip,none,long,short,Body Mass (g)\n"
        "1,2.5,1e-3,true,2026-01-05,2026-01-05 "
        "10:00:00,007,,0.12345678901234567890,0.00012345678901234567,é\n"
        "NA,10.25,2,false,,2026-01-06,12,,1,123.5,\n",
    )
    table = written(data, "a.csv").read()
    assert [str(field.type) for field in table.schema] == [
        *["int64", "decimal128(18, 2)", "double", "bool", "date32[day]", "timestamp[us, tz=UTC]"],
        *["string", "string", "decimal128(38, 20)", "double", "string"],
    ]
    assert list(table.to_pylist()[1].values()) == [
        *[None, Decimal("10.25"), 2.0, False, None, dt.datetime(2026, 1, 6, tzinfo=dt.UTC)],
        *["12", None, 1, 123.5, None],
    ]
    assert table.column_names[-1] == "Body Mass (g)"


def test_doubles_that_were_printed_with_17_digits_are_doubles(data):
    chance = random.Random(1)
    reals = [chance.uniform(-1, 1) * 10 ** chance.randint(-6, 13) for _ in range(5000)]
    lines = "".join(f"{real:.17g},{real:.17g}\n" for real in reals)
    # No double prints as the last number.
    data.write("a.csv", f"x,y\n{lines}0.5,0.12345678901234567\n")
    table = written(data, "a.csv").read()
    assert table["x"].to_pylist() == [*reals, 0.5]
    assert table["y"][-1].as_py() == "0.12345678901234567"


def test_json_keeps_its_structure(data):
    rows = [
        {
            "o": {"first name": "a", "n": 1.5},
            "m": {"a": 1},
            "mixed": [1, "x", {"y": 2}],
            "e": [],
            "any": 1,
        },
        {"o": {"n": 2}, "m": {"b": 2, "c": None}, "mixed": None, "e": [], "any": [2]},
    ]
    data.write("a.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    assert written(data, "a.jsonl").read().to_pydict() == {
        "o": [{"first name": "a", "n": 1.5}, {"first name": None, "n": 2.0}],
        "m": [[("a", 1)], [("b", 2), ("c", None)]],
        "mixed": [["1", "x", '{"y":2}'], None],
        "e": [[], []],
        "any": ["1", "[2]"],
    }


def test_dictionaries_and_statistics(data):
    lines = (
        f"{n - 5},host-{n % 9},{'' if n % 4 else n / 8},{n}e0,{n:07}\n" for n in range(300_000)
    )
    data.write("a.csv", "n,host,price,x,id\n" + "".join(lines))
    content = data.raw("a.csv/out.parquet")
    assert (
        data.raw(
            "a.csv/out.parquet", options="threads=1,memory=16M", env={"SIFTFS_TASK_BYTES": "70001"}
        )
        == content
    )
    file = pq.ParquetFile(io.BytesIO(content))
    assert file.num_row_groups == 3
    for group in range(3):
        rows, chunks = file.read_row_group(group), file.metadata.row_group(group)
        assert [chunks.column(n).has_dictionary_page for n in range(5)] == [
            False,
            True,
            False,
            False,
            False,
        ]
        for place, column in enumerate(rows.columns):
            values, statistics = column.drop_null().to_pylist(), chunks.column(place).statistics
            assert (statistics.min, statistics.max) == (min(values), max(values))
            assert statistics.null_count == column.null_count


def test_long_rows_make_small_row_groups_and_a_late_row_changes_a_type(data):
    data.write(
        "a.csv", "n,s\n" + "".join(f"{n},{'x' * 20_000}{n}\n" for n in range(2000)) + "0.5,\n"
    )
    file = written(data, "a.csv")
    assert file.num_row_groups == 3
    assert file.read().to_pydict() == {
        "n": [*range(2000), 0.5],
        "s": [*("x" * 20_000 + str(n) for n in range(2000)), None],
    }


def test_no_rows_and_nan(data):
    data.write("a.parquet", saved(pa.table({"x": [1.0, float("nan")]})))
    assert written(data, "a.parquet/head:0").read().to_pydict() == {"x": []}
    assert not written(data, "a.parquet").metadata.row_group(0).column(0).statistics.has_min_max


def write(data, query, mode):
    lake = data.path.parent / "lake"
    lake.mkdir(exist_ok=True)
    sources = lake.parent / "sources.ini"
    sources.write_text(f"[lake]\nurl = file://{lake}\nwritable = yes\n")
    job = f"[s]\nquery = {query}\ninto = lake/t.parquet\nmode = {mode}\n"
    return run_job(
        data, job, f"sources={sources}", flags=["--rerun"], check=False
    ), lake / "t.parquet"


@pytest.mark.parametrize(
    "options", [{}, {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True}]
)
def test_an_append_keeps_the_files_schema(data, options):
    old, new = (random_table(seed, 1500, FLAT | NESTED) for seed in (7, 8))
    data.write("new.parquet", saved(new))
    file = Folder(data.path.parent).write("lake/t.parquet", saved(old, **options))
    schema = pq.ParquetFile(file).schema
    done, _ = write(data, "new.parquet", "append")
    assert done.returncode == 0, done.stderr
    assert pq.ParquetFile(file).schema.equals(schema)
    check_rows(rows_of(pq.read_table(file)), rows_of(old) + rows_of(new))


def test_an_upsert_and_what_does_not_fit(data):
    schema = pa.schema(
        [pa.field("id", pa.int8(), False), ("price", pa.decimal128(5, 1)), ("note", pa.string())]
    )
    file = Folder(data.path.parent).write(
        "lake/t.parquet",
        saved(pa.table([[1, 2], [Decimal(1), Decimal(2)], ["a", "b"]], schema=schema)),
    )
    data.write("a.csv", "price,id\n7.5,2\n8,3\n")
    assert write(data, "a.csv", "upsert\nkey = id")[0].returncode == 0
    expected = {"id": [1, 2, 3], "price": [1, 7.5, 8], "note": ["a", "b", None]}
    assert pq.read_table(file).to_pydict() == expected
    for row, shown in (
        ("1.25,4", '"1.25"'),
        ("10000,4", '"10000"'),
        ("1,128", '"128"'),
        ("1,", "a missing value"),
    ):
        data.write("a.csv", f"price,id\n{row}\n")
        assert (
            f"holds {shown}, which does not fit"
            in write(data, "a.csv", "append")[0].stderr.decode()
        )
    assert pq.read_table(file).to_pydict() == expected
