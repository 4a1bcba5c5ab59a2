"""The trips' questions through each interface, on few rows and on many, cold and known."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import sets
import trips
import xan
from known import await_columns, with_new_filter
from measure import Mount, fresh_mount, time_command
from question import Question, QuestionSet
from reference import Reference
from setting import Setting

SIZES = {"small": 2000, "large": 10_000_000}

# Prints its own time, as Python's start would be most of a small one.
MAPPER = """
import mmap, sys, time
start = time.perf_counter()
with open(sys.argv[1], "rb") as source, open(sys.argv[2], "wb") as copy:
    copy.write(mmap.mmap(source.fileno(), 0, prot=mmap.PROT_READ))
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Asking:
    setting: Setting
    mount: Mount
    query: str
    output: Path

    @property
    def path(self) -> str:
        return f"{self.mount.root}/q/{self.query}"


def by_map(asking: Asking) -> float:
    with tempfile.TemporaryFile() as printed:
        time_command(sys.executable, "-c", MAPPER, asking.path, asking.output, output=printed)
        printed.seek(0)
        return float(printed.read())


def by_command(asking: Asking) -> float:
    setting = asking.setting
    with asking.output.open("wb") as stream:
        command = (setting.program, "query", "-o", setting.options, setting.data, asking.query)
        return time_command(*command, output=stream)


def by_job(asking: Asking) -> float:
    """From writing the job's file until its output has been copied."""
    steps, _, leaf = asking.query.rpartition("/")
    job = asking.mount.root / "jobs" / f"job{len(list((asking.mount.root / 'jobs').iterdir()))}"
    script = 'mkdir "$1" && cd "$1" && echo "$2" >job && echo start >ctl && cat wait >/dev/null'
    text = f"[one]\nquery = {steps}\nout = {leaf}"
    with asking.output.open("wb") as stream:
        return time_command(
            "sh", "-c", f"{script} && cat out/{leaf}", "-", job, text, output=stream
        )


INTERFACES: dict[str, Callable[[Asking], float]] = {
    "cat": lambda asking: asking.mount.cat(asking.query, asking.output),
    "cp": lambda asking: time_command("cp", asking.path, asking.output),
    "mmap": by_map,
    "query": by_command,
    "job": by_job,
}


def time_question(question: Question, chosen: QuestionSet, setting: Setting) -> dict[str, float]:
    reference, times = Reference(question, chosen, setting), defaultdict(list)

    def ask(label: str, mount: Mount, query: str) -> None:
        with tempfile.TemporaryDirectory(dir=setting.folder) as scratch:
            output = Path(scratch, f"ours.{question.output}")
            times[label].append(INTERFACES[label.split()[0]](Asking(setting, mount, query, output)))
            reference.check(output)

    for name in list(INTERFACES) * setting.repeats:
        with fresh_mount(setting) as mount:
            ask(name, mount, question.query)
    with fresh_mount(setting) as mount:
        ask("cat first", mount, with_new_filter(question, chosen, 0))
        # The command has no cache, so no file is known to it.
        for number, name in enumerate(["cat", "cp", "mmap", "job"] * setting.repeats, 1):
            await_columns(mount)
            ask(f"{name} known", mount, with_new_filter(question, chosen, number))
    return {label: min(each) for label, each in times.items() if label != "cat first"}


def time_size(label: str, setting: Setting) -> None:
    chosen = trips.trips_set(label, "plain", SIZES[label], trips.QUESTIONS)
    setting = sets.setting_for(chosen, setting)
    rows: dict[str, dict[str, float]] = {}
    for question in chosen.questions:
        sets.ensure_data(question, chosen, setting)
        times = time_question(question, chosen, setting)
        if not rows:
            print(f"{f'{SIZES[label]:,} rows, ms':24}", *(f"{name:>10}" for name in times))
        rows[question.name] = times
        print(f"{question.name:24}", *(f"{each * 1000:10.1f}" for each in times.values()))
    means = (geometric_mean(row[name] for row in rows.values()) for name in times)
    print(f"{'geometric mean':24}", *(f"{mean * 1000:10.1f}" for mean in means))


def time_start(setting: Setting) -> None:
    """One process each, with no shell, on 2,000 rows."""
    chosen = trips.trips_set("small", "plain", SIZES["small"], trips.GROUPINGS)
    setting, question = sets.setting_for(chosen, setting), chosen.questions[0]
    sets.ensure_data(question, chosen, setting)
    totals = "count() as count, sum(fare) as sum_fare, avg(miles) as avg_miles"
    commands: dict[str, list[object]] = {
        "siftfs query": [setting.program, "query", setting.data, question.query],
        "xan": [xan.FOLDER / "xan", "groupby", "zone,paid", totals, setting.data / question.source],
    }
    for name, command in commands.items():
        with tempfile.TemporaryDirectory(dir=setting.folder) as scratch:
            output, times = Path(scratch, "answer.csv"), []
            for _ in range(40 * setting.repeats):
                with output.open("wb") as stream:
                    times.append(time_command(*command, output=stream))
            Reference(question, chosen, setting).check(output, exact=False)
        print(f"{name}, from start to end: {sorted(times)[len(times) // 2] * 1000:.2f} ms (median)")


def run(setting: Setting) -> None:
    time_start(setting)
    for label in SIZES:
        time_size(label, setting)
