"""map, combine and reduce, and `siftfs run`."""

import os
import pty
import random
import signal
import subprocess
from collections import Counter

import pytest
from harness import PROGRAM, TIMEOUT, TINY_SPLITS, parse_csv, run, wait_until
from job_harness import Gate, Job, processes_with, run_job

SUM = r"""awk -F'\t' '{n[$1] += $2} END {for (k in n) print k "\t" n[k]}'"""


@pytest.fixture(autouse=True)
def cpu(data):
    data.write("cpu.csv", "host,cpu\nweb-1,70\nweb-2,20\n")


def rows(tmp_path, name="a.csv"):
    return parse_csv((tmp_path / "out" / name).read_text())[1:]


def test_a_mapper_reads_escaped_fields_or_plain_lines(data, tmp_path):
    data.write("t.csv", 'a,b,c\n"x\ty","l1\nl2",c:\\d\n,"",é\n')
    data.write("t.log", "x\ty c:\\d\n\nlast")
    run_job(
        data,
        f"[a]\nquery = t.csv\nmap = cat >{tmp_path}/csv\n"
        f"[b]\nquery = t.log\nmap = cat >{tmp_path}/text",
    )
    assert (tmp_path / "csv").read_text() == "x\\ty\tl1\\nl2\tc:\\\\d\n\t\té\n"
    assert (tmp_path / "text").read_text() == "x\ty c:\\d\n\nlast\n"


def test_a_mapper_knows_its_file(data, tmp_path):
    for name in "abc":
        data.write(f"in/{name}.csv", f"n\n{name}1\n{name}2\n")
    run_job(data, '[a]\nquery = in\nmap = sed "s|$|\\t$mapreduce_map_input_file|"')
    assert rows(tmp_path) == [[f"{name}{n}", f"in/{name}.csv"] for name in "abc" for n in "12"]


def hadoop_partition(key, reducers):
    code = 1
    for byte in key:
        code = 31 * code + (byte - 256 if byte > 127 else byte)
    return (code & 0x7FFFFFFF) % reducers


@pytest.mark.parametrize("options, env", [("", {}), ("threads=3,memory=1M", TINY_SPLITS)])
def test_the_shuffle_partitions_sorts_and_keeps_order(data, tmp_path, options, env):
    draw = random.Random(5)
    keys = [bytes(draw.choices(b"\0\1a\xc3\xff ", k=draw.randrange(4))) for _ in range(600)]
    pairs = [(key, b"%d\tmore" % n) for n, key in enumerate(keys)]
    for part in range(3):
        data.write(f"in/{part}.csv", f"part\n{part}\n")
        lines = [b"%s\t%s\n" % pair for pair in pairs[part * 200 : part * 200 + 200]]
        (tmp_path / f"emit{part}").write_bytes(b"".join(lines))
    text = f"""
        [a]
        query = in
        map = cat {tmp_path}/emit$(cat)
        reduce = cat > {tmp_path}/got$mapreduce_task_partition
        reducers = 5
    """
    run_job(data, text, options, env=env)
    for reducer in range(5):
        own = [pair for pair in pairs if hadoop_partition(pair[0], 5) == reducer]
        wanted = b"".join(b"%s\t%s\n" % pair for pair in sorted(own, key=lambda pair: pair[0]))
        assert (tmp_path / f"got{reducer}").read_bytes() == wanted


@pytest.mark.parametrize("combine", ["", f"combine = {SUM}"])
def test_a_large_input_is_shared_out_and_spills(data, mount, combine):
    draw = random.Random(1)
    words = [f"w{draw.randrange(5000):049}" for _ in range(120_000)]
    data.write("big.txt", "".join(f"{word}\t1\n" for word in words))
    mapper = "cat; echo reporter:counter:map,tasks,1 >&2"
    text = f"[a]\nquery = big.txt\nmap = {mapper}\n{combine}\nreduce = {SUM}\nreducers = 2"
    job = Job(mount("memory=2M"), text)
    job.succeed()
    assert {key: int(n) for key, n in parse_csv(job.read("out/a.csv"))[1:]} == Counter(words)
    assert job.stages()["a"]["counters"] == {"map": {"tasks": 2}}
    assert combine or job.mount.stats()["bytes_spilled"] > 4_000_000


def test_odd_commands(data, tmp_path):
    data.write("big.txt", "line\n" * 100_000)
    text = r"""
        [early]
        query = big.txt
        map = head -1
        [unended]
        query = cpu.csv
        map = printf 'k\tv\r\nlast'
        [empty]
        query = cpu.csv/cpu>100
        reduce = wc -l
        [background]
        query = cpu.csv
        map = (sleep 0.1; echo late) &
        [descriptors]
        query = cpu.csv
        map = ls /proc/$$/fd; grep -c '^Sig[BI].*[1-9a-f]$' /proc/self/status; yes | head -1
    """
    assert run_job(data, text).stderr == b""
    assert rows(tmp_path, "early.csv") == [["line", ""]]
    assert rows(tmp_path, "unended.csv") == [["k", "v"], ["last", ""]]
    assert rows(tmp_path, "empty.csv") == [["0", ""]]
    assert rows(tmp_path, "background.csv") == [["late", ""]]
    assert [key for key, _ in rows(tmp_path, "descriptors.csv")] == ["0", "1", "2", "0", "y"]


