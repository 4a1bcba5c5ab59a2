"""Queries beside DuckDB, Polars and ClickHouse."""

import json
import os
import subprocess
import sys
from pathlib import Path

import answers
import datasets
from measure import TIMEOUT_SECONDS, Timing, fresh_mount, time_cold
from peers import PEERS
from setting import Setting
from workloads import WORKLOADS, Workload


def time_peer(peer: str, workload: Workload, source: str, setting: Setting, ours: Path) -> Timing:
    """Also checks the peer's answer against `ours`."""
    output = setting.folder / "theirs.csv"
    arguments = [peer, workload.name, setting.data / source, output, setting.threads]
    done = subprocess.run(
        [
            sys.executable,
            Path(__file__).with_name("peers.py"),
            *map(str, arguments),
            str(setting.repeats),
        ],
        env={**os.environ, "POLARS_MAX_THREADS": str(setting.threads)},
        stdout=subprocess.PIPE,
        timeout=TIMEOUT_SECONDS,
        check=True,
    )
    answers.check(ours, output, workload.ordered_by, f"{workload.name} in {peer}")
    return Timing(**json.loads(done.stdout))


def print_heading() -> None:
    print(f"{'':12}", *(f"{name:>19}" for name in ("siftfs", *PEERS)), "  ratio")


def compare(workload: Workload, setting: Setting) -> None:
    for name in (workload.source, "hosts.csv"):
        datasets.ensure(setting.data, name, setting.rows)
    ours = setting.folder / "ours.csv"
    own = time_cold(setting, workload.query, ours)
    others = [time_peer(peer, workload, workload.source, setting, ours) for peer in PEERS]
    cells = [f"{each.seconds * 1000:7.0f} ms {each.megabytes:5.0f} MB" for each in [own, *others]]
    ratio = min(other.seconds for other in others) / own.seconds
    print(f"{workload.name:12}", *cells, f"{ratio:6.1f}x")


def scaling(setting: Setting) -> None:
    """One thread against all. A run on one thread is held to one core, with its reader."""
    cores = os.sched_getaffinity(0)
    outputs = [setting.folder / name for name in ("ours.csv", "theirs.csv")]
    for workload in (each for each in WORKLOADS if each.name in ("filter", "group", "top")):
        many = time_cold(setting, workload.query, outputs[0]).seconds
        os.sched_setaffinity(0, {min(cores)})
        one = time_cold(setting, workload.query, outputs[1], "threads=1").seconds
        os.sched_setaffinity(0, cores)
        answers.check(outputs[0], outputs[1], workload.ordered_by, f"{workload.name} on one thread")
        with fresh_mount(setting) as mount:
            mount.cat(workload.query, outputs[0])
            serial = mount.stat("serial_microseconds") / 1e6
        print(
            f"{workload.name} on {setting.threads} threads: {one / many:.2f}x one thread's "
            f"{one * 1000:.0f} ms, of which {serial / one:.1%} is serial"
        )
