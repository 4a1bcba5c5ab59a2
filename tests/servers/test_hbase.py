"""Reading and writing a real HBase through its REST gateway."""

import subprocess
import threading
import uuid

import pytest
from hadoop_user import (
    AWKWARD_ROWS,
    User,
    avro_rows,
    awkward_avro,
    control,
    make_job,
    numbered_csv,
    stage,
    succeeds,
)
from harness import parse_csv, run, wait_until
from process import make_certificate
from web_proxy import CUT, DROP, REFUSE, STALL, WebProxy

pytestmark = pytest.mark.xdist_group("hadoop")
PAGE = r"GET .*/scanner/"
PUT = r"PUT .*/rows"
ROWS = 3000
WIDE = [[f"{n:05}", f"a{n}", f"b{n}", f"c{n}"] for n in range(ROWS)]
WIDE_CSV = "".join(",".join(row) + "\n" for row in [["row_key", "f:a", "f:b", "f:c"], *WIDE])


@pytest.fixture
def table():
    return "t" + uuid.uuid4().hex


@pytest.fixture
def user(data, tmp_path, hbase):
    user = User(data, tmp_path)
    user.source("hb", hbase.url)
    return user


@pytest.fixture
def proxy(user, hbase):
    """Stands between the user and the source `far`, which is the same server as `hb`."""
    with WebProxy(hbase.port) as proxy:
        user.source("far", f"hbase+http://localhost:{proxy.port}")
        yield proxy


@pytest.fixture(scope="module")
def wide(hbase):
    """Three cells a row, so that pages end inside rows. Of five regions, two are empty."""
    hbase.create_split("wide", "f", ["01000", "02000", "5", "9"])
    cells = [(row[0].encode(), [value.encode() for value in row[1:]]) for row in WIDE]
    names = [b"f:a", b"f:b", b"f:c"]
    hbase.put("wide", {key: dict(zip(names, row, strict=True)) for key, row in cells})
    return "wide"


def test_regions_give_their_rows_in_order(user, proxy, wide):
    assert user.text("far/wide") == WIDE_CSV
    assert proxy.count("POST .*/scanner") == proxy.count("DELETE .*/scanner/")
    assert user.text("hb/wide/count") == f"{ROWS}\n"
    assert user.text("hb/wide/${f:b}=b1000/cols:row_key") == "row_key\n01000\n"
    assert user.text("hb/wide/head:1/cols:${f:c}") == "f:c\nc0\n"
    for task_bytes in ("100000", "9000000", "90000000"):
        assert user.text("hb/wide", env={"SIFTFS_TASK_BYTES": task_bytes}) == WIDE_CSV


@pytest.mark.parametrize(
    "condition, scanners",
    [
        ('row_key="01500"', 1),
        ("row_key=01000", 1),
        ('row_key>"00998" && row_key<="01001"', 2),
        ('row_key<""', 1),
        ('row_key>"2" && row_key<"1"', 0),
        ('row_key!="01500"', 5),
        ("row_key=1500", 5),
    ],
)
def test_filter_on_the_key_narrows_the_scan(user, proxy, wide, condition, scanners):
    user.data.write("wide.csv", WIDE_CSV)
    query = f"{condition}/cols:row_key,${{f:b}}"
    assert user.text(f"far/wide/{query}") == user.text(f"wide.csv/{query}")
    assert proxy.count("POST") == 1 + scanners


def test_regions_are_scanned_side_by_side(user, proxy, wide):
    both_arrive = threading.Barrier(2, timeout=60)
    opened = iter(range(100))

    def meet(line):
        # The first scanner reads the head of the table.
        if line.startswith("POST") and next(opened) in (1, 2):
            both_arrive.wait()

    proxy.rule = meet
    assert user.text("far/wide/count") == f"{ROWS}\n"
    assert not both_arrive.broken


