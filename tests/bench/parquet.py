"""The other sets with their data as DuckDB writes it in Parquet; and CSV to Parquet."""

import re
from dataclasses import replace
from pathlib import Path

import datasets
from db_benchmark import DB_BENCHMARK
from everyday import EVERYDAY
from question import Maker, Question, QuestionSet
from tpch import TPCH

TEXT_FILE = re.compile(r"\.(csv|jsonl)\b")
# ClickHouse cuts a quotient of decimals short, which gives wrong answers to these.
DECIMAL_QUOTIENTS = ("tpch-8", "tpch-14", "tpch-17")


def converter(original: QuestionSet, name: str) -> Maker:
    def make(path: Path, rows: int) -> None:
        folder = path.parents[3] / original.name / "data"
        source = datasets.ensure(folder, name, rows, original.makers)
        reader = datasets.exact_reader(source, original.decimals)
        datasets.copy(f"FROM {reader}", path, "FORMAT parquet")

    return make


def stored_as_parquet(original: QuestionSet) -> QuestionSet:
    questions = [
        replace(
            question,
            name=f"parquet-{question.name}",
            source=TEXT_FILE.sub(".parquet", question.source),
            steps=TEXT_FILE.sub(".parquet", question.steps),
            without=("ClickHouse",) if question.name in DECIMAL_QUOTIENTS else question.without,
        )
        for question in original.questions
        if TEXT_FILE.search(question.source) and question.output in ("csv", "jsonl")
    ]
    makers = {
        TEXT_FILE.sub(".parquet", name): converter(original, name) for name in original.makers
    }
    return QuestionSet(f"parquet-{original.name}", questions, makers)


def conversion(source: str) -> Question:
    return Question(
        f"{Path(source).stem}-to-parquet",
        source,
        "",
        "SELECT * FROM {t}",
        lambda scan: scan(try_parse_dates=True),
        output="parquet",
    )


TO_PARQUET = QuestionSet(
    "to-parquet",
    [conversion(source) for source in ("events.csv", "people.csv", "samples.csv", "lineitem.csv")],
    {**EVERYDAY.makers, **TPCH.makers},
)
PARQUET_SETS = [*map(stored_as_parquet, (DB_BENCHMARK, TPCH, EVERYDAY)), TO_PARQUET]
