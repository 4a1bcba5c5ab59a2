"""The column cache: new questions parse nothing, and get the bytes and messages of a cold run."""

import gzip
import io
import json
import random
import zipfile
from datetime import datetime, timedelta

import fastavro
import pytest
from harness import NO_COLUMN_BUILDS, SANITIZED
from job_harness import Job
from loads import bytes_read, peak_bytes
from workbooks import workbook_of

SMALL_CELLS = {"SIFTFS_TASK_BYTES": "64K", "SIFTFS_REST_MILLIS": "1"}
CELL = 64 << 10
START = datetime(2024, 1, 1)


def records(count=20000, first=0):
    chance = random.Random(first)
    return [
        {
            "ts": (START + timedelta(seconds=n)).isoformat(),
            "host": f"h{chance.randrange(9)}",
            "cpu": chance.randrange(1000),
            "note": f"note {chance.getrandbits(60):x}",
        }
        for n in range(first, first + count)
    ]


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row.values())) + "\n" for row in rows).encode()


def as_csv(rows):
    return ",".join(rows[0]).encode() + b"\n" + lines(rows)


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def as_nested(rows):
    return as_json_lines([{"a": {"host": row["host"]}, "b": [row["cpu"], 0]} for row in rows])


def as_xml(rows):
    items = "".join(f'<r host="{row["host"]}"><cpu>{row["cpu"]}</cpu></r>\n' for row in rows)
    return f"<all>{items}</all>".encode()


def as_avro(rows):
    fields = [{"name": name, "type": "long" if name == "cpu" else "string"} for name in rows[0]]
    out = io.BytesIO()
    fastavro.writer(out, {"type": "record", "name": "row", "fields": fields}, rows, "deflate")
    return out.getvalue()


def as_zip(rows):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("in.csv", as_csv(rows))
    return out.getvalue()


def as_text(rows):
    return lines(rows, " ")


def as_logfmt(rows):
    return "".join(f"host={row['host']} cpu={row['cpu']} msg=x\n  more\n" for row in rows)


# The file, how it is made, and the steps that give it the columns host and cpu.
FORMATS = [
    ("a.csv", as_csv, ""),
    ("a.csv", lambda rows: as_csv(rows).decode().encode("utf-16"), "/read:encoding=utf-16"),
    ("a.csv.gz", lambda rows: gzip.compress(as_csv(rows)), ""),
    ("a.zip", as_zip, ""),
    ("a.jsonl", as_json_lines, ""),
    ("a.json", lambda rows: json.dumps(rows).encode(), ""),
    ("a.jsonl", as_nested, "/cols:host=a.host,cpu=b[0]"),
    ("a.xml", as_xml, ""),
    (
        "a.xlsx",
        lambda rows: workbook_of(
            {
                "s": [
                    list(row.values()) if n else list(row) for n, row in enumerate([rows[0], *rows])
                ]
            }
        ),
        "",
    ),
    ("a.csv", lambda rows: b"x,y\nz,1\n\n" + as_csv(rows), "/read:table=2"),
    ("a.log", as_logfmt, "/read:format=logfmt,multiline=yes"),
    ("a.avro", as_avro, ""),
    ("a.log", as_text, "/match:(?<host>h\\d) (?<cpu>\\d+)"),
    ("a.log", as_text, "/fixed:host=21-22,cpu=24-24"),
]


def learn(mounted, *queries):
    for query in queries:
        mounted.cat(f"q/{query}/out.csv")
    mounted.await_columns()


@pytest.fixture
def ask(data):
    """Checks a query's answer against a cold run, and gives what it added to `stats`."""

    def measure(mounted, query):
        before = mounted.stats()
        assert mounted.cat(f"q/{query}/out.csv") == data.text(query), query
        return {name: value - before[name] for name, value in mounted.stats().items()}

    return measure


def is_from_columns(work):
    return work["bytes_parsed"] == 0 and work["bytes_from_columns"] > 0


