"""JSON in and out. Python's own parser is the reference."""

import gzip
import json
import random
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from harness import PROGRAM, TINY_SPLITS, Folder, public, run

PORTABLE = {"SIFTFS_SIMD": "off"}
EVERY_WAY = [{}, TINY_SPLITS, PORTABLE, {"SIFTFS_TASK_BYTES": "1500", "SIFTFS_BLOCK_BYTES": "700"}]
WORDS = ["x", 'a"}, {"b', "}\n{", "}{}{", "é\U0001f600", "\\", "],[", "\t\x01/", "y" * 70, "x y"]
KEYS = ["id", "name", "a b", 'q"', "é", "k" * 40, "l" * 120, "items"]


def random_value(rng, depth=0):
    kind = rng.randrange(8 if depth < 3 else 5)
    if kind < 2:
        return rng.choice(WORDS) + rng.choice(WORDS)
    if kind < 4:
        return rng.choice([0, -7, 12345678, 10**18, -(10**25), 0.5, -31.25, 123456.789012345])
    if kind == 4:
        return rng.choice([True, False, None])
    if kind == 5:
        return random_record(rng, depth + 1)
    make = random_record if kind == 6 else random_value
    return [make(rng, depth + 1) for _ in range(rng.randrange(3))]


def random_record(rng, depth=0):
    keys = [key for key in KEYS if rng.random() < (0.3 if depth else 0.8)]
    if rng.random() < 0.2:
        rng.shuffle(keys)
    return {key: random_value(rng, depth) for key in keys}


def pretty(value):
    return json.dumps(value, indent=2, ensure_ascii=False)


LAYOUTS = {
    "lines": lambda records: "".join(json.dumps(record) + "\n" for record in records),
    "windows": lambda records: "\ufeff" + "\r\n\r\n".join(map(json.dumps, records)),
    "joined": lambda records: "".join(json.dumps(r, separators=",:") for r in records),
    "pretty": lambda records: "\n".join(map(pretty, records)),
    "array": lambda records: json.dumps(records, separators=",:", ensure_ascii=False),
    "pretty array": pretty,
    "arrays": lambda records: json.dumps(records[:9]) + "\n[]" + json.dumps(records[9:]),
    "wrapped": lambda records: pretty({"n": [1], "a": {"b": records, "c": "]"}, "z": {"y": []}}),
}


def records_of(data, query, **arguments):
    lines = data.raw(query + "/out.jsonl", **arguments).splitlines()
    return [json.loads(line) for line in lines]


def filled(records):
    """As a table has them: with every key, in the order first seen."""
    keys = {key: None for record in records for key in record}
    return [keys | record for record in records]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_the_same_wherever_splits_fall(data, layout):
    rng = random.Random(layout)
    records = [random_record(rng) for _ in range(80)]
    data.write("a.json", LAYOUTS[layout](records))
    for env in EVERY_WAY:
        found = records_of(data, "a.json", env=env)
        assert found == filled(records)
        assert list(found[0]) == list(filled(records)[0])


def test_nested_text_does_not_depend_on_spacing_or_escapes(data):
    data.write("a.jsonl", '{"v":{"k":["é/\\n",1]}}\n{"v": { "k" : ["\\u00e9\\/\\u000a" ,\t1] }}\n')
    assert data.rows("a.jsonl/by:v") == [['{"k":["é/\\n",1]}', "2"]]


def test_nested_values_are_reached_and_keep_their_types(data):
    data.write("a.jsonl", '{"u":{"zip":"12345","n":2},"t":["7",8]}\n{"u":null,"t":[]}\n')
    assert records_of(data, "a.jsonl/cols:zip=u.zip,n=u.N,t=t[1]") == [
        {"zip": "12345", "n": 2, "t": 8},
        {"zip": None, "n": None, "t": None},
    ]
    assert records_of(data, "a.jsonl/explode:t/cols:t") == [{"t": "7"}, {"t": 8}]


