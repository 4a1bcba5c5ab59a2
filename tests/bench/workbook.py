"""Reading a workbook, beside python-calamine; and writing one."""

import csv
import time
from datetime import datetime
from itertools import islice
from pathlib import Path

import answers
import xlsxwriter
from measure import time_cold
from python_calamine import CalamineWorkbook
from setting import Setting

ROWS = 500_000


def make(readings: Path, path: Path) -> None:
    """As Excel saves it: with shared strings, and times as numbers with a style."""
    partial = path.with_suffix(".partial")
    options = {"default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    with readings.open() as stream, xlsxwriter.Workbook(partial, options) as book:
        sheet, rows = book.add_worksheet(), csv.reader(stream)
        sheet.write_row(0, 0, next(rows))
        for number, (ts, host, ip, *measures, status, msg) in enumerate(islice(rows, ROWS), 1):
            cells = [datetime.fromisoformat(ts), host, ip, *map(float, measures), status, msg]
            sheet.write_row(number, 0, cells)
    partial.rename(path)


def read_with_calamine(path: Path) -> tuple[float, list[list[object]]]:
    start = time.perf_counter()
    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    return time.perf_counter() - start, [list(row) for row in rows[1:]]


def check_csv(output: Path, expected: list[list[object]]) -> None:
    with output.open() as stream:
        rows = [
            [datetime.fromisoformat(ts.rstrip("Z")), host, ip, *map(float, measures), status, msg]
            for ts, host, ip, *measures, status, msg in islice(csv.reader(stream), 1, None)
        ]
    answers.require(rows == expected, "a workbook to CSV")


def run(setting: Setting) -> None:
    source, ours = setting.data / "main.xlsx", setting.folder / "ours.csv"
    if not source.exists():
        make(setting.data / "main.csv", source)
    other, expected = read_with_calamine(source)
    for _ in range(1, setting.repeats):
        other = min(other, read_with_calamine(source)[0])
    # It gives a time at midnight as a date.
    for row in expected:
        row[0] = datetime.fromisoformat(str(row[0]))
    for budget in ("", "memory=64M"):
        own = time_cold(setting, "main.xlsx/out.csv", ours, budget)
        check_csv(ours, expected)
        print(
            f"a workbook of {len(expected):,} rows to CSV, {budget or 'default memory'}: "
            f"{own.seconds * 1000:.0f} ms, {own.megabytes:.0f} MB; "
            f"python-calamine reads it in {other * 1000:.0f} ms; {other / own.seconds:.1f}x"
        )
    written = setting.folder / "ours.xlsx"
    own = time_cold(setting, f"main.csv/head:{ROWS}/out.xlsx", written)
    rows = read_with_calamine(written)[1]
    answers.require([row[1:6] for row in rows] == [row[1:6] for row in expected], "out.xlsx")
    print(f"those rows from CSV to out.xlsx: {own.seconds * 1000:.0f} ms, {own.megabytes:.0f} MB")
