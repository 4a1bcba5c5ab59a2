"""Random queries give what DuckDB gives."""

import random

import duckdb
import pytest
from query_pairs import LEFT, RIGHT, Pair, compare, make_table
from query_pairs_analysis import AnalysisPair


def tables(data, seed):
    chance, database = random.Random(seed), duckdb.connect(config={"threads": 1})
    make_table(chance, database, data, "a", LEFT, 400)
    make_table(chance, database, data, "b", RIGHT, 20)
    return chance, database


def splits(chance):
    return {"SIFTFS_TASK_BYTES": str(chance.choice([200, 3000, 1 << 20]))}


@pytest.mark.parametrize("seed", range(10))
def test_random_queries_agree(data, seed):
    (chance, database), rows_compared = tables(data, seed), 0
    for _ in range(30):
        pair = Pair(chance)
        for _ in range(chance.randint(1, 4)):
            chance.choice([pair.where, pair.where, pair.set, pair.sort, pair.head, pair.join])()
        if chance.random() < 0.5:
            pair.group()
        rows_compared += compare(data, database, pair, env=splits(chance))
    assert rows_compared > 30


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("family", AnalysisPair.FAMILIES)
def test_analysis_agrees(data, family, seed):
    """Each variant of the family comes up, between random other steps."""
    (chance, database), rows_compared = tables(data, f"{family}{seed}"), 0
    make_table(chance, database, data, "c", AnalysisPair.TIMED, 60)
    for variant in range(seed % 3, AnalysisPair.FAMILIES[family], 3):
        pair = AnalysisPair(chance, database)
        pair.surround(2)
        getattr(pair, family)(variant)
        if pair.is_open:
            pair.surround(2)
            chance.choice([pair.group, lambda: None, lambda: None])()
        rows_compared += compare(data, database, pair, env=splits(chance))
    assert rows_compared
