"""Job directories: saving, checking, the graph, reuse, outputs on demand, and removal."""

import socket
import sqlite3
import subprocess
from contextlib import ExitStack, closing

import pytest
from harness import PROGRAM, TIMEOUT, TINY_SPLITS, run, wait_until
from job_harness import Gate, Job, folder_source

CPU = "host,cpu\nweb-1,70\nweb-2,20\nweb-1,90\n"
CHAIN = """
    [hot]
    query = cpu.csv/cpu>50
    [hosts]
    query = @hot/by:host
    [other]
    query = cpu.csv/head:1
"""


@pytest.fixture(autouse=True)
def cpu(data):
    data.write("cpu.csv", CPU)


def test_a_job_runs_and_says_why(mount):
    job = Job(mount(), CHAIN)
    assert job.status()["state"] == "new" and "Input/output error" in job.failure("wait")
    assert job.succeed() == {"hot", "hosts", "other"}
    assert job.outputs() == ["hosts.csv", "hot.csv", "other.csv"]
    assert job.read("out/hosts.csv") == "host,count\nweb-1,2\n"
    assert job.mount.cat("q/@j.hot/agg:sum(cpu)/out.csv") == "sum_cpu\n160\n"
    assert job.mount.cat("q/cpu.csv/join:@j.hosts,host/count") == "2\n"
    hot = job.stages()["hot"]
    assert (hot["rows"], hot["reason"], hot["progress"]) == (2, "it had not run", 1)
    assert job.read("status").startswith("succeeded\nhot    succeeded  2 rows")
    assert "hosts: succeeded, with 1 row" in job.read("log")
    assert job.read("error") == ""


@pytest.mark.parametrize("during_run", [False, True])
def test_every_editor_can_save(mount, tmp_path, during_run):
    gate = Gate(tmp_path / "gate")
    job = Job(mount(), f"[a]\nquery = cpu.csv\nmap = {gate.command}\n")
    if during_run:
        job.start()
        gate.await_command()
    vim = "vim.tiny -Nes -u NONE -i NONE -c 'set backupcopy={} writebackup swapfile backupskip=' -c '%s/{}/{}/' -c wq job"  # noqa: E501
    saves = [
        "echo 0 | cat > job",
        "sed -i s/0/1/ job",
        vim.format("no", 1, 2),
        vim.format("yes", 2, 3),
        "echo 4 > $0/new; cp $0/new job",
        "echo 5 > $0/new; mv $0/new job",
        "echo 6 > draft; mv draft job",
        "echo 7 > $0/new; rsync -aI $0/new job",
    ]
    for number, save in enumerate(saves):
        run("sh", "-ec", f'cd "$1"; {save}', tmp_path, job.path, stdin=subprocess.DEVNULL)
        assert job.read("job") == f"{number}\n", save
    names = run("ls", "-A", job.path).stdout.decode().split()
    assert names == [
        "ctl",
        "error",
        "job",
        "log",
        "out",
        "runs.csv",
        "status",
        "status.json",
        "wait",
    ]
    gate.open()
    assert not during_run or job.read("wait") == "succeeded\n"


def test_only_jobs_can_be_written(data, mount):
    job = Job(mount(), CHAIN)
    job.succeed()
    changes = """
        echo x > data/cpu.csv
        echo x >> data/cpu.csv
        touch data/new
        rm -f data/cpu.csv
        chmod 777 data/cpu.csv
        truncate -s0 data/cpu.csv
        mv data/cpu.csv data/other.csv
        mv jobs/j/job data/job
        ln data/cpu.csv jobs/j/link
        test -w data/cpu.csv
        mkdir q/new
        echo x > q/out.csv
        mkdir top
        rmdir jobs
        touch jobs/file
        mkdir jobs/a,b
        echo x > jobs/j/status
        echo x > jobs/j/out/hot.csv
        mv jobs/j/job jobs/j/ctl
    """
    for change in changes.strip().splitlines():
        done = run("sh", "-c", f'cd "$0" && {change}', job.mount.root, check=False)
        assert done.returncode != 0, change
    assert [(file.name, file.read_text()) for file in data.path.iterdir()] == [("cpu.csv", CPU)]


