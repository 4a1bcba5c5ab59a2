"""The jobs in docs/recipes.md, with SQLite for the databases and a folder for HDFS."""

import gzip
import re
import shutil
import sqlite3
from contextlib import closing

import fastavro
from harness import PROJECT
from job_harness import run_job

EXAMPLES = PROJECT / "docs/examples"
RECIPES = {
    name: block
    for block, name in re.findall(
        r"```ini\n((?:\w[^\n]*\n|\n)*\[(\w+)\].*?)```",
        (PROJECT / "docs/recipes.md").read_text(),
        re.DOTALL,
    )
}


def test_streaming_and_several_outputs(data, tmp_path):
    shutil.copytree(EXAMPLES / "wordcount", tmp_path / "job")
    shutil.copytree(EXAMPLES / "data/logs", data.path / "logs")
    data.write("books/a.txt", "row row\nboat\n")
    run_job(data, RECIPES["words"] + RECIPES["by_host"])
    header, *words = (tmp_path / "out/words.tsv").read_text().splitlines()
    assert (header, sorted(words)) == ("key\tvalue", ["boat\t1", "row\t2"])
    hosts = {file.stem for file in (tmp_path / "out").glob("*.avro")}
    assert hosts == {"batch-1", "db-1", "web-1", "web-2"}


def test_imports_and_the_export(data, tmp_path):
    (lake := tmp_path / "lake").mkdir()
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.executescript(
            "CREATE TABLE emp(id INTEGER, name, dept, changed);"
            "INSERT INTO emp VALUES (1, 'a', 'test', '2026-01-05'), (2, 'b', 'ops', '2026-02-01')"
        )
    (sources := tmp_path / "sources.ini").write_text(
        "[shop]\nurl = sqlite:shop.db\n[warehouse]\nurl = sqlite:dw.db\nwritable = yes\n"
        "[lake]\nurl = file:lake\nwritable = yes\n"
    )
    for name in ["import", "all", "changes", "changes", "export", "hires", "hires"]:
        run_job(data, RECIPES[name], f"sources={sources}")
    run_job(data, RECIPES["nightly"], f"sources={sources}", values=["day=2026-02-01"])
    assert sorted(file.parent.name for file in lake.glob("hires/*/*.parquet")) == [
        "dept=ops",
        "dept=test",
    ]
    with (lake / "emp/test.avro").open("rb") as file:
        assert list(fastavro.reader(file)) == [{"id": 1, "name": "a"}]
    assert gzip.decompress((lake / "shop/emp.csv.gz").read_bytes()).count(b"\n") == 3
    with closing(sqlite3.connect(tmp_path / "dw.db")) as warehouse:
        assert warehouse.execute("SELECT id, name FROM staff").fetchall() == [(1, "a"), (2, "b")]
        assert warehouse.execute("SELECT id FROM staff_by_day").fetchall() == [(2,)]
