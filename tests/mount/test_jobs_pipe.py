"""pipe: a command that takes and returns a table."""

import csv
import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import PROGRAM, PROJECT, run
from job_harness import Job, run_job

AWKWARD = 'name,note\nTotal,"a\r\nb"\n# x,""\n"say ""hi""",\nname,note\n"a;b;c",\\N\nTotal,NA\n'


def test_the_pandas_example(tmp_path):
    folder = shutil.copytree(PROJECT / "docs/examples/scores", tmp_path / "scores")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run(PROGRAM, "run", "data", "job", "out", cwd=folder, env={"PATH": path})
    with (folder / "out/scores.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["id", "stars", "text", "words", "score"],
            ["1", "5", 'She said "fine", twice', "4", "1.0"],
            ["2", "", "Late.\nAnd broken.", "3", ""],
            ["3", "1", "", "0", "0.2"],
            ["4", "3", "NA", "1", "0.6"],
        ]
    assert (folder / "out/unrated.csv").read_text() == "id\n2\n"


@pytest.mark.parametrize("pipe_format", ["csv", "jsonl"])
def test_cat_changes_nothing(data, tmp_path, pipe_format):
    data.write("t.csv", AWKWARD)
    query = "t.csv/read:comment=none,totals=keep,repeats=keep"
    run_job(data, f"[a]\nquery = {query}\npipe = cat\npipe_format = {pipe_format}\n")
    assert (tmp_path / "out/a.csv").read_bytes() == data.raw(f"{query}/out.csv")


def test_rows_with_no_values_and_a_table_with_no_rows_pass(data, tmp_path):
    data.write("t.jsonl", '{"a":1,"b":2}\n{}\n{"a":3}\n')
    queries = {"all": "t.jsonl", "one": "t.jsonl/cols:a", "none": "t.jsonl/a>9"}
    run_job(data, "".join(f"[{name}]\nquery = {q}\npipe = cat\n" for name, q in queries.items()))
    for name, query in queries.items():
        assert (tmp_path / f"out/{name}.csv").read_text() == data.text(f"{query}/out.csv")
    run_job(data, "[a]\nquery = t.jsonl\npipe = true\npipe_format = jsonl\nout = a.jsonl\n")
    assert (tmp_path / "out/a.jsonl").read_text() == ""


def test_one_command_gets_all_the_rows_and_each_file_its_own(data, tmp_path):
    data.write("a.csv", "n\n" + "1\n" * 3_000_000)
    data.write("b.csv", "n\n" + "1\n" * 3_000_001)
    count = "pipe = echo lines; wc -l\n"
    run_job(data, f"[all]\nquery = .\n{count}[each]\nquery = .\neach = _file\n{count}")
    lines = [(tmp_path / f"out/{name}.csv").read_text().split()[1] for name in ["all", "a", "b"]]
    assert lines == ["6000002", "3000001", "3000002"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("pipe = cat; echo no >&2; exit 4", "status 4: no"),
        ("pipe = true", "printed nothing"),
        ("pipe = printf 'a,b\\n1,2\\n1,2,3\\n'", "pipe: its output:3:"),
        ("pipe = sleep 60\ntimeout = 200ms", "timed out"),
        ("pipe = cat\nmap = cat", "does not go with map"),
        ("pipe = cat\npipe_format = xml", "csv or jsonl"),
        ("pipe_format = csv", "needs pipe"),
    ],
)
def test_failures(data, keys, message):
    data.write("t.csv", "n\n1\n")
    done = run_job(data, f"[a]\nquery = t.csv\n{keys}\n", check=False)
    assert done.returncode == 1 and message in done.stderr.decode()


def test_retries_counters_and_an_edited_script(data, mount, tmp_path):
    data.write("t.csv", "n\n1\n")
    script = f"#!/bin/sh\ncat\necho reporter:counter:g,n,1 >&2\n! mkdir {tmp_path}/tried\n"
    job = Job(mount(), "[a]\nquery = t.csv\npipe = p.sh\nretries = 1\n", files={"p.sh": script})
    assert job.read("out/a.csv") == "n\n1\n" and job.stages()["a"]["counters"] == {"g": {"n": 1}}
    job.save("#!/bin/sh\ntr 1 2\n", "p.sh")
    assert job.read("out/a.csv") == "n\n2\n"