@pytest.fixture
def known(data, mount):
    """A mount that has the columns host and cpu of a.csv."""
    data.write("a.csv", as_csv(records()))
    mounted = mount(env=SMALL_CELLS)
    learn(mounted, "a.csv/by:host/agg:sum(cpu)")
    return mounted


@pytest.mark.parametrize("name, encode, steps", FORMATS)
def test_a_new_question_parses_nothing(data, mount, ask, name, encode, steps):
    data.write(name, encode(records()))
    mounted = mount(env=SMALL_CELLS)
    learn(mounted, f"{name}{steps}/agg:max(host)", f"{name}{steps}/agg:sum(cpu)")
    for question in ["cpu>5/by:host/agg:avg(cpu)", "host!=h3/cols:cpu,host/sort:-cpu"]:
        assert is_from_columns(ask(mounted, f"{name}{steps}/{question}")), question


def test_plan_and_stats_show_what_is_cached_and_what_waits(data, mount):
    size = data.write("a.csv", as_csv(records())).stat().st_size
    mounted = mount(env=NO_COLUMN_BUILDS)
    mounted.cat("q/a.csv/by:host/agg:sum(cpu)/out.csv")
    assert mounted.stats()["column_builds_waiting"] == 1
    assert "cached columns" not in mounted.cat("q/a.csv/cpu>1/plan")
    mounted.close()
    mounted = mount()
    learn(mounted, "a.csv/cpu>1/by:host")
    assert "cached columns of a.csv: host, cpu\n" in mounted.cat("q/a.csv/cpu>2/plan")
    assert 0 < mounted.stats()["column_bytes_built"] < size / 4
    mounted.cat("q/a.csv/cpu>2/count")
    assert size - 30 < mounted.stats()["bytes_from_columns"] <= size


def test_a_selective_query_reads_other_columns_of_its_rows_alone(known, ask):
    assert is_from_columns(ask(known, "a.csv/cpu=7&&host=h1"))
    assert is_from_columns(ask(known, "a.csv/cpu=8&&host=h1/cols:note,ts"))


def test_a_query_that_keeps_most_rows_parses_the_columns_that_are_lacking(known, ask):
    assert ask(known, "a.csv/cpu>7/agg:max(note)")["bytes_parsed"] > 0
    known.await_columns()
    assert is_from_columns(ask(known, "a.csv/cpu>8/agg:min(note)"))


def test_a_range_of_a_log_in_time_order_reads_little_of_it(data, mount, ask):
    size = data.write("a.csv", as_csv(records(100000))).stat().st_size
    mounted = mount(env=SMALL_CELLS)
    learn(mounted, "a.csv/ts>2024-01-02")
    before = bytes_read(mounted)
    work = ask(mounted, "a.csv/ts>=2024-01-01T05:00:00&&ts<2024-01-01T05:10:00")
    assert work["bytes_parsed"] < CELL and bytes_read(mounted) - before < size / 20


def test_a_job_uses_them(data, known):
    before = known.stats()["bytes_parsed"]
    job = Job(known, "[s]\nquery = a.csv/cpu>9/by:host\n")
    job.succeed()
    assert known.stats()["bytes_parsed"] - before < 1000  # the stage's own rows
    assert job.read("out/s.csv") == data.text("a.csv/cpu>9/by:host")


def test_a_job_leaves_them(data, mount, ask):
    data.write("a.csv", as_csv(records()))
    mounted = mount(env=SMALL_CELLS)
    Job(mounted, "[s]\nquery = a.csv/cpu>9/by:host\n").succeed()
    mounted.await_columns()
    assert is_from_columns(ask(mounted, "a.csv/by:host/agg:max(cpu)"))