def test_numbers_keep_every_digit(data):
    numbers = ["9007199254741001", "18000000000000000001", "-9223372036854775807", "1.50"]
    numbers += ["0.123456789012345678", "0.1234567890123456789", "-0.5", "1" + "0" * 50]
    data.write("a.jsonl", "".join(f'{{"n":{number}}}\n' for number in numbers))
    data.write("b.jsonl", '{"n":1e3}{"n":-2.5E-1}{"n":0.1}{"n":0.2}')
    for env in ({}, PORTABLE):
        assert data.text("a.jsonl", env=env).split()[1:] == numbers
        assert data.text("b.jsonl", env=env).split()[1:] == ["1000", "-0.25", "0.1", "0.2"]
    assert data.rows("b.jsonl/n>0 && n<1/agg:sum(n)") == [["0.3"]]


def test_strings_serve_as_numbers_and_times(data):
    data.write("a.jsonl", '{"n":"7","t":"2026-01-05T10:00:00Z"}\n{"n":5,"t":""}\n{"n":"NA"}\n')
    assert data.rows("a.jsonl/agg:sum(n),count(n),count(t)") == [["12", "2", "1"]]
    assert data.rows("a.jsonl/t=2026-01-05/cols:n") == [["7"]]


def test_half_a_surrogate_pair_keeps_its_escape(data):
    halves = "\ud83d" * 50
    rows = [{"s": "\ud800\\x\udc00", "o": [halves], "n": 1}, {"s": "\ud801\\x\udc00"}]
    data.write("a.jsonl", "".join(json.dumps(row, separators=",:") + "\n" for row in rows))
    assert data.rows("a.jsonl/by:s") == [[r"\ud800\x\udc00", "1"], [r"\ud801\x\udc00", "1"]]
    [[first, whole, after]] = data.rows("a.jsonl/head:1/cols:o[0],o,n")
    assert (first, json.loads(whole), after) == (r"\ud83d" * 50, [first], "1")


def test_a_number_too_small_for_a_double_is_not_zero(data):
    data.write("a.jsonl", '{"a":1e-400,"b":[-2.5e-999],"c":0.0e-400}\n')
    assert data.rows("a.jsonl/cols:a,b[0],c") == [["1e-400", "-2.5e-999", "0"]]


@pytest.mark.parametrize(
    ("members", "found"),
    [
        ('"key":1,"key":2', None),
        ('"key":1,"other":"' + "x" * 99 + '","\\u006bey":2', None),
        ('"key":1,"key":2,"key":2', None),
        ('"Key":1,"KEY":2', None),
        ('"key":1,"key":1', "1"),
        ('"Key":1,"KEY":2,"key":3,"kEY":4', "3"),
        ('"key":1,"keys":{"key":2},"text":"key"', "1"),
    ],
)
def test_a_key_that_a_nested_object_repeats_must_have_one_value(data, members, found):
    data.write("a.jsonl", f'{{"o":{{"n":5,{members}}}}}\n')
    assert data.rows("a.jsonl/cols:o.n") == [["5"]]
    if found:
        assert data.rows("a.jsonl/cols:o.key") == [[found]]
    else:
        assert 'a.jsonl:1: an object has the key "key" more' in data.failure("a.jsonl/cols:o.key")


@pytest.fixture
def late(data):
    """A file longer than a head, whose last record has a new key."""
    data.write("a.jsonl", '{"job":1,"u":{"v":2},"a.b":3}\n' * 12000 + '{"job":2,"retries":7}\n')
    return data


@pytest.mark.parametrize("env", [{}, {"SIFTFS_TASK_BYTES": "20000"}])
def test_a_key_first_seen_in_the_last_record_is_a_column(late, env):
    assert late.text("a.jsonl/job=2", env=env) == "job,u,a.b,retries\n2,,,7\n"
    assert late.rows("a.jsonl/agg:count(retries),sum(RETRIES)", env=env) == [["1", "7"]]
    assert 'did you mean "retries"' in late.failure("a.jsonl/cols:retrys", env=env)


def test_columns_of_the_head_take_one_pass(late, mount):
    mounted, size = mount(), (late.path / "a.jsonl").stat().st_size
    assert mounted.cat("q/a.jsonl/by:job/agg:x=sum(u.v),y=sum(a.b)/out.csv") == (
        "job,x,y\n1,24000,36000\n2,,\n"
    )
    assert mounted.stats()["bytes_parsed"] == size
    assert mounted.cat("q/a.jsonl/retries>0/count") == "1\n"
    assert mounted.stats()["bytes_parsed"] == 3 * size


