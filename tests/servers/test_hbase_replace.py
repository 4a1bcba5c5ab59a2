"""Whatever goes wrong in a write to a real HBase, old rows and the table's settings are safe."""

import re
import time
import uuid
from pathlib import Path

import pytest
from hadoop_user import User, awkward_avro, control, make_job, numbered_csv, stage, succeeds
from harness import wait_until
from web_proxy import STALL, WebProxy

pytestmark = pytest.mark.xdist_group("hadoop")
KEYS = {"key": "id", "family": "f"}
OLD = {
    b"both": {b"f:a": b"old", b"f:gone": b"old"},
    b"schema": {b"f:a": b"old"},
    b"\0/*,\xff": {b"f:": b"old"},
    b"z" * 32000: {b"f:a": b"old"},
}
NEW_CSV = "id,a\nboth,new\nfresh,new\n"
NEW = {b"both": {b"f:a": b"new"}, b"fresh": {b"f:a": b"new"}}
PUT = r"PUT .*/rows"


@pytest.fixture(scope="module")
def split_table(hbase):
    hbase.create_split("replaced", "f", ["g"])
    return "replaced"


@pytest.fixture
def table(hbase):
    name = "t" + uuid.uuid4().hex
    hbase.create(name, "f", "g", VERSIONS="3")
    hbase.put(name, OLD)
    return name


@pytest.fixture
def proxy(hbase):
    with WebProxy(hbase.port) as proxy:
        yield proxy


@pytest.fixture
def user(data, tmp_path, hbase, proxy):
    user = User(data, tmp_path)
    user.source("hb", hbase.url)
    user.source("far", f"hbase+http://localhost:{proxy.port}")
    user.data.write("new.csv", NEW_CSV)
    return user


def test_only_the_rows_change(user, hbase, split_table):
    hbase.put(split_table, OLD)
    settings = hbase.describe(split_table)
    assert "blockingStoreFiles" in settings
    user.write("new.csv", f"hb/{split_table}", mode="replace", **KEYS)
    assert hbase.rows(split_table) == NEW
    assert hbase.describe(split_table) == settings
    user.write("new.csv/id=none", f"hb/{split_table}", mode="replace", **KEYS)
    assert user.text(f"hb/{split_table}/count") == "0\n"


def test_other_families_and_old_versions_go(user, hbase, table):
    hbase.put(table, {b"fresh": {b"f:a": b"old"}, b"other": {b"g:a": b"old"}})
    hbase.put(table, {b"%04d" % n: {b"f:a": b"old"} for n in range(300)}, timestamp=5)
    user.write("new.csv", f"hb/{table}", mode="replace", **KEYS)
    assert hbase.rows(table) == NEW
    assert len(hbase.call("GET", f"{table}/fresh?v=3")["Row"][0]["Cell"]) == 1


@pytest.mark.parametrize("mode", ["replace", "append", "upsert"])
def test_cell_over_the_default_limit_changes_nothing(user, hbase, table, mode):
    early = "".join(f"k{n},new\n" for n in range(4000))
    user.data.write("big.csv", f"{NEW_CSV}{early}big,{'x' * (10 << 20)}\n")
    message = user.write_failure("big.csv", f"hb/{table}", mode=mode, **KEYS)
    assert hbase.rows(table) == OLD
    assert "no row was written" in message and "size too large" in message


def test_limit_is_the_tables_own_to_the_byte(user, hbase):
    name, limit, old = "t" + uuid.uuid4().hex, 5000, {b"both": OLD[b"both"]}
    schema = {"ColumnSchema": [{"name": "f"}], "hbase.server.keyvalue.maxsize": str(limit)}
    hbase.call("PUT", f"{name}/schema", schema)
    hbase.put(name, old)
    largest = "x" * (limit - len("big" + "f" + "a") - 24)
    user.data.write("over.csv", f"{NEW_CSV}big,{largest}x\n")
    user.data.write("fits.csv", f"{NEW_CSV}big,{largest}\n")
    message = user.write_failure("over.csv", f"hb/{name}", mode="replace", **KEYS)
    assert hbase.rows(name) == old and "no row was written" in message
    user.write("fits.csv", f"hb/{name}", mode="replace", **KEYS)
    assert hbase.rows(name) == NEW | {b"big": {b"f:a": largest.encode()}}


def test_refused_puts_cost_no_old_row(user, proxy, hbase, table):
    proxy.spoil(PUT, 500)
    assert "HTTP 500" in user.write_failure("new.csv", f"far/{table}", mode="replace", **KEYS)
    assert hbase.rows(table) == OLD


def test_puts_that_do_not_show_cost_no_old_row(user, proxy, hbase, table):
    proxy.spoil(PUT, 200)
    assert "not removed" in user.write_failure("new.csv", f"far/{table}", mode="replace", **KEYS)
    assert hbase.rows(table) == OLD