def test_an_append_or_an_edit_costs_the_segments_that_it_touches(data, known, ask):
    whole = known.stats()["column_bytes_built"]
    file = data.path / "a.csv"
    with open(file, "ab") as out:
        out.write(lines(records(10, 20000)))
    assert 0 < ask(known, "a.csv/cpu>1/by:host")["bytes_parsed"] < 1000
    with open(file, "r+b") as out:
        out.seek(file.read_bytes().index(b",h1,", 5 * CELL + 1000))
        out.write(b",h0,")
    assert 0 < ask(known, "a.csv/cpu>2/by:host")["bytes_parsed"] < 3 * CELL
    known.await_columns()
    assert is_from_columns(ask(known, "a.csv/cpu>3/by:host"))
    assert known.stats()["column_bytes_built"] < 1.3 * whole


def test_a_changed_compressed_file_is_parsed_again(data, mount, ask):
    mounted = mount(env=SMALL_CELLS)
    for first in (0, 1):
        data.write("a.csv.gz", gzip.compress(as_csv(records(first=first))))
        assert ask(mounted, f"a.csv.gz/cpu>{first}/by:host")["bytes_from_columns"] == 0
        mounted.await_columns()


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
@pytest.mark.parametrize("damage", ["none", "flip", "cut", "remove"])
def test_they_outlive_the_mount_and_are_built_again_if_damaged(data, mount, ask, name, damage):
    content = as_csv(records(4000))
    data.write(name, gzip.compress(content) if name.endswith(".gz") else content)
    mounted = mount(env=SMALL_CELLS)
    learn(mounted, f"{name}/by:host/agg:sum(cpu)")
    for n, victim in enumerate(sorted((mounted.state / "cache/entries").iterdir())):
        mounted.close()
        whole = victim.read_bytes()
        half = len(whole) // 2
        flipped = whole[:half] + bytes([whole[half] ^ 1]) + whole[half + 1 :]
        victim.write_bytes({"flip": flipped, "cut": whole[:half]}.get(damage, whole))
        if damage == "remove":
            victim.unlink()
        mounted = mount(env=SMALL_CELLS)
        work = ask(mounted, f"{name}/cpu>{n}/by:host")
        assert damage != "none" or is_from_columns(work)
        mounted.await_columns()
        assert is_from_columns(ask(mounted, f"{name}/cpu>={n}/by:host"))


def test_they_keep_to_the_size_of_the_cache(data, mount, ask):
    data.write("a.csv", as_csv(records(100000)))
    mounted = mount("cache_size=1M", env=SMALL_CELLS)
    learn(mounted, "a.csv/agg:max(note),max(cpu)")
    work = ask(mounted, "a.csv/agg:min(note),min(cpu)")
    assert work["bytes_parsed"] > 0 and work["bytes_from_columns"] > 0
    mounted.await_columns()
    entries = (mounted.state / "cache/entries").iterdir()
    assert sum(entry.stat().st_size for entry in entries) <= 1 << 20


