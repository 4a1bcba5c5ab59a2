"""Typed outputs begin with the types of the first rows, and a late row may prove them wrong."""

import pytest
from harness import run

ROWS = 20000
SMALL_TASKS = {"SIFTFS_TASK_BYTES": "16K"}
LEAVES = ["out.json", "out.jsonl", "out.jsonl.gz", "out.avro", "out.sqlite"]
USUAL = "7,2.50,2026-01-02,true,,word"
LATE = [
    "seven,2.50,2026-01-02,true,,word",
    "7.5,2.50,2026-01-02,true,,word",
    ",2.50,2026-01-02,true,,word",
    "7,1234.125,2026-01-02,true,,word",
    "7,1e300,2026-01-02,true,,word",
    "7,0.12345678901234567891,2026-01-02,true,,word",
    "7,NA,2026-01-02,true,,word",
    "7,2.50,2026-01-02T03:04:05.123456789Z,true,,word",
    "7,2.50,2026-01-02,1,,word",
    "7,2.50,2026-01-02,true,5,word",
]


def run_cat(mounted, path):
    return run("cat", mounted.root / "q" / path).stdout


def table(late=USUAL, place=0):
    rows = [f"{i},{late if i == place else USUAL}\n" for i in range(ROWS)]
    return "id,n,price,day,ok,spare,note\n" + "".join(rows)


@pytest.mark.parametrize("leaf", LEAVES)
def test_a_late_row_gives_the_bytes_of_a_run_that_saw_every_row_first(data, mount, leaf):
    mounted = mount("threads=2", env=SMALL_TASKS)
    for number, late in enumerate(LATE):
        # Among the rows that are spooled after the guess, those encoded at once, and last.
        for place in (1500, ROWS // 2, ROWS - 1):
            name = f"t{number}-{place}.csv"
            data.write(name, table(late, place))
            streamed = run_cat(mounted, f"{name}/{leaf}")
            assert streamed == data.raw(f"{name}/{leaf}"), (late, place)


@pytest.mark.parametrize("leaf", LEAVES)
def test_steady_types_take_one_pass(data, mount, leaf):
    size = data.write("t.csv", table()).stat().st_size
    mounted = mount("threads=2", env=SMALL_TASKS)
    assert run_cat(mounted, f"t.csv/{leaf}") == data.raw(f"t.csv/{leaf}")
    assert int(mounted.stats()["bytes_parsed"]) <= size


def test_a_late_type_takes_one_more_pass(data, mount):
    size = data.write("t.csv", table(LATE[0], ROWS - 1)).stat().st_size
    mounted = mount("threads=2", env=SMALL_TASKS)
    assert run_cat(mounted, "t.csv/out.jsonl").startswith(b'{"id":0,"n":"7",')
    assert size < int(mounted.stats()["bytes_parsed"]) <= 2 * size


@pytest.mark.parametrize("leaf", LEAVES)
def test_appended_rows_change_the_types_of_cached_ones(data, mount, leaf):
    file, mounted = data.write("t.csv", table()), mount("threads=2", env=SMALL_TASKS)
    for late in [USUAL, USUAL, *LATE[::-1], USUAL]:
        with file.open("a") as end:
            end.write(f"0,{late}\n")
        assert run_cat(mounted, f"t.csv/{leaf}") == data.raw(f"t.csv/{leaf}"), late
