"""fail_if and fail_unless, the hooks, and what status and runs.csv tell of a run."""

import sqlite3
from contextlib import closing

from harness import run, wait_until
from job_harness import Gate, Job, folder_source, run_job

ORDERS = "id,total\n1,5\n2,-3\n3,-1.5\n"


def test_a_check_fails_the_stage_before_anything_is_written(data, mount, tmp_path):
    option, dest = folder_source(tmp_path)
    data.write("t.csv", ORDERS)
    text = "[a]\nquery = t.csv\nfail_if = @a/total<0\ninto = dest/t.csv\n[b]\nquery = @a\n"
    job = Job(mount(option), text)
    assert job.fail().endswith("@a/total<0 has rows. The first:\nid,total\n2,-3\n3,-1.5\n")
    assert job.states() == {"a": "failed", "b": "dependent_failed"}
    assert not job.outputs() and not list(dest.iterdir())
    data.write("t.csv", "id,total\n1,5\n")
    job.succeed()
    assert (dest / "t.csv").read_text() == "id,total\n1,5\n"


def test_a_check_sees_a_commands_rows_and_each_files(data):
    data.write("a.csv", "n\n1\n")
    data.write("b.csv", "n\n" + "".join(f"{'9' * 500}\n" for _ in range(50)))
    piped = "[s]\nquery = a.csv\npipe = sed s/1/2/\nfail_unless = @s/n={}\n"
    run_job(data, piped.format(2))
    assert b"@s/n=1 has no row" in run_job(data, piped.format(1), check=False).stderr
    said = run_job(data, "[s]\nquery = .\neach = _file\nfail_if = @s/b\n", check=False).stderr
    assert said.count(b"9...\n") == 5


def test_a_stage_that_is_reused_is_checked_again(data, mount):
    data.write("t.csv", ORDERS)
    data.write("banned.csv", "id\n9\n")
    job = Job(mount(), "[a]\nquery = t.csv\nfail_if = @a/semijoin:banned.csv,id\n")
    job.succeed()
    data.write("banned.csv", "id\n2\n")
    assert "2,-3" in job.fail()


def test_a_check_is_validated_with_the_job(data, mount):
    data.write("t.csv", ORDERS)
    job = Job(mount(), "[a]\nquery = t.csv\nfail_if = @a/totl<0\n")
    assert job.refusal("check").startswith('job:3: no column "totl"')


def test_hooks_get_the_status(data, mount, tmp_path):
    data.write("t.csv", ORDERS)
    text = """
        param.least = 0
        on_failure = tell.sh failure
        on_success = tell.sh success; exit 3
        [a]
        query = t.csv
        fail_if = @a/total<{least}
        """
    script = f'#!/bin/sh\n(echo "$SIFTFS_PARAM_LEAST"; cat) >> {tmp_path}/$1\n'
    job = Job(mount(), text, files={"tell.sh": script})
    job.fail()
    assert (tmp_path / "failure").read_text().startswith("0\nfailed\na  failed")
    assert "    2,-3\n" in (tmp_path / "failure").read_text()
    job.succeed("start least=-9")
    assert (told := (tmp_path / "success").read_text()).startswith("-9\nsucceeded\n")
    assert "on_success failed" in job.read("log") and "status 3" in job.mount.cat("error")
    data.write("t.csv", "id,total\n1,1\n")
    assert job.read("out/a.csv") == "id,total\n1,1\n"
    assert (tmp_path / "success").read_text() == told


def test_kill_ends_a_hook_and_calls_none(data, mount, tmp_path):
    data.write("t.csv", ORDERS)
    hook, stage = Gate(tmp_path / "hook"), Gate(tmp_path / "stage")
    header = f"on_failure = {hook.command}\non_success = {hook.command}\n"
    job = Job(mount(), f"{header}[a]\nquery = t.csv\nmap = {stage.command}\n")
    job.start()
    stage.await_command()
    job.start("kill")
    assert not hook.reached.exists()
    stage.open()
    job.start()
    hook.await_command()
    job.start("kill")
    assert job.read("wait") == "succeeded\n"


