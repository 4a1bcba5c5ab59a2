"""Parquet files that Spark writes, and ours as Spark reads them."""

import os
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from arrow_tables import FLAT, NESTED, check_rows, our_rows, random_table, rows_of, saved
from harness import Folder
from spark import QUICK_JVM

pytestmark = pytest.mark.xdist_group("s3")
# Spark has no type for these.
KINDS = {name: kind for name, kind in (FLAT | NESTED).items() if name not in ("nanos", "clock")}
WAYS = ["usual", "legacy", "v2", "ours"]
COPY = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False).getOrCreate()
spark.read.parquet("usual.parquet").write.parquet("usual")
spark.read.parquet("ours.parquet").write.parquet("ours")
newer = spark.read.parquet("v2.parquet").write.option("parquet.writer.version", "v2")
newer.parquet("v2", compression="zstd")
spark.conf.set("spark.sql.parquet.writeLegacyFormat", True)
spark.read.parquet("legacy.parquet").write.parquet("legacy", compression="lz4")
"""


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """A folder in which Spark has copied a table in each way, and the tables."""
    data = Folder(tmp_path_factory.mktemp("copies"))
    tables = {way: random_table(way, 2600, KINDS) for way in WAYS}
    for way, table in tables.items():
        data.write(f"{way}.parquet", saved(table))
    data.write("ours.parquet", data.raw("ours.parquet/out.parquet"))
    env = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SUBMIT_OPTS": QUICK_JVM}
    subprocess.run([sys.executable, "-c", COPY], cwd=data.path, env=env, check=True, timeout=300)
    return data, tables


@pytest.mark.parametrize("way", WAYS[:-1])
def test_sparks_tables(copies, way):
    data, tables = copies
    check_rows(our_rows(data, way, tables[way].schema), rows_of(tables[way]))


def test_spark_gets_our_rows_back(copies):
    data, tables = copies
    copy = pq.read_table(data.path / "ours", coerce_int96_timestamp_unit="us")
    check_rows(rows_of(copy), rows_of(tables["ours"]))