GOOD = "[ok]\nquery = cpu.csv\n"
BAD_JOBS = {
    "[a]\nquery = @b\n[b]\nquery = cpu.csv\nafter = a": "7: the stages wait for each other in a "
    "cycle: a -> b -> a",
    "[a]\nquery = cpu.csv/join:@a,host": "4: the stages wait for each other",
    "[a]\nqeury = cpu.csv": '4: unknown key "qeury"; did you mean "query"?',
    "[a]\nquery = cpu.csv/cpu>>1": "4: in",
    "[a]\nquery = cpu.csv/cpuu>1": '4: no column "cpuu"',
    "[a]\nquery = @ok/by:hots": '4: no column "hots"',
    "[a]\nquery = cpu.csv\nwhen = @ok/cpuu>1": '5: no column "cpuu"',
    "[a]\nquery = nowhere.csv": '4: no input or step "nowhere.csv"',
    "[a]\nquery = cpu.csv/out.csv": '4: no input or step "out.csv"',
    "[a]\nquery = @okay": '4: no stage "okay"',
    "[a]\nout = a.csv": '3: stage "a" has no query',
    "[ok]": '3: line 1 already has a stage "ok"',
    "query = @ok": "3: line 2 already sets query",
    "[a.b]": '3: "a.b" cannot name a stage',
    "what": "3: expected [stage] or key = value",
    "out = ../x.csv": "3: expected the name of a file",
    "out = x.doc": "3: expected a name that ends in a format",
    "[a]\nquery = @ok\nout = ok.csv": '5: stage "ok" already makes ok.csv',
    "out = {name}.csv": "3: {name} needs each",
    "each = hots": '3: the stage\'s rows have no column "hots"',
    "out = x.avro\nschema = x.avsc": "4: no file x.avsc",
    "retries = -1": "3: expected a number of retries",
    "timeout = soon": "3: expected a time",
    "combine = cat": "3: combine needs reduce",
    "mode = append": "3: mode needs into",
    "into = none/t": '3: no source "none"',
    "into = sealed/t.csv": '3: the source "sealed" is not writable',
    "into = dest/../t.csv": "3: expected SOURCE/table",
    "into = dest/t.csv\nmode = upsert": "4: upsert needs key",
    "engine = flink": "3: expected local or spark",
    "".join(f"[s{n}]\n" for n in range(1000)): "1002: the job passes the limit of 1,000 stages",
    "#" * (1 << 20): " passes the limit of 1 MiB",
}


def test_a_bad_job_fails_the_write_with_its_line(mount, tmp_path):
    job = Job(mount(folder_source(tmp_path)[0]), GOOD)
    for text, message in BAD_JOBS.items():
        job.save(GOOD + text)
        assert job.refusal().removeprefix("job").removeprefix(":").startswith(message), text[:80]
    assert "limit" in job.refusal("check")
    assert (job.outputs(), job.read("log"), job.status()["state"]) == ([], "", "new")
    job.save(GOOD)
    assert 'not "go"' in job.refusal("go")
    assert job.tell("check") and job.read("error") == "" and job.outputs() == []


def test_a_refused_start_does_not_pass_for_the_success_before_it(mount):
    job = Job(mount(), GOOD)
    job.succeed()
    job.save("[ok]\nquery = cpu.csv/cpuu>1")
    job.refusal()
    assert "Input/output error" in job.failure("wait")


def test_stages_wait_their_turn_past_the_limit_at_once(mount):
    fan = "".join(f"[s{n}]\nquery = @ok/set:n={n}\n" for n in range(20))
    union = ",".join(f"s{n}" for n in range(20))
    job = Job(mount(), f"[sum]\nquery = @{union}/agg:sum(n)\n{fan}{GOOD}")
    assert len(job.succeed()) == 22
    assert job.read("out/sum.csv") == f"sum_n\n{3 * sum(range(20))}\n"


def test_a_job_file_as_windows_saves_it(mount):
    job = Job(mount(), "")
    text = (
        "\ufeff; note\r\n[a]  # note\r\n  Query = cpu.csv \r\n\tmap = cut -f1 | uniq ; echo '#'\r\n"
    )
    run("tee", job.path / "job", input=text.encode())
    job.succeed()
    assert job.read("out/a.csv") == "key,value\nweb-1,\nweb-2,\nweb-1,\n#,\n"


