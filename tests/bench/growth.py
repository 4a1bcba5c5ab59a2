"""How each operator's processor time grows with ten times the rows, and how much is serial."""

import tempfile
import time
from pathlib import Path

import polars as pl
import sets
import trips
from measure import fresh_mount
from question import Question, QuestionSet
from reference import Reference
from setting import Setting

SIZES = {"medium": 1_000_000, "large": 10_000_000}


def counted(name: str, steps: str, rows: str, column: str = "id") -> Question:
    """No peer is timed on these."""
    return Question(
        name,
        trips.TRIPS,
        f"{steps}/agg:count(),top=max({column})",
        f"SELECT count(*) AS count, max({column}) AS top FROM ({rows})",
        lambda _: pl.LazyFrame(),
    )


FRAME = "OVER (PARTITION BY zone ORDER BY id ROWS 99 PRECEDING)"
OTHER_OPERATORS = [
    counted(
        "explode",
        "set:word=split(note)/explode:word",
        "SELECT unnest(split(note, ' ')) AS word FROM {t}",
        "word",
    ),
    counted(
        "unpivot",
        "cols:id,rider,zone/unpivot:rider,zone",
        "UNPIVOT (SELECT id, rider, zone FROM {t}) ON rider, zone",
        "value",
    ),
    counted("union", "union:trips.csv", "FROM {t} UNION ALL FROM {t}"),
    counted(
        "self-join",
        "set:next=id+1/join:trips.csv,next=id",
        "SELECT b.rider AS rider_2 FROM {t} a JOIN {t} b ON a.id + 1 = b.id",
        "rider_2",
    ),
    counted(
        "anti-join",
        "antijoin:(trips.csv%2Fpaid=app),rider",
        "FROM {t} a ANTI JOIN (FROM {t} WHERE paid = 'app') b USING (rider)",
    ),
    counted(
        "as-of-join",
        "asofjoin:(trips.csv%2Fpaid=app),driver,id",
        "SELECT b.fare AS fare_2 FROM {t} a ASOF LEFT JOIN (FROM {t} WHERE paid = 'app') b "
        "ON a.driver = b.driver AND a.id >= b.id",
        "fare_2",
    ),
    counted(
        "rank",
        "over:driver/set:place=rank(miles)",
        "SELECT rank() OVER (PARTITION BY driver ORDER BY miles) AS place FROM {t}",
        "place",
    ),
    counted(
        "moving",
        "over:zone/set:recent=moving(sum(fare),100)",
        f"SELECT sum(fare) {FRAME} AS recent FROM {{t}}",
        "recent",
    ),
    counted(
        "pivot",
        "by:rider,paid/agg:most=max(fare)/pivot:paid,most",
        "PIVOT (SELECT rider, paid, fare FROM {t}) ON paid USING max(fare)",
        "cash",
    ),
]


def processor_seconds(process: int) -> float:
    """The clock is the one that clock_getcpuclockid() gives, which Python lacks."""
    return time.clock_gettime((~process << 3) | 2)


def measure(question: Question, chosen: QuestionSet, setting: Setting) -> tuple[float, float]:
    """The mount's processor time, and the part of it that the run's own thread took."""
    setting, runs = sets.setting_for(chosen, setting), []
    sets.ensure_data(question, chosen, setting)
    for _ in range(setting.repeats):
        with tempfile.TemporaryDirectory(dir=setting.folder) as scratch:
            output = Path(scratch, f"ours.{question.output}")
            with fresh_mount(setting) as mount:
                before = processor_seconds(mount.process)
                mount.cat(question.query, output)
                taken = processor_seconds(mount.process) - before
                runs.append((taken, mount.stat("serial_microseconds") / 1e6))
            Reference(question, chosen, setting).check(output)
    return min(runs)


def run(setting: Setting) -> None:
    questions = [*trips.QUESTIONS, *OTHER_OPERATORS]
    fewer, more = (trips.trips_set(name, "plain", rows, questions) for name, rows in SIZES.items())
    heading = (*(f"{rows:,}" for rows in SIZES.values()), "growth", "serial")
    print(f"{'processor time':24}", *(f"{name:>10}" for name in heading))
    for question, small, large in zip(questions, fewer.questions, more.questions, strict=True):
        little, _ = measure(small, fewer, setting)
        much, serial = measure(large, more, setting)
        print(
            f"{question.name:24} {little * 1000:7.0f} ms {much * 1000:7.0f} ms "
            f"{much / little:9.1f}x {serial / much:10.1%}"
        )
