"""The benchmark's inputs. Each is a function of the row number alone, so runs are comparable."""

from collections.abc import Callable
from pathlib import Path

import duckdb

SMALL_FILES = 10_000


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
    duckdb.execute(f"COPY ({sql}) TO '{path}' ({options})")


def wide(path: Path, rows: int) -> None:
    extra = ", ".join(f"hash(user_id, mem, {n}) % 10000 AS m{n}" for n in range(192))
    copy(f"SELECT *, {extra} FROM ({readings(rows // 20)})", path)


def small_files(path: Path, rows: int) -> None:
    each = max(rows // 2 // SMALL_FILES, 1)
    whole = path.with_suffix(".whole")
    copy(
        f"SELECT * REPLACE (replace(msg, chr(10), ' ') AS msg) FROM ({readings(each * SMALL_FILES)})",
        whole,
    )
    header, *lines = whole.read_bytes().splitlines(keepends=True)
    whole.unlink()
    path.mkdir()
    for number in range(SMALL_FILES):
        part = lines[number * each : (number + 1) * each]
        (path / f"{number:05}.csv").write_bytes(header + b"".join(part))


MAKERS: dict[str, Callable[[Path, int], None]] = {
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
    "small": small_files,
}


def ensure(folder: Path, name: str, rows: int) -> Path:
    """Makes the input unless it is there, and reads it into the page cache."""
    path = folder / name
    if not path.exists():
        staging = folder / "_staging"
        staging.mkdir(parents=True, exist_ok=True)
        MAKERS[name](staging / name, rows)
        (staging / name).rename(path)
    for file in path.iterdir() if path.is_dir() else [path]:
        with file.open("rb") as stream:
            while stream.read(1 << 24):
                pass
    return path
