"""The nightly loads in docs/examples, in a mount and against real servers."""

import json
import os
import subprocess
import sys

import duckdb
import pytest
from examples import copy_example
from harness import run, wait_until
from job_harness import Job
from minio import BUCKET
from spark import QUICK_JVM

pytestmark = pytest.mark.xdist_group("hadoop")
SPARK_READS = """
import json, sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False).getOrCreate()
for path in sys.argv[1:]:
    table = spark.read.parquet(path).orderBy("id")
    assert dict(table.dtypes)["day"] == "date"
    rows = table.select("id", "day", "total").collect()
    print(json.dumps([[str(value) for value in row] for row in rows]))
"""


def install(mounted, home, file="job"):
    scripts = {script.name: script.read_text() for script in home.glob("*.sh")}
    return Job(mounted, (home / file).read_text(), file, scripts)


def download(minio, hdfs, folder):
    """Copies all of both destinations, with what is hidden, and returns their folders."""
    client, files = minio.client(), {}
    for entry in client.list_objects_v2(Bucket=BUCKET, Prefix="nightly/orders/")["Contents"]:
        content = client.get_object(Bucket=BUCKET, Key=entry["Key"])["Body"].read()
        files[f"s3/{entry['Key']}"] = content
    for inner in hdfs.names("nightly/orders"):
        for name in hdfs.names(f"nightly/orders/{inner}"):
            files[f"hdfs/nightly/orders/{inner}/{name}"] = hdfs.read(
                f"nightly/orders/{inner}/{name}"
            )
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return [folder / store / "nightly/orders" for store in ["s3", "hdfs"]]


def test_nightly_orders(tmp_path, mount, mysql, minio, hdfs):
    ports = {3306: mysql, 9000: minio, 9870: hdfs}
    home = copy_example(
        "nightly-orders", tmp_path, ports, mysql=mysql.password_file, s3=minio.secret_file
    )
    mysql.sql("DROP TABLE IF EXISTS orders;" + (home / "tables.sql").read_text())
    mounted = mount(f"sources={home}/sources.ini")
    nightly, reload = install(mounted, home), install(mounted, home, "reload")
    nightly.start("enable")

    def check(job, word, sent):
        job.succeed(word)
        assert {stage["rows"] for stage in job.stages().values()} == {sent}
        expected = mysql.sql("SELECT id, date(placed), total FROM orders ORDER BY id")
        folders = download(minio, hdfs, tmp_path / f"{job.name}{job.status()['run']}")
        for folder in folders:
            found = duckdb.sql(f"SELECT id, day, total FROM '{folder}/**/*.parquet' ORDER BY id")
            assert [list(map(str, row)) for row in found.fetchall()] == expected
        return folders, expected

    check(nightly, "start", 3)
    add = "INSERT INTO orders (placed, total) VALUES "
    mysql.sql(add + "('2026-01-06 10:00', 1234567.89), ('2026-01-07 10:00', 7)")
    check(nightly, "start", 2)
    check(nightly, "start", 0)
    mysql.sql("UPDATE orders SET total = total + 1 WHERE date(placed) = '2026-01-06'")
    check(reload, "start day=2026-01-06", 2)
    mysql.sql(add + "('2026-01-07 11:00', 8)")
    folders, expected = check(nightly, "start", 1)
    assert [len(list(folder.glob("day=2026-01-06/*"))) for folder in folders] == [1, 1]
    env = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SUBMIT_OPTS": QUICK_JVM}
    paths = [folders[0], f"hdfs://127.0.0.1:{hdfs.rpc_port}/nightly/orders"]
    printed = subprocess.check_output(
        [sys.executable, "-c", SPARK_READS, *paths], env=env, timeout=300
    )
    assert list(map(json.loads, printed.splitlines())) == [expected, expected]


def test_live_logs(tmp_path, data, mount, postgres):
    home = copy_example("live-logs", tmp_path, {5432: postgres}, postgresql=postgres.password_file)
    postgres.sql("DROP TABLE IF EXISTS requests")
    (logs := data.path / "nginx").mkdir()
    job, paths = install(mount(f"sources={home}/sources.ini"), home), []
    job.start("enable")
    wait_until(lambda: job.states() == {"requests": "skipped"})

    def request(name="access.log"):
        paths.append(f"/page/{len(paths):02}")
        with (logs / name).open("a") as log:
            log.write(
                f'10.0.0.1 - - [05/Jan/2026:10:00:00 +0000] "GET {paths[-1]} HTTP/1.1" 200 5\n'
            )

    def rotate(*options):
        rules = "\n".join([f"{logs}/access.log {{", "rotate 9", *options, "}"])
        (tmp_path / "rules").write_text(rules)
        run("/usr/sbin/logrotate", "-f", "-s", tmp_path / "rotated", tmp_path / "rules")

    def await_rows():
        query = "SELECT path FROM requests ORDER BY 1"
        wait_until(lambda: postgres.attempt(query).stdout.decode().split() == paths)

    request()
    await_rows()
    request()
    request("other.log")
    await_rows()
    for options in [("create",), ("create", "compress"), ("copytruncate", "compress")]:
        request()
        rotate(*options)
        request()
        await_rows()
    job.start("disable")
    job.read("wait")
    assert {(row["trigger"], row["state"]) for row in job.runs()[1:]} == {("schedule", "succeeded")}
    assert sum(int(row["rows"]) for row in job.runs()) == len(paths)


def test_checked_sales(tmp_path, mount, postgres):
    home = copy_example(
        "checked-sales", tmp_path, {5432: postgres}, postgresql=postgres.password_file
    )
    postgres.sql("DROP TABLE IF EXISTS sales")
    (mail := tmp_path / "bin/mail").parent.mkdir()
    mail.write_text(f'#!/bin/sh\n(echo "$2"; cat) > {tmp_path}/mailed\n')
    mail.chmod(0o755)
    env = {"PATH": f"{mail.parent}:{os.environ['PATH']}"}
    job = install(mount(f"sources={home}/sources.ini", [home / "data"], env=env), home)
    query = "SELECT day, shop, total FROM sales ORDER BY 1, 2"
    first = [["2026-01-05", "north", "120.50"], ["2026-01-05", "south", "80.00"]]
    for _ in range(2):
        job.succeed("rerun day=2026-01-05")
    assert postgres.sql(query) == first and not (tmp_path / "mailed").exists()

    error = job.fail("start day=2026-01-06")
    assert error.endswith("shop,total,day\nsouth,-80.00,2026-01-06\n,12.00,2026-01-06\n")
    assert postgres.sql(query) == first
    mailed = (tmp_path / "mailed").read_text()
    assert (
        mailed.startswith("The sales of 2026-01-06 were not loaded\nfailed\n")
        and "-80.00" in mailed
    )

    (home / "data/sales/2026-01-06.csv").write_text("shop,total\nnorth,99.00\n")
    job.succeed()
    assert postgres.sql(query) == [*first, ["2026-01-06", "north", "99.00"]]
