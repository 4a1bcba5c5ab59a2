"""Checks that two CSV files hold the same answer, however each tool spells its values."""

from pathlib import Path

import duckdb

duckdb.execute("SET enable_progress_bar = false")


def fingerprint(path: Path, ordered_by: str) -> tuple[object, ...]:
    """The columns, the row count, a hash of the rows as a set, and one of the sort key in order."""
    table = duckdb.read_csv(str(path), all_varchar=True, header=True, quotechar='"', sep=",")

    def plain(column: str) -> str:
        if column == "ts":
            return "ts::TIMESTAMP"
        return f"round({column}::DOUBLE + 1e-9, 6)" if column.endswith("cpu") else f'"{column}"'

    values = ", ".join(plain(column) for column in table.columns)
    key = plain(ordered_by) if ordered_by else "0"
    found = duckdb.execute(
        f"SELECT count(*), sum(hash({values})), sum(hash(place, {key})) "
        'FROM (SELECT row_number() OVER () AS place, * FROM "table")'
    ).fetchall()
    return (table.columns, *found[0])


def require(agrees: bool, label: str) -> None:
    if not agrees:
        raise SystemExit(f"{label}: the answers differ")


def check(ours: Path, theirs: Path, ordered_by: str, label: str) -> None:
    expected = fingerprint(ours, ordered_by)
    require(bool(expected[1]) and expected == fingerprint(theirs, ordered_by), label)
