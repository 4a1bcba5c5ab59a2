"""An access log read with format=clf, beside the peers' regular expression for the same fields."""

import polars as pl
from everyday_data import MAKERS
from polars import col
from question import Question, QuestionSet

FIELDS = {
    "ip": "([^ ]+) [^ ]+ [^ ]+ ",
    "ts": "[[]([^]]+)] ",
    "method": '"([^ ]+) ',
    "path": '([^ ]+) [^"]*" ',
    "status": "([0-9]+) ",
    "bytes": "([0-9]+) ",
    "agent": '"[^"]*" "([^"]*)"',
}


def grouping(name: str, keys: list[str]) -> Question:
    """A peer's pattern ends with the last field that it needs, and captures no others."""
    wanted = [field for field in FIELDS if field in (*keys, "bytes")]
    pattern = "^"
    for field in list(FIELDS)[: list(FIELDS).index(wanted[-1]) + 1]:
        part = FIELDS[field]
        pattern += part if field in wanted else part.replace("(", "").replace(")", "")
    by = ", ".join(keys)
    outer = f"SELECT {by}, count(*) AS count, sum(CAST(bytes AS BIGINT)) AS sum_bytes FROM"
    numbered = ", ".join(f"part[{n}] AS {field}" for n, field in enumerate(wanted, 1))
    return Question(
        name,
        "access.log",
        f"read:format=clf/by:{','.join(keys)}/agg:count(),sum(bytes)",
        f"{outer} (SELECT unnest(regexp_extract(line, '{pattern}', {wanted})) FROM {{t}}) "
        f"GROUP BY {by}",
        lambda scan: (
            scan(name="line")
            .select(
                col("line")
                .str.extract_groups(pattern.replace("[[]", r"\["))
                .struct.rename_fields(wanted)
            )
            .unnest("line")
            .group_by(keys)
            .agg(count=pl.len(), sum_bytes=col("bytes").cast(pl.Int64).sum())
        ),
        clickhouse=f"{outer} (SELECT {numbered} FROM "
        f"(SELECT extractGroups(line, '{pattern}') AS part FROM {{t}})) GROUP BY {by}",
    )


LOGS = QuestionSet(
    "logs",
    [
        grouping("clf-status", ["method", "status"]),
        grouping("clf-path", ["path"]),
        grouping("clf-agent", ["ip", "agent"]),
    ],
    MAKERS,
)
