"""Times siftfs, through a fresh mount, beside its peers. Every answer is checked."""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import answers
import datasets
from measure import TIMEOUT_SECONDS, Timing, time_cold
from peers import PEERS
from workloads import WORKLOADS, Workload


@dataclass(frozen=True)
class Setting:
    program: Path
    folder: Path
    rows: int
    threads: int
    repeats: int

    @property
    def data(self) -> Path:
        return self.folder / "data"


def time_peer(peer: str, workload: Workload, setting: Setting, output: Path) -> Timing:
    arguments = [peer, workload.name, setting.data, output, setting.threads, setting.repeats]
    done = subprocess.run(
        [sys.executable, str(Path(__file__).with_name("peers.py")), *map(str, arguments)],
        env={**os.environ, "POLARS_MAX_THREADS": str(setting.threads)},
        stdout=subprocess.PIPE,
        timeout=TIMEOUT_SECONDS,
        check=True,
    )
    return Timing(**json.loads(done.stdout))


def cell(timing: Timing) -> str:
    return f"{timing.seconds * 1000:7.0f} ms {timing.megabytes:5.0f} MB"


def compare(workload: Workload, setting: Setting) -> None:
    for name in (workload.source, "hosts.csv"):
        datasets.ensure(setting.data, name, setting.rows)
    ours, theirs = setting.folder / "ours.csv", setting.folder / "theirs.csv"
    query = f"{workload.source}/{workload.steps}/out.csv"
    options = f"threads={setting.threads}"
    own = time_cold(setting.program, setting.data, query, ours, options, setting.repeats)
    expected = answers.fingerprint(ours, workload.ordered_by)
    others = []
    for peer in PEERS:
        others.append(time_peer(peer, workload, setting, theirs))
        answers.check(expected, theirs, workload.ordered_by, f"{workload.name} in {peer}")
    ratio = min(other.seconds for other in others) / own.seconds
    print(f"{workload.name:12}", *map(cell, [own, *others]), f"{ratio:6.1f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("only", nargs="*", help="workloads to run (default: all)")
    parser.add_argument("--rows", type=int, default=6_000_000)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_intermixed_args()
    program = given.program.resolve()
    folder = program.parent / f"bench-{given.rows}"
    setting = Setting(program, folder, given.rows, given.threads, given.repeats)

    peers = ", ".join(f"{name} {version(name)}" for name in ("duckdb", "polars", "chdb"))
    print(f"{setting.rows:,} rows, {setting.threads} threads, best of {setting.repeats}; {peers}")
    print(f"{'':12}", *(f"{name:>19}" for name in ("siftfs", *PEERS)), "  ratio")
    for workload in WORKLOADS:
        if not given.only or workload.name in given.only:
            compare(workload, setting)


if __name__ == "__main__":
    main()
