"""Everyday questions about events, people, measurements, nested orders and a web server's log."""

from datetime import datetime

import polars as pl
from everyday_data import ISO, MAKERS
from polars import col
from question import Question, QuestionSet

REQUEST = (
    r'^(?<ip>\S+) \S+ \S+ \[[^]]+\] "(?<method>\S+) (?<url>\S+) [^"]*" (?<code>\d+) (?<bytes>\d+)'
)
# For SQL, whose groups have no names, and in whose strings ClickHouse reads backslashes.
PLAIN_REQUEST = '^([^ ]+) [^ ]+ [^ ]+ [[][^]]+] "([^ ]+) ([^ ]+) [^"]*" ([0-9]+) ([0-9]+)'


def with_times(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Polars parses times much faster when it is given their format."""
    is_text = rows.collect_schema()["ts"] == pl.String
    return rows.with_columns(col("ts").str.to_datetime(ISO)) if is_text else rows


def conversion(output: str, *without: str) -> Question:
    is_typed = output in ("avro", "sqlite")
    return Question(
        f"to-{output}",
        "people.csv",
        "",
        "SELECT * FROM {t}",
        lambda scan: scan(try_parse_dates=is_typed),
        output=output,
        without=without,
    )


TIMES = [
    Question(
        "time-range",
        "events.csv",
        "ts>=2026-02-10T06:00 && ts<2026-02-12T18:00",
        "SELECT * FROM {t} WHERE ts >= TIMESTAMP '2026-02-10 06:00:00' "
        "AND ts < TIMESTAMP '2026-02-12 18:00:00'",
        lambda scan: with_times(scan()).filter(
            col("ts").is_between(datetime(2026, 2, 10, 6), datetime(2026, 2, 12, 18), "left")
        ),
    ),
    Question(
        "time-buckets",
        "events.csv",
        "by:hour=trunc(ts,'hour'),device/agg:count(),avg(latency)",
        "SELECT date_trunc('hour', ts) AS hour, device, count(*) AS count, "
        "avg(latency) AS avg_latency FROM {t} GROUP BY hour, device ORDER BY hour, device",
        lambda scan: (
            with_times(scan())
            .group_by(col("ts").dt.truncate("1h").alias("hour"), "device")
            .agg(count=pl.len(), avg_latency=pl.mean("latency"))
            .sort("hour", "device")
        ),
        "hour, device",
    ),
]

NUMBERS = [
    Question(
        "long-floats",
        "samples.csv",
        "by:sensor/agg:avg(x),stddev(y),min(z),sum(z)",
        "SELECT sensor, avg(x) AS avg_x, stddev_samp(y) AS stddev_y, min(z) AS min_z, "
        "sum(z) AS sum_z FROM {t} GROUP BY sensor ORDER BY sensor",
        lambda scan: (
            scan()
            .group_by("sensor")
            .agg(avg_x=pl.mean("x"), stddev_y=pl.std("y"), min_z=pl.min("z"), sum_z=pl.sum("z"))
            .sort("sensor")
        ),
        "sensor",
    ),
    Question(
        "float-ratio",
        "samples.csv",
        "x>0/cols:sensor,ratio=y div (1 - z)",
        "SELECT sensor, y / (1 - z) AS ratio FROM {t} WHERE x > 0",
        lambda scan: scan().filter(col("x") > 0).select("sensor", ratio=col("y") / (1 - col("z"))),
    ),
    Question(
        "computed",
        "events.csv",
        "cols:visitor,total=price*quantity,speed=if(latency>200,'slow','fast'),"
        "origin=coalesce(referrer,'direct')",
        "SELECT visitor, price * quantity AS total, if(latency > 200, 'slow', 'fast') AS speed, "
        "coalesce(referrer, 'direct') AS origin FROM {t}",
        lambda scan: scan().select(
            "visitor",
            total=col("price") * col("quantity"),
            speed=pl.when(col("latency") > 200).then(pl.lit("slow")).otherwise(pl.lit("fast")),
            origin=col("referrer").fill_null("direct"),
        ),
    ),
    Question(
        "quantiles",
        "events.csv",
        "by:country/agg:p50=median(latency),p99=quantile(latency,0.99)",
        "SELECT country, median(latency) AS p50, quantile_cont(latency, 0.99) AS p99 FROM {t} "
        "GROUP BY country ORDER BY country",
        lambda scan: (
            scan()
            .group_by("country")
            .agg(p50=pl.median("latency"), p99=col("latency").quantile(0.99, "linear"))
            .sort("country")
        ),
        "country",
        "SELECT country, quantileExactInclusive(0.5)(latency) AS p50, "
        "quantileExactInclusive(0.99)(latency) AS p99 FROM {t} GROUP BY country ORDER BY country",
    ),
]

TEXT = [
    Question(
        "text-functions",
        "people.csv",
        "contains(note,'refund')/cols:id,who=upper(name),mail=lower(email),"
        "code=concat(substr(name,1,3),'-',len(city)),text=replace(note,'order','parcel')",
        "SELECT id, upper(name) AS who, lower(email) AS mail, "
        "concat(substring(name, 1, 3), '-', char_length(city)) AS code, "
        "replace(note, 'order', 'parcel') AS text FROM {t} WHERE note LIKE '%refund%'",
        lambda scan: (
            scan()
            .filter(col("note").str.contains("refund", literal=True))
            .select(
                "id",
                who=col("name").str.to_uppercase(),
                mail=col("email").str.to_lowercase(),
                code=pl.format("{}-{}", col("name").str.head(3), col("city").str.len_chars()),
                text=col("note").str.replace_all("order", "parcel", literal=True),
            )
        ),
    ),
    Question(
        "regex-filter",
        "people.csv",
        "email~'^[a-m][a-z]+[.][a-z]+7[0-9]@(corp|uni)'",
        "SELECT * FROM {t} WHERE regexp_matches(email, '^[a-m][a-z]+[.][a-z]+7[0-9]@(corp|uni)')",
        lambda scan: scan().filter(
            col("email").str.contains("^[a-m][a-z]+[.][a-z]+7[0-9]@(corp|uni)")
        ),
    ),
    Question(
        "regex-extract",
        "events.csv",
        "set:campaign=extract(url,'campaign=([a-z]+)')/!missing(campaign)/by:campaign"
        "/agg:count(),sum(price)",
        "SELECT regexp_extract(url, 'campaign=([a-z]+)', 1) AS campaign, count(*) AS count, "
        "sum(price) AS sum_price FROM {t} WHERE campaign != '' GROUP BY campaign ORDER BY campaign",
        lambda scan: (
            scan()
            .with_columns(campaign=col("url").str.extract("campaign=([a-z]+)"))
            .drop_nulls("campaign")
            .group_by("campaign")
            .agg(count=pl.len(), sum_price=pl.sum("price"))
            .sort("campaign")
        ),
        "campaign",
    ),
    Question(
        "word-count",
        "people.csv",
        "set:word=split(note)/explode:word/by:word",
        "SELECT word, count(*) AS count FROM (SELECT unnest(split(note, ' ')) AS word FROM {t}) "
        "GROUP BY word ORDER BY word",
        lambda scan: (
            scan()
            .select(word=col("note").str.split(" "))
            .explode("word")
            .group_by("word")
            .len("count")
            .sort("word")
        ),
        "word",
        "SELECT arrayJoin(splitByChar(' ', assumeNotNull(note))) AS word, count(*) AS count "
        "FROM {t} GROUP BY word ORDER BY word",
    ),
]

KEYS = [
    Question(
        "distinct-count",
        "events.csv",
        "by:country/agg:visitors=count_distinct(visitor)",
        "SELECT country, count(DISTINCT visitor) AS visitors FROM {t} "
        "GROUP BY country ORDER BY country",
        lambda scan: (
            scan().group_by("country").agg(visitors=pl.n_unique("visitor")).sort("country")
        ),
        "country",
    ),
    Question(
        "distinct-rows",
        "events.csv",
        "cols:country,url/distinct:",
        "SELECT DISTINCT country, url FROM {t}",
        lambda scan: scan().select("country", "url").unique(),
    ),
    Question(
        "text-keys",
        "events.csv",
        "by:visitor/agg:count(),sum(price)",
        "SELECT visitor, count(*) AS count, sum(price) AS sum_price FROM {t} "
        "GROUP BY visitor ORDER BY visitor",
        lambda scan: (
            scan()
            .group_by("visitor")
            .agg(count=pl.len(), sum_price=pl.sum("price"))
            .sort("visitor")
        ),
        "visitor",
    ),
    Question(
        "sort-text",
        "people.csv",
        "sort:name",
        "SELECT * FROM {t} ORDER BY name",
        lambda scan: scan().sort("name"),
        "name",
    ),
]

INPUTS = [
    Question(
        "nested-json",
        "orders.jsonl",
        "payment.method=card/by:country=customer.address.country"
        "/agg:count(),amount=sum(payment.amount)",
        "SELECT customer.address.country AS country, count(*) AS count, "
        "sum(payment.amount) AS amount FROM {t} WHERE payment.method = 'card' "
        "GROUP BY country ORDER BY country",
        lambda scan: (
            scan()
            .filter(col("payment").struct["method"] == "card")
            .group_by(col("customer").struct["address"].struct["country"])
            .agg(count=pl.len(), amount=col("payment").struct["amount"].sum())
            .sort("country")
        ),
        "country",
    ),
    Question(
        "json-arrays",
        "orders.jsonl",
        "explode:items/by:sku=items.sku/agg:sold=sum(items.quantity)",
        "SELECT item.sku AS sku, sum(item.quantity) AS sold "
        "FROM (SELECT unnest(items) AS item FROM {t}) GROUP BY sku ORDER BY sku",
        lambda scan: (
            scan()
            .select("items")
            .explode("items")
            .unnest("items")
            .group_by("sku")
            .agg(sold=pl.sum("quantity"))
            .sort("sku")
        ),
        "sku",
        "SELECT item.sku AS sku, sum(item.quantity) AS sold FROM {t} ARRAY JOIN items AS item "
        "GROUP BY sku ORDER BY sku",
    ),
    Question(
        "log",
        "access.log",
        f"match:{REQUEST}/by:method,code/agg:count(),sum(bytes)",
        "SELECT part.method AS method, part.code AS code, count(*) AS count, "
        f"sum(part.bytes::BIGINT) AS sum_bytes FROM (SELECT regexp_extract(line, '{PLAIN_REQUEST}',"
        " ['ip', 'method', 'url', 'code', 'bytes']) AS part FROM {t}) "
        "GROUP BY method, code ORDER BY method, code",
        lambda scan: (
            scan(name="line")
            .select(col("line").str.extract_groups(REQUEST))
            .unnest("line")
            .group_by("method", "code")
            .agg(count=pl.len(), sum_bytes=col("bytes").cast(pl.Int64).sum())
            .sort("method", "code")
        ),
        "method, code",
        "SELECT part[2] AS method, part[4] AS code, count(*) AS count, sum(toInt64(part[5])) "
        f"AS sum_bytes FROM (SELECT extractGroups(line, '{PLAIN_REQUEST}') AS part FROM {{t}}) "
        "GROUP BY method, code ORDER BY method, code",
        loaded=(
            "SELECT part.method, part.code::INT AS code, part.bytes::BIGINT AS bytes FROM (SELECT "
            f"regexp_extract(line, '{PLAIN_REQUEST}', ['ip', 'method', 'url', 'code', 'bytes']) "
            "AS part FROM {t})",
            "SELECT method, code, count(*) AS count, sum(bytes) AS sum_bytes FROM {t} "
            "GROUP BY method, code ORDER BY method, code",
        ),
    ),
    # DuckDB reads Avro only with an extension that it downloads, so its answer is from the CSV.
    Question(
        "avro-input",
        "events.avro",
        "by:country/agg:count(),sum(quantity),avg(latency)",
        "SELECT country, count(*) AS count, sum(quantity) AS sum_quantity, "
        "avg(latency) AS avg_latency FROM {events} GROUP BY country ORDER BY country",
        lambda scan: (
            scan(columns=["country", "quantity", "latency"])
            .group_by("country")
            .agg(count=pl.len(), sum_quantity=pl.sum("quantity"), avg_latency=pl.mean("latency"))
            .sort("country")
        ),
        "country",
        "SELECT country, count(*) AS count, sum(quantity) AS sum_quantity, "
        "avg(latency) AS avg_latency FROM {t} GROUP BY country ORDER BY country",
        without=("DuckDB",),
    ),
    Question(
        "2000-rows",
        "few.csv",
        "quantity>2/by:country/agg:count(),sum(price)",
        "SELECT country, count(*) AS count, sum(price) AS sum_price FROM {t} WHERE quantity > 2 "
        "GROUP BY country ORDER BY country",
        lambda scan: (
            scan()
            .filter(col("quantity") > 2)
            .group_by("country")
            .agg(count=pl.len(), sum_price=pl.sum("price"))
            .sort("country")
        ),
        "country",
    ),
]

CONVERSIONS = [
    *map(conversion, ("csv", "tsv", "json", "jsonl", "csv.gz", "csv.zst")),
    conversion("xml", "DuckDB", "Polars"),
    conversion("avro", "DuckDB"),
    conversion("sqlite", "DuckDB"),
]

EVERYDAY = QuestionSet(
    "everyday",
    [*TIMES, *NUMBERS, *TEXT, *KEYS, *INPUTS, *CONVERSIONS],
    MAKERS,
    ("price", "balance"),
    {
        **dict.fromkeys(["events.csv", "events.avro", "few.csv"], "quantity price"),
        "samples.csv": "z",
        "people.csv": "id",
        "orders.jsonl": "payment.amount",
        "access.log": "bytes",
    },
)