@pytest.mark.parametrize("layout", ["lines", "joined", "pretty", "array", "pretty array"])
def test_splits_guess_their_starts_and_the_fast_path_takes_all(data, mount, layout):
    rng = random.Random(2)
    records = [
        {"id": n, "s": 'é"}, {"id":', "in": [{"id": 1}] * rng.randrange(4)} for n in range(4000)
    ]
    data.write("a.json", LAYOUTS[layout](records))
    # A guess looks a quarter of a block ahead, and gives up if the array ends there.
    mounted = mount(env={"SIFTFS_TASK_BYTES": "8192", "SIFTFS_BLOCK_BYTES": "8192"})
    assert mounted.cat("q/a.json/agg:sum(id)/out.csv") == "sum_id\n7998000\n"
    stats = mounted.stats()
    assert stats["tasks_redone"] <= 2
    assert stats["irregular_records"] == 0


def test_a_bad_record_past_a_satisfied_head_fails_nothing(data):
    data.write("a.jsonl", '{"a":1}\n' * 40000 + "oops\n")
    assert data.rows("a.jsonl/head:1") == [["1"]]
    assert "a.jsonl:40001: " in data.failure("a.jsonl/sort:a/head:1")


@pytest.mark.parametrize("text", ["", "\n", "[]", " [\n] \n"])
def test_no_records(data, text):
    data.write("a.json", text)
    assert data.text("a.json/count") == "0\n"
    assert data.text("a.json/out.json") == "[]\n"


def test_a_lone_object_reads_as_its_one_array(data):
    page = '{"meta":{"links":[{"x":0}]},"ids":[1],"items":[{"a":1},{"a":2}]}\n'
    data.write("a.json", page)
    assert data.text("a.json") == "a\n1\n2\n"
    assert 'the array at "items"' in data.text("a.json/plan")
    assert data.text("a.json/read:record=meta.links") == "x\n0\n"
    assert data.text("a.json/read:format=jsonl/count") == "1\n"
    data.write("one.jsonl", page)
    assert data.text("one.jsonl/cols:ids") == "ids\n[1]\n"
    data.write("two.json", page * 2)
    assert data.text("two.json/cols:ids") == "ids\n[1]\n[1]\n"
    data.write("both.json", '{"a":[{"x":1}],"b":[{"x":2}]}')
    assert data.text("both.json/cols:p=a[0].x,q=b[0].x") == "p,q\n1,2\n"


def test_a_large_object_is_checked_for_a_second_array(data):
    start = '{"a":[' + ",".join(['{"x":"' + "x" * 1000 + '"}'] * 8500) + "]"
    data.write("a.json", start + ',"b":[{"x":1}]}')
    assert '"a" and "b" are arrays of objects; read:record=' in data.failure("a.json/count")
    assert data.text("a.json/read:record=b") == "x\n1\n"
    data.write("a.json", start + '}\n{"a":[]}')
    assert "read:format=jsonl" in data.failure("a.json/count")


