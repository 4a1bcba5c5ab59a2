"""Every question under a small memory budget, which must not change a byte of its answer."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import sets
from measure import Failure, Timing, time_cold
from question import Question, QuestionSet
from reference import Reference, checksum
from setting import Setting

BUDGET = "memory=128M"


def time_both(question: Question, reference: Reference, setting: Setting) -> tuple[Timing, Timing]:
    with tempfile.TemporaryDirectory(dir=setting.folder) as scratch:
        output = Path(scratch, f"ours.{question.output}")
        default = time_cold(setting, question.query, output, check=reference.check)
        expected = checksum(output)
        small = time_cold(setting, question.query, output, BUDGET)
        if checksum(output) != expected:
            reference.check(output)
            raise Failure("the answer is right, but its bytes differ")
    return default, small


def run(chosen: QuestionSet, setting: Setting) -> bool:
    """Whether every run passed."""
    setting, peaks = replace(setting, repeats=1), {}
    for question in chosen.questions:
        sets.ensure_data(question, chosen, setting)
        try:
            default, small = time_both(question, Reference(question, chosen, setting), setting)
        except Failure as failure:
            print(f"{question.name} in siftfs: {failure}", file=sys.stderr)
            print(f"{question.name:20} {BUDGET}: FAILED")
            continue
        peaks[question.name] = small.megabytes
        print(
            f"{question.name:20} {BUDGET}: {small.seconds * 1000:6.0f} ms {small.megabytes:5.0f} MB"
            f"; the same bytes as in {default.seconds * 1000:6.0f} ms {default.megabytes:5.0f} MB"
        )
    if len(peaks) > 1:
        highest = max(peaks, key=peaks.__getitem__)
        print(f"{chosen.name} with {BUDGET}: highest peak {peaks[highest]:.0f} MB ({highest})")
    return len(peaks) == len(chosen.questions)
