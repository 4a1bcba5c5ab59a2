"""Parquet in, against pyarrow, DuckDB and Polars."""

import datetime as dt
import gzip
import random
import zipfile
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from arrow_tables import FLAT, NESTED, check_rows, our_rows, random_table, rows_of, saved
from harness import Folder, public

SMALL_SPLITS = {"SIFTFS_TASK_BYTES": "3001"}


def test_public_files_give_pyarrows_values():
    folder = Folder(public("corpus/parquet-testing"))
    files = [file for file in folder.path.glob("*.parquet") if file.stem != "int96_from_spark"]
    for file in files:
        table = pq.ParquetFile(file).read()
        assert our_rows(folder, file.name, table.schema) == rows_of(table), file.name
    assert len(files) > 45


def test_public_files_that_pyarrow_does_not_read():
    folder = Folder(public("corpus/parquet-testing"))
    for name in ("encrypt_columns_plaintext_footer", "uniform_encryption"):
        assert "is encrypted" in folder.failure(f"{name}.parquet.encrypted/read:format=parquet")
    assert [row[0] for row in folder.rows("int96_from_spark.parquet")] == [
        *["2024-01-01T20:34:56.123456Z", "2024-01-01T01:00:00Z", "9999-12-31T03:00:00Z"],
        *["2024-12-30T23:00:00Z", "", "+290000-12-30T23:00:00Z"],
    ]


DELTAS = {
    **dict.fromkeys(
        ["tiny", "int", "long", "uint", "ulong", "day", "nanos"], "DELTA_BINARY_PACKED"
    ),
    **dict.fromkeys(["float", "double", "amount", "millis"], "BYTE_STREAM_SPLIT"),
    "text": "DELTA_BYTE_ARRAY",
    "wide": "DELTA_BYTE_ARRAY",
    "bytes": "DELTA_LENGTH_BYTE_ARRAY",
    "truth": "RLE",
}
SMALL_PAGES = {"data_page_size": 700, "write_batch_size": 37, "row_group_size": 1900}
OPTIONS = {
    "usual": {},
    "dictionaries given up": {
        **SMALL_PAGES,
        "dictionary_pagesize_limit": 2000,
        "compression": "zstd",
    },
    "plain v2": {
        **SMALL_PAGES,
        "use_dictionary": False,
        "data_page_version": "2.0",
        "compression": "gzip",
    },
    "deltas": {"use_dictionary": False, "column_encoding": DELTAS, "compression": "brotli"},
    "small deltas": {
        **SMALL_PAGES,
        "use_dictionary": False,
        "column_encoding": DELTAS,
        "compression": "none",
    },
    "old": {
        "use_deprecated_int96_timestamps": True,
        "use_compliant_nested_type": False,
        "compression": "lz4",
    },
    "whole decimals": {"store_decimal_as_integer": True, "write_page_checksum": True},
}


@pytest.mark.parametrize("options", OPTIONS)
def test_pyarrows_tables_wherever_splits_fall(data, options):
    table = random_table(options, 2600, FLAT | NESTED)
    data.write("a.parquet", saved(table, **OPTIONS[options]))
    expected = rows_of(table)
    for env in ({}, SMALL_SPLITS, {"SIFTFS_SIMD": "off"}):
        check_rows(our_rows(data, "a.parquet", table.schema, env=env), expected)


@pytest.mark.parametrize("writer", ["duckdb v1", "duckdb v2", "polars"])
def test_other_writers_tables(data, writer):
    table, file = random_table(writer, 2600, FLAT | NESTED), data.path / "a.parquet"
    if writer == "polars":
        pl.from_arrow(table).write_parquet(file, row_group_size=1500, data_page_size=4000)
    else:
        duckdb.sql(f"COPY (FROM query_table('table')) TO '{file}' (PARQUET_VERSION {writer[-2:]})")
    check_rows(our_rows(data, "a.parquet", table.schema), rows_of(table))