@pytest.mark.parametrize(
    "keys, message",
    [
        ("map = cat; echo boom >&2; exit 3", "exited with status 3: boom"),
        ("reduce = kill -9 $$", "reduce 0: `kill -9 $$` was killed by signal 9"),
        ("reduce = cat\ncombine = false", "`false` exited with status 1"),
        ("map = no-such-program", "status 127"),
        (r"map = printf 'a\377\n'", r'not UTF-8: "a\xff"'),
        ("map = cat /dev/zero", "limit of 64 MiB"),
        ("map = seq -f reporter:counter:g,%g,1 2000 >&2", "limit of 1,000 counters"),
        ("map = sleep 600\ntimeout = 50ms\nretries = 1", "timed out"),
    ],
)
def test_a_failing_command_fails_its_stage(data, tmp_path, keys, message):
    run_job(data, "[a]\nquery = cpu.csv")
    done = run_job(data, f"[a]\nquery = cpu.csv\n{keys}", check=False)
    assert done.returncode == 1 and message in done.stderr.decode()
    assert not (tmp_path / "out/a.csv").exists()


def test_a_query_can_time_out(data):
    data.write("n.csv", "k\n" + "1\n" * 3000)
    joins = "/join:n.csv,k" * 3
    done = run_job(data, f"[a]\nquery = n.csv{joins}/agg:sum(k)\ntimeout = 50ms", check=False)
    assert b"timed out" in done.stderr


def test_only_the_attempt_that_succeeds_counts(mount):
    script = """
        test ! -e litter && touch litter || exit 9
        echo reporter:counter:a b,c,5 >&2
        echo ${mapreduce_task_attempt_id##*_}
        test ${mapreduce_task_attempt_id##*_} = 2
    """
    text = "[a]\nquery = cpu.csv\nmap = sh m.sh\nretries = 1"
    job = Job(mount(), text, files={"m.sh": script})
    assert "map 0 of cpu.csv: `sh m.sh` exited with status 1" in job.fail()
    job.save(text.replace("1", "2"))
    job.succeed()
    assert job.read("out/a.csv") == "key,value\n2,\n"
    assert job.stages()["a"]["counters"] == {"a b": {"c": 5}}


def test_a_script_runs_by_its_bare_name(mount):
    files = {"m.sh": "#!/bin/sh\ncut -f2\n", "r.sh": "#!/bin/sh\nwc -l\n"}
    job = Job(mount(), "[a]\nquery = cpu.csv\nmap = m.sh\nreduce = ./r.sh", files=files)
    assert job.read("out/a.csv") == "key,value\n2,\n"


def test_commands_are_reused_only_by_a_resume(mount):
    text = """
        [a]
        query = cpu.csv
        map = sh a.sh
        [b]
        query = @a
        map = sh b.sh
    """
    job = Job(mount(), text, files={"a.sh": "cat", "b.sh": "exit 1"})
    job.fail()
    job.save("exit 2", "b.sh")
    job.fail()
    assert job.stages()["a"]["reused"]
    job.save("", "library.sh")
    job.save("cat", "b.sh")
    assert job.succeed() == {"a", "b"}
    assert job.succeed() == {"a", "b"}
    assert "commands" in job.stages()["a"]["reason"]


@pytest.mark.parametrize("ending", ["kill", "unmount", "sigterm", "sigkill"])
def test_no_process_outlives_its_run(mount, tmp_path, ending):
    gate = Gate(tmp_path / "gate")
    mapper = f"export MARK={tmp_path}; (setsid sleep 600 >&- &); trap '' TERM; {gate.command}"
    job = Job(mount(), f"[a]\nquery = cpu.csv\n[b]\nquery = @a\nmap = {mapper}\n[c]\nquery = @b")
    job.start()
    gate.await_command()
    wait_until(lambda: processes_with(f"MARK={tmp_path}"))
    if ending == "kill":
        assert job.tell("kill")
        assert not processes_with(f"MARK={tmp_path}")
    elif ending == "unmount":
        job.mount.close()
    elif ending == "sigterm":
        job.mount.daemon.terminate()
        assert job.mount.daemon.wait(TIMEOUT) == 0
    else:
        job.mount.kill()
    wait_until(lambda: not processes_with(f"MARK={tmp_path}"))
    job.mount = job.mount if ending == "kill" else mount()
    assert job.status()["state"] == "killed" and "`start` resumes it" in job.read("error")
    assert job.states() == {"a": "succeeded", "b": "killed", "c": "killed"}
    gate.open()
    assert job.succeed() == {"b", "c"}
    assert not processes_with(f"MARK={tmp_path}")


