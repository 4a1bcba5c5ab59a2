"""Times siftfs, through a fresh mount, beside its peers. Every answer is checked."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import conversions
import datasets
import incremental
import queries
import servers
from setting import Setting
from workloads import WORKLOADS

PARTS: dict[str, Callable[[Setting], None]] = {
    **{workload.name: partial(queries.compare, workload) for workload in WORKLOADS},
    "scaling": queries.scaling,
    "xml": conversions.xml_to_avro,
    "sqlite": conversions.csv_to_sqlite,
    "incremental": incremental.run,
    "postgres": servers.load_postgres,
    "hbase": servers.load_hbase,
    "spark": servers.run_spark,
}


def read_speed(path: Path) -> float:
    """GB/s of one thread reading the page cache in blocks of 128 KiB."""
    block = bytearray(128 << 10)
    with path.open("rb", buffering=0) as stream:
        start = time.perf_counter()
        while stream.readinto(block):
            pass
        return path.stat().st_size / (time.perf_counter() - start) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("only", nargs="*", help=f"any of: {' '.join(PARTS)} (default: all)")
    parser.add_argument("--rows", type=int, default=6_000_000)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_intermixed_args()
    if unknown := set(given.only) - set(PARTS):
        parser.error(f"no such part: {' '.join(unknown)}")
    program = given.program.resolve()
    folder = program.parent / f"bench-{given.rows}"
    setting = Setting(program, folder, given.rows, given.threads, given.repeats)

    peers = ", ".join(f"{name} {version(name)}" for name in ("duckdb", "polars", "chdb"))
    main_file = datasets.ensure(setting.data, "main.csv", setting.rows)
    print(f"{setting.rows:,} rows, {setting.threads} threads, best of {setting.repeats}; {peers}")
    print(f"plain read: {read_speed(main_file):.1f} GB/s a thread")
    queries.print_heading()
    for name in given.only or PARTS:
        PARTS[name](setting)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
