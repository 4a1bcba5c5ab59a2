"""The jobs in docs/examples."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import fastavro
import pytest
from harness import PROGRAM, PROJECT, run
from job_harness import Job


@pytest.fixture
def example(tmp_path):
    return lambda name: shutil.copytree(PROJECT / "docs/examples" / name, tmp_path / name)


def install(mounted, folder):
    job = Job(mounted, name=folder.name)
    run("mkdir", job.path)
    run("cp", *(file for file in folder.iterdir() if file.is_file()), job.path)
    return job


def test_filtered_logs_go_into_a_table_with_their_files(example):
    folder = example("busy-hosts")
    for _ in range(2):
        run(PROGRAM, "run", "-o", "sources=sources.ini", "data", "job", "out", cwd=folder)
        with closing(sqlite3.connect(folder / "reports.sqlite")) as database:
            assert database.execute("SELECT IP, CPU, file FROM busy").fetchall() == [
                ("192.168.0.12", 71, "logs/2026-01/rack-a.csv"),
                ("192.168.0.12", 100, "logs/2026-02/rack-a.csv"),
                ("192.168.0.12", 64, "logs/2026-02/rack-a.csv"),
            ]


def test_the_weather_picks_a_branch(example, mount):
    folder = example("weather")
    job = install(mount(folders=[folder / "data"]), folder)
    assert job.succeed() == {"readings", "hottest", "heatwave", "verdict"}
    readings = [json.loads(line) for line in job.read("out/readings.jsonl").splitlines()]
    assert len(readings) == 6
    assert readings[0] == {"station": "010010", "year": 2024, "temp": -78}
    assert job.read("out/hottest.csv") == "year,max_temp\n2024,317\n2025,362\n"
    assert job.read("out/verdict.csv") == "year,max_temp,verdict\n2025,362,heatwave\n"

    (folder / "data/readings/2025").unlink()
    assert job.succeed() == {"readings", "hottest", "mild", "verdict"}
    assert job.read("out/verdict.csv") == "year,max_temp,verdict\n2024,317,mild\n"
    assert "heatwave.csv" not in job.outputs()


def test_each_table_of_a_dump_becomes_an_avro_file(example, mount, tmp_path):
    folder = example("forum")
    job = install(mount(folders=[folder / "data"]), folder)
    job.succeed()
    assert job.stages()["tables"]["counters"] == {"rows": {"Posts": 3, "Tags": 1, "Users": 2}}
    run("cp", "-r", job.path / "out", tmp_path / "out")
    tables = {}
    for file in (tmp_path / "out").iterdir():
        with file.open("rb") as stream:
            tables[file.name] = list(fastavro.reader(stream))
    assert sorted(tables) == ["Posts.avro", "Tags.avro", "Users.avro"]
    assert tables["Posts.avro"][0] == {
        "id": 1,
        "postTypeId": 1,
        "parentId": None,
        "creationDate": datetime(2026, 1, 5, 10, 0, 0, 250000, UTC),
        "score": 12,
        "ownerUserId": 7,
        "title": "Why is my bread flat?",
        "body": "<p>It never rises.</p>\n",
    }
    assert tables["Tags.avro"] == [{"Id": 1, "TagName": "bread", "Count": 1}]
    assert [user["Location"] for user in tables["Users.avro"]] == [None, "Lyon"]


def test_words_are_counted_by_python_scripts(example, mount):
    folder = example("wordcount")
    job = install(mount(folders=[folder / "data"]), folder)
    job.succeed()
    assert job.read("out/top.csv") == "key,value\nthe,6\nriver,3\nsea,3\n"
    assert job.stages()["words"]["counters"] == {"words": {"lines": 6}}
    run(PROGRAM, "run", "data", "job", "out", cwd=folder)
    assert (folder / "out/words.csv").read_text() == job.read("out/words.csv")
