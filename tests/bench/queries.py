"""Questions beside DuckDB, Polars, ClickHouse and xan."""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import sets
import xan
from measure import Failure, Timing, time_cold
from peers import PEERS
from question import Question, QuestionSet
from reference import Reference
from setting import Setting

Check = Callable[[Path], None]


def time_peer(peer: str, question: Question, setting: Setting, slow: float, check: Check) -> Timing:
    with tempfile.TemporaryDirectory(dir=setting.folder) as outputs:
        arguments = [peer, question.name, setting.data / question.source, outputs]
        arguments += map(str, (setting.threads, setting.repeats, setting.peer_seconds, slow))
        done = subprocess.run(
            [sys.executable, Path(__file__).with_name("peers.py"), *map(str, arguments)],
            env={**os.environ, "POLARS_MAX_THREADS": str(setting.threads)},
            cwd=outputs,
            capture_output=True,
            text=True,
            timeout=setting.repeats * setting.peer_seconds + 60,
        )
        if done.returncode == -signal.SIGALRM:
            raise TimeoutError
        if done.returncode:
            raise Failure(f"status {done.returncode}: {done.stderr[-600:]}")
        for output in Path(outputs).glob(f"*.{question.output}"):
            check(output)
    return Timing(**json.loads(done.stdout))


def time_peers(question: Question, setting: Setting, check: Check) -> dict[str, Timing | str]:
    """Each peer's time, or why it has none. A peer far behind an earlier one runs only once."""
    results: dict[str, Timing | str] = {}
    best = math.inf
    for peer in PEERS:
        if peer in question.without or (peer == "xan" and not xan.command_for(question)):
            results[peer] = "-"
            continue
        try:
            timing = time_peer(peer, question, setting, max(0.05, 1.5 * best), check)
            results[peer], best = timing, min(best, timing.seconds)
        except TimeoutError:
            results[peer] = f">{setting.peer_seconds} s"
        except Failure as failure:
            print(f"{question.name} in {peer}: {failure}", file=sys.stderr)
            results[peer] = "FAILED"
    return results


def print_heading(setting: Setting) -> None:
    others = [] if setting.alone else [*PEERS, "fastest's", "ratio"]
    print(f"{'':24}", *(f"{name:>10}" for name in ("siftfs", "its peak", *others)))


def milliseconds(result: Timing | str) -> str:
    return result if isinstance(result, str) else f"{result.seconds * 1000:.0f} ms"


def compare(question: Question, reference: Reference, setting: Setting) -> tuple[float, bool]:
    """Prints a line. Gives the ratio, or siftfs's time if it runs alone, and whether all passed."""
    own, ratio, size = None, math.nan, 0
    with tempfile.TemporaryDirectory(dir=setting.folder) as scratch:
        try:
            output = Path(scratch, f"ours.{question.output}")
            own = time_cold(setting, question.query, output, check=reference.check)
            size = output.stat().st_size
        except Failure as failure:
            print(f"{question.name} in siftfs: {failure}", file=sys.stderr)
    cells = [milliseconds(own), f"{own.megabytes:.0f} MB"] if own else ["FAILED", ""]
    if not setting.alone:
        results = time_peers(question, setting, partial(reference.check, exact=False))
        others = results.values()
        cells += map(milliseconds, others)
        if timings := [other for other in others if isinstance(other, Timing)]:
            fastest = min(timings, key=lambda timing: timing.seconds)
            ratio = fastest.seconds / own.seconds if own else math.nan
            # xan's memory is in other processes than the one that is measured.
            memory = "-" if fastest is results["xan"] else f"{fastest.megabytes:.0f} MB"
            cells += [memory, f"{ratio:.2f}x" if own else ""]
    if question.output == "parquet":
        cells.append(f"{size / reference.answer.stat().st_size:.0%} of DuckDB's size")
    print(f"{question.name:24}", *(f"{cell:>10}" for cell in cells))
    return own.seconds if own and setting.alone else ratio, "FAILED" not in cells


def run(chosen: QuestionSet, setting: Setting) -> bool:
    """Whether every run passed."""
    figures, passed = {}, True
    for question in chosen.questions:
        sets.ensure_data(question, chosen, setting)
        figure, right = compare(question, Reference(question, chosen, setting), setting)
        passed &= right
        if not math.isnan(figure):
            figures[question.name] = figure
    if len(figures) > 1:
        mean, lowest = geometric_mean(figures.values()), min(figures, key=figures.__getitem__)
        summary = f"{mean:.2f}x, lowest {figures[lowest]:.2f}x ({lowest})"
        print(
            f"{chosen.name}, {len(figures)} of {len(chosen.questions)} questions: geometric mean",
            f"{mean * 1000:.0f} ms" if setting.alone else summary,
        )
    return passed
