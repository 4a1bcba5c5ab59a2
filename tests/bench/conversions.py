"""Changing a file's format, beside the format's own tool."""

import sqlite3
from contextlib import closing

import answers
import datasets
import fastavro
from measure import time_cold, time_command
from setting import Setting


def xml_to_avro(setting: Setting) -> None:
    source, ours = (
        datasets.ensure(setting.data, "Posts.xml", setting.rows),
        setting.folder / "ours.avro",
    )
    own = time_cold(setting, "Posts.xml/out.avro", ours)
    other = min(
        time_command("xmllint", "--stream", "--noout", source) for _ in range(setting.repeats)
    )
    with ours.open("rb") as stream:
        rows = [
            (row["Id"], row["Body"]) for row in fastavro.reader(stream) if isinstance(row, dict)
        ]
    answers.require(rows == datasets.post_bodies(setting.rows), "XML to Avro")
    print(
        f"{source.stat().st_size / 1e6:.0f} MB of XML to Avro: {own.seconds * 1000:.0f} ms, "
        f"{own.megabytes:.0f} MB; xmllint {other * 1000:.0f} ms; {other / own.seconds:.1f}x"
    )


def csv_to_sqlite(setting: Setting) -> None:
    ours, theirs = setting.folder / "ours.sqlite", setting.folder / "theirs.sqlite"
    own = time_cold(setting, "main.csv/out.sqlite", ours)
    table = "CREATE TABLE result(ts, host, ip, cpu REAL, mem INT, user_id INT, status, msg)"
    times = []
    for _ in range(setting.repeats):
        theirs.unlink(missing_ok=True)
        load = f".import --csv --skip 1 {setting.data}/main.csv result"
        times.append(time_command("sqlite3", theirs, "PRAGMA synchronous = OFF", table, load))
    sums = []
    for file in (ours, theirs):
        with closing(sqlite3.connect(file)) as database:
            totals = "count(*), sum(round(cpu * 10)), sum(mem * rowid), sum(length(msg)), max(ip)"
            sums.append(database.execute(f"SELECT {totals} FROM result").fetchall())
        file.unlink()
    answers.require(sums[0] == sums[1], "CSV to SQLite")
    print(
        f"CSV to SQLite: {own.seconds * 1000:.0f} ms, {own.megabytes:.0f} MB; "
        f"sqlite3 .import {min(times) * 1000:.0f} ms; {min(times) / own.seconds:.1f}x"
    )
