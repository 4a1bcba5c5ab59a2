"""The sets of questions, and their data."""

from dataclasses import replace

import datasets
from analysis import ANALYSIS
from db_benchmark import DB_BENCHMARK
from everyday import EVERYDAY
from logs import LOGS
from parquet import PARQUET_SETS
from question import Question, QuestionSet
from setting import Setting
from tpch import TPCH
from trips import SHAPED_SETS
from workloads import READINGS

SETS = [READINGS, DB_BENCHMARK, TPCH, EVERYDAY, LOGS, ANALYSIS, *SHAPED_SETS, *PARQUET_SETS]
QUESTIONS = {question.name: question for each in SETS for question in each.questions}


def select(name: str) -> list[QuestionSet]:
    """The set of that name, or a set cut down to the question of that name. Empty means all."""
    whole = [each for each in SETS if name in ("", each.name)]
    return whole or [
        replace(each, questions=[question])
        for each in SETS
        for question in each.questions
        if question.name == name
    ]


def setting_for(chosen: QuestionSet, setting: Setting) -> Setting:
    """Each set has a folder. Only the readings vary in size."""
    name = f"{chosen.name}-{setting.rows}" if chosen.name == READINGS.name else chosen.name
    return replace(setting, folder=setting.folder / name)


def ensure_data(question: Question, chosen: QuestionSet, setting: Setting) -> None:
    for name in question.files:
        datasets.ensure(setting.data, name, setting.rows, chosen.makers)