def test_late_columns_versions_and_binary_cells(user, hbase, table):
    hbase.create(table, "f", "g", VERSIONS="3")
    hbase.put(table, {b"%05d" % n: {b"f:a": b"old"} for n in range(5000)})
    hbase.put(table, {b"04999": {b"f:a": b"new"}})
    hbase.put(table, {b"\xff": {b"g:\x80\0%0A": (42).to_bytes(8), b"g:late": b""}})
    lines = user.text(f"hb/{table}").splitlines()
    assert lines[0] == "row_key,f:a,g:late,g:%80%00%250A"
    assert lines[5000:] == ["04999,new,,", '\\xff,,"",\\x000000000000002a']
    assert user.text(f"hb/{table}/not missing(${{g:late}})/count") == "1\n"
    assert user.text(f"hb/{table}/row_key='\\xff'/count") == "1\n"
    assert user.text(f"hb/{table}/by:${{f:a}}") == "f:a,count\nnew,1\nold,4999\n,1\n"
    user.write(f"hb/{table}", f"hb/{table}_copy", key="row_key")
    copy = hbase.rows(f"{table}_copy")
    assert copy[b"\xff"] == {b"g:\x80\0%0A": (42).to_bytes(8), b"g:late": b""}


def test_tables_are_listed_and_read_afresh(user, mount, hbase):
    hbase.call("POST", "namespaces/sales")
    hbase.create("sales:status", "f")
    mounted, query = mount(user.options), "q/hb/sales:status/out.csv"
    assert "sales:status" in run("ls", mounted.root / "q/hb").stdout.decode().split()
    assert mounted.cat(query) == "row_key\n"
    hbase.put("sales:status", {b"k": {b"f:a": b"1"}})
    assert mounted.cat(query) == "row_key,f:a\nk,1\n"
    assert "No such file" in mounted.failure("q/hb/absent/out.csv")


@pytest.mark.parametrize("fault", [CUT, DROP, 404, 503])
def test_spoiled_page_loses_and_repeats_no_row(user, proxy, wide, fault):
    for skip in (2, 5):
        proxy.spoil(PAGE, fault, skip=skip, times=1)
        assert user.text("far/wide/cols:row_key,${f:a},${f:b},${f:c}") == WIDE_CSV


def test_false_end_is_not_believed(user, proxy, wide):
    """204 is also what the gateway answers, between rows, when a region fails under a scan."""
    for skip in (1, 4):
        proxy.spoil(PAGE, 204, skip=skip, times=2)
        assert user.text("far/wide/count") == f"{ROWS}\n"


@pytest.mark.parametrize("fault, cause", [(DROP, "lost the connection"), (204, "ending early")])
def test_scan_that_keeps_failing_is_an_error(user, proxy, wide, fault, cause):
    proxy.spoil(PAGE, fault, skip=3)
    assert cause in user.failure("far/wide/count")


def test_growing_table_is_not_chased(user, proxy, hbase, table):
    hbase.create(table, "f")

    def grow(line):
        hbase.put(table, {b"%05d" % len(proxy.requests): {b"f:a": b"x"}})

    proxy.rule = grow
    assert int(user.text(f"far/{table}/count")) > 0


def test_hung_gateway_holds_up_no_other_query(user, proxy, mount, wide):
    proxy.spoil(PAGE, STALL, skip=1)
    mounted = mount(f"{user.options},threads=1")
    with subprocess.Popen(["cat", mounted.root / "q/far/wide/count"]) as reader:
        try:
            wait_until(lambda: proxy.count(PAGE) > 1)
            assert mounted.cat("q/hb/wide/count") == f"{ROWS}\n"
            assert reader.poll() is None
        finally:
            reader.terminate()
    wait_until(lambda: mounted.stats()["running"] == 0)


def test_tls_is_verified(user, hbase, wide, tmp_path):
    make_certificate(tmp_path, "server")
    with WebProxy(hbase.port, tmp_path / "server.crt") as secure:
        url = f"hbase+https://localhost:{secure.port}"
        user.source("trusted", url, ca_file=tmp_path / "server.crt")
        user.source("unknown", url)
        assert user.text("trusted/wide/count") == f"{ROWS}\n"
        assert "could not verify" in user.failure("unknown/wide/count")


def test_values_survive_a_round_trip(user, hbase, table):
    user.data.write("a.avro", awkward_avro())
    user.write("a.avro", f"hb/{table}", key="id", family="f")
    stored = hbase.rows(table)[b"1"]
    assert stored[b"f:raw"] == bytes(range(256)) and stored[b"f:big"] == b"9223372036854775807"
    columns = ",".join(f"{name}=${{f:{name}}}" for name in AWKWARD_ROWS[0] if name != "id")
    query = f"hb/{table}/cols:id=row_key,{columns}"
    assert user.text(query) == user.text("a.avro")
    assert avro_rows(user.raw(f"{query}/out.avro")) == AWKWARD_ROWS