@pytest.mark.parametrize("options", ["usual", "dictionaries given up", "small deltas"])
def test_a_column_is_read_for_just_the_rows_that_pass(data, options):
    table = random_table(options, 6000, FLAT | NESTED)
    chance = random.Random(1)
    kept = [chance.random() < 0.3 and n // 1100 in (1, 4) for n in range(len(table))]
    data.write("a.parquet", saved(table.append_column("kept", [kept]), **OPTIONS[options]))
    ours = our_rows(data, "a.parquet/kept=true/drop:kept", table.schema)
    check_rows(ours, rows_of(table.filter(kept)))


def test_one_large_row_group_is_shared_by_tasks(data):
    numbers = pa.array(range(700_000))
    table = pa.table(
        {
            "n": numbers,
            "s": numbers.cast(pa.string()),
            "few": [n % 7 or None for n in range(700_000)],
        }
    )
    data.write("a.parquet", saved(table, row_group_size=10**6))
    expected = "".join(f"{n},{n},{n % 7 or ''}\n" for n in range(700_000))
    assert data.text("a.parquet", env={"SIFTFS_TASK_BYTES": "300K"}) == "n,s,few\n" + expected


def test_members_of_structs(data):
    table = random_table(3, 3000, {"point": NESTED["point"], "points": NESTED["points"]})
    data.write("a.parquet", saved(table, **SMALL_PAGES))
    points = [row[0] or {} for row in rows_of(table)]
    expected = [
        [p.get("x"), p.get("at"), p.get("tags"), p.get("x"), None, p or None] for p in points
    ]
    query = "a.parquet/cols:point.x,point.at,point.tags,upper=point.X,point.absent,point"
    check_rows(our_rows(data, query, []), expected)
    total = sum(p["x"] or 0 for row in rows_of(table) for p in row[1] or [] if p)
    assert data.rows("a.parquet/explode:points/agg:sum(points.x)") == [[str(total)]]


def spoil(content, group, column):
    chunk = pq.ParquetFile(pa.BufferReader(content)).metadata.row_group(group).column(column)
    at = chunk.dictionary_page_offset or chunk.data_page_offset
    return content[:at] + b"\xff" * 20 + content[at + 20 :]


SORTED = pa.table(
    {
        "n": pa.array(range(300), pa.int32()),
        "big": pa.array([2**63 - 150 + n for n in range(300)], pa.uint64()),
        "price": pa.array([Decimal(n) / 4 for n in range(300)], pa.decimal128(9, 2)),
        "s": [f"{'aé😀'[n // 100]}{n}" for n in range(300)],
        "day": [dt.date(2026, 1, 1) + dt.timedelta(n) for n in range(300)],
        "ts": [
            dt.datetime(2026, 1, 1) + dt.timedelta(hours=n, milliseconds=500) for n in range(300)
        ],
        "x": [float("nan") if n == 5 else float(n) for n in range(300)],
    }
)


def test_only_the_columns_and_row_groups_that_are_needed_are_read(data):
    content = saved(SORTED, row_group_size=100, store_decimal_as_integer=True)
    for column in range(7):
        content = spoil(content, 0, column)
    data.write("a.parquet", spoil(content, 1, 6))
    for condition in ("n>99", "price>=25", "s>'b'", "day>=2026-04-11", "ts>2026-01-05T03:59:00"):
        assert data.rows(f"a.parquet/{condition}/agg:sum(n)") == [[str(sum(range(100, 300)))]]
    assert 'row group 1, column "n": a page is damaged' in data.failure("a.parquet/n>98/count")
    assert 'row group 2, column "x"' in data.failure("a.parquet/n>99/agg:sum(x)")


def test_statistics_change_no_answer(data):
    data.write("a.parquet", saved(SORTED, row_group_size=10, store_decimal_as_integer=True))
    data.write("b.parquet", saved(SORTED, write_statistics=False))
    literals = {
        "n": ["9", "10", "9.5", "1e1", "'10'", "2026-01-05"],
        "big": [str(2**63 - 1), str(2**63), "5"],
        "price": ["2.25", "2.5", "2.499"],
        "s": ["'a9'", "é100", "'😀'", "7"],
        "day": ["2026-01-10", "2026-01-10T12:00", "2026-02", "2026", "'2026-01-11'"],
        "ts": ["2026-01-01T09:00", "2026-01-01T10:00:00.5", "2026-01-01T09", "2026-01-02"],
        "x": ["9", "400"],
    }
    for column, values in literals.items():
        for condition in (
            f"{column}{test}{value}"
            for value in values
            for test in ("=", "!=", "<", "<=", ">", ">=")
        ):
            pruned, whole = (data.attempt(f"{name}.parquet/{condition}/cols:n") for name in "ab")
            assert (pruned.returncode, pruned.stdout) == (whole.returncode, whole.stdout), condition


def test_a_folder_as_spark_leaves_it(data):
    data.write("t/_SUCCESS", "")
    data.write("t/day=1/part-0.snappy.parquet", saved(pa.table({"a": pa.array([1], pa.int32())})))
    data.write("t/day=1/.part-0.snappy.parquet.crc", "x")
    data.write("t/day=2/part-0.snappy.parquet", saved(pa.table({"A": [2.5], "b": ["x"]})))
    data.write("t/day=3/part-0.snappy.parquet", saved(pa.table({"a": pa.array([], pa.int32())})))
    data.write("t/day=4/other.csv", "a\n4\n")
    assert data.text("t") == "a,b,day\n1,,1\n2.5,x,2\n4,,4\n"
    assert "parquet, 1 rows in 1 row group, 2 columns" in data.text("t/plan")


@pytest.mark.parametrize("other", ["sales.csv", "sales.csv.gz", "sales.JSONL"])
def test_a_copy_beside_its_source_is_not_counted_twice(data, other):
    data.write("sales.parquet", saved(pa.table({"a": [1]})))
    data.write("sales.old.csv", "a\n2\n")
    data.write("2025/sales.csv", "a\n4\n")
    assert data.rows("agg:sum(a)") == [["7"]]
    data.write(other, gzip.compress(b"a\n1\n") if other.endswith("gz") else "a\n1\n")
    message = data.failure("agg:sum(a)")
    assert other in message and "sales.parquet" in message and "files:*.parquet" in message
    assert data.rows("files:*.parquet/agg:sum(a)") == [["1"]]


def test_a_file_that_can_be_read_only_onwards(data):
    table = random_table(5, 3000, {"long": pa.int64(), "text": pa.string(), **NESTED})
    content = saved(table, **SMALL_PAGES)
    data.write("a.parquet.gz", gzip.compress(content))
    with zipfile.ZipFile(data.path / "b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.parquet", content)
    for source in ("a.parquet.gz", "b.zip"):
        check_rows(our_rows(data, source, [], env=SMALL_SPLITS), rows_of(table))


def test_text_that_is_not_utf8_and_dates_past_our_years(data):
    texts, days = (
        pa.array([b"ok", b"\xff", b"ok"]).view(pa.string()),
        pa.array([-719_529, 0, 2_932_897], pa.date32()),
    )
    data.write("a.parquet", saved(pa.table({"n": [1, 2, 3], "s": texts, "day": days})))
    assert 'a.parquet: row 2: column "s" holds text that is not UTF-8' in data.failure("cols:s")
    assert data.rows("agg:sum(n)") == [["6"]]
    assert data.rows("read:bad=skip/drop:n") == [["ok", "-0001-12-31"], ["ok", "+10000-01-01"]]
    assert 'holds "-0001-12-31" where a time is needed' in data.failure("cols:year(day)")


@pytest.mark.parametrize("use_dictionary", [True, False])
def test_a_dictionary_or_a_list_longer_than_a_batch(data, use_dictionary):
    days = pa.array([*range(5000), 2932897], pa.date32())
    codes = pa.array([*range(5000), 2**64 - 1], pa.uint64())
    words = pa.array([None, *(f"w{n % 70}" for n in range(5000))])
    flat = pa.table({"day": days, "code": codes, "word": words})
    lists = pa.table(
        {
            name: pa.ListArray.from_arrays([0, 5001], flat[name].chunk(0))
            for name in flat.column_names
        }
    )
    for table, path in [
        (flat, "code>4999"),
        (lists, "cols:day=day[5000],code=code[5000],word=word[5000]"),
    ]:
        data.write("a.parquet", saved(table, use_dictionary=use_dictionary))
        assert data.raw(f"a.parquet/{path}") == b"day,code,word\n+10000-01-01,%d,w29\n" % (
            2**64 - 1
        )


def test_early_dates_in_sparks_old_calendar_are_refused(data):
    table = pa.table({"day": [dt.date(1600, 1, 1), dt.date(1000, 1, 1)]})
    data.write(
        "new.parquet", saved(table.replace_schema_metadata({"org.apache.spark.version": "3.5.0"}))
    )
    data.write(
        "old.parquet", saved(table.replace_schema_metadata({"org.apache.spark.version": "2.4.8"}))
    )
    assert data.rows("new.parquet") == [["1600-01-01"], ["1000-01-01"]]
    assert 'row 2: column "day" holds an early date in Spark\'s old calendar' in data.failure(
        "old.parquet"
    )


def test_a_cut_file_is_an_error(data):
    content = saved(SORTED)
    for size in (0, 3, 4, 11, len(content) // 2, len(content) - 8, len(content) - 1):
        data.write("a.parquet", content[:size])
        assert ("cut short" if size > 3 else "not a Parquet file") in data.failure(
            "read:bad=skip/count"
        )
    data.write("a.parquet", content[:100] + content[900:])
    assert "a.parquet: " in data.failure("read:bad=skip/out.csv")


def test_damage_to_a_page_with_a_checksum_is_an_error(data):
    content = saved(
        pa.table({"s": ["some words"]}),
        compression="none",
        write_page_checksum=True,
        write_statistics=False,
    )
    data.write("a.parquet", content.replace(b"words", b"worms"))
    assert "its checksum is wrong" in data.failure("read:bad=skip/out.csv")


def test_a_file_that_is_replaced_by_one_of_its_size(data, mount):
    mounted = mount(env=SMALL_SPLITS)
    for factor in (1, 2):
        table = pa.table({"n": [n * factor for n in range(5000)]})
        data.write(
            "a.parquet", saved(table, compression="none", use_dictionary=False, row_group_size=500)
        )
        assert (
            mounted.cat("q/a.parquet/n>4000/count")
            == f"{sum(n * factor > 4000 for n in range(5000))}\n"
        )
