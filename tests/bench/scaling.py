"""What a second core adds."""

import os

import answers
from measure import fresh_mount, time_cold
from setting import Setting
from workloads import WORKLOADS


def run(setting: Setting) -> None:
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
