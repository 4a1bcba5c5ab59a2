"""The inputs of the everyday questions. Each value is a function of its row number alone."""

from pathlib import Path
from typing import Any

from datasets import copy, ensure
from question import Maker

EVENTS = 4_000_000


def draw(salt: int, choices: int) -> str:
    return f"(hash(i * 64 + {salt}) % {choices})::BIGINT"


def fraction(salt: int) -> str:
    return f"(hash(i * 64 + {salt}) / 2 ** 64)"


def pick(salt: int, words: str) -> str:
    """The first words are the most common."""
    return f"{words.split()}[1 + floor({fraction(salt)} ** 2 * {len(words.split())})::INT]"


def name(salt: int) -> str:
    """One of 27,000 words of three syllables."""
    syllables = "an be ca do el fi ga ho is ju ka lo mi na or pe qui ra so ta ul vi wen ya zo"
    choices = f"{syllables} bri cha del mar sen".split()
    return "(" + " || ".join(f"{choices}[1 + {draw(salt + n, 30)}]" for n in range(3)) + ")"


def capital(word: str) -> str:
    return f"upper({word}[1]) || {word}[2:]"


def moment(rows: int, form: str) -> str:
    """Ascending, over 90 days."""
    return f"strftime(TIMESTAMP '2026-01-01' + to_seconds(i * 90 * 86400 // {rows}), '{form}')"


ISO = "%Y-%m-%dT%H:%M:%S"
COUNTRY = pick(0, "US IN DE GB BR FR JP CA ES IT MX NL PL SE AU KR TR ID NG AR")
SECTION = pick(1, "shop search cart help account blog api static")
URL = f"'/' || {SECTION} || '/item-' || {draw(2, 50_000)}"
PRICE = f"({draw(3, 50_000)} / 100)::DECIMAL(15, 2)"


def events(rows: int) -> str:
    campaign = f"'?campaign=' || {pick(4, 'spring mail social partner video')} || {draw(5, 40)}"
    return f"""
        SELECT {moment(rows, ISO)} AS ts,
               'v-' || md5({draw(6, 3_000_000)}::VARCHAR)[:16] AS visitor,
               {COUNTRY} AS country, {pick(7, "phone desktop tablet tv")} AS device,
               {URL} || if({draw(8, 4)} = 0, {campaign}, '') AS url,
               {PRICE} AS price, 1 + {draw(9, 9)} AS quantity,
               round(-80 * ln(1 - {fraction(10)}), 1) AS latency,
               if({draw(11, 3)} = 0, NULL, {pick(12, "search mail news video")} || '.example')
                   AS referrer
        FROM range({rows}) AS numbers(i)"""


def events_avro(path: Path, _: int) -> None:
    """From the CSV file, from which DuckDB computes its answer too."""
    import chdb

    untyped: Any = chdb
    source = ensure(path.parents[1], "events.csv", 0, MAKERS)
    columns = (
        "ts DateTime64(3), visitor String, country String, device String, url String, "
        "price Float64, quantity Int64, latency Float64, referrer Nullable(String)"
    )
    untyped.query(
        f"INSERT INTO FUNCTION file('{path}', Avro) "
        f"SELECT * FROM file('{source}', CSVWithNames, '{columns}') "
        "SETTINGS output_format_avro_codec = 'snappy', session_timezone = 'UTC', "
        "output_format_avro_string_column_pattern = '.'"
    )


SAMPLES = f"""
    SELECT 'sensor-' || {draw(0, 500)} AS sensor, printf('%.17g', {fraction(1)} * 2 - 1) AS x,
           printf('%.17g', {fraction(2)} * 1000) AS y, printf('%.17g', ln({fraction(3)})) AS z
    FROM range(4_000_000) AS numbers(i)"""

NOTE = " || ' ' || ".join(
    pick(20 + n, "asked for a refund, called about the late order again and left no address")
    for n in range(7)
)
PEOPLE = f"""
    SELECT i + 1 AS id, {capital("given")} || ' ' || {capital("family")} AS name,
           given || '.' || family || {draw(6, 100)} || '@'
               || {pick(7, "Mail post Inbox web corp uni")} || {draw(8, 50)} || '.example' AS email,
           {pick(9, "London Paris Zürich Kraków Lagos Tokyo Málaga Oslo Lima Pune")} AS city,
           DATE '1970-01-01' + {draw(10, 14_000)}::INT AS born,
           (({draw(11, 1_000_000)} - 100_000) / 100)::DECIMAL(15, 2) AS balance, {NOTE} AS note
    FROM (SELECT i, {name(0)} AS given, {name(3)} AS family FROM range(2_000_000) AS numbers(i))"""

ORDERS = f"""
    SELECT i + 1 AS id, {moment(1_500_000, ISO)} AS ts,
           struct_pack(id := {draw(4, 200_000)}, name := {name(5)},
                       address := struct_pack(country := {COUNTRY}, city := {name(8)})) AS customer,
           struct_pack(method := {pick(11, "card transfer wallet cash")}, amount := {PRICE})
               AS payment,
           [struct_pack(sku := 'sku-' || hash(i * 64 + 20 + n) % 5000,
                        quantity := (1 + hash(i * 64 + 30 + n) % 5)::INT)
            FOR n IN range(1 + {draw(12, 4)})] AS items
    FROM range(1_500_000) AS numbers(i)"""

REQUESTS = f"""
    SELECT printf('10.%d.%d.%d - - [%s +0000] "%s %s HTTP/1.1" %s %d "-" "%s (X11; Linux x86_64)"',
                  {draw(4, 8)}, {draw(5, 256)}, {draw(6, 256)},
                  {moment(2_500_000, "%d/%b/%Y:%H:%M:%S")}, {pick(7, "GET GET POST PUT")}, {URL},
                  {pick(8, "200 200 200 200 304 302 404 500")}, {draw(9, 90_000)},
                  {pick(10, "Mozilla/5.0 curl/8.5.0 crawler/2.1")})
    FROM range(2_500_000) AS numbers(i)"""

MAKERS: dict[str, Maker] = {
    "events.csv": lambda path, _: copy(events(EVENTS), path),
    "events.avro": events_avro,
    "few.csv": lambda path, _: copy(events(2000), path),
    "samples.csv": lambda path, _: copy(SAMPLES, path),
    "people.csv": lambda path, _: copy(PEOPLE, path),
    "orders.jsonl": lambda path, _: copy(ORDERS, path, "FORMAT json"),
    "access.log": lambda path, _: copy(REQUESTS, path, "FORMAT csv, HEADER false, QUOTE ''"),
}
