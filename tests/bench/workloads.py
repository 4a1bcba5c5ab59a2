"""The basic operations on one table of readings, and one grouping on other shapes of it."""

import datasets
import polars as pl
from question import Question, QuestionSet


def narrow_filter(name: str, source: str) -> Question:
    return Question(
        name,
        source,
        "cpu>50 && ip=192.168.0.12",
        "SELECT * FROM {t} WHERE cpu > 50 AND ip = '192.168.0.12'",
        lambda scan: scan().filter((pl.col("cpu") > 50) & (pl.col("ip") == "192.168.0.12")),
    )


def by_host(name: str, source: str) -> Question:
    return Question(
        name,
        source,
        "by:host/agg:count(),avg(cpu),max(mem)",
        "SELECT host, count(*) AS count, avg(cpu) AS avg_cpu, max(mem) AS max_mem FROM {t} "
        "GROUP BY host ORDER BY host",
        lambda scan: (
            scan()
            .group_by("host")
            .agg(count=pl.len(), avg_cpu=pl.col("cpu").mean(), max_mem=pl.col("mem").max())
            .sort("host")
        ),
        "host",
    )


WORKLOADS = [
    narrow_filter("filter", "main.csv"),
    Question(
        "half",
        "main.csv",
        "cpu>50",
        "SELECT * FROM {t} WHERE cpu > 50",
        lambda scan: scan().filter(pl.col("cpu") > 50),
    ),
    by_host("group", "main.csv"),
    Question(
        "many-groups",
        "main.csv",
        "by:user_id/agg:count(),sum(mem)",
        "SELECT user_id, count(*) AS count, sum(mem) AS sum_mem FROM {t} "
        "GROUP BY user_id ORDER BY user_id",
        lambda scan: (
            scan()
            .group_by("user_id")
            .agg(count=pl.len(), sum_mem=pl.col("mem").sum())
            .sort("user_id")
        ),
        "user_id",
    ),
    Question(
        "join",
        "main.csv",
        "join:hosts.csv,host/by:rack/agg:count(),avg(cpu)",
        "SELECT rack, count(*) AS count, avg(cpu) AS avg_cpu FROM {t} AS t "
        "JOIN {hosts} AS h ON t.host = h.host GROUP BY rack ORDER BY rack",
        lambda scan: (
            scan()
            .join(scan("hosts"), on="host")
            .group_by("rack")
            .agg(count=pl.len(), avg_cpu=pl.col("cpu").mean())
            .sort("rack")
        ),
        "rack",
    ),
    Question(
        "top",
        "main.csv",
        "sort:-user_id/head:10",
        "SELECT * FROM {t} ORDER BY user_id DESC, ts LIMIT 10",
        lambda scan: scan().sort(["user_id", "ts"], descending=[True, False]).head(10),
        "user_id",
    ),
    Question(
        "sort",
        "main.csv",
        "sort:user_id",
        "SELECT * FROM {t} ORDER BY user_id",
        lambda scan: scan().sort("user_id"),
        "user_id",
    ),
    by_host("json-lines", "main.jsonl"),
    by_host("200-columns", "wide.csv"),
    by_host("all-quoted", "quoted.csv"),
    by_host("crlf", "crlf.csv"),
    by_host("non-ascii", "unicode.csv"),
    by_host("gzip", "packed.csv.gz"),
    by_host("small-files", "small"),
]

READINGS = QuestionSet("readings", WORKLOADS, datasets.MAKERS)
