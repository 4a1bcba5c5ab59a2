"""Runs one question in one peer and prints its best time and its peak memory as JSON.

usage: peers.py PEER QUESTION SOURCE OUTPUTS THREADS REPEATS LIMIT SLOW
Only the query is timed, not the start of the process or the import. Each run writes a file of its
own in the folder OUTPUTS. A run of LIMIT seconds ends the process with SIGALRM, and one of more
than SLOW seconds is not repeated.
"""

import json
import resource
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import xan
from measure import peak_megabytes
from question import Question
from sets import QUESTIONS

Query = Callable[[Path], object]


def pattern(path: Path) -> str:
    return f"{path}/*.csv" if path.is_dir() else str(path)


def duckdb_reader(path: Path) -> str:
    if path.suffix == ".log":
        whole_lines = "columns = {line: 'VARCHAR'}, auto_detect = false, delim = '\t', quote = ''"
        return f"read_csv('{path}', {whole_lines})"
    return f"'{pattern(path)}'"


def duckdb_copy(connection: Any, sql: str, kind: str) -> Query:
    options = {
        "tsv": "FORMAT csv, DELIMITER '\t'",
        "json": "FORMAT json, ARRAY true",
        "jsonl": "FORMAT json",
        "parquet": "FORMAT parquet, COMPRESSION snappy",
    }.get(kind, "FORMAT csv")
    return lambda output: connection.execute(f"COPY ({sql}) TO '{output}' ({options})")


def duckdb_query(question: Question, folder: Path, threads: int) -> Query:
    import duckdb

    connection = duckdb.connect(config={"threads": threads})
    connection.execute("SET enable_progress_bar = false")
    sql = question.fill(question.sql, folder, duckdb_reader)
    return duckdb_copy(connection, sql, question.output)


def polars_scan(path: Path, options: dict[str, object]) -> pl.LazyFrame:
    if path.suffix == ".parquet":
        # Polars rounds a product of decimals to their scale, which gives wrong answers.
        return pl.scan_parquet(path).cast({pl.Decimal: pl.Float64})
    readers: dict[str, Callable[..., Any]] = {
        ".jsonl": pl.scan_ndjson,
        ".log": pl.scan_lines,
        ".avro": pl.read_avro,
    }
    rows: pl.LazyFrame = readers.get(path.suffix, pl.scan_csv)(pattern(path), **options).lazy()
    return rows


def polars_write(rows: pl.LazyFrame, kind: str, path: Path) -> object:
    writers: dict[str, Callable[[], object]] = {
        "csv": lambda: rows.sink_csv(path),
        "tsv": lambda: rows.sink_csv(path, separator="\t"),
        "csv.gz": lambda: rows.sink_csv(path, compression="gzip"),
        "csv.zst": lambda: rows.sink_csv(path, compression="zstd"),
        "json": lambda: rows.collect().write_json(path),
        "jsonl": lambda: rows.sink_ndjson(path),
        "parquet": lambda: rows.sink_parquet(path, compression="snappy"),
        "avro": lambda: rows.collect().write_avro(path, "snappy", name="row"),
        "sqlite": lambda: rows.collect().write_database(
            "result", f"sqlite:///{path}", engine="adbc"
        ),
    }
    return writers[kind]()


def polars_query(question: Question, folder: Path, threads: int) -> Query:
    if question.output == "sqlite":
        # Polars would import it while it is timed.
        import adbc_driver_sqlite.dbapi  # noqa: F401

    def scan(table: str = "t", **options: object) -> pl.LazyFrame:
        return polars_scan(folder / question.file(table), options)

    return lambda output: polars_write(question.polars(scan), question.output, output)


def clickhouse_reader(path: Path) -> str:
    forms = {
        ".jsonl": "JSONEachRow",
        ".log": "LineAsString",
        ".avro": "Avro",
        ".parquet": "Parquet",
    }
    return f"file('{pattern(path)}', {forms.get(path.suffix, 'CSVWithNames')})"


def clickhouse_query(question: Question, folder: Path, threads: int) -> Query:
    from chdb import session

    untyped: Any = session
    connection = untyped.Session()
    connection.query(
        f"SET max_threads = {threads}, input_format_csv_try_infer_numbers_from_strings = 1, "
        "join_use_nulls = 1, joined_subquery_requires_alias = 0, session_timezone = 'UTC', "
        "format_csv_null_representation = '', output_format_write_statistics = 0, "
        "output_format_avro_codec = 'snappy', input_format_try_infer_exponent_floats = 1, "
        "output_format_parquet_compression_method = 'snappy', "
        f"output_format_json_array_of_rows = {int(question.output == 'json')}"
    )
    form = {
        "tsv": "TSVWithNames",
        "json": "JSONEachRow",
        "jsonl": "JSONEachRow",
        "xml": "XML",
        "avro": "Avro",
        "parquet": "Parquet",
        "sqlite": "SQLite",
    }.get(question.output, "CSVWithNames")
    sql = question.fill(question.clickhouse or question.sql, folder, clickhouse_reader)
    return lambda output: connection.query(f"INSERT INTO FUNCTION file('{output}', {form}) {sql}")


# The one that is most often the fastest comes first, so that the others are repeated less.
PEERS = {
    "Polars": polars_query,
    "xan": xan.query,
    "DuckDB": duckdb_query,
    "ClickHouse": clickhouse_query,
}


def largest_child() -> float:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6


def main() -> None:
    peer, name, source, outputs, threads, repeats, limit, slow = sys.argv[1:]
    question = replace(QUESTIONS[name], source=Path(source).name)
    query = PEERS[peer](question, Path(source).parent, int(threads))
    times: list[float] = []
    megabytes = 0.0
    while len(times) < int(repeats) and min(times, default=0) <= float(slow):
        signal.alarm(int(limit))
        start = time.perf_counter()
        query(Path(outputs, f"{len(times)}.{question.output}"))
        times.append(time.perf_counter() - start)
        signal.alarm(0)
        # Of the first run, as for siftfs: a later one adds to what the allocator has kept.
        megabytes = megabytes or (largest_child() if peer == "xan" else peak_megabytes("self"))
    print(json.dumps({"seconds": min(times), "megabytes": megabytes}))


if __name__ == "__main__":
    main()
