"""The benchmark's inputs. Each is a function of the row number alone, so runs are comparable."""

import random
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from xml.sax.saxutils import escape

import duckdb
from question import Maker


def readings(rows: int, words: str = "request served in the usual time") -> str:
    """SQL for the main table. A tenth of msg needs quotes; a thousandth also has a line break."""

    def draw(salt: int, choices: int) -> str:
        return f"(hash(i, {salt}) % {choices})::BIGINT"

    return f"""
        SELECT strftime(TIMESTAMP '2026-01-01' + to_seconds(i // 3), '%Y-%m-%dT%H:%M:%S') AS ts,
               'host-' || {draw(1, 1000)} AS host,
               '192.168.' || {draw(2, 1000)} // 250 || '.' || {draw(2, 1000)} % 250 AS ip,
               ({draw(3, 1000)} / 10)::DECIMAL(4, 1) AS cpu,
               {draw(4, 65536)} AS mem,
               {draw(5, 2_000_000)} AS user_id,
               ['ok', 'ok', 'ok', 'warn', 'error'][1 + {draw(6, 5)}] AS status,
               CASE WHEN {draw(7, 1000)} = 0 THEN 'said "no"' || chr(10) || 'and left'
                    WHEN {draw(7, 1000)} < 100 THEN 'retried, then served'
                    ELSE '{words}'[:14 + {draw(8, 19)}] || '.' END AS msg
        FROM range({rows}) AS numbers(i)"""


def copy(sql: str, path: Path, options: str = "FORMAT csv") -> None:
    duckdb.execute(f"SET enable_progress_bar = false; COPY ({sql}) TO '{path}' ({options})")


def exact_reader(path: Path, decimals: tuple[str, ...]) -> str:
    """DuckDB's SQL for a text file, with those of its CSV columns as decimals."""
    with path.open() as stream:
        header = stream.readline().strip().split(",")
    types = {name: "DECIMAL(15, 2)" for name in header if name in decimals}
    return f"read_csv('{path}', types = {types})" if types else f"'{path}'"


def wide(path: Path, rows: int) -> None:
    extra = ", ".join(f"hash(user_id, mem, {n}) % 10000 AS m{n}" for n in range(192))
    copy(f"SELECT *, {extra} FROM ({readings(rows // 20)})", path)


def many_files(path: Path, rows: int, count: int) -> None:
    each = max(rows // count, 1)
    whole = path.with_suffix(".whole")
    one_line = "replace(msg, chr(10), ' ') AS msg"
    copy(f"SELECT * REPLACE ({one_line}) FROM ({readings(each * count)})", whole)
    header, *lines = whole.read_bytes().splitlines(keepends=True)
    whole.unlink()
    path.mkdir()
    for number in range(count):
        part = lines[number * each : (number + 1) * each]
        (path / f"{number:05}.csv").write_bytes(header + b"".join(part))


def post_bodies(rows: int) -> list[tuple[int, str]]:
    """Paragraphs of HTML, from a vocabulary in which a few words are common and most are rare."""
    chance = random.Random(1)
    words = [
        "".join(chance.choices("eeettaaoinshrdlucmfwyp", k=chance.randint(2, 9)))
        for _ in range(20000)
    ]
    text = chance.choices(words, [1 / rank for rank in range(1, 20001)], k=1 << 20)

    def paragraph() -> str:
        at = chance.randrange(len(text) - 70)
        return f"<p>{' '.join(text[at : at + chance.randint(5, 70)])}.</p>\n"

    return [(n, "".join(paragraph() for _ in range(1 + n % 5))) for n in range(1, rows // 24 + 1)]


def posts(path: Path, rows: int) -> None:
    """In the form of Stack Exchange's dumps."""
    with path.open("w", encoding="utf-8-sig", newline="\r\n") as out:
        out.write('<?xml version="1.0" encoding="utf-8"?>\n<posts>\n')
        for n, body in post_bodies(rows):
            time = f"{datetime(2020, 1, 1) + timedelta(seconds=n * 61.237):%FT%T.%f}"[:-3]
            own = (
                f'ParentId="{n - n % 3}"'
                if n % 3
                else f'ViewCount="{n * 7 % 9973}" Title="What is {n} for?" '
                'Tags="&lt;c&gt;&lt;fuse&gt;" AnswerCount="2"'
            )
            out.write(
                f'  <row Id="{n}" PostTypeId="{1 + bool(n % 3)}" CreationDate="{time}" '
                f'Score="{n * 13 % 47 - 3}" Body="{escape(body, {chr(10): "&#xA;"})}" {own} '
                f'OwnerUserId="{n * 31 % 50021}" LastActivityDate="{time}" CommentCount="{n % 7}" '
                'ContentLicense="CC BY-SA 4.0" />\n'
            )
        out.write("</posts>\n")


MAKERS: dict[str, Maker] = {
    "main.csv": lambda path, rows: copy(readings(rows), path),
    "hosts.csv": lambda path, rows: copy(
        "SELECT 'host-' || i AS host, 'rack-' || i % 40 AS rack FROM range(1000) AS numbers(i)",
        path,
    ),
    "wide.csv": wide,
    "quoted.csv": lambda path, rows: copy(readings(rows // 2), path, "FORMAT csv, FORCE_QUOTE *"),
    "crlf.csv": lambda path, rows: copy(readings(rows // 2), path, r"FORMAT csv, NEW_LINE '\r\n'"),
    "unicode.csv": lambda path, rows: copy(
        readings(rows // 2, "要求は通常の時間内に処理されました запрос обслужен"), path
    ),
    "main.jsonl": lambda path, rows: copy(readings(rows // 2), path, "FORMAT json"),
    "packed.csv.gz": lambda path, rows: copy(
        readings(rows // 2), path, "FORMAT csv, COMPRESSION gzip"
    ),
    "small": lambda path, rows: many_files(path, rows // 2, 10_000),
    "hundred": lambda path, rows: many_files(path, rows, 100),
    "Posts.xml": posts,
}


def ensure(folder: Path, name: str, rows: int, makers: Mapping[str, Maker] = MAKERS) -> Path:
    """Makes the input unless it is there, and reads it into the page cache."""
    path = folder / name
    if not path.exists():
        staging = folder / "_staging"
        staging.mkdir(parents=True, exist_ok=True)
        makers[name](staging / name, rows)
        (staging / name).rename(path)
    for file in path.iterdir() if path.is_dir() else [path]:
        with file.open("rb") as stream:
            while stream.read(1 << 24):
                pass
    return path