def test_two_replaces_at_once_do_not_both_succeed(user, proxy, hbase, table):
    user.data.write("rival.csv", "id,a\nrival,new\n")

    def replace_meanwhile(line):
        if re.search(PUT, line):
            user.write("rival.csv", f"hb/{table}", mode="replace", **KEYS)

    proxy.rule = replace_meanwhile
    message = user.write_failure("new.csv", f"far/{table}", mode="replace", **KEYS)
    assert "another program is writing" in message


def test_gateway_that_cannot_delete_is_refused_first(user, proxy, hbase, table):
    """Without this header the gateway does as one from before 2.6."""
    proxy.passed_headers.remove("Encoding")
    assert "2.6 or later" in user.write_failure("new.csv", f"far/{table}", mode="replace", **KEYS)
    assert hbase.rows(table) == OLD


def test_cell_from_the_future_is_refused_first(user, hbase, table):
    hbase.put(table, {b"schema": OLD[b"schema"]}, timestamp=time.time_ns() // 1000)
    message = user.write_failure("new.csv", f"hb/{table}", mode="replace", **KEYS)
    assert 'row "schema" has a cell with a timestamp in the future' in message
    assert hbase.rows(table) == OLD


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_cell_from_the_future_hides_no_write(user, hbase, table, mode):
    millis = time.time_ns() // 10**6
    future = {b"schema": {b"f:a": b"old"}, b"both": {b"f:gone": b"old"}}
    hbase.put(table, future, timestamp=millis + 60_000)
    user.data.write("hidden.csv", NEW_CSV + "schema,new\n")
    message = user.write_failure("hidden.csv", f"hb/{table}", mode=mode, **KEYS)
    assert 'cell "f:a" of row "schema" has a timestamp in the future' in message
    assert hbase.rows(table) == OLD
    user.data.write("missing.csv", "id,a\nschema,\n")
    write = user.write_failure if mode == "upsert" else user.write
    write("missing.csv", f"hb/{table}", mode=mode, **KEYS)
    hbase.put(table, {b"both": {b"f:a": b"old"}}, timestamp=time.time_ns() // 10**6 + 1500)
    user.write("new.csv", f"hb/{table}", mode=mode, **KEYS)
    assert hbase.rows(table)[b"both"] == {b"f:a": b"new", b"f:gone": b"old"}


def test_column_cannot_change_between_bytes_and_text(user):
    target = "hb/t" + uuid.uuid4().hex
    user.data.write("a.avro", awkward_avro())
    user.write("a.avro/cols:id,raw,note", target, **KEYS)
    before = user.text(target)
    for columns, kind in [("raw=note", "bytes"), ("note=raw", "text")]:
        message = user.write_failure(f"a.avro/cols:id,{columns}", target, mode="replace", **KEYS)
        assert f"was made for {kind}" in message and user.text(target) == before
    user.write("a.avro/id=4/cols:id,raw", target, mode="replace", **KEYS)
    assert user.text(target) == "row_key,f:raw\n4,\\x706c61696e\n"


def test_mount_killed_at_each_request_loses_nothing_and_resumes(
    user, proxy, mount, hbase, tmp_path
):
    table = "killed"
    hbase.create_split(table, "f", ["g"])
    settings = hbase.describe(table)
    hbase.put(table, OLD)
    user.write("new.csv", f"far/{table}", mode="replace", **KEYS)
    # Between two requests that change nothing, one kill is as good as another.
    steps = r"^(PUT|POST|DELETE) (?!.*/scanner/)"
    for step in range(proxy.count(steps)):
        hbase.call("DELETE", f"{table}/fresh")
        hbase.put(table, OLD)
        proxy.requests.clear()
        proxy.spoil(steps, STALL, skip=step)
        state = tmp_path / f"state{step}"
        mounted = mount(user.options, state=state)
        make_job(mounted, stage("new.csv", f"far/{table}", mode="replace", **KEYS))
        control(mounted, "start")
        wait_until(lambda step=step: proxy.count(steps) > step)
        mounted.kill()
        assert table in hbase.tables()
        rows = hbase.rows(table)
        assert rows == OLD or all(rows[key].items() >= NEW[key].items() for key in NEW)
        proxy.rule = lambda line: None
        mounted = mount(user.options, state=state)
        assert succeeds(mounted), mounted.cat("jobs/j/error")
        mounted.close()
        assert hbase.rows(table) == NEW
    assert hbase.describe(table) == settings


def test_sending_starts_no_threads(user, proxy, mount, hbase, table):
    """Counts the threads while six writes wait for the schema, and then for their puts."""
    user.data.write("a.csv", numbered_csv(10))
    job = "".join(stage("a.csv", f"far/{table}", f"s{n}", mode="append", **KEYS) for n in range(6))
    mounted, counts = mount(user.options), []
    make_job(mounted, job)
    for request in ("/schema", PUT):
        proxy.requests.clear()
        proxy.spoil(request, STALL)
        control(mounted, "start")
        wait_until(lambda request=request: proxy.count(request) == 6)
        counts.append(len(list(Path(f"/proc/{mounted.daemon.pid}/task").iterdir())))
        control(mounted, "kill")
    assert counts[1] < counts[0] + 6