@pytest.mark.parametrize("env", [{}, TINY_SPLITS])
def test_record_picks_the_array_of_every_page(data, env):
    pages = [{"data": {"items": None}}, {"data": {"items": []}}]
    pages += [{"p": p, "data": {"o": [{"n": -1}], "items": [{"n": p}] * p}} for p in range(20)]
    data.write("a.jsonl", LAYOUTS["lines"](pages))
    query = "a.jsonl/read:record=data.items/agg:count(),sum(n)"
    assert data.rows(query, env=env) == [["190", "2470"]]
    data.write("a.jsonl", LAYOUTS["lines"]([*pages, {"rows": [{}]}]))
    message = data.failure(query, env=env)
    assert 'a.jsonl:23: read:record= finds no array at "data.items"' in message


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"a":-NaN}', "invalid JSON"),
        (b'{"a":[Infinite]}', "invalid JSON"),
        (b'{"a":NaN1}', "invalid JSON"),
        (b'{"a":1,}', "comma before a closing"),
        (b'{"a":1 /* c */}', "no comments"),
        (b"{'a':1}", "invalid JSON at byte 10"),
        (b'{"a":01}', "invalid JSON"),
        (b'{"a":1,"unread":[1,2}', "invalid JSON"),
        (b'{"a":1,"unread":"\\x"}', "invalid JSON"),
        (b'{"a":1,"unread":"caf\xe9"}', "read:encoding="),
        (b'{"a":"cut', "invalid JSON"),
        (b'{"a":', "invalid JSON"),
        (b"{", "invalid JSON"),
        (b'{"a":1,"a":2}', 'the key "a" has two different values'),
        (b"[1]", "must be a JSON object"),
        (b"\0" * 40, "must be a JSON object"),
    ],
)
def test_a_bad_line_fails_the_query_or_is_listed(data, bad, cause):
    data.write("a.jsonl", b'{"a":1}\n' + bad + b'\n{"a":2}\n{"a":4}\n')
    message = data.failure("a.jsonl/agg:sum(a)")
    assert "a.jsonl:2: " in message
    assert cause in message
    assert data.rows("a.jsonl/read:bad=skip/agg:sum(a)") == [["7"]]
    [reject] = data.rows("a.jsonl/read:bad=skip/rejects.csv")
    assert (reject[1], reject[3]) == ("2", bad.replace(b"\xe9", b"%E9").decode())


