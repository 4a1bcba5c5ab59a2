"""Runs one workload in one peer and prints its best time and its peak memory as JSON.

usage: peers.py PEER WORKLOAD SOURCE OUTPUT THREADS REPEATS
Only the query is timed, not the start of the process or the import.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import peak_megabytes
from workloads import WORKLOADS, Workload

Query = Callable[[], object]


def pattern(path: Path) -> str:
    return f"{path}/*.csv" if path.is_dir() else str(path)


def duckdb_query(workload: Workload, source: Path, output: Path, threads: int) -> Query:
    import duckdb

    connection = duckdb.connect(config={"threads": threads})
    connection.execute("SET enable_progress_bar = false")
    sql = workload.sql.format(t=f"'{pattern(source)}'", hosts=f"'{source.parent}/hosts.csv'")
    return lambda: connection.execute(f"COPY ({sql}) TO '{output}' (FORMAT csv)")


def polars_query(workload: Workload, source: Path, output: Path, threads: int) -> Query:
    import polars as pl

    scan = pl.scan_ndjson if workload.source.endswith(".jsonl") else pl.scan_csv
    return lambda: workload.polars(
        scan(pattern(source)), pl.scan_csv(source.parent / "hosts.csv")
    ).sink_csv(output)


def clickhouse_query(workload: Workload, source: Path, output: Path, threads: int) -> Query:
    from chdb import session

    untyped: Any = session
    connection = untyped.Session()
    connection.query(f"SET max_threads = {threads}, engine_file_truncate_on_insert = 1")
    connection.query("SET input_format_csv_try_infer_numbers_from_strings = 1")
    form = "JSONEachRow" if workload.source.endswith(".jsonl") else "CSVWithNames"
    sql = workload.sql.format(
        t=f"file('{pattern(source)}', {form})",
        hosts=f"file('{source.parent}/hosts.csv', CSVWithNames)",
    )
    return lambda: connection.query(f"INSERT INTO FUNCTION file('{output}', CSVWithNames) {sql}")


PEERS = {"DuckDB": duckdb_query, "Polars": polars_query, "ClickHouse": clickhouse_query}


def main() -> None:
    peer, name, source, output, threads, repeats = sys.argv[1:]
    workload = next(each for each in WORKLOADS if each.name == name)
    query = PEERS[peer](workload, Path(source), Path(output), int(threads))
    times = []
    for _ in range(int(repeats)):
        Path(output).unlink(missing_ok=True)
        start = time.perf_counter()
        query()
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times), "megabytes": peak_megabytes("self")}))


if __name__ == "__main__":
    main()
