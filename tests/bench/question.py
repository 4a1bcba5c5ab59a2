"""What is timed: a question as a siftfs path, as SQL, and as a Polars expression."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import polars as pl

# In SQL, {t} is the question's source, and any other {name} is name.csv or name.parquet beside it.
TABLE = re.compile(r"\{([a-z_]+)\}")

Maker = Callable[[Path, int], None]


class Scan(Protocol):
    """Opens a table for Polars, by its name in SQL. The options are those of Polars's reader."""

    def __call__(self, table: str = "t", **options: object) -> pl.LazyFrame: ...


@dataclass(frozen=True)
class Question:
    name: str
    source: str
    steps: str
    sql: str
    polars: Callable[[Scan], pl.LazyFrame]
    ordered_by: str = ""  # where the answer is sorted, the columns whose sequence is checked
    clickhouse: str = ""  # where its SQL differs from DuckDB's
    output: str = "csv"
    without: tuple[str, ...] = ()  # the peers that cannot read or write the format
    loaded: tuple[str, ...] = ()  # where loading is more than reading: its SQL, and the question's

    @property
    def query(self) -> str:
        return "/".join(filter(None, (self.source, self.steps, f"out.{self.output}")))

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(map(self.file, [*TABLE.findall(self.sql), "t"])))

    def file(self, table: str) -> str:
        suffix = ".parquet" if self.source.endswith(".parquet") else ".csv"
        return self.source if table == "t" else table + suffix

    def fill(self, sql: str, folder: Path, reader: Callable[[Path], str]) -> str:
        return TABLE.sub(lambda found: reader(folder / self.file(found[1])), sql)


@dataclass(frozen=True)
class QuestionSet:
    name: str
    questions: list[Question]
    makers: Mapping[str, Maker]
    decimals: tuple[str, ...] = ()  # CSV columns of two decimal places, whose sums must be exact
    # For each source, its columns of numbers that are never missing.
    numbers: Mapping[str, str] = field(default_factory=dict)