def test_four_modes(user, hbase, table):
    target, keys = f"hb/{table}", {"key": "id", "family": "f"}
    user.data.write("one.csv", "id,name,g:x,at (h:m)\nschema,ann,1,9\n*,bob,2,8\na/b?,cy,3,7\n")
    user.data.write("two.csv", "id,name,g:x\nschema,,5\n*,,\nnew,di,\n")
    user.write("one.csv", target, **keys)
    assert hbase.rows(table)[b"*"] == {b"f:name": b"bob", b"g:x": b"2", b"f:at (h:m)": b"8"}
    assert "exists; say mode" in user.write_failure("two.csv", target, **keys)
    user.write("two.csv/id=new", target, mode="append", **keys)
    user.write("two.csv/id!=new", target, mode="upsert", **keys)
    assert parse_csv(user.text(target)) == [
        ["row_key", "f:at (h:m)", "f:name", "g:x"],
        ["*", "8", "", ""],
        ["a/b?", "7", "cy", "3"],
        ["new", "", "di", ""],
        ["schema", "9", "", "5"],
    ]
    families = hbase.call("GET", f"{table}/schema")["ColumnSchema"]
    user.write(f"{target}/${{f:name}}=di", target, mode="replace", key="row_key")
    assert hbase.rows(table) == {b"new": {b"f:name": b"di"}}
    assert hbase.call("GET", f"{table}/schema")["ColumnSchema"] == families


@pytest.mark.parametrize(
    "content, keys, cause",
    [
        ("id,a\n1,x\n,y\n", {}, 'the row key "id" is missing or empty'),
        ('id,a\n1,x\n"",y\n', {}, 'the row key "id" is missing or empty'),
        ("id,a\n1,x\n1,y\n", {}, "repeat"),
        ("id,a\n1,x\n2,y,z\n", {}, "a.csv:3"),
        (f"id,a\n{'k' * 32001},x\n", {}, "limit of 32,000 bytes"),
        ("id,a,f:a\n1,x,y\n", {}, "would share one cell"),
        ("id,a\n1,x\n", {"family": "g"}, 'no column family "g"'),
        ("id,a\n1,x\n", {"family": None}, "say family = NAME"),
        ("id,a\n1,x\n", {"key": "id,a"}, "one column to be the row key"),
        ("id,a\n1,x\n", {"key": None}, "key = COLUMN"),
    ],
    ids=range(10),
)
def test_bad_write_does_not_touch_the_table(user, proxy, wide, content, keys, cause):
    user.data.write("a.csv", content)
    keys = {name: value for name, value in {"key": "id", "family": "f", **keys}.items() if value}
    assert cause in user.write_failure("a.csv", "far/wide", mode="replace", **keys)
    assert proxy.count("^(PUT|POST|DELETE)") == 0


def test_puts_are_batched_over_several_connections(user, proxy, table):
    user.data.write("a.csv", numbered_csv(20_000))
    both_arrive = threading.Barrier(2, timeout=60)
    puts = iter(range(100))

    def meet_then_fail(line):
        number = next(puts) if line.startswith("PUT") else None
        if number in (0, 1):
            both_arrive.wait()
        return {2: DROP, 3: 503}.get(number)

    proxy.rule = meet_then_fail
    user.write("a.csv", f"far/{table}", key="id", family="f")
    assert not both_arrive.broken and proxy.count(PUT) == 5 + 2
    assert user.text(f"hb/{table}/cols:id=row_key,name=${{f:name}}") == numbered_csv(20_000)


def test_failed_create_leaves_no_table(user, proxy, hbase):
    """The table's name is also that of one of the gateway's own resources."""
    user.data.write("a.csv", numbered_csv(10))
    proxy.spoil(PUT, REFUSE)
    message = user.write_failure("a.csv", "far/namespaces", key="id", family="f")
    assert "lost the connection" in message and "namespaces" not in hbase.tables()


def test_killed_create_resumes(user, proxy, mount, hbase, table):
    user.data.write("a.csv", numbered_csv(5000))
    proxy.spoil(PUT, STALL, skip=1, times=1)
    mounted = mount(user.options)
    make_job(mounted, stage("a.csv", f"far/{table}", key="id", family="f"))
    control(mounted, "start")
    wait_until(lambda: proxy.count(PUT) == 2)
    mounted.kill()
    assert succeeds(mount(user.options))
    assert user.text(f"hb/{table}/count") == "5000\n"
