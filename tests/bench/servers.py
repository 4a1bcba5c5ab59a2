"""Loading and reading real servers on loopback, and running on a Spark cluster there."""

import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import answers
import datasets
import spark_bench
from hbase import hbase_server
from measure import time_command
from minio import BUCKET, minio_server
from postgres import Postgres
from relay import Relay
from setting import Setting


def time_stage(setting: Setting, source: str, stage: str) -> float:
    """All of `siftfs run` for one stage."""
    with tempfile.TemporaryDirectory(dir=setting.folder) as scratch:
        Path(scratch, "sources").write_text(source)
        Path(scratch, "job").mkdir()
        Path(scratch, "job/job").write_text(f"[load]\n{stage}\n")
        options = f"{setting.options},sources={scratch}/sources"
        return time_command(
            setting.program,
            "run",
            "-o",
            options,
            setting.data,
            f"{scratch}/job/job",
            f"{scratch}/out",
        )


def load_postgres(setting: Setting) -> None:
    source = datasets.ensure(setting.data, "crlf.csv", setting.rows)
    columns = (
        "ts timestamp, host text, ip text, cpu numeric, mem int, user_id int, status text, msg text"
    )
    check = "SELECT count(*), sum(hashtext(t::text)) FROM t"
    ours, theirs = [], []
    with Postgres() as server:
        section = server.section("db", server.url() + "?sslmode=disable")
        for _ in range(setting.repeats):
            server.sql(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({columns})")
            ours.append(
                time_stage(setting, section, f"query = {source.name}\ninto = db/t\nmode = append")
            )
            loaded = server.sql(check)
            server.sql(f"DROP TABLE t; CREATE TABLE t ({columns})")
            theirs.append(
                time_command(*server.client(), "-c", f"\\copy t FROM '{source}' CSV HEADER")
            )
            answers.require(server.sql(check) == loaded, "loading PostgreSQL")
    print(
        f"{int(loaded[0][0]):,} rows into PostgreSQL: {min(ours):.2f} s; "
        f"psql \\copy {min(theirs):.2f} s; {min(theirs) / min(ours):.2f}x"
    )


def load_hbase(setting: Setting) -> None:
    query = f"main.csv/head:{setting.rows // 30}/set:key=concat(ts,user_id,ip)"
    with (
        tempfile.TemporaryDirectory(dir=setting.folder) as scratch,
        hbase_server(Path(scratch)) as server,
    ):
        section = f"[db]\nurl = {server.url}\nwritable = yes\n"
        stage = f"query = {query}\ninto = db/t\nkey = key\nfamily = f\nmode = replace"
        seconds = min(time_stage(setting, section, stage) for _ in range(2))
        rows = len(server.rows("t"))
    answers.require(rows == setting.rows // 30, "loading HBase")
    print(f"{rows:,} rows of 8 cells into HBase: {seconds:.1f} s, {rows / seconds:,.0f} rows/s")


def read_s3(setting: Setting) -> None:
    source = datasets.ensure(setting.data, "main.csv", setting.rows)

    def ask(path: str, sources: Path) -> tuple[float, bytes]:
        options = f"{setting.options},sources={sources}"
        command = [str(setting.program), "query", "-o", options, str(setting.data)]
        start = time.perf_counter()
        answer = subprocess.check_output([*command, f"{path}/by:host/agg:avg(cpu)"], timeout=300)
        return time.perf_counter() - start, answer

    def delay(request: bytes) -> bytes:
        time.sleep(0.03)
        return request

    with (
        tempfile.TemporaryDirectory(dir=setting.folder) as scratch,
        minio_server(Path(scratch)) as server,
        closing(Relay(server.port)) as relay,
    ):
        server.client().upload_file(str(source), BUCKET, source.name)
        relay.to_server, sources, speeds = delay, Path(scratch, "sources"), []
        for port in (server.port, relay.port):
            keys = {"url": server.url(""), **server.keys(port)}
            sources.write_text("[lake]\n" + "".join(f"{key} = {keys[key]}\n" for key in keys))
            runs = [ask(f"lake/{source.name}", sources) for _ in range(setting.repeats)]
            answers.require(
                {run[1] for run in runs} == {ask(source.name, sources)[1]}, "reading S3"
            )
            speeds.append(source.stat().st_size / min(runs)[0] / 1e6)
    print(
        f"a grouping of CSV in S3: {speeds[0]:.0f} MB/s; with 30 ms added to each request "
        f"{speeds[1]:.0f} MB/s, {speeds[1] / speeds[0]:.0%}"
    )


def run_spark(setting: Setting) -> None:
    spark_bench.run(setting.program, setting.data)
