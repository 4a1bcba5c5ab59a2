"""Threads, splits, vector code and memory never show in a result."""

import csv
import io
import random

import pytest
from harness import parse_csv

PARTS = ["a", "word", ",", '"', '""', "\n", "\r\n", "é", "日本", " ", "7,x\n8,", "x" * 70]
QUERIES = [
    "n>500",
    "cols:s,id",
    "by:k/agg:count(),avg(n),first(s),last(s),median(n),count_distinct(s)",
    "sort:k,-n",
    "sort:-n/head:7",
    "by:long=concat('a key of more than 16 bytes ',k)/agg:first(id),last(id)",
    "distinct:k",
    "head:150/head:2,by=k",
    "leftjoin:(a.csv%2Fhead:30),k",
    "set:w=split(s)/explode:w/by:w",
    "schema",
]


def random_rows(chance, count):
    def text():
        return "t" + "".join(chance.choices(PARTS, k=chance.randint(0, 6)))

    return [
        [str(id_), f"k{chance.randrange(20)}", text(), str(chance.randrange(1000)), text()]
        for id_ in range(count)
    ]


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([["id", "k", "s", "n", "last"], *rows])
    return out.getvalue()


def random_settings(chance):
    env = {
        "SIFTFS_TASK_BYTES": str(chance.randint(20, 3000)),
        "SIFTFS_BLOCK_BYTES": str(chance.randint(1, 700)),
        "SIFTFS_SIMD": chance.choice(["on", "avx2", "off"]),
    }
    return {
        "env": env,
        "options": f"threads={chance.randint(1, 9)},memory={chance.choice(['1M', '1G'])}",
    }


@pytest.mark.parametrize("seed", range(6))
def test_any_settings_give_the_same_bytes(data, seed):
    chance = random.Random(seed)
    rows = random_rows(chance, 600)
    quoting = csv.QUOTE_ALL if seed % 3 == 2 else csv.QUOTE_MINIMAL
    data.write("a.csv", as_csv(rows, lineterminator=["\n", "\r\n"][seed % 2], quoting=quoting))
    for _ in range(10):
        assert data.rows("a.csv", **random_settings(chance)) == rows
    for query in QUERIES:
        expected = data.raw(f"a.csv/{query}")
        for _ in range(2):
            settings = random_settings(chance)
            assert data.raw(f"a.csv/{query}", **settings) == expected, (query, settings)


@pytest.mark.parametrize("oddity", ["none", "keys", "values", "few", "json"])
@pytest.mark.parametrize("span", [10**5, 10**17])
def test_many_whole_numbers_group_as_any_keys_do(data, oddity, span):
    chance = random.Random(span)
    ids = [chance.randrange(span) for _ in range(40000)]

    def row(at):
        key, value = chance.choice(ids), chance.choice([at, f"-{at}.5", "0.25", ""])
        if oddity == "keys" and at % 50 == 9:
            key = chance.choice(["", 0, f"0{key}", -key, f"{key}.0", "x", 10**19 + key])
        if oddity == "values" and at % 9000 == 8000:
            value = chance.choice(["1e3", 10**18 - 1])
        return ids[at % 7] if oddity == "few" and at // 9000 % 2 else key, value

    rows = [row(at) for at in range(50000)]
    data.write("a.csv", "k,v,s\n" + "".join(f"{key},{value},x\n" for key, value in rows))
    if oddity == "json":
        data.write("b.jsonl", "".join(f'{{"k":{key},"v":1}}\n' for key in ids))
    query = "by:k/agg:count(),count(s),sum(v),avg(v),min(v),stddev(v)"
    # A holistic aggregate keeps the whole grouping on the general path.
    expected = data.raw(f"{query},m=median(v)/drop:m")
    assert data.raw(query) == expected
    for options in ("threads=3", "memory=1M"):
        assert data.raw(query, options=options, env={"SIFTFS_TASK_BYTES": "64K"}) == expected


def test_a_split_may_fall_on_any_byte(data):
    text = 'a,b\n"x\n""y"",\n",1\r\n"\n","2,\n3"\n"",4\n' + '"\n5,6\n",7\n' * 4
    data.write("a.csv", text)
    for size in range(1, len(text)):
        assert data.rows("", env={"SIFTFS_TASK_BYTES": str(size)}) == parse_csv(text)[1:], size


def test_the_library_and_the_fast_path_give_the_same_rows(data, mount):
    rows = random_rows(random.Random(7), 2000)
    data.write("regular.csv", as_csv(rows))
    # A stray quote in one field sends each whole record to libcsv.
    data.write(
        "irregular.csv", as_csv([[f"{row[0]}§", *row[1:]] for row in rows]).replace("§", '"')
    )
    mounted = mount()
    expected = mounted.cat("q/regular.csv/drop:id/out.csv")
    assert mounted.stats()["irregular_records"] == 0
    assert mounted.cat("q/irregular.csv/drop:id/out.csv") == expected
    assert mounted.stats()["irregular_records"] == len(rows)


def test_the_first_bad_row_is_the_one_reported(data):
    chance = random.Random(8)
    data.write("a.csv", "n,s\n" + "1,x\n" * 999 + "bad,x\n" + "1,x,y\nworse,x\n" * 500)
    for _ in range(15):
        assert "a.csv:1001:" in data.failure("agg:sum(n)", **random_settings(chance))
