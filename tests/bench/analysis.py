"""Windows, an as-of join, an anti join and a pivot, each with few keys and with many."""

from datetime import datetime, timedelta

import polars as pl
from datasets import copy
from everyday_data import draw, pick
from polars import col
from question import Maker, Question, QuestionSet

ROWS, HOSTS, SENSORS = 10_000_000, 50, 1_000_000
METRICS = ["cpu", "disk", "heat", "load", "mem", "net"]


def keys() -> str:
    return f"'host-' || {draw(0, HOSTS)} AS host, {draw(1, SENSORS)} AS sensor"


def moment(step: int) -> str:
    return f"strftime(TIMESTAMP '2026-01-01' + to_seconds(i * {step}), '%Y-%m-%dT%H:%M:%S') AS ts"


MAKERS: dict[str, Maker] = {
    "metrics.csv": lambda path, _: copy(
        f"SELECT {moment(1)}, {keys()}, {pick(2, ' '.join(METRICS))} AS metric, "
        f"{draw(3, 10_000)} AS level FROM range({ROWS}) AS numbers(i)",
        path,
    ),
    "changes.csv": lambda path, _: copy(
        f"SELECT {moment(10)}, {keys().replace('i * 64', 'i * 64 + 9')}, {draw(4, 20)} AS version "
        f"FROM range({ROWS // 10}) AS numbers(i)",
        path,
    ),
}


def moving(key: str, width: int, name: str) -> Question:
    frame = f"PARTITION BY {key} ORDER BY ts ROWS BETWEEN {width - 1} PRECEDING AND CURRENT ROW"
    return Question(
        name,
        "metrics.csv",
        f"over:{key}/set:mean=moving(avg(level),{width})/level>mean+4900/cols:ts,{key},mean",
        f"SELECT ts, {key}, mean FROM (SELECT ts, {key}, level, avg(level) OVER ({frame}) AS mean "
        "FROM {t}) WHERE level > mean + 4900 ORDER BY ts",
        lambda scan: (
            scan()
            .with_columns(mean=col("level").rolling_mean(width, min_samples=1).over(key))
            .filter(col("level") > col("mean") + 4900)
            .select("ts", key, "mean")
        ),
        "ts",
    )


def windows(key: str, amount: str) -> list[Question]:
    before = f"{{lag}} OVER (PARTITION BY {key} ORDER BY ts)"
    rises = f"SELECT ts, {key}, level - {before} AS rise FROM {{{{t}}}}"
    lagged = f"SELECT * FROM ({rises}) WHERE rise > 9000 ORDER BY ts"
    return [
        Question(
            f"lag-{amount}",
            "metrics.csv",
            f"over:{key}/set:rise=level-prev(level)/rise>9000/cols:ts,{key},rise",
            lagged.format(lag="lag(level)"),
            lambda scan: (
                scan()
                .select("ts", key, rise=col("level") - col("level").shift().over(key))
                .filter(col("rise") > 9000)
            ),
            "ts",
            lagged.format(lag="lagInFrame(toNullable(level))"),
        ),
        Question(
            f"rank-{amount}",
            "metrics.csv",
            f"over:{key}/set:place=rank(-level)/by:metric/agg:mean=avg(place),worst=max(place)",
            "SELECT metric, avg(place) AS mean, max(place) AS worst FROM (SELECT metric, "
            f"rank() OVER (PARTITION BY {key} ORDER BY level DESC) AS place FROM {{t}}) "
            "GROUP BY metric",
            lambda scan: (
                scan()
                .with_columns(place=col("level").rank("min", descending=True).over(key))
                .group_by("metric")
                .agg(mean=pl.mean("place"), worst=pl.max("place"))
            ),
        ),
        moving(key, 10, f"moving-{amount}"),
    ]


def joins(key: str, amount: str) -> list[Question]:
    def timed(rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.with_columns(col("ts").str.to_datetime("%Y-%m-%dT%H:%M:%S"))

    # So that about a third of the rows have no match.
    rows = HOSTS if key == "host" else SENSORS
    return [
        Question(
            f"asof-{amount}",
            "metrics.csv",
            f"asofjoin:changes.csv,{key},ts/by:version/agg:count(),avg(level)",
            "SELECT version, count(*) AS count, avg(level) AS avg_level FROM {t} m ASOF LEFT JOIN "
            f"{{changes}} c ON m.{key} = c.{key} AND m.ts >= c.ts GROUP BY version",
            lambda scan: (
                timed(scan())
                .join_asof(timed(scan("changes")), on="ts", by=key, check_sortedness=False)
                .group_by("version")
                .agg(count=pl.len(), avg_level=pl.mean("level"))
            ),
        ),
        Question(
            f"anti-{amount}",
            "metrics.csv",
            f"antijoin:(changes.csv%2Fts<{cutoff(rows)}),{key}/by:metric/agg:count(),avg(level)",
            "SELECT metric, count(*) AS count, avg(level) AS avg_level FROM {t} m ANTI JOIN "
            f"(SELECT {key} FROM {{changes}} WHERE ts < TIMESTAMP '{cutoff(rows, ' ')}') c "
            f"ON m.{key} = c.{key} GROUP BY metric",
            lambda scan: (
                scan()
                .join(scan("changes").filter(col("ts") < cutoff(rows)), on=key, how="anti")
                .group_by("metric")
                .agg(count=pl.len(), avg_level=pl.mean("level"))
            ),
        ),
    ]


def cutoff(rows: int, separator: str = "T") -> str:
    """The time before which changes.csv has so many rows."""
    return (datetime(2026, 1, 1) + timedelta(seconds=10 * rows)).isoformat(separator)


def pivot(key: str, amount: str) -> Question:
    cells = ", ".join(f"max(if(metric = '{name}', level, NULL)) AS {name}" for name in METRICS)
    return Question(
        f"pivot-{amount}",
        "metrics.csv",
        f"by:{key},metric/agg:top=max(level)/pivot:metric,top",
        f"SELECT * FROM (PIVOT (SELECT {key}, metric, level FROM {{t}}) ON metric "
        f"USING max(level)) ORDER BY {key}",
        lambda scan: (
            scan()
            .group_by(key, "metric")
            .agg(pl.max("level"))
            .collect()
            .pivot("metric", index=key, values="level", sort_columns=True)
            .lazy()
            .sort(key)
        ),
        key,
        # ClickHouse has no pivot, and is told the columns.
        f"SELECT {key}, {cells} FROM {{t}} GROUP BY {key} ORDER BY {key}",
    )


ANALYSIS = QuestionSet(
    "analysis",
    [
        *(
            question
            for key, amount in [("host", "few"), ("sensor", "many")]
            for question in [*windows(key, amount), *joins(key, amount), pivot(key, amount)]
        ),
        moving("host", 100_000, "moving-wide"),
    ],
    MAKERS,
)
