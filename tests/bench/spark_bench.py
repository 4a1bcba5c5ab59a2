"""A filter and a grouping on one Spark cluster: as stages with engine = spark, and in Spark SQL.

Each side has one application, and its first run of each query is not timed. Spark SQL is given the
schema, and a file with no line break in a field, since it cannot split one that has any.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import answers
import datasets
from measure import TIMEOUT_SECONDS, fresh_mount
from pyspark import __version__
from pyspark.sql import SparkSession
from setting import Setting
from spark import Spark, spark_cluster
from workloads import WORKLOADS

COMPARED = [workload for workload in WORKLOADS if workload.name in ("filter", "group")]
REPEATS = 3
SCHEMA = (
    "ts STRING, host STRING, ip STRING, cpu DOUBLE, mem INT, user_id INT, status STRING, msg STRING"
)


def time_stages(setting: Setting, spark: Spark) -> dict[str, float]:
    """The best time of each workload, from the start of its stage until its output is durable."""
    text, previous = "", ""
    for workload in COMPARED:
        for attempt in range(REPEATS + 1):
            text += f"[{workload.name}{attempt}]\nquery = main.csv/{workload.steps}\n{previous}"
            text += f"engine = spark\nmaster = {spark.master}\n"
            previous = f"after = {workload.name}{attempt}\n"
    with fresh_mount(setting) as mount:
        job = mount.root / "jobs/bench"
        job.mkdir()
        (job / "job").write_text(text)
        (job / "ctl").write_text("start")
        wait = subprocess.run(["cat", job / "wait"], capture_output=True, timeout=TIMEOUT_SECONDS)
        if wait.returncode:
            raise SystemExit((job / "error").read_text())
        stages = json.loads((job / "status.json").read_text())["stages"]
        for workload in COMPARED:
            shutil.copy(job / f"out/{workload.name}1.csv", setting.folder)
    seconds = {stage["name"]: stage["seconds"] for stage in stages}
    return {
        workload.name: min(seconds[f"{workload.name}{n + 1}"] for n in range(REPEATS))
        for workload in COMPARED
    }


@contextmanager
def sql_session(spark: Spark, table: Path) -> Iterator[SparkSession]:
    with SparkSession.Builder().master(spark.master).getOrCreate() as session:
        session.sparkContext.setLogLevel("ERROR")
        rows = session.read.csv(table.as_uri(), SCHEMA, header=True, escape='"')
        rows.createOrReplaceTempView("main")
        yield session


def time_sql(session: SparkSession, sql: str, output: Path) -> float:
    """The best time to write the result's parts. Joining them into one file is not timed."""
    parts, times = output.with_suffix(".parts"), []
    for _ in range(REPEATS + 1):
        start = time.perf_counter()
        result = session.sql(sql.format(t="main"))
        result.write.csv(parts.as_uri(), mode="overwrite", escape='"')
        times.append(time.perf_counter() - start)
    header = ",".join(result.columns).encode() + b"\n"
    output.write_bytes(
        header + b"".join(file.read_bytes() for file in sorted(parts.glob("part-*")))
    )
    return min(times[1:])


def run(program: Path, data: Path) -> None:
    """Needs data/main.csv."""
    with tempfile.TemporaryDirectory(dir=data.parent) as scratch:
        folder = Path(scratch).resolve()
        table = folder / "data/main.csv"
        table.parent.mkdir()
        source = f"read_csv('{data / 'main.csv'}', all_varchar = true)"
        datasets.copy(f"SELECT * REPLACE (replace(msg, chr(10), ' ') AS msg) FROM {source}", table)
        with (
            spark_cluster(folder / "spark", "") as spark,
            patch.dict(os.environ, spark.environment),
        ):
            spark.configure({"spark.ui.showConsoleProgress": "false"})
            ours = time_stages(Setting(program, folder, rows=0, threads=2, repeats=REPEATS), spark)
            print(f"{table.stat().st_size / 1e6:.0f} MB, Spark {__version__}, 2 workers of 1 core")
            print(f"{'':12} {'siftfs':>10} {'Spark SQL':>10}   ratio")
            with sql_session(spark, table) as session:
                for workload in COMPARED:
                    name, order, output = workload.name, workload.ordered_by, folder / "theirs.csv"
                    theirs = time_sql(session, workload.sql, output)
                    answers.check(folder / f"{name}1.csv", output, order, f"{name} in Spark SQL")
                    cells = (f"{seconds * 1000:7.0f} ms" for seconds in (ours[name], theirs))
                    print(f"{name:12}", *cells, f"{theirs / ours[name]:6.1f}x", flush=True)
