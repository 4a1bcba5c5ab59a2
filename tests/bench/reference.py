"""DuckDB's answer to a question, computed once and kept, and the check of other answers by it.

An answer is reduced in one pass to a digest: its rows are put in buckets by a hash of the values
that are not fractions, and each bucket has a count, sums of hashes, and a weighted sum for each
column of fractions. That needs no sort and no join, and leaves room for rounding in doubles.
"""

import hashlib
from pathlib import Path

import datasets
import duckdb
import outputs
from measure import Failure
from peers import duckdb_reader
from question import Question, QuestionSet
from setting import Setting

# So many that a wrong value among ten million rows is not lost in its bucket's tolerance.
BUCKETS = 1 << 16
TOLERANCE = 1e-10


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hash_of(values: list[str]) -> str:
    """Nested, since DuckDB's hash of several values mixes the last one in only weakly."""
    return f"hash(hash({', '.join(['0', *values])}))"


class Reference:
    def __init__(self, question: Question, chosen: QuestionSet, setting: Setting) -> None:
        self.ordered_by = question.ordered_by
        self.connection = duckdb.connect(config={"threads": setting.threads})
        self.connection.execute("SET enable_progress_bar = false")
        # The name changes with the question and the data, so that no stale answer is used.
        made = [(setting.data / name).stat().st_mtime_ns for name in question.files]
        key = repr((question.sql, question.ordered_by, chosen.decimals, made, duckdb.__version__))
        name = f"{question.name}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
        self.answer, self.digest, self.passed = (
            setting.folder / "answers" / f"{name}.{kind}"
            for kind in ("parquet", "digest.parquet", "passed")
        )
        is_new = not self.passed.exists()
        if is_new:
            self.answer.parent.mkdir(exist_ok=True)
            sql = question.fill(question.sql, setting.data, lambda path: self.reader(path, chosen))
            self.connection.execute(f"COPY ({sql}) TO '{self.answer}'")
        rows = self.connection.read_parquet(str(self.answer))
        self.types = dict(zip(rows.columns, map(str, rows.types), strict=True))
        self.decimals = [f'"{name}"' for name, kind in self.types.items() if "DECIMAL" in kind]
        self.fractions = [f'"{name}"' for name, kind in self.types.items() if kind == "DOUBLE"]
        self.fractions += self.decimals
        if is_new:
            if not rows.limit(1).fetchall():
                raise SystemExit(f"{question.name} has no rows, so it checks nothing")
            self.reduce(rows).write_parquet(str(self.digest))
            self.passed.touch()

    @staticmethod
    def reader(path: Path, chosen: QuestionSet) -> str:
        is_exact = path.suffix == ".csv"
        return datasets.exact_reader(path, chosen.decimals) if is_exact else duckdb_reader(path)

    def reduce(self, rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
        others = [f'"{name}"' for name in self.types if f'"{name}"' not in self.fractions]
        order = hash_of(["row_number() OVER ()", self.ordered_by]) if self.ordered_by else "0"
        sums = "".join(
            f", sum({column}::DOUBLE * (1 + _row / 2e19)) AS sum{n}"
            f", sum(abs({column}::DOUBLE)) AS size{n}, count({column}) AS count{n}"
            for n, column in enumerate(self.fractions)
        )
        decimals = hash_of(["_row", *self.decimals])
        return rows.project(f"*, {hash_of(others)} AS _row, {order} AS _order").aggregate(
            f"_row % {BUCKETS} AS bucket, count(*) AS count, sum(_row >> 32)::BIGINT AS row, "
            f"sum({decimals} >> 32)::BIGINT AS decimals, sum(_order >> 32)::BIGINT AS sequence"
            + sums,
            "bucket",
        )

    def difference(self, output: Path, exact: bool) -> str:
        tests = {
            "the number of rows": "sum(a.count) IS DISTINCT FROM sum(b.count)",
            "the rows": "bool_or(a.row IS DISTINCT FROM b.row)",
            **{
                column: f"bool_or(a.count{n} != b.count{n} "
                f"OR NOT abs(a.sum{n} - b.sum{n}) <= {TOLERANCE} * (b.size{n} + 0.01))"
                for n, column in enumerate(self.fractions)
            },
            "the exact decimals": f"{exact} AND bool_or(a.decimals != b.decimals)",
            "the order": "sum(a.sequence) != sum(b.sequence)",
        }
        digest = self.reduce(outputs.read(self.connection, output, self.types))
        expected = self.connection.read_parquet(str(self.digest))
        both = digest.set_alias("a").join(expected.set_alias("b"), "bucket", "outer")
        (found,) = both.aggregate(", ".join(tests.values())).fetchall()
        return next((what for what, differs in zip(tests, found, strict=True) if differs), "")

    def check(self, output: Path, exact: bool = True) -> None:
        """Bytes that have passed before are not parsed again. The peers sum decimals as doubles."""
        entry = f"{checksum(output)} {exact}\n"
        if entry in self.passed.read_text():
            return
        try:
            what = self.difference(output, exact)
        except duckdb.Error as error:
            raise Failure(f"the answer cannot be read: {str(error)[:400]}") from None
        if what:
            raise Failure(f"the answer differs in {what} from {self.answer}")
        with self.passed.open("a") as stream:
            stream.write(entry)
