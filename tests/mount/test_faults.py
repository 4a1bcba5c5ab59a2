"""Fails each allocation and each write of a query in turn, on one mount that must live on."""

import bz2
import contextlib
import errno
import gzip
import io
import itertools
import lzma
import mmap
import os
import sqlite3
import tarfile
import threading
import zipfile
from random import Random

import fastavro
import pyarrow as pa
import pytest
from arrow_tables import saved
from harness import SANITIZED, TIMEOUT, preloading, run, wait_until
from job_harness import Job, folder_source
from load_site import GrowingLogs, GrowingTable
from workbooks import workbook_of

ALLOCATION, WRITE, INJECTED = 0, 1, 2
CAUSES = {ALLOCATION: {errno.ENOMEM, errno.EAGAIN}, WRITE: {errno.ENOSPC}}
# A sweep with more calls than this takes them at even steps.
MOST_FAULTS = int(os.environ.get("SIFTFS_MOST_FAULTS", 15 if SANITIZED else 150))
ROWS = [(i, f"host{i % 7}", i * 37 % 101) for i in range(60)]
CSV = "id,host,cpu\n" + "".join(f"{i},{host},{cpu}\n" for i, host, cpu in ROWS)


class Faults:
    """A mount with the shim in it. If it hangs it is killed, which frees whoever waits on it."""

    def __init__(self, mount, tmp_path, options, task_bytes, rest_millis):
        file = tmp_path / "countdowns"
        file.write_bytes(bytes(24))
        with file.open("r+b") as opened:
            self.countdowns = memoryview(mmap.mmap(opened.fileno(), 0)).cast("q")
        env = {
            **preloading("shim"),
            "FAULT_COUNTDOWNS": str(file),
            "SIFTFS_TASK_BYTES": str(task_bytes),
            "SIFTFS_REST_MILLIS": str(rest_millis),
        }
        self.mount = mount(f"threads=2,{options}", env=env)
        self.watchdog = None
        self.restart_watchdog()

    def restart_watchdog(self):
        if self.watchdog:
            self.watchdog.cancel()
        self.watchdog = threading.Timer(TIMEOUT, self.mount.daemon.kill)
        self.watchdog.start()

    def read(self, path):
        return (self.mount.root / path).read_bytes()

    def forget(self):
        for entry in (self.mount.state / "cache/entries").iterdir():
            entry.unlink(missing_ok=True)

    def count_calls(self, kind, attempt):
        self.countdowns[kind] = plenty = 1 << 40
        attempt()
        left, self.countdowns[kind] = self.countdowns[kind], 0
        return plenty - left

    def sweep(self, kind, attempt, prepare=lambda: None, causes=(), cost=1):
        """
        `attempt` checks its own answer, or raises OSError. It runs with each fault, and then
        without, which would show anything wrong that the fault left in the cache. Returns how many
        attempts failed.
        """
        prepare()
        calls, failed = self.count_calls(kind, attempt), 0
        self.countdowns[INJECTED] = 0
        for nth in range(1, calls + 1, 1 + calls * cost // MOST_FAULTS):
            self.restart_watchdog()
            prepare()
            self.countdowns[kind] = nth
            try:
                attempt()
            except OSError as failure:
                self.countdowns[kind] = 0
                assert failure.errno not in (errno.ENOTCONN, errno.ECONNABORTED), f"fault {nth}"
                assert failure.errno in {*CAUSES[kind], *causes}, (nth, self.read("errors")[-200:])
                failed += 1
            self.countdowns[kind] = 0
            attempt()
        assert self.countdowns[INJECTED], f"no fault was injected, in {calls} calls"
        return failed


@pytest.fixture
def faults(mount, tmp_path):
    made = []

    def start(options="", task_bytes=600, rest_millis=3_600_000):
        made.append(Faults(mount, tmp_path, options, task_bytes, rest_millis))
        return made[-1]

    yield start
    for each in made:
        each.watchdog.cancel()
        if each.mount.daemon.poll() is not None:
            each.mount.kill()


@pytest.fixture
def inputs(data):
    records = [{"id": i, "host": host, "tags": [cpu, i]} for i, host, cpu in ROWS[:20]]
    data.write("t.csv", CSV)
    data.write("hosts.csv", "host,rack\n" + "".join(f"host{i},r{i % 2}\n" for i in range(6)))
    data.write("odd.csv", b'a;b\r\n1,5;"x""\r\ny"\r\n2;5" \xe9\r\nshort\r\n')
    data.write("j.jsonl", "".join(f"{r}\n".replace("'", '"') for r in records) + '{"id":}\n')
    data.write("flat.xml", "<r>" + '<row a="1" b="x &amp; y"/>' * 30 + "</r>")
    data.write(
        "deep.xml",
        '<!DOCTYPE r [<!ENTITY e "v"><!ATTLIST row z CDATA "d">]><r xmlns:n="u">'
        '<row a="&e;"><b>x&e;</b><b k="2"><![CDATA[y]]></b></row><row><n:c>z</n:c></row></r>',
    )
    for suffix, module in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        data.write(f"packed/day={suffix}/t.csv.{suffix}", module.compress(CSV.encode()))
    avro, archive = io.BytesIO(), io.BytesIO()
    types = {"id": "long", "host": ["null", "string"], "tags": {"type": "array", "items": "int"}}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    fastavro.writer(avro, {"type": "record", "name": "r", "fields": fields}, records, "deflate")
    data.write("a.avro", avro.getvalue())
    data.write("p.parquet", saved(pa.Table.from_pylist(records), row_group_size=12))
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("t.csv", CSV)
    data.write("z.zip", archive.getvalue())
    with tarfile.open(data.path / "t.tgz", "w:gz") as tar:
        for copy in range(5):
            tar.add(data.path / "hosts.csv", f"{copy}.csv")
    data.write("w.xlsx", workbook_of({"s": [["Title"], [], ["id", "host", "cpu"], *ROWS[:9]]}))
    data.write("report.csv", "# note\na,n\nx,1\n\nb,m\n,kg\ny,5\nz,\\N\nw,7\nTotal,12\n")
    data.write("ps.txt", "PID CMD\n  1 a b\n 22 c\n")
    data.write("app.log", 'a=1 b="x\\ty"\n  more\na=2 c\n')
    data.write("pages/1.json", '{"r":[{"a":NaN},{"a":[Infinity]}]}')
    data.write("pages/2.json", '{"r":[]}')
    data.write("pages/3.json", '[["a"],[1],[2]]')
    database = sqlite3.connect(":memory:")
    database.execute("create table t (id integer, host text, cpu real)")
    database.executemany("insert into t values (?, ?, ?)", ROWS)
    database.commit()
    data.write("d.sqlite", database.serialize())


def rows_in(path, content):
    """What must be the same, in formats whose bytes need not be."""
    if path.endswith(".avro"):
        return list(fastavro.reader(io.BytesIO(content)))
    if path.endswith(".sqlite"):
        database = sqlite3.connect(":memory:")
        database.deserialize(content)
        return list(database.iterdump())
    return gzip.decompress(content) if path.endswith(".gz") else content


def reader_of(faults, path):
    expected = rows_in(path, faults.read(f"q/{path}"))
    assert expected

    def attempt():
        assert rows_in(path, faults.read(f"q/{path}")) == expected

    return attempt


QUERIES = [
    't.csv/cpu>20 && host~"t[1-5]"/set:u=upper(host)/out.csv.gz',
    "t.csv/by:host/agg:sum(cpu),median(cpu),count_distinct(id)/out.txt",
    "t.csv/leftjoin:hosts.csv,host/sort:-cpu/head:2,by=rack/out.xml",
    "t.csv/by:host/out.svg",
    "t.csv/match:^(?<n>\\d+),(?<rest>.*)/read:bad=skip/schema",
    "odd.csv/read:encoding=latin1,bad=skip/rejects.csv",
    "odd.csv/read:encoding=latin1,short=pad/out.sqlite",
    "j.jsonl/read:bad=skip/out.avro",
    "flat.xml/distinct:/out.json",
    "deep.xml/out.jsonl",
    "a.avro/explode:tags/out.tsv",
    "p.parquet/id>2/out.parquet",
    "packed/by:day/out.csv",
    "z.zip/t.csv/count",
    "t.tgz/count",
    "w.xlsx/out.csv",
    "report.csv/read:table=2,units=1,totals=skip/out.xlsx",
    "ps.txt/read:sep=spaces/out.csv",
    "app.log/read:format=logfmt,multiline=yes/out.csv",
    "pages/out.csv",
    "d.sqlite/t/cpu>50/out.csv",
]


@pytest.mark.parametrize("path", QUERIES)
def test_a_first_run(inputs, faults, path):
    is_database = path.startswith("d.sqlite")
    mounted = faults(task_bytes=5000 if is_database else 600)
    attempt = reader_of(mounted, path)
    assert mounted.sweep(ALLOCATION, attempt, mounted.forget, cost=4 if is_database else 1)
    mounted.sweep(WRITE, attempt, mounted.forget)


def test_a_cache_hit_and_a_listing(inputs, faults):
    mounted = faults()
    assert mounted.sweep(ALLOCATION, reader_of(mounted, "packed/out.csv"))
    names = os.listdir(mounted.mount.root / "q/packed")

    def attempt():
        assert os.listdir(mounted.mount.root / "q/packed") == names

    assert mounted.sweep(ALLOCATION, attempt)


@pytest.mark.parametrize(
    "steps", ["sort:-n", "by:n/agg:last(text)", "join:big.csv,n/cols:n,len(text_2)"]
)
def test_a_run_that_spills(data, faults, steps):
    data.write("big.csv", "n,text\n" + "".join(f"{i * 7 % 80},{'x' * 9000}\n" for i in range(80)))
    mounted = faults("memory=1M", task_bytes=300_000)
    attempt = reader_of(mounted, f"big.csv/{steps}/out.csv")
    assert mounted.mount.stats()["bytes_spilled"]
    assert mounted.sweep(ALLOCATION, attempt, mounted.forget, cost=2)
    # Most writes are the cache's, which may fail unseen, so none is passed over.
    assert mounted.sweep(WRITE, attempt, mounted.forget, cost=0)


def test_a_stream_that_fails_midway(data, faults):
    content = data.write("wide.csv", "a\n" + f"{'x' * 30000}\n" * 5).read_bytes()
    mounted = faults()

    def attempt():
        done = run("cat", mounted.mount.root / "q/wide.csv/out.csv", check=False)
        assert content.startswith(done.stdout)
        if done.returncode:
            raise OSError(errno.EIO, done.stderr.decode())
        assert done.stdout == content

    assert mounted.sweep(WRITE, attempt, mounted.forget, [errno.EIO])


@pytest.mark.parametrize("kind", [ALLOCATION, WRITE])
def test_a_run_that_reuses_parts(data, faults, kind):
    for name in "abc":
        data.write(f"logs/{name}.csv", CSV)
    mounted = faults()
    total = [3 * sum(cpu for _, _, cpu in ROWS)]

    def grow():
        with (data.path / "logs/b.csv").open("a") as log:
            log.write("0,new,1\n")
        total[0] += 1

    def attempt():
        assert mounted.read("q/logs/agg:sum(cpu)/out.csv") == b"sum_cpu\n%d\n" % total[0]

    attempt()
    # A query does without the cache, so no failed write need fail it.
    assert mounted.sweep(kind, attempt, grow, cost=2) or kind == WRITE


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
@pytest.mark.parametrize("kind", [ALLOCATION, WRITE])
def test_building_and_reading_cached_columns(data, faults, kind, name):
    mounted, numbers = faults(rest_millis=1), itertools.count(1)
    found = "".join(f"{i},{host}\n" for i, host, cpu in ROWS if cpu > 90)

    def replace():
        content = CSV.replace("\n", f",s{next(numbers)}\n").encode()
        data.write(name, gzip.compress(content) if name.endswith(".gz") else content)

    def attempt():
        for _ in range(2):
            answer = mounted.read(f"q/{name}/cpu>90.{next(numbers)}/cols:id,host/out.csv")
            assert answer.decode() == "id,host\n" + found
            wait_until(lambda: b"column_builds_waiting 0" in mounted.read("stats"))

    assert mounted.sweep(kind, attempt, replace, cost=2) or kind == WRITE
    assert mounted.mount.stats()["bytes_from_columns"]


@pytest.mark.parametrize("kind", [ALLOCATION, WRITE])
def test_a_job(data, faults, tmp_path, kind):
    data.write("t.csv", "host,cpu\na,1\nb,2\na,3\n")
    option, destination = folder_source(tmp_path)
    mounted = faults(option)
    text = """
        [sums]
        query = t.csv/by:host/agg:sum(cpu)
        [sent]
        query = @sums/sum_cpu>2
        into = dest/sent.csv
        mode = replace
        """
    job = Job(mounted.mount, text)

    def attempt():
        # A fault may have cut the last attempt short of its wait.
        with contextlib.suppress(OSError):
            mounted.read("jobs/j/wait")
        try:
            with open(job.path / "ctl", "wb", buffering=0) as control:
                control.write(b"rerun")
            assert mounted.read("jobs/j/wait") == b"succeeded\n"
            assert mounted.read("jobs/j/out/sums.csv") == b"host,sum_cpu\na,4\nb,2\n"
        finally:
            assert (destination / "sent.csv").read_text() == "host,sum_cpu\na,4\n"

    job.succeed()
    assert mounted.sweep(kind, attempt, causes=[errno.EIO], cost=2)


@pytest.mark.parametrize("kind", [ALLOCATION, WRITE])
@pytest.mark.parametrize("source", [GrowingTable, GrowingLogs])
def test_a_load(loader, faults, kind, source):
    source, random, mounted = source(loader), Random(1), faults(loader.option)
    text = f"""
        param.least = (1-1)
        [load]
        query = {source.query}/id>{{least}}
        new = {source.new}
        fail_if = @load/id<0
        into = lake/t
        partition = day
        mode = append
        """
    job = Job(mounted.mount, text)

    def grow():
        source.grow(random)
        source.finish_line()

    def attempt():
        with contextlib.suppress(OSError):
            mounted.read("jobs/j/wait")
        with open(job.path / "ctl", "wb", buffering=0) as control:
            control.write(b"start")
        assert mounted.read("jobs/j/wait") == b"succeeded\n"
        assert loader.ids("lake/t") == list(range(1, source.count + 1))

    grow()
    job.succeed()
    assert mounted.sweep(kind, attempt, grow, causes=[errno.EIO], cost=4)


def test_an_open_that_fails_leaves_no_result_for_the_next(faults, tmp_path):
    mounted, source = faults(), tmp_path / "data/n.csv"

    def write_and_read(number):
        source.write_text(f"n\n{number}\n")
        assert mounted.read("q/n.csv/out.csv") == f"n\n{number}\n".encode()

    write_and_read(0)
    calls, failed = mounted.count_calls(ALLOCATION, lambda: write_and_read(-1)), 0
    # The last allocations are those of the kernel's retry.
    for nth in range(calls - 60, calls + 20):
        mounted.restart_watchdog()
        mounted.countdowns[ALLOCATION] = nth
        try:
            write_and_read(nth)
        except OSError:
            failed += 1
        mounted.countdowns[ALLOCATION] = 0
        write_and_read(-nth)
    assert failed
