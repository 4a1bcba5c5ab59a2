"""Tables with the distributions of db-benchmark's G1_1e7_1e2_0_0 and J1_1e7, from fixed seeds."""

from pathlib import Path

import numpy as np
import polars as pl
from question import Maker

ROWS = 10_000_000
GROUPS = 100
# The number of different values of id1, id2 and id3 in a table that is joined.
KEYS = (ROWS // 1_000_000, ROWS // 1000, ROWS)


def label(column: str, digits: int = 0) -> pl.Expr:
    return "id" + pl.col(column).cast(pl.String).str.zfill(digits)


def groups(path: Path, _: int) -> None:
    chance = np.random.default_rng(1)
    few, many = GROUPS, ROWS // GROUPS
    highest = {"id1": few, "id2": few, "id3": many, "id4": few, "id5": few, "id6": many}
    highest |= {"v1": 5, "v2": 15}
    table = pl.DataFrame({name: chance.integers(1, top + 1, ROWS) for name, top in highest.items()})
    table.with_columns(
        id1=label("id1", 3),
        id2=label("id2", 3),
        id3=label("id3", 10),
        v3=pl.Series(chance.uniform(0, 100, ROWS).round(6)),
    ).write_csv(path)


def key_column(level: int, rows: int, is_left: bool, chance: np.random.Generator) -> pl.Series:
    """Every key occurs, in random order. Nine tenths of them occur on the other side too."""
    count = KEYS[level]
    pool = np.random.default_rng(level).permutation(count + count // 10) + 1
    keys = pool[:count] if is_left else pool[count // 10 :]
    return pl.Series(chance.permutation(np.append(keys, chance.choice(keys, rows - count))))


def joined(levels: int, is_left: bool = False) -> Maker:
    def make(path: Path, _: int) -> None:
        chance, rows = np.random.default_rng([levels, is_left]), KEYS[levels - 1]
        keys = {f"id{n + 1}": key_column(n, rows, is_left, chance) for n in range(levels)}
        labels = [label(f"id{n + 1}").alias(f"id{n + 4}") for n in range(levels)]
        values = pl.Series("v1" if is_left else "v2", chance.uniform(0, 100, rows).round(6))
        pl.DataFrame(keys).with_columns(*labels, values).write_csv(path)

    return make


MAKERS: dict[str, Maker] = {
    "groups.csv": groups,
    "x.csv": joined(3, is_left=True),
    "small.csv": joined(1),
    "medium.csv": joined(2),
    "big.csv": joined(3),
}
