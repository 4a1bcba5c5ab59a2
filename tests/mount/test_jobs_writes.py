"""`into`, and what a crash may and may not leave behind."""

import random
import sqlite3
import time
from contextlib import closing

import pytest
from harness import SANITIZED, parse_csv, run, wait_until
from job_harness import Job, folder_source, processes_with, run_job

CPU = "host,cpu\nweb-1,70\nweb-2,20\n"


@pytest.fixture(autouse=True)
def cpu(data):
    data.write("cpu.csv", CPU)


def test_start_never_repeats_an_append(data, mount, tmp_path):
    option, dest = folder_source(tmp_path)
    job = Job(mount(option), "[a]\nquery = cpu.csv\ninto = dest/t.csv\nmode = append\n")
    assert "Invalid argument" in job.failure("out/a.csv") and "`start`" in job.read("error")
    assert not (dest / "t.csv").exists()
    job.succeed()
    assert job.read("out/a.csv") == CPU
    data.write("cpu.csv", CPU)
    assert job.succeed() == {"a"}
    assert (dest / "t.csv").read_text() == CPU
    data.write("cpu.csv", "host,cpu\nweb-3,5\n")
    for _ in range(2):
        assert "`rerun`" in job.fail()
    assert (dest / "t.csv").read_text() == CPU
    job.succeed("rerun")
    assert (dest / "t.csv").read_text() == CPU + "web-3,5\n"


def test_one_refused_append_stops_all_of_a_stage(data, mount, tmp_path):
    option, dest = folder_source(tmp_path)
    text = "[a]\nquery = cpu.csv\neach = host\ninto = dest/{name}.csv\nmode = append"
    job = Job(mount(option), text)
    job.succeed()
    data.write("cpu.csv", "host,cpu\nweb-0,1\nweb-2,21\n")
    assert "into dest/web-2.csv: this stage has already appended" in job.fail()
    assert not (dest / "web-0.csv").exists()


def test_resuming_a_rerun_appends_once(data, tmp_path):
    option, dest = folder_source(tmp_path)
    text = f"""
        [a]
        query = cpu.csv/head:1
        into = dest/t.csv
        mode = append
        [b]
        after = a
        query = dest/t.csv
        map = test -e {tmp_path}/ready
    """
    for flags, appends in [([], 1), ([], 1), (["--rerun"], 2), ([], 2)]:
        assert run_job(data, text, option, flags, check=False).returncode == 1
        assert (dest / "t.csv").read_text() == "host,cpu\n" + "web-1,70\n" * appends
    (tmp_path / "ready").touch()
    run_job(data, text, option)
    assert (dest / "t.csv").read_text().count("web-1") == 2


def test_a_repeated_key_writes_nothing(data, tmp_path):
    option, dest = folder_source(tmp_path)
    data.write("k.csv", "a/b,count,part\n1,x,p\n1,y,p\n2,x,q\n2,x,q\n")
    text = "[a]\nquery = k.csv{}\neach = part\ninto = dest/{{name}}.csv\nkey = a/b, Count"
    done = run_job(data, text.format(""), option, check=False)
    assert b'more than one row has "2,x"' in done.stderr
    assert list(dest.glob("*.csv")) == []
    run_job(data, text.format("/head:3"), option)
    assert (dest / "q.csv").read_text() == "a/b,count,part\n2,x,q\n"


def test_the_modes_on_a_database(data, mount, tmp_path):
    database = tmp_path / "db.sqlite"
    (tmp_path / "s.ini").write_text(f"[db]\nurl = sqlite://{database}\nwritable = yes\n")
    text = "[a]\nquery = cpu.csv\ninto = db/t\n{}\n[b]\nafter = a\nquery = db/t/sort:host"
    job = Job(mount(f"sources={tmp_path}/s.ini"), text.format(""))
    job.succeed()
    assert job.succeed() == {"b"}, "a database is read afresh"
    data.write("cpu.csv", "host,cpu\nweb-2,25\nweb-3,5\n")
    assert "exists" in job.fail()
    for keys, table in [
        ("mode = upsert\nkey = host", "web-1,70\nweb-2,25\nweb-3,5\n"),
        ("mode = replace", "web-2,25\nweb-3,5\n"),
        ("mode = append", "web-2,25\nweb-2,25\nweb-3,5\nweb-3,5\n"),
    ]:
        job.save(text.format(keys))
        job.succeed()
        assert job.read("out/b.csv") == "host,cpu\n" + table


