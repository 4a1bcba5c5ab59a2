"""A state folder from an earlier version. tests/old_state/make.py says what is in it."""

import os
import shutil
import signal
import sqlite3
import subprocess
import tarfile
from contextlib import closing

import pytest
from harness import PROGRAM, PROJECT, preloading, run, wait_until
from job_harness import Job

COPIES = ["typed", "german", "events", "many"]
APPENDS = {"append", "markers", "parts", "files", "lines", "table"}


def unpack(top):
    with tarfile.open(PROJECT / "tests/old_state/0.1.0.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(top)


@pytest.fixture
def old(tmp_path, mount):
    unpack(tmp_path)
    return mount(f"sources={tmp_path}/sources.ini")


def destinations(top):
    with closing(sqlite3.connect(top / "db.sqlite")) as database:
        table = database.execute("SELECT * FROM events").fetchall()
    return {"table": table, **{file.name: file.read_text() for file in top.glob("dest/*.csv")}}


def rows_of_version_1(mounted):
    files = [file for file in mounted.state.glob("jobs/outputs/*/rows") if file.is_file()]
    return {file for file in files if file.read_bytes()[8] == 1}


def test_rows_and_outputs_are_read_as_they_were_stored(old, tmp_path):
    job = Job(old, name="finished")
    assert set(job.states().values()) == {"succeeded"}
    assert {"append.csv", "web-1.csv", "many_copy.csv"} <= set(job.outputs())
    before = rows_of_version_1(old)
    for name in COPIES:
        expected = (tmp_path / f"expected/{name}.jsonl").read_text()
        assert old.cat(f"q/@finished.{name}_copy/out.jsonl") == expected
        assert old.cat(f"q/@finished.{name}/out.jsonl") == expected
    assert job.read("out/many_copy.csv") == (tmp_path / "data/many.csv").read_text()
    assert old.cat("q/@finished.many_copy/n>2497/cols:word/out.csv") == "word\nw6\nw0\n"
    assert old.cat("q/@finished.german_copy/agg:s=sum(price)/out.csv") == "s\n3.75\n"
    # The stages that read files ran again. They gave the same rows, so the copies did not.
    assert len(before - rows_of_version_1(old)) == len(COPIES)


def test_a_finished_append_is_not_repeated(old, tmp_path):
    job, before = Job(old, name="finished"), destinations(tmp_path)
    assert job.succeed() == {*COPIES, *APPENDS} - {"append"}
    assert "damaged" not in job.read("status")
    assert destinations(tmp_path) == before
    job.save(job.read("job").replace("@typed\ninto", "@typed/head:9\ninto"))
    assert "append" in job.succeed()
    assert destinations(tmp_path) == before
    job.succeed("rerun")
    assert destinations(tmp_path)["days.csv"] == "n\n1\n2\n1\n2\n"


def test_other_rows_are_still_refused(old, data, tmp_path):
    before = destinations(tmp_path)
    data.write("markers.csv", "host,cpu\nweb-1,70\nweb-2,0\nweb-3,5\n")
    assert "already appended other rows" in Job(old, name="finished").fail()
    assert destinations(tmp_path) == before


def test_an_append_that_committed_just_before_a_crash_is_not_repeated(old, tmp_path):
    job, before = Job(old, name="crashed"), destinations(tmp_path)
    assert before["crashed.csv"].count("web-1") == 1 and job.states() != {"append": "succeeded"}
    assert job.succeed() == {"append"}
    assert destinations(tmp_path) == before


def test_an_output_that_was_cut_short_is_found_without_a_checksum(old, tmp_path):
    job, whole = Job(old, name="finished"), (tmp_path / "data/many.csv").read_text()
    (stored,) = old.state.glob("jobs/outputs/*/out/many_copy.csv")
    stored.write_text(whole[: whole.index("2000,")])
    assert job.read("out/many_copy.csv") == whole
    assert job.stages()["many_copy"]["reason"] == "what it had stored is damaged"


def version_of(top):
    with closing(sqlite3.connect(top / "state/jobs/ledger.sqlite")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_the_state_is_migrated_and_an_old_append_goes_on_with_new(old, data, tmp_path, mount):
    job, before = Job(old, name="finished"), destinations(tmp_path)["markers.csv"]
    assert not job.runs()
    data.write("markers.csv", (data.path / "markers.csv").read_text() + "web-4,6\n")
    text = job.read("job").replace(
        "into = dest/markers.csv", "into = dest/markers.csv\nnew = _file"
    )
    job.save(f"schedule = 1d\n{text}")
    job.succeed()
    job.start("enable")
    assert destinations(tmp_path)["markers.csv"] == before + "web-4,6\n"
    old.close()
    assert version_of(tmp_path) == 2
    job = Job(mount(f"sources={tmp_path}/sources.ini"), name="finished")
    assert job.status()["enabled"] and {row["run"] for row in job.runs()} == {"1"}


def test_a_migration_that_is_cut_short_is_made_again(tmp_path, mount):
    versions, crashed_at = set(), set()
    for call in range(1, 5):
        shutil.rmtree(tmp_path / "state", ignore_errors=True)
        unpack(tmp_path)
        (tmp_path / "mount").mkdir(exist_ok=True)
        options = f"state={tmp_path}/state,sources={tmp_path}/sources.ini"
        assert version_of(tmp_path) == 1
        env = {**preloading("crash"), "CRASH_AT": str(call)}
        with subprocess.Popen(
            [PROGRAM, "-f", "-o", options, tmp_path / "data", tmp_path / "mount"],
            env={**os.environ, **env},
        ) as daemon:
            wait_until(lambda: daemon.poll() is not None or os.path.ismount(tmp_path / "mount"))
            has_crashed = daemon.poll() == -signal.SIGKILL
            daemon.kill()
        run("fusermount3", "-uz", tmp_path / "mount", check=False)
        versions.add(version_of(tmp_path))
        if has_crashed:
            crashed_at.add(version_of(tmp_path))
        mounted = mount(f"sources={tmp_path}/sources.ini")
        assert set(Job(mounted, name="finished").states().values()) == {"succeeded"}
        mounted.close()
    assert versions == {1, 2} and 1 in crashed_at
