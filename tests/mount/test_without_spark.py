"""engine = spark where there is no cluster. tests/servers has the tests that need one."""

import shutil
import sqlite3
from pathlib import Path

import pytest
from harness import PROGRAM, run
from job_harness import Gate, Job, processes_with, run_job

STAGE = "[s]\nquery = a.csv\nengine = spark\n"


@pytest.fixture
def submit(data, tmp_path):
    """Call it to make spark-submit some shell. It returns the environment that finds that."""
    data.write("a.csv", "n\n1\n")

    def write(body):
        script = tmp_path / "spark home/bin/spark-submit"
        script.parent.mkdir(parents=True)
        script.write_text(f"#!/bin/sh\n{body}\n")
        script.chmod(0o700)
        return {"SPARK_HOME": str(script.parents[1])}

    return write


def failure(data, text, **arguments):
    done = run_job(data, text, check=False, **arguments)
    assert done.returncode == 1
    return done.stderr.decode().splitlines()[-1]


def test_without_spark_the_stage_says_what_is_missing(data, tmp_path):
    data.write("a.csv", "n\n1\n")
    message = failure(data, STAGE, env={"PATH": str(tmp_path), "SPARK_HOME": ""})
    assert "put spark-submit on the PATH of siftfs, or set SPARK_HOME" in message


def test_the_master_is_one_argument_and_a_failed_start_is_explained(data, submit, tmp_path):
    said = "echo 'Error: no such master'; printf '\\tat a.Frame\\n'; exit 1"
    env = submit(f"printf '%s\\n' \"$@\" > {tmp_path}/arguments; {said}")
    message = failure(data, STAGE + "master = a b;$(c)", env=env)
    assert message.endswith("Spark did not start: Error: no such master")
    assert "\n--master\na b;$(c)\n" in (tmp_path / "arguments").read_text()


def test_the_program_carries_its_driver(data, submit, tmp_path):
    failure(data, STAGE, env=submit(f"{shutil.which('cp')} driver.py siftfs {tmp_path}"))
    source = Path(__file__).parents[2] / "engine/jobs/spark/driver.py"
    assert (tmp_path / "driver.py").read_bytes() == source.read_bytes()
    assert run(tmp_path / "siftfs", "--version").stdout == run(PROGRAM, "--version").stdout


def test_kill_ends_a_spark_that_is_still_starting(mount, submit, tmp_path):
    gate, mark = Gate(tmp_path / "gate"), f"MARK={tmp_path}"
    job = Job(mount(env=submit(f"{mark} sh -c '{gate.command}'")), STAGE)
    job.start()
    gate.await_command()
    assert processes_with(mark)
    assert job.tell("kill")
    assert job.states() == {"s": "killed"}
    assert not processes_with(mark)


def test_a_timeout_covers_the_start(data, submit):
    assert "timed out" in failure(data, STAGE + "timeout = 50ms", env=submit("sleep 600"))


def test_a_database_is_refused_before_spark_starts(data, submit, tmp_path):
    with sqlite3.connect(data.path / "shop.sqlite") as database:
        database.execute("CREATE TABLE t AS SELECT 1 AS n")
    env = submit(f"touch {tmp_path}/started")
    message = failure(data, STAGE.replace("a.csv", "a.csv/join:shop.sqlite%2Ft,n"), env=env)
    assert "shop.sqlite/t is a table of a database" in message
    assert not (tmp_path / "started").exists()


def test_a_task_refuses_another_version_and_input_that_is_cut_short(data, submit, tmp_path):
    done = run(PROGRAM, "task", "0.0.9", tmp_path, check=False, input=b"")
    assert done.returncode == 1
    assert b"version mismatch: the job runs under siftfs 0.0.9" in done.stderr
    failure(data, STAGE, env=submit(f'printf %s "$SIFTFS_BUILD" > {tmp_path}/build'))
    build = (tmp_path / "build").read_text()
    done = run(PROGRAM, "task", build, tmp_path, check=False, input=b"O\0\0")
    assert (done.returncode, done.stderr) == (1, b"siftfs: Spark broke off the connection\n")
