"""Reads an answer in any output format into DuckDB, never with siftfs's own code."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

import duckdb
import polars as pl
from measure import Failure


def xml_rows(path: Path) -> Iterator[dict[str, str]]:
    """siftfs writes values as attributes, and ClickHouse as elements."""
    for _, element in iterparse(path):
        if element.tag == "row":
            yield dict(element.attrib) or {child.tag: child.text or "" for child in element}
            element.clear()


def sqlite_rows(path: Path) -> Any:
    from adbc_driver_sqlite import dbapi

    with dbapi.connect(str(path)) as database, database.cursor() as cursor:
        cursor.execute("SELECT name FROM sqlite_master")
        ((table,),) = cursor.fetchall()
        cursor.execute(f'SELECT * FROM "{table}"')
        return cursor.fetch_arrow_table()


def avro_rows(path: Path) -> Any:
    import chdb

    untyped: Any = chdb
    return untyped.query(f"SELECT * FROM file('{path}', Avro)", "ArrowTable")


def read(
    connection: duckdb.DuckDBPyConnection, path: Path, types: dict[str, str]
) -> duckdb.DuckDBPyRelation:
    """The rows, in the given types. The columns must have those names, in that order."""
    if path.suffix in (".json", ".jsonl"):
        layout = "array" if path.suffix == ".json" else "newline_delimited"
        return connection.sql(f"FROM read_json('{path}', format = '{layout}', columns = {types})")
    if path.suffix == ".xml":
        rows = connection.from_arrow(pl.DataFrame(xml_rows(path)).to_arrow())
    elif path.suffix == ".sqlite":
        rows = connection.from_arrow(sqlite_rows(path))
    elif path.suffix == ".parquet":
        connection.execute("SET TimeZone = 'UTC'")
        rows = connection.read_parquet(str(path))
    elif path.suffix == ".avro":
        rows = connection.from_arrow(avro_rows(path))
    else:
        separator = "\t" if path.suffix == ".tsv" else ","
        rows = connection.sql(
            f"FROM read_csv('{path}', header = true, delim = '{separator}', quote = '\"', "
            f"escape = '\"', sample_size = 1, types = {list(types.values())})"
        )
    if rows.columns != list(types):
        raise Failure(f"the columns are {rows.columns}, not {list(types)}")
    return rows.project(", ".join(f'"{name}"::{kind} AS "{name}"' for name, kind in types.items()))