def test_only_what_is_out_of_date_runs_again(data, mount):
    job = Job(mount(), CHAIN)
    job.succeed()
    assert job.succeed() == set()
    job.save(CHAIN.replace("cpu>50", "cpu>80"))
    assert job.succeed() == {"hot", "hosts"}
    reasons = [stage["reason"] for stage in job.stages().values()]
    assert reasons[:2] == ["its definition changed", "its inputs changed"]
    data.write("cpu.csv", CPU + "web-3,1\n")
    assert job.succeed() == {"hot", "other"}, "hot has the same rows, so hosts is reused"
    assert job.succeed("rerun") == {"hot", "hosts", "other"}
    job.mount.close()
    job.mount = mount()
    assert job.read("wait") == "succeeded\n"
    assert job.succeed() == set()
    assert job.read("out/hosts.csv") == "host,count\nweb-1,1\n"
    assert len(list((job.mount.state / "jobs/outputs").iterdir())) == 3


def test_a_stage_keeps_its_types_whatever_its_output(data, mount):
    rows = [f'{{"id":"{n}","n":{n},"x":{n}.50,"ok":true,"tags":["a",{n}]}}\n' for n in range(300)]
    data.write("t.jsonl", "".join(rows))
    data.write("de.csv", "day;price\n31.01.2026;1.234,5\n01.02.2026;0,5\n")
    text = "[t]\nquery = t.jsonl\nout = t.txt\n[de]\nquery = de.csv\nout = de.csv.gz"
    job = Job(mount(env=TINY_SPLITS), text)
    job.succeed()
    for stage, file, steps in [
        ("t", "t.jsonl", "out.jsonl"),
        ("t", "t.jsonl", "n>290/explode:tags/out.json"),
        ("de", "de.csv", "by:m=month(day)/agg:sum(price)/out.csv"),
    ]:
        assert job.mount.cat(f"q/@j.{stage}/{steps}") == job.mount.cat(f"q/{file}/{steps}")


def test_rows_that_pack_into_few_bytes_keep_their_order(data, mount):
    rows = "same,n\n" + "".join(f"a,{n // 300}\n" for n in range(20000))
    data.write("few.csv", rows)
    job = Job(mount(), "[a]\nquery = few.csv")
    job.succeed()
    (stored,) = job.mount.state.glob("jobs/outputs/*/rows")
    assert stored.stat().st_size < 20000
    assert job.mount.cat("q/@j.a/sort:same/out.csv") == rows
    assert job.mount.cat("q/@j.a/n=66/count") == "200\n"


def test_damaged_rows_are_never_read(mount):
    job = Job(mount(), GOOD)
    job.succeed()
    (rows,) = job.mount.state.glob("jobs/outputs/*/rows")
    whole = rows.read_bytes()
    for number, damaged in enumerate([whole.replace(b"web-2", b"web-9"), whole[:-1], whole[:20]]):
        rows.write_bytes(damaged)
        assert "Input/output error" in job.mount.failure(f"q/@j.ok/head:{5 + number}/out.csv")
        assert "damaged" in job.mount.cat("errors").splitlines()[-1]
    job.succeed("rerun")
    assert job.mount.cat("q/@j.ok/out.csv") == CPU