@pytest.mark.skipif(SANITIZED, reason="a sanitizer takes memory of its own")
def test_a_file_of_ten_times_the_memory_stays_within_it(data, mount, ask):
    block = lines(records(50000))
    data.write("a.csv", as_csv(records(1)) + block * ((320 << 20) // len(block) + 1))
    mounted = mount("memory=32M,threads=2")
    learn(mounted, "a.csv/by:host/agg:max(ts),max(note),sum(cpu)")
    assert is_from_columns(ask(mounted, "a.csv/cpu>1/by:host/agg:min(ts),min(note)"))
    assert peak_bytes(mounted) < 32 << 20


SPELLINGS = {
    "number": ["72", "72.0", "72.50", "-0", "-0.0", "+5", "007", ".5", "5.", "1e3", " 4", "NA", ""],
    "long": ["0.30000000000000004", "12345678901234567890123", "-9223372036854775808", "1", ""],
    "time": [
        "2024-03-01",
        "2024-03-01T10:00:00",
        "2024-03-01 10:00:00",
        "2024-03-01T10:00:00Z",
        "2024-03-01T10:00:00.120",
        "2024-03-01T10:00:00.5+02:00",
        "0001-01-01T00:00:00",
        "",
    ],
    "word": ["a", "A", "é", '""', '"x,y"', '"two\nlines"', '"say ""so"""', "10", "y" * 300, ""],
}
QUESTIONS = [
    "cols:{a},{b}",
    "by:{a}/agg:count(),first({b}),last({b})",
    "by:{a},{b}",
    "distinct:{a}/cols:{a},{b}",
    "sort:{a},-{b}/head:50/cols:{a},{b}",
    "head:2,by={a}/cols:{a},{b}",
    "agg:min({a}),max({a}),count({b})",
    "agg:sum({a})",
    "{a}>50/cols:{b},_line",
    "{a}>=2024-03-01T10:00:00/by:{b}",
    "{a}=a||{b}=72/cols:{a},{b}",
    "cols:x=upper({a}),y=len({b})",
    "cols:x={a}*2/by:x",
    "cols:{a},{b}/join:(a.csv%2Fhead:3%2Fcols:k={a}),{a}=k",
]


def mixed_column(chance, spellings, count):
    """Runs of one spelling, with other spellings never, seldom or often among them."""
    cells = []
    while len(cells) < count:
        usual, share = chance.choice(spellings), chance.choice([0, 0, 0.01, 0.5])
        rows = range(chance.randrange(3000))
        cells += [chance.choice(spellings) if chance.random() < share else usual for _ in rows]
    return cells[:count]


@pytest.mark.parametrize("seed", range(3))
def test_values_keep_their_spelling_and_errors_their_line(data, mount, seed):
    chance = random.Random(seed)
    columns = {name: mixed_column(chance, each, 12000) for name, each in SPELLINGS.items()}
    columns["price"] = [f"{chance.uniform(-99, 99):.{chance.randrange(4)}f}" for _ in range(12000)]
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    data.write("a.csv", as_csv(rows))
    mounted = mount(env={**SMALL_CELLS, "SIFTFS_TASK_BYTES": ["20K", "200K", "1M"][seed]})
    learn(mounted, f"a.csv/distinct:{','.join(columns)}")
    parsed, answered = mounted.stats()["bytes_parsed"], []
    for question in QUESTIONS * 4:
        a, b = chance.sample(list(columns), 2)
        answered.append(mounted.answers_as_cold(data, f"a.csv/{question.format(a=a, b=b)}/out.csv"))
    assert len(answered) / 2 < sum(answered) < len(answered)
    assert mounted.stats()["bytes_from_columns"] > 4 * (mounted.stats()["bytes_parsed"] - parsed)


def test_a_value_of_rows_that_were_filtered_out_fails_nothing(data, mount, ask):
    rows = [{"k": "a", "v": "$5"}, {"k": "a", "v": "$6"}, {"k": "b", "v": "€5"}] * 3000
    data.write("a.csv", as_csv(rows))
    mounted = mount(env=SMALL_CELLS)
    learn(mounted, "a.csv/agg:count(k),count(v)")
    assert is_from_columns(ask(mounted, "a.csv/k=a/cols:x=num(v)*2/agg:sum(x)"))


def test_a_bad_record_is_met_by_every_query(data, mount):
    data.write("a.csv", as_csv(records()) + b"too,few\n" + lines(records()))
    mounted = mount(env=SMALL_CELLS)
    learn(mounted, "a.csv/read:bad=skip/by:host/agg:sum(cpu)")
    assert not mounted.answers_as_cold(data, "a.csv/cpu>1/by:host/out.csv")
    assert mounted.answers_as_cold(data, "a.csv/read:bad=skip/cpu>1/by:host/out.csv")
    assert mounted.stats()["bytes_from_columns"] > 0
    query = "a.csv/read:bad=skip/cpu>2/rejects.csv"
    assert mounted.cat(f"q/{query}") == data.text(query) and "20002" in data.text(query)