ROWS = 3000
CRASH_JOB = """
    [even]
    query = n.csv/n mod 2=0
    [stamped]
    query = @even
    map = echo >> {tally}; (setsid sleep 600 >&- 2>&- &); sed "s/\\t.*/\\t$$/"
    reduce = cat
    into = db/t{round}
    mode = append
    [parts]
    query = @even
    each = part
    into = dest/{round}-{{name}}.csv
    mode = append
"""


def test_kill_9_at_any_moment(data, mount, tmp_path):
    """`stamped` gives other rows each time that it runs, as a command may."""
    option, dest = folder_source(tmp_path)
    database, tally, mark = tmp_path / "db.sqlite", tmp_path / "tally", f"MARK={tmp_path}"
    with (tmp_path / "sources.ini").open("a") as sources:
        sources.write(f"[db]\nurl = sqlite://{database}\nwritable = yes\n")
    data.write("n.csv", "n,part\n" + "".join(f"{n},p{n % 3}\n" for n in range(ROWS)))
    evens = range(0, ROWS, 2)
    whole = {"even.csv": "n,part\n" + "".join(f"{n},p{n % 3}\n" for n in evens)}
    for part in range(3):
        whole[f"p{part}.csv"] = "n,part\n" + "".join(
            f"{n},p{part}\n" for n in evens if n % 3 == part
        )

    def table(number):
        with closing(sqlite3.connect(database)) as connection:
            found = connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [f"t{number}"])
            rows = connection.execute(f"SELECT * FROM t{number}") if found.fetchall() else []
            return [[str(field) for field in row] for row in rows]

    def check(job, number, finished):
        """Returns the stages that have outputs."""
        outputs, stored = job.outputs(), table(number)
        assert len(stored) in ([len(evens)] if finished else [0, len(evens)])
        assert len([name for name in outputs if name.startswith("p")]) in (0, 3)
        assert not finished or len(outputs) == 5
        known = [name for name in outputs if name in whole]
        if known:
            read = run("cat", *(job.path / "out" / name for name in known)).stdout.decode()
            assert read == "".join(whole[name] for name in known)
        if "stamped.csv" in outputs:
            assert parse_csv(job.read("out/stamped.csv"))[1:] == stored
        for part in range(3):
            file = dest / f"{number}-p{part}.csv"
            assert not (finished or file.exists()) or file.read_text() == whole[f"p{part}.csv"]
        return {"parts" if name[0] == "p" else name.removesuffix(".csv") for name in outputs}

    def remount():
        return mount(option, env={"MARK": str(tmp_path)})

    mounted, draw = remount(), random.Random(9)
    job = Job(mounted, CRASH_JOB.format(tally=tally, round=0), "r0")
    job.start()
    began = time.monotonic()
    job.read("wait")
    seconds = time.monotonic() - began
    kills, number, cut_short = 0, 0, 0
    while kills < (20 if SANITIZED else 200):
        number += 1
        run("rm", "-r", job.path)
        job = Job(job.mount, CRASH_JOB.format(tally=tally, round=number), f"r{number}")
        done = set()
        for _ in range(draw.randint(2, 4)):
            job.start()
            time.sleep(draw.uniform(0, seconds * (3 - len(done)) / 3))
            job.mount.kill()
            kills += 1
            wait_until(lambda: not processes_with(mark))
            job.mount = remount()
            earlier, done = done, check(job, number, False)
            assert earlier <= done
            if len(done) == 3:
                break
            cut_short += 1
        if job.status()["state"] != "succeeded":
            runs, was_written = tally.read_text(), bool(table(number))
            assert not job.succeed() & done
            assert not was_written or tally.read_text() == runs
        check(job, number, True)
        assert len(list(job.mount.state.glob("jobs/outputs/*"))) == 3
    assert cut_short, "every kill came after the run had ended"