def test_without_a_mount_the_hook_finds_the_outputs(data, tmp_path):
    data.write("t.csv", ORDERS)
    run_job(data, f"on_success = cp {tmp_path}/out/a.csv {tmp_path}/got\n[a]\nquery = t.csv\n")
    assert (tmp_path / "got").read_text() == ORDERS


def test_runs_csv(data, mount, tmp_path):
    data.write("t.csv", ORDERS)
    gate = Gate(tmp_path / "gate")
    text = f"[a]\nquery = t.csv\n[b]\nquery = @a\nmap = {gate.command}; false\n"
    job = Job(mounted := mount(), text)
    header = "run,trigger,params,stage,state,reused,started,seconds,rows,error\n"
    assert job.read("runs.csv") == header and job.status()["run"] is None
    job.read("out/a.csv")
    job.read("out/a.csv")
    job.start()
    gate.await_command()
    assert [row["state"] for row in job.runs()] == ["succeeded", "succeeded", "running"]
    mounted.kill()
    gate.open()
    job = Job(mount())
    job.fail("rerun")
    rows = job.runs()
    assert [
        [row[name] for name in ["run", "trigger", "stage", "state", "reused", "rows"]]
        for row in rows
    ] == [
        ["1", "read", "a", "succeeded", "false", "3"],
        ["2", "start", "a", "succeeded", "true", "3"],
        ["2", "start", "b", "killed", "false", "0"],
        ["3", "rerun", "a", "succeeded", "false", "3"],
        ["3", "rerun", "b", "failed", "false", "0"],
    ]
    assert "siftfs ended" in rows[2]["error"] and "status 1" in rows[4]["error"]
    assert job.status()["run"] == 3 and job.status()["started"] <= rows[3]["started"]


def test_the_last_thousand_runs_are_kept(data, mount):
    data.write("t.csv", ORDERS)
    Job(mounted := mount(), "[a]\nquery = t.csv\n").succeed()
    mounted.close()
    with closing(sqlite3.connect(mounted.state / "jobs/ledger.sqlite")) as state, state:
        for number in range(2, 1001):
            state.execute("INSERT INTO runs VALUES ('j', ?, 'start', 1, x'')", [number])
            state.execute(
                "INSERT INTO run_stages VALUES ('j',?,0,'a','failed',0,1,0,0,'')", [number]
            )
    job = Job(mount())
    job.succeed()
    assert [int(row["run"]) for row in job.runs()] == list(range(2, 1002))
    run("rm", "-r", job.path)
    assert not Job(job.mount, "").runs()


def test_an_older_jobs_own_runs_csv_stays(data, mount):
    job = Job(mount(), "[a]\nquery = .\n")
    (job.mount.state / "jobs/files/j/runs.csv").write_text("mine\n")
    assert job.read("runs.csv") == "mine\n"
    assert run("ls", job.path).stdout.count(b"runs.csv") == 1


def test_status_tells_when_the_outputs_are_out_of_date(data, mount):
    data.write("t.csv", ORDERS)
    job = Job(mount(), "[a]\nquery = t.csv\n")
    job.succeed()
    assert job.status()["out_of_date"] is False and "out of date" not in job.read("status")
    data.write("t.csv", ORDERS + "4,1\n")
    assert job.status()["out_of_date"] is True
    assert job.read("status").endswith("\nthe outputs are out of date\n")
    assert len(job.runs()) == 1


def test_status_shows_how_far_a_write_has_come(loader, mount):
    loader.write("t.csv", "n\n" + "".join(f"{n}\n" for n in range(20_000)))
    slow = "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM c WHERE i<1e9)"
    loader.sql(
        "CREATE TABLE t (n); CREATE TRIGGER slow AFTER INSERT ON t WHEN new.n=15000 "
        f"BEGIN {slow} SELECT max(i) FROM c; END",
        "dw",
    )
    mounted = mount(loader.option, env={"SIFTFS_TASK_BYTES": "2000"})
    job = Job(mounted, "[a]\nquery = t.csv\ninto = dw/t\nmode = append\n")
    job.start()
    wait_until(lambda: "writing 20000" in job.read("status") and job.stages()["a"]["rows"] > 5000)
    stage = job.stages()["a"]
    assert stage["rows"] <= 15000 and 0.25 < stage["progress"] <= 0.75
    mounted.kill()
