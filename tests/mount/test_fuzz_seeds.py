"""Replays the fuzzers' seeds, among them each input that once found a fault."""

from pathlib import Path

import pytest
from harness import PROGRAM, PROJECT, run

SEEDS = PROJECT / "tests/fuzz/seeds"


@pytest.mark.parametrize("target", sorted(folder.name for folder in SEEDS.iterdir()))
def test_seeds(target):
    run(Path(PROGRAM).parent / "tests/fuzz/replay", target, *sorted((SEEDS / target).iterdir()))