def test_a_mapper_reads_the_mount_but_cannot_wait_for_its_own_job(mount):
    mounted = mount("threads=1")
    Job(mounted, "[a]\nquery = cpu.csv\nmap = cat $SIFTFS_MOUNT/jobs/j/wait 2>&1; true", "other")
    script = """
        cd $SIFTFS_MOUNT
        cat q/cpu.csv/count q/@j.first/count
        for file in jobs/j/wait jobs/j/out/second.csv q/@j.second/count jobs/other/out/a.csv; do
            cat $file 2>&1 | grep -o deadlock
        done
    """
    text = "[first]\nquery = cpu.csv/head:1\n[second]\nquery = @first\nmap = sh m.sh"
    job = Job(mounted, text, files={"m.sh": script})
    job.succeed()
    assert job.read("out/second.csv") == "key,value\n2,\n1,\n" + "deadlock,\n" * 4


def test_run_leaves_only_the_outputs(data, tmp_path):
    text = "[a]\nquery = cpu.csv\neach = host\n[b]\nwhen = cpu.csv/cpu>50\nquery = cpu.csv"
    out = tmp_path / "out"
    assert run_job(data, text).stderr == b""
    assert sorted(os.listdir(out)) == ["b.csv", "web-1.csv", "web-2.csv"]
    (out / "mine.csv").touch()
    data.write("cpu.csv", "host,cpu\nweb-2,20\n")
    run_job(data, text)
    assert sorted(os.listdir(out)) == ["mine.csv", "web-2.csv"]
    done = run_job(data, "[a]\nquery = cpu.csv/cpuu>1", check=False)
    assert done.returncode == 1 and b'test.ini:2: no column "cpuu"' in done.stderr
    assert sorted(os.listdir(out)) == ["mine.csv", "web-2.csv"]


def test_outputs_never_become_or_replace_inputs(data, tmp_path):
    (tmp_path / "j").write_text("[cpu]\nquery = .\n")
    for _ in range(2):
        run(PROGRAM, "run", data.path, tmp_path / "j", data.path / "out")
        assert (data.path / "out/cpu.csv").read_text() == (data.path / "cpu.csv").read_text()
    done = run(PROGRAM, "run", data.path, tmp_path / "j", data.path, check=False)
    assert done.returncode == 1 and b"would overwrite inputs" in done.stderr


def test_run_draws_a_bar_and_resumes_after_an_interrupt(data, tmp_path):
    gate, tally = Gate(tmp_path / "gate"), tmp_path / "tally"
    (tmp_path / "own").mkdir()
    (tmp_path / "own/j").write_text(
        f"[a]\nquery = cpu.csv\nmap = echo >> {tally}; cat\n[b]\nquery = @a\nmap = {gate.command}"
    )
    command = [PROGRAM, "run", data.path, tmp_path / "own/j", tmp_path / "out"]
    screen, terminal = pty.openpty()
    with subprocess.Popen(["timeout", str(TIMEOUT), *command], stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"% b: " not in shown:
            shown += os.read(screen, 4096)
        (program,) = run("pgrep", "-P", process.pid).stdout.split()
        os.kill(int(program), signal.SIGINT)
        assert process.wait(TIMEOUT) == 1
    os.close(screen)
    gate.open()
    run(*command)
    assert tally.read_text() == "\n"
    assert sorted(os.listdir(tmp_path / "out")) == ["a.csv", "b.csv"]


def test_mapping_starts_again_if_an_input_is_rewritten(data, mount, tmp_path):
    for n in range(10, 22):
        data.write(f"in/{n}.txt", f"{n}\n" * 40)
    script = f"""
        mkdir {tmp_path}/once 2>/dev/null && echo new > {data.path}/in/21.txt
        echo reporter:counter:map,tasks,1 >&2
        uniq
    """
    text = "[a]\nquery = in/read:format=text\nmap = sh m.sh\nreducers = 1"
    job = Job(mount("threads=1", env=TINY_SPLITS), text, files={"m.sh": script})
    job.succeed()
    assert job.stages()["a"]["counters"] == {"map": {"tasks": 12}}
    keys = job.mount.cat("q/@j.a/cols:key/out.csv").split()
    assert keys == ["key", *map(str, range(10, 21)), "new"]


def test_a_slow_task_holds_up_no_other_and_keeps_its_place(data, tmp_path):
    gate = Gate(tmp_path / "gate")
    for n in range(5):
        data.write(f"in/{n}.csv", f"n\n{n}\n")
    mapper = f"read n; case $n in 0) {gate.command};; 4) touch {gate.opened};; esac; echo $n"
    run_job(data, f"[a]\nquery = in\nmap = {mapper}", "threads=2")
    assert [key for key, _ in rows(tmp_path)] == list("01234")


def test_run_keeps_to_the_job_that_it_read(data, tmp_path):
    run_job(data, f"[a]\nquery = cpu.csv\nmap = echo broken > {tmp_path}/job/test.ini; cat")
    assert len(rows(tmp_path)) == 2


def test_a_map_task_takes_the_lines_that_start_in_its_span(data):
    data.write("a.txt", ("x" * (3 << 20) + "\n") * 3 + "y\n")
    run_job(data, "[m]\nquery = a.txt\nmap = wc -l")
    assert (data.path.parent / "out/m.csv").read_text() == "key,value\n2,\n1,\n1,\n"
