"""Questions like those of the other sets, on trips in other shapes. No peer sorts its groups."""

from dataclasses import replace

import polars as pl
import trips_data
from polars import col
from question import Question, QuestionSet

TRIPS = "trips.csv"
SHAPES = {
    "skewed": 4_000_000,
    "missing": 4_000_000,
    "sorted": 4_000_000,
    "long": 1_000_000,
    "wide": 400_000,
}

SCANS = [
    Question(
        "count",
        TRIPS,
        "agg:count()",
        "SELECT count(*) AS count FROM {t}",
        lambda scan: scan().select(count=pl.len()),
    ),
    Question(
        "search",
        TRIPS,
        "contains(note,'lost one') && fare>50",
        "SELECT * FROM {t} WHERE note LIKE '%lost one%' AND fare > 50",
        lambda scan: scan().filter(
            col("note").str.contains("lost one", literal=True) & (col("fare") > 50)
        ),
    ),
    # No quotient ends in exactly a half, which a peer's doubles might round the other way.
    Question(
        "derive",
        TRIPS,
        "miles>1/cols:id,zone=upper(zone),rate=round(fare div (miles+0.0001)),size=len(note)",
        "SELECT id, upper(zone) AS zone, floor(fare / (miles + 0.0001) + 0.5) AS rate, "
        "char_length(note) AS size FROM {t} WHERE miles > 1",
        lambda scan: (
            scan()
            .filter(col("miles") > 1)
            .select(
                "id",
                zone=col("zone").str.to_uppercase(),
                rate=(col("fare") / (col("miles") + 0.0001) + 0.5).floor(),
                size=col("note").str.len_chars(),
            )
        ),
    ),
    Question(
        "export",
        TRIPS,
        "paid=app",
        "SELECT * FROM {t} WHERE paid = 'app'",
        lambda scan: scan().filter(col("paid") == "app"),
        output="jsonl",
    ),
]

GROUPINGS = [
    Question(
        "totals",
        TRIPS,
        "by:zone,paid/agg:count(),sum(fare),avg(miles)",
        "SELECT zone, paid, count(*) AS count, sum(fare) AS sum_fare, avg(miles) AS avg_miles "
        "FROM {t} GROUP BY zone, paid",
        lambda scan: (
            scan()
            .group_by("zone", "paid")
            .agg(count=pl.len(), sum_fare=pl.sum("fare"), avg_miles=pl.mean("miles"))
        ),
    ),
    Question(
        "riders",
        TRIPS,
        "by:rider/agg:count(),max(fare)",
        "SELECT rider, count(*) AS count, max(fare) AS max_fare FROM {t} GROUP BY rider",
        lambda scan: scan().group_by("rider").agg(count=pl.len(), max_fare=pl.max("fare")),
    ),
    Question(
        "spread",
        TRIPS,
        "by:zone/agg:mid=median(fare),riders=count_distinct(rider)",
        "SELECT zone, median(fare::DOUBLE) AS mid, count(DISTINCT rider) AS riders FROM {t} "
        "GROUP BY zone",
        lambda scan: (
            scan()
            .group_by("zone")
            .agg(mid=pl.median("fare"), riders=col("rider").drop_nulls().n_unique())
        ),
        clickhouse="SELECT zone, quantileExactInclusive(0.5)(fare) AS mid, "
        "count(DISTINCT rider) AS riders FROM {t} GROUP BY zone",
    ),
    Question(
        "pairs",
        TRIPS,
        "cols:driver,paid/distinct:",
        "SELECT DISTINCT driver, paid FROM {t}",
        lambda scan: scan().select("driver", "paid").unique(),
    ),
]

JOINS = [
    Question(
        "fleets",
        TRIPS,
        "join:drivers.csv,driver/stars>2 && fare>20/by:fleet/agg:count(),sum(fare)",
        "SELECT fleet, count(*) AS count, sum(fare) AS sum_fare FROM {t} AS t JOIN {drivers} AS d "
        "ON t.driver = d.driver WHERE stars > 2 AND fare > 20 GROUP BY fleet",
        lambda scan: (
            scan()
            .join(scan("drivers"), on="driver")
            .filter((col("stars") > 2) & (col("fare") > 20))
            .group_by("fleet")
            .agg(count=pl.len(), sum_fare=pl.sum("fare"))
        ),
    ),
    Question(
        "named",
        TRIPS,
        "leftjoin:drivers.csv,driver/cols:id,rider,called,fare",
        "SELECT id, rider, called, fare FROM {t} AS t LEFT JOIN {drivers} AS d "
        "ON t.driver = d.driver",
        lambda scan: (
            scan().join(scan("drivers"), "driver", "left").select("id", "rider", "called", "fare")
        ),
    ),
    Question(
        "above",
        TRIPS,
        "join:(trips.csv%2Fby:zone%2Fagg:usual=avg(miles)),zone/miles>6*usual/cols:id,zone,miles",
        "SELECT id, t.zone AS zone, miles FROM {t} AS t JOIN (SELECT zone, avg(miles) AS usual "
        "FROM {t} GROUP BY zone) AS u ON t.zone = u.zone WHERE miles > 6 * usual",
        lambda scan: (
            scan()
            .join(scan().group_by("zone").agg(usual=pl.mean("miles")), on="zone")
            .filter(col("miles") > 6 * col("usual"))
            .select("id", "zone", "miles")
        ),
    ),
]

PLACE = "row_number() OVER (PARTITION BY zone ORDER BY miles DESC)"
JUMPS = (
    "SELECT * FROM (SELECT id, miles - {lag} OVER (PARTITION BY driver ORDER BY id) AS jump "
    "FROM {{t}}) WHERE jump > 20.0005"
)
ORDERS = [
    Question(
        "ordered",
        TRIPS,
        "cols:id,driver,rider,fare/sort:driver,-id",
        "SELECT id, driver, rider, fare FROM {t} ORDER BY driver, id DESC",
        lambda scan: (
            scan()
            .select("id", "driver", "rider", "fare")
            .sort("driver", "id", descending=[False, True], nulls_last=True)
        ),
        "id",
    ),
    Question(
        "longest",
        TRIPS,
        "sort:-miles/head:3,by=zone/cols:zone,miles",
        f"SELECT zone, miles FROM (SELECT zone, miles, {PLACE} AS place FROM {{t}}) "
        "WHERE place <= 3",
        lambda scan: scan().group_by("zone").agg(col("miles").top_k(3)).explode("miles"),
        clickhouse="SELECT zone, miles FROM {t} ORDER BY miles DESC LIMIT 3 BY zone",
    ),
    Question(
        "jumps",
        TRIPS,
        "over:driver/set:jump=miles-prev(miles)/jump>20.0005/cols:id,jump",
        JUMPS.format(lag="lag(miles)"),
        lambda scan: (
            scan()
            .select("id", jump=col("miles") - col("miles").shift().over("driver"))
            .filter(col("jump") > 20.0005)
        ),
        clickhouse=JUMPS.format(lag="lagInFrame(toNullable(miles))"),
    ),
]

QUESTIONS = [*SCANS, *GROUPINGS, *JOINS, *ORDERS]


def trips_set(label: str, shape: str, rows: int, questions: list[Question]) -> QuestionSet:
    return QuestionSet(
        f"trips-{label}",
        [replace(question, name=f"{question.name}@{label}") for question in questions],
        trips_data.makers(shape, rows),
        ("fare",),
        {TRIPS: "id"},
    )


SHAPED_SETS = [trips_set(shape, shape, rows, QUESTIONS) for shape, rows in SHAPES.items()]
