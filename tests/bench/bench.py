"""Times siftfs, through a fresh mount, beside its peers. Every answer is checked."""

import argparse
import io
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import column_cache
import conversions
import datasets
import following
import growth
import incremental
import interfaces
import known
import memory
import new_rows
import queries
import scaling
import servers
import sets
import workbook
import xan
from setting import Setting
from workloads import READINGS

# These work on the readings.
PARTS: dict[str, Callable[[Setting], None]] = {
    "scaling": scaling.run,
    "xml": conversions.xml_to_avro,
    "sqlite": conversions.csv_to_sqlite,
    "workbook": workbook.run,
    "incremental": incremental.run,
    "follow": following.run,
    "new": new_rows.run,
    "columns": column_cache.run,
    "postgres": servers.load_postgres,
    "hbase": servers.load_hbase,
    "s3": servers.read_s3,
    "spark": servers.run_spark,
}
ON_TRIPS = {"interfaces": interfaces.run, "growth": growth.run}
SETS = [each.name for each in sets.SETS]
EVERYTHING = [*SETS, "known", "memory", "load", *ON_TRIPS, *PARTS]


def read_speed(path: Path) -> float:
    """GB/s of one thread reading the page cache in blocks of 128 KiB."""
    block = bytearray(128 << 10)
    with path.open("rb", buffering=0) as stream:
        start = time.perf_counter()
        while stream.readinto(block):
            pass
        return path.stat().st_size / (time.perf_counter() - start) / 1e9


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("program", type=Path)
    add(
        "only",
        nargs="*",
        help=f"any of: {' '.join(EVERYTHING)}, a question; known: or memory: before a set or "
        "question (default: all)",
    )
    add("--rows", type=int, default=6_000_000, help="of the readings")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--repeats", type=int, default=5)
    add("--peer-seconds", type=int, default=Setting.peer_seconds, help="limit for a peer's run")
    add("--alone", action="store_true", help="time no peers on the questions")
    add("--list", action="store_true", help="print each question's name, data folder and path")
    add(
        "--folder",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "build/bench",
        help="where the data and DuckDB's answers are kept",
    )
    given = parser.parse_intermixed_args()
    for name in given.only:
        if name not in EVERYTHING and not sets.select(name.rpartition(":")[2]):
            parser.error(f"no such part: {name}")
    return given


def list_questions(names: list[str], setting: Setting) -> None:
    for chosen in (each for name in names for each in sets.select(name)):
        for question in chosen.questions:
            print(question.name, sets.setting_for(chosen, setting).data, question.query, sep="\t")


def run_part(name: str, setting: Setting) -> bool:
    """Whether every run passed."""
    if name == "load":
        command = [sys.executable, Path(__file__).parents[1] / "load_report.py", setting.folder]
        env = {**os.environ, "SIFTFS": str(setting.program)}
        return subprocess.run([str(word) for word in command], env=env).returncode == 0
    if name in ON_TRIPS:
        ON_TRIPS[name](setting)
        return True
    if name in PARTS:
        setting = sets.setting_for(READINGS, setting)
        datasets.ensure(setting.data, "main.csv", setting.rows)
        PARTS[name](setting)
        return True
    kind, _, rest = name.partition(":")
    modes = {"memory": memory.run, "known": known.run}
    run, name = (modes[kind], rest) if kind in modes else (queries.run, name)
    chosen = [each for each in sets.select(name) if each.numbers or kind != "known"]
    passed = [run(each, sets.setting_for(each, setting)) for each in chosen]
    return all(passed)


def main() -> None:
    given = parse_arguments()
    setting = Setting(
        given.program.resolve(),
        given.folder.resolve(),
        given.rows,
        given.threads,
        given.repeats,
        given.peer_seconds,
        given.alone,
    )
    if given.list:
        list_questions(given.only or SETS, setting)
        return
    # So that a run that is stopped still unmounts.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)

    peers = ", ".join(f"{name} {version(name)}" for name in ("duckdb", "polars", "chdb"))
    print(f"{setting.threads} threads, best of {setting.repeats}; {peers}, xan {xan.version()}")
    if not given.only or READINGS.name in given.only:
        path = datasets.ensure(sets.setting_for(READINGS, setting).data, "main.csv", setting.rows)
        print(f"{setting.rows:,} readings; plain read: {read_speed(path):.1f} GB/s a thread")
    queries.print_heading(setting)
    if failed := [name for name in given.only or EVERYTHING if not run_part(name, setting)]:
        raise SystemExit(f"failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