def test_a_repeated_key_matters_only_if_its_values_differ_and_are_read(data):
    data.write("a.jsonl", '{"a":1,"b":2,"a":1,"b":3}\n')
    assert data.rows("a.jsonl/cols:a") == [["1"]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_skipping_leaves_out_only_the_bad_record(data, layout):
    records = [{"n": n, "x": 12345 if n % 7 == 3 else 0, "in": [{"n": 99}]} for n in range(30)]
    data.write("a.json", LAYOUTS[layout](records).replace("12345", "nil"))
    for env in ({}, TINY_SPLITS):
        kept = data.rows("a.json/read:bad=skip/cols:n", env=env)
        assert kept == [[str(n)] for n in range(30) if n % 7 != 3]


@pytest.mark.parametrize("text", ['[{"a":1}, {"a":"x"}]', '{"r":[{"a":1}],"z":[true,"é"]}'])
def test_a_document_cut_anywhere_is_an_error(data, text):
    whole = text.encode()
    for size in range(whole.index(b"{", 1) + 1, len(whole)):
        data.write("a.json", whole[:size])
        assert "a.json:1: " in data.failure("a.json/read:bad=skip/count")


@pytest.mark.parametrize(
    "text", ['[{"a":1}\n{"a":2}]', '[{"a":1},\n]', '[{"a":1}]\nx', '{"r":[{"a":1}],\n"z":tru}']
)
def test_damage_between_records_is_an_error(data, text):
    data.write("a.json", text)
    assert "a.json:2: invalid JSON at byte" in data.failure("a.json/read:bad=skip/count")


@pytest.mark.parametrize("layout", ["lines", "pretty", "array", "wrapped"])
def test_damage_has_the_same_outcome_wherever_splits_fall(data, layout):
    rng = random.Random(layout)
    for _ in range(6):
        text = bytearray(LAYOUTS[layout]([random_record(rng) for _ in range(8)]).encode())
        marks = [at for at, byte in enumerate(text) if byte in b'{}[],"\n']
        at = rng.choice(marks)
        text[at : at + 1] = rng.choice([b"", b"{", b"}", b"]", b'"', b"\n", b"\0"])
        data.write("a.json", bytes(text))
        for query in ("a.json", "a.json/read:bad=skip"):
            usual, tiny = data.attempt(query), data.attempt(query, env=TINY_SPLITS)
            assert usual.returncode in (0, 1)
            assert (usual.returncode, usual.stderr) == (tiny.returncode, tiny.stderr)
            assert usual.returncode or usual.stdout == tiny.stdout


def test_a_half_written_last_line_is_left_out_only_while_it_is_fresh(data):
    file = data.write("a.jsonl", '{"a":1}\n{"a":')
    assert "a.jsonl:2: the file ends at byte 13" in data.failure("a.jsonl/count")
    touch_and_count = 'touch "$1" && exec "$2" query "$3" a.jsonl/count'
    assert run("sh", "-c", touch_and_count, "sh", file, PROGRAM, data.path).stdout == b"1\n"
    data.write("a.jsonl", '{"a":nan}')
    assert run("sh", "-c", touch_and_count, "sh", file, PROGRAM, data.path, check=False).returncode


def test_encodings_and_compression(data):
    data.write("a.json", '[{"a":"é"}]'.encode("utf-16"))
    assert "read:encoding=utf-16" in data.failure("a.json")
    assert data.rows("a.json/read:encoding=utf-16") == [["é"]]
    data.write("a.json", b'{"r":[{"a":1}],"by":"Zo\xeb"}')
    assert "read:encoding=latin1" in data.failure("a.json")
    data.write("b.ndjson.gz", gzip.compress('\ufeff{"a":1}\n'.encode() * 3000))
    assert data.rows("b.ndjson.gz/agg:sum(a)", env={"SIFTFS_TASK_BYTES": "64"}) == [["3000"]]


def test_limits_are_refused_by_name(data):
    def nest(depth):
        return '{"a":0}\n{"a":' + "[" * (depth - 1) + "]" * (depth - 1) + "}\n"

    data.write("a.jsonl", nest(256))
    assert data.text("a.jsonl/count") == "2\n"
    for depth in (257, 100000):
        data.write("a.jsonl", nest(depth))
        assert "a.jsonl:2: nesting passes the limit" in data.failure("a.jsonl/read:bad=skip/count")
    data.write("b.json", '{"r":[{}],"z":' + "[" * 100000)
    assert "nesting passes the limit" in data.failure("b.json/count")
    data.write("a.jsonl", "".join(f'{{"key{n}":1}}\n' for n in range(20001)))
    assert "the limit of 20,000 columns" in data.failure("a.jsonl/head:1")
    data.write("a.jsonl", b'{"a":0}\n{"a":"' + b"x" * (64 << 20) + b'"}')
    assert "a.jsonl:2: the record passes the limit" in data.failure("a.jsonl/read:bad=skip/count")


def test_text_gets_the_narrowest_type_that_loses_nothing(data):
    data.write(
        "a.csv",
        "n,price,zip,late,ok,day,long,note\n"
        '1,1.50,0042,1,true,2026-01-05,18000000000000000001,"a""\\\n\x01é"\n'
        'NA,2,1234,x,false,,1,""\n',
    )
    assert json.loads(data.raw("a.csv/out.json"), parse_float=Decimal) == [
        {"n": 1, "price": Decimal("1.50"), "zip": "0042", "late": "1", "ok": True}
        | {"day": "2026-01-05", "long": 18000000000000000001, "note": 'a"\\\n\x01é'},
        {"n": None, "price": 2, "zip": "1234", "late": "x", "ok": False}
        | {"day": None, "long": 1, "note": ""},
    ]
    assert records_of(data, "a.csv/head:1/cols:t=time(day),w=split(late),h=n div 2") == [
        {"t": "2026-01-05T00:00:00Z", "w": ["1"], "h": 0.5}
    ]


def test_an_infinity_is_refused_with_a_way_out(data):
    with closing(sqlite3.connect(data.path / "a.sqlite")) as database:
        database.executescript("create table t(x real); insert into t values (1.5), (9e999)")
    assert 'column "x" holds an infinity' in data.failure("a.sqlite/t/out.json")
    assert records_of(data, "a.sqlite/t/set:x=concat(x)") == [{"x": "1.5"}, {"x": "Infinity"}]


def test_outputs_open_in_jq(data, mount):
    data.write("a.csv", "n\n" + "".join(f"{n}\n" for n in range(3000)))
    root = mount(env={"SIFTFS_TASK_BYTES": "2000"}).root / "q/a.csv"
    assert run("jq", "map(.n) | add", root / "out.json").stdout == b"4498500\n"
    assert run("jq", "-s", "map(.n) | add", root / "out.jsonl").stdout == b"4498500\n"
    assert run("jq", "-c", ".", root / "n>2998/out.json").stdout == b'[{"n":2999}]\n'
    assert run("jq", "length", root / "n<0/out.json").stdout == b"0\n"


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("corpus/json-vega/penguins.json/agg:count()", "344"),
        ("corpus/json-vega/flights-2k.json/agg:count(),sum(delay)", "2000,13567"),
        ("corpus/json-vega/earthquakes.json/agg:count(),max(properties.mag)", "1707,6.4"),
        ("corpus/flights-summary/json/agg:n=count(),sum($count)", "1502,2580915"),
        ("cases/late-json-key/agg:count(),count(retries),sum(retries)", "1202,2,7"),
        ("cases/long-ids/devices.jsonl/by:device/agg:n=sum(hits)/agg:count(),max(n)", "4,20"),
    ],
)
def test_public_files(query, answer):
    assert Folder(public("")).rows(query) == [answer.split(",")]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_nan_and_the_infinities_as_python_writes_them(data, layout):
    values = [1.5, float("nan"), float("inf"), -float("inf")] * 10
    records = [{"x": x, "s": "NaN", "in": {"y": [x]}, f"k{n % 9}": x} for n, x in enumerate(values)]
    data.write("a.json", LAYOUTS[layout](records))
    for env in ({}, TINY_SPLITS):
        found = data.rows("agg:count(x),min(x),max(x),count(in.y[0]),min(in.y[0])", env=env)
        assert found == [["30", "-Infinity", "Infinity", "30", "-Infinity"]]
    assert records_of(data, "head:4/cols:s,in") == [
        {"s": "NaN", "in": {"y": [y]}} for y in (1.5, None, "Infinity", "-Infinity")
    ]


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_of_arrays_is_a_table(data, indent):
    rows = [[f"t{n}", n, [n, {"a": "],["}] if n % 5 else None] for n in range(300)]
    data.write("a.json", json.dumps([["town", "kg", "more"], *rows], indent=indent))
    data.write("b.json", json.dumps({"data": rows}, indent=indent))
    for env in ({}, TINY_SPLITS):
        found = json.loads(data.text("a.json/out.json", env=env))
        assert found == [dict(zip(["town", "kg", "more"], row, strict=True)) for row in rows]
        assert "read:header=no" in data.failure("b.json/read:record=data", env=env)
        total = data.rows("b.json/read:record=data,header=no/agg:sum(c2)", env=env)
        assert total == [[str(sum(range(300)))]]