def test_state_of_another_format_is_left_alone(data, mount):
    mounted = mount()
    mounted.close()
    with closing(sqlite3.connect(mounted.state / "jobs/ledger.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    done = run(PROGRAM, "-o", f"state={mounted.state}", data.path, mounted.root, check=False)
    assert done.returncode == 1 and b"in format 99" in done.stderr


def test_a_failed_or_skipped_stage_serves_no_earlier_output(data, mount):
    text = CHAIN + "    [few]\n    unless = cpu.csv/host=web-3\n    query = cpu.csv\n"
    job = Job(mount(), text + "    [then]\n    after = few\n    query = cpu.csv")
    job.succeed()
    data.write("cpu.csv", CPU + "web-3,oops\n")
    assert job.fail().startswith('stage "hot": cpu.csv:5: ')
    states = ["failed", "dependent_failed", "succeeded", "skipped", "skipped"]
    for _ in range(2):
        assert list(job.states().values()) == states
        assert job.outputs() == ["other.csv"]
        for stage in ("hot", "hosts", "few", "then"):
            job.failure(f"out/{stage}.csv")
            job.mount.failure(f"q/@j.{stage}/count")
        assert "No such file" in job.failure("out/few.csv")
        assert "skipped" in job.mount.cat("q/@j.few/error")
        job.mount.close()
        job.mount = mount()


def test_an_output_is_made_when_it_is_opened(data, mount):
    job = Job(mount(), CHAIN)
    assert job.read("out/hosts.csv") == "host,count\nweb-1,2\n"
    assert job.states() == {"hot": "succeeded", "hosts": "succeeded", "other": "new"}
    log = job.read("log")
    assert run("wc", "-c", job.path / "out/hosts.csv").stdout.startswith(b"19 ")
    data.write("cpu.csv", CPU + "web-3,99\n")
    run("sh", "-c", 'ls -lR "$0"; du "$0/out"; find "$0/out" -size +1', job.mount.root / "jobs/j")
    assert job.read("log") == log
    assert job.mount.cat("q/@j.hosts/count") == "2\n"
    job.save(CHAIN.replace("by:host", "by:cpu/head:1"))
    assert job.read("out/hosts.csv") == "cpu,count\n70,1\n"
    run("rm", job.path / "out/hot.csv")
    assert job.outputs() == ["hosts.csv"]
    assert job.read("out/hot.csv").endswith("web-3,99\n")
    assert "No such file" in job.failure("out/nothing.csv")


def test_a_run_on_demand_ends_when_its_reader_gives_up(mount, tmp_path):
    gate = Gate(tmp_path / "gate")
    job = Job(mount(), f"[a]\nquery = cpu.csv\nmap = {gate.command}; cat")
    with subprocess.Popen(["cat", job.path / "out/a.csv"]) as reader:
        gate.await_command()
        reader.kill()
    wait_until(lambda: job.status()["state"] == "new")


def test_independent_stages_run_side_by_side(mount, tmp_path):
    one, two = Gate(tmp_path / "one"), Gate(tmp_path / "two")
    text = f"""
        [one]
        query = cpu.csv
        map = echo reporter:status:halfway >&2; {one.command}; sh late.sh
        [two]
        query = cpu.csv
        map = {two.command}
        [last]
        query = cpu.csv
        after = one, two
    """
    job = Job(mount("threads=1"), text, files={"late.sh": "echo before"})
    job.start()
    one.await_command()
    two.await_command()
    assert job.states() == {"one": "running", "two": "running", "last": "waiting"}
    wait_until(lambda: job.stages()["one"]["status"] == "halfway")
    assert job.mount.cat("q/cpu.csv/cpu>50/count") == "2\n"
    assert "running" in job.refusal()
    job.save("echo after", "late.sh")
    listed = run("ls", "-AR", job.path).stdout
    assert b"Device or resource busy" in run("rm", "-r", job.path, check=False).stderr
    assert run("ls", "-AR", job.path).stdout == listed
    with subprocess.Popen(["cat", job.path / "wait"], stdout=subprocess.PIPE) as waiter:
        one.open()
        two.open()
        assert waiter.communicate(timeout=TIMEOUT)[0] == b"succeeded\n"
    assert job.read("error") == ""
    assert job.mount.cat("q/@j.last/count") == "3\n"
    assert job.read("out/one.csv") == "key,value\nafter,\n", "its script has changed since"


def test_a_run_uses_the_files_as_they_were_at_its_start(mount, tmp_path):
    gate = Gate(tmp_path / "gate")
    text = f"[a]\nquery = cpu.csv\nmap = {gate.command}; ./bin/say >&2"
    job = Job(mount(), text)
    run("mkdir", job.path / "bin")
    job.save("echo before", "bin/say")
    run("chmod", "+x", job.path / "bin/say")
    job.start()
    gate.await_command()
    job.save("echo after", "bin/say")
    gate.open()
    assert job.read("wait") and "a: map 0: before" in job.read("log")


@pytest.mark.parametrize("remover", ["rm", "busybox rm"])
def test_removing_a_job_leaves_nothing(mount, remover):
    job = Job(mount(), CHAIN + "    [each]\n    query = cpu.csv\n    each = host")
    job.succeed()
    run(*remover.split(), "-r", job.path)
    assert run("ls", job.mount.root / "jobs").stdout == b""
    assert list(job.mount.state.glob("jobs/*/*")) == []
    job.mount.failure("q/@j.hot/count")
    assert Job(job.mount, CHAIN).status()["state"] == "new"


def test_each_value_gets_a_safe_name(data, mount):
    values = ["1", "1.0", "../up", ".", "a b", "", '""', "1", "100%", "é"]
    data.write("v.csv", "v,n\n" + "".join(f"{v},{n}\n" for n, v in enumerate(values)))
    job = Job(mount(env=TINY_SPLITS), "[a]\nquery = v.csv\neach = V\nout = v-{name}.csv")
    assert job.read("out/v-1.csv") == "v,n\n1,0\n1,7\n"
    names = ["1", "1.0", "%2E.%2Fup", "%2E", "a b", "(missing)", "(empty)", "100%25", "é"]
    assert sorted(job.outputs()) == sorted(f"v-{name}.csv" for name in names)
    assert job.mount.cat("q/@j.a/count") == "10\n"
    data.write("v.csv", "v,n\n2,0\n")
    job.succeed()
    assert job.outputs() == ["v-2.csv"]


def test_each_file_keeps_its_own_columns(data, mount):
    data.write("in/a.csv", "x,n\np,1\nq,2\n")
    data.write("in/b.2026.tsv", "n\ty\n3\tr\n")
    data.write("in/c.csv", "z\n9\n")
    job = Job(
        mount(), "[a]\nquery = in/n>1\neach = _file\n[all]\nquery = @a\n[b]\nquery = @a/b.2026"
    )
    job.succeed()
    assert job.read("out/a.csv") == "x,n\nq,2\n"
    assert job.read("out/b.2026.csv") == job.read("out/b.csv") == "n,y\n3,r\n"
    assert job.read("out/all.csv") == "x,n,y\nq,2,\n,3,r\n"
    data.write("in/old/a.csv", "n\n5\n")
    assert "in/a.csv and in/old/a.csv collide" in job.fail()
    (data.path / "in/old/a.csv").rename(data.path / "in/all.csv")
    assert "another stage also makes all.csv" in job.fail()


def test_a_changed_database_file_makes_an_output_out_of_date(data, mount):
    job = Job(mount(), "[a]\nquery = db.sqlite/t")
    for number, sql in enumerate(["CREATE TABLE t AS SELECT 0 AS n", "UPDATE t SET n = 1"]):
        with closing(sqlite3.connect(data.path / "db.sqlite")) as database, database:
            database.execute(sql)
        assert job.read("out/a.csv") == f"n\n{number}\n"


def test_a_silent_server_holds_up_neither_the_mount_nor_a_kill(mount, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server, ExitStack() as stack:
        server.settimeout(TIMEOUT)
        url = f"webhdfs://127.0.0.1:{server.getsockname()[1]}/"
        (tmp_path / "s.ini").write_text(f"[far]\nurl = {url}\ntimeout = 600\n")
        mounted = mount(f"sources={tmp_path}/s.ini,threads=1")
        text = "[a]\nquery = cpu.csv\nmap = cat\n[b]\nafter = a\nquery = far/x.csv"
        job = Job(mounted, text)
        for command in [["ls", mounted.root / "q/far"]] * 3 + [["cat", job.path / "out/b.csv"]]:
            waiter = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(waiter.kill)
            stack.enter_context(server.accept()[0])
        assert mounted.cat("q/cpu.csv/count") == "3\n"
        assert b"far" in run("ls", "-l", mounted.root / "q").stdout
        assert job.tell("kill") and waiter.wait(TIMEOUT) == 1
        job.save("[b]\nquery = far/x.csv")
        with subprocess.Popen(["sh", "-c", 'echo start > "$0"', job.path / "ctl"]) as starter:
            stack.enter_context(server.accept()[0])
            starter.kill()
        assert "interrupted" in job.read("error")


def test_racing_readers_and_starts_see_only_whole_outputs(data, mount):
    data.write("n.csv", "n\n" + "".join(f"{n}\n" for n in range(30_000)))
    job = Job(mount(), "[a]\nquery = n.csv\n[b]\nquery = @a/n>=0")
    script = """
        cd "$0"
        for reader in cat "tail -n+1"; do
            (for n in 1 2 3 4 5 6; do $reader jobs/j/out/b.csv | cmp - "$1"; done) &
        done
        (for n in 1 2 3 4 5 6; do cmp q/@j.b/out.csv "$1"; done) &
        for n in 1 2 3 4; do echo rerun > jobs/j/ctl; cat jobs/j/wait jobs/j/status >/dev/null; done
        wait
    """
    done = run("sh", "-c", script, job.mount.root, data.path / "n.csv")
    assert done.stdout + done.stderr == b""