def test_rows_of_an_array_of_arrays_that_do_not_fit(data):
    data.write("a.json", '[["a","b"],\n[1,2],\n[3],\n[4,5,6],\n{"a":7},\n[8,9],[1,1],[1,1]]')
    assert "a.json:3: 1 value where the first row has 2; read:short=pad" in data.failure("count")
    assert data.rows("read:short=pad,bad=skip/head:3") == [["1", "2"], ["3", ""], ["8", "9"]]
    assert [row[1] for row in data.rows("read:bad=skip/rejects.csv")] == ["3", "4", "5"]
    data.write("a.json", '[["a","b"]]')
    assert data.text("") == "a,b\n"


@pytest.mark.parametrize("empty", ['{"page":1,"items":[]}', '{"items":null}', "", "[]"])
def test_an_empty_page_among_pages_has_no_rows(data, empty):
    data.write("day=1/a.json", empty)
    data.write("day=2/a.json", '{"page":2,"items":[{"n":3},{"n":4}]}')
    data.write("day=3/a.json", '[{"n":5}]')
    assert data.rows("agg:count(),sum(n)") == [["3", "12"]]
    assert data.text("where:day=1/count") == "0\n"


@pytest.mark.parametrize(
    "other",
    ['{"n":1}', '{"n":1,"tags":[{"n":9}]}', '{"n":1,"items":[{"n":9}],"tags":[{"n":9}]}'],
)
def test_files_that_keep_their_records_in_different_places_are_refused(data, other):
    data.write("a.json", '{"n":2,"items":[{"n":3},{"n":4}]}')
    data.write("b.json", other)
    message = data.failure("read:bad=skip/count")
    assert "b.json:1: " in message and "read:record=items" in message and "record=." in message
    assert data.rows("read:record=./agg:count(),sum(n)") == [["2", "3"]]
