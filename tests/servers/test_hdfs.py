"""Reading and writing a real HDFS."""

import base64
import gzip
import io
import json
import re
import socket
import subprocess
import zipfile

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
from harness import run, wait_until
from hdfs import LISTING_PAGE
from process import make_certificate
from web_proxy import CUT, DROP, REFUSE, STALL, WebProxy

pytestmark = pytest.mark.xdist_group("hadoop")
BYTES_READ = r"GET /port/.*op=OPEN"
BYTES_WRITTEN = r"PUT /port/.*/part\?op=CREATE"
LAST_RENAME = r"op=RENAME.*destination=.*\.csv"


@pytest.fixture
def user(data, tmp_path, hdfs, root):
    user = User(data, tmp_path)
    user.source("lake", hdfs.url(root))
    return user


@pytest.fixture
def proxy(user, hdfs, root):
    """Stands between the user and the source `far`, which is the same folder as `lake`."""
    with WebProxy(hdfs.port) as proxy:
        user.source("far", f"webhdfs://etl@localhost:{proxy.port}/{root}")
        yield proxy


def test_folder_is_listed_past_one_page_and_united(user, hdfs, root):
    names = [f"{n:02} a+b&c=%41;é#?.csv" for n in range(2 * LISTING_PAGE + 1)]
    for number, name in enumerate(names):
        hdfs.write(f"{root}/logs/day=1/{name}", f"n\n{number}\n".encode())
    hdfs.write(f"{root}/logs/day=2/more.jsonl.gz", gzip.compress(b'{"n":11,"late":true}\n'))
    hdfs.write(f"{root}/logs/_SUCCESS", b"")
    hdfs.write(f"{root}/logs/empty.csv", b"")
    expected = "".join(f"1,{n},\n" for n in range(11)) + "2,11,true\n"
    assert user.text("lake/logs/cols:day,n,late") == "day,n,late\n" + expected


def test_archive_opens_as_a_folder(user, hdfs, root):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", numbered_csv(100))
    hdfs.write(f"{root}/all.zip", content.getvalue())
    assert user.text("lake/all.zip/a.csv") == numbered_csv(100)


def test_large_file_takes_few_requests(user, proxy, hdfs, root):
    content = numbered_csv(700_000).encode()
    hdfs.write(f"{root}/big.csv", content)
    hdfs.write(f"{root}/big.csv.gz", gzip.compress(content, 1))
    for name in ("big.csv", "big.csv.gz"):
        proxy.requests.clear()
        assert user.raw(f"far/{name}") == content
        assert 4 <= proxy.count(BYTES_READ) <= 10
    assert len({request.client_port for request in proxy.requests}) < len(proxy.requests) / 2


def test_splits_may_fall_anywhere(user, hdfs, root):
    content = "id,note\n" + "".join(f'{n},"line\n{n},x"\n' for n in range(150))
    hdfs.write(f"{root}/a.csv", content.encode())
    splits = {"SIFTFS_TASK_BYTES": "197", "SIFTFS_BLOCK_BYTES": "64"}
    assert user.text("lake/a.csv", env=splits) == content


def test_results_are_cached_until_a_file_changes(user, proxy, mount, hdfs, root):
    hdfs.write(f"{root}/a.csv", b"n\n1\n")
    mounted, query = mount(user.options), "q/far/a.csv/agg:sum(n)/out.csv"
    assert run("ls", mounted.root / "q/far").stdout == b"a.csv\n"

    def is_served_from_cache():
        proxy.requests.clear()
        assert mounted.cat(query) == "sum_n\n1\n"
        return proxy.count(BYTES_READ) == 0

    wait_until(is_served_from_cache)
    hdfs.write(f"{root}/a.csv", b"n\n2\n")
    assert mounted.cat(query) == "sum_n\n2\n"
    hdfs.write(f"{root}/a.csv", b"3\n", append=True)
    assert mounted.cat(query) == "sum_n\n5\n"


def test_a_new_question_is_answered_from_cached_columns(user, proxy, mount, hdfs, root):
    mounted = mount(user.options)
    for first, numbers in [(0, iter(range(1, 1000))), (7, iter(range(1000, 2000)))]:
        rows = range(first, 200000)
        hdfs.write(f"{root}/a.csv", ("n\n" + "".join(f"{n}\n" for n in rows)).encode())

        def is_served_from_columns(rows=rows, numbers=numbers):
            mounted.await_columns()
            proxy.requests.clear()
            least = next(numbers)
            expected = sum(n for n in rows if n > least)
            assert (
                mounted.cat(f"q/far/a.csv/n>{least}/agg:sum(n)/out.csv") == f"sum_n\n{expected}\n"
            )
            return proxy.count(BYTES_READ) == 0

        assert not is_served_from_columns()
        wait_until(is_served_from_columns)
    assert mounted.stats()["bytes_from_columns"] > 0


def test_file_replaced_during_a_read_is_read_again(user, proxy, hdfs, root):
    hdfs.write(f"{root}/a.csv", numbered_csv(1000).encode())

    def replace_once(line):
        if proxy.count(BYTES_READ) == 2 and "/port/" in line:
            hdfs.write(f"{root}/a.csv", numbered_csv(10, 5).encode())

    proxy.rule = replace_once
    assert user.text("far/a.csv") == numbered_csv(10, 5)


@pytest.mark.parametrize("fault", [CUT, DROP, 503])
def test_read_survives_a_passing_fault(user, proxy, hdfs, root, fault):
    hdfs.write(f"{root}/a.csv", numbered_csv(1000).encode())
    proxy.spoil(BYTES_READ, fault, skip=1, times=1)
    assert user.text("far/a.csv") == numbered_csv(1000)


def test_lost_connection_is_an_error(user, proxy, hdfs, root):
    hdfs.write(f"{root}/a.csv", numbered_csv(1000).encode())
    proxy.spoil(BYTES_READ, CUT, skip=1)
    assert "far: lost the connection to localhost" in user.failure("far/a.csv/count")
    assert proxy.count(BYTES_READ) == 1 + 4


def test_silent_server_times_out(user, proxy, root):
    user.source("far", f"webhdfs://etl@localhost:{proxy.port}/{root}", timeout=1)
    proxy.spoil("", STALL)
    assert "silent past the timeout" in user.failure("far/a.csv")


@pytest.mark.parametrize("hung", [BYTES_READ, "GETFILESTATUS"])
def test_hung_server_holds_up_no_other_query(user, proxy, mount, hdfs, root, hung):
    hdfs.write(f"{root}/a.csv", numbered_csv(10).encode())
    user.data.write("near.csv", "n\n1\n")
    proxy.spoil(hung, STALL)
    mounted = mount(f"{user.options},threads=1")
    with subprocess.Popen(["cat", mounted.root / "q/far/a.csv/count"]) as reader:
        try:
            wait_until(lambda: proxy.count(hung))
            assert mounted.cat("q/near.csv/count") == "1\n"
            assert mounted.cat("q/lake/a.csv/count") == "10\n"
            assert reader.poll() is None
        finally:
            reader.terminate()
    wait_until(lambda: mounted.stats()["running"] == 0)


def test_refusals_name_their_cause(user, hdfs, root):
    hdfs.write(f"{root}/a.csv", b"n\n1\n")
    hdfs.call("PUT", f"{root}/a.csv", "SETPERMISSION", permission="600")
    hdfs.call("PUT", root, "SETPERMISSION", permission="755")
    user.source("guest", hdfs.url(root, "guest"))
    assert "guest/a.csv: Permission denied: user=guest" in user.failure("guest/a.csv")
    assert "Permission denied" in user.write_failure("lake/a.csv", "guest/b.csv")
    assert "holds no colon" in user.write_failure("lake/a.csv", "lake/a:b.csv")
    assert '"b.csv"' in user.failure("lake/b.csv")
    user.source("bad", "webhdfs:///folder")
    assert "webhdfs://[USER@]HOST[:PORT][/PATH]" in user.failure("lake/a.csv")


def test_tls_is_verified_and_never_given_up(user, proxy, hdfs, root, tmp_path):
    hdfs.write(f"{root}/a.csv", b"n\n1\n")
    make_certificate(tmp_path, "server")
    certificate = tmp_path / "server.crt"
    with WebProxy(hdfs.port, certificate) as secure:
        url = f"swebhdfs://etl@localhost:{secure.port}/webhdfs/v1/{root}"
        user.source("trusted", url, ca_file=certificate)
        user.source("unknown", url)
        user.source("misnamed", url.replace("localhost", "127.0.0.1"), ca_file=certificate)
        user.write("trusted/a.csv", "trusted/b.csv")
        assert hdfs.read(f"{root}/b.csv") == b"n\n1\n"
        assert "could not verify" in user.failure("unknown/a.csv")
        assert "could not verify" in user.failure("misnamed/a.csv")
        secure.redirect_origin = proxy.origin
        assert "will not talk to" in user.failure("trusted/a.csv")
        assert not proxy.requests


def test_password_stays_with_its_host(user, proxy, hdfs, root):
    hdfs.write(f"{root}/a.csv", b"n\n1\n")
    with WebProxy(hdfs.port) as front:
        front.redirect_origin = proxy.origin
        user.source("front", f"webhdfs://etl:s3cret@localhost:{front.port}/{root}")
        user.write("front/a.csv", "front/b.csv")
        login = "Basic " + base64.b64encode(b"etl:s3cret").decode()
        assert {request.authorization for request in front.requests} == {login}
        assert {request.authorization for request in proxy.requests} == {None}
        front.spoil("", 401)
        message = user.failure("front/a.csv")
        assert "the login was refused" in message and "s3cret" not in message


def test_four_modes(user, hdfs, root):
    target, path = "lake/new folder/a+%41.csv", f"{root}/new folder/a+%41.csv"
    user.data.write("one.csv", "id,name\n1,ann\n2,bob\n")
    user.data.write("two.csv", "name,id\nbea,2\ncy,3\n")
    user.write("one.csv", target)
    assert "exists; say mode" in user.write_failure("two.csv", target)
    hdfs.call("PUT", path, "SETPERMISSION", permission="600")
    user.write("two.csv", target, mode="upsert", key="id")
    assert hdfs.read(path) == b"id,name\n1,ann\n2,bea\n3,cy\n"
    user.write("one.csv/id=1", target, mode="append")
    assert hdfs.read(path) == b"id,name\n1,ann\n2,bea\n3,cy\n1,ann\n"
    user.write("two.csv", target, mode="replace")
    assert hdfs.read(path) == b"name,id\nbea,2\ncy,3\n"
    assert hdfs.status(path)["permission"] == "600"
    assert hdfs.names(f"{root}/new folder") == [".siftfs-etl", "a+%41.csv"]


@pytest.mark.parametrize("entries", ["", "user:ann:rw-,group::r--,mask::r--,"])
def test_new_file_has_just_the_old_ones_access(user, hdfs, root, entries):
    path = f"{root}/a.csv"
    hdfs.write(path, b"n\n1\n")
    hdfs.call("PUT", path, "SETACL", aclspec=f"{entries or 'group::r--,'}user::rw-,other::---")
    hdfs.call("PUT", root, "MODIFYACLENTRIES", aclspec="default:user:guest:rwx")
    acl = hdfs.call("GET", path, "GETACLSTATUS")
    user.write("lake/a.csv", "lake/a.csv", mode="append")
    assert hdfs.read(path) == b"n\n1\n1\n"
    assert hdfs.call("GET", path, "GETACLSTATUS") == acl


def test_values_survive_a_round_trip(user, hdfs, root):
    user.data.write("a.avro", awkward_avro())
    user.write("a.avro", "lake/a.avro")
    assert avro_rows(hdfs.read(f"{root}/a.avro")) == AWKWARD_ROWS
    user.write("lake/a.avro", "lake/b.parquet")
    for name in ("a.avro", "b.parquet"):
        assert avro_rows(user.raw(f"lake/{name}/out.avro")) == AWKWARD_ROWS


def test_large_write_streams(user, hdfs, root):
    user.data.write("a.csv", numbered_csv(500_000))
    user.write("a.csv", "lake/a.csv")
    assert hdfs.read(f"{root}/a.csv").decode() == numbered_csv(500_000)
    user.write("a.csv/head:2", "lake/a.jsonl.gz")
    last = gzip.decompress(hdfs.read(f"{root}/a.jsonl.gz")).splitlines()[-1]
    assert json.loads(last) == {"id": "0000001", "name": "name 1"}


def test_failed_write_leaves_the_old_file(user, proxy, hdfs, root):
    hdfs.write(f"{root}/a.csv", b"old\n1\n")
    user.data.write("good.csv", numbered_csv(500_000))
    user.data.write("bad.csv", numbered_csv(500_000) + "1,2,3\n")
    assert "bad.csv:500002" in user.write_failure("bad.csv", "lake/a.csv", mode="replace")
    for fault in (REFUSE, DROP, 500):
        proxy.spoil(BYTES_WRITTEN, fault)
        assert "far" in user.write_failure("good.csv", "far/a.csv", mode="replace")
    assert hdfs.read(f"{root}/a.csv") == b"old\n1\n"
    assert hdfs.names(f"{root}/.siftfs-etl/_drafts") == []


def test_append_does_not_overwrite_another_writer(user, proxy, hdfs, root):
    hdfs.write(f"{root}/a.csv", b"n\n1\n")
    user.data.write("b.csv", "n\n2\n")

    def interfere(line):
        if "/part?op=CREATE" in line and "/port/" in line:
            hdfs.write(f"{root}/a.csv", b"3\n", append=True)

    proxy.rule = interfere
    assert "changed by another writer" in user.write_failure("b.csv", "far/a.csv", mode="append")
    assert hdfs.read(f"{root}/a.csv") == b"n\n1\n3\n"


def test_stages_append_to_one_file_side_by_side(user, mount, hdfs, root):
    user.data.write("a.csv", "n\n0\n1\n2\n")
    mounted = mount(user.options)
    stages = [stage(f"a.csv/n={n}", "lake/a.csv", f"s{n}", mode="append") for n in range(3)]
    make_job(mounted, "".join(stages))
    assert succeeds(mounted)
    assert sorted(hdfs.read(f"{root}/a.csv").split()) == [b"0", b"1", b"2", b"n"]


@pytest.mark.parametrize("fault", [REFUSE, DROP])
def test_resumed_append_happens_once(user, proxy, mount, hdfs, root, fault):
    """The server goes away at the last rename, before it or after it."""
    hdfs.write(f"{root}/a.csv", b"n\n1\n")
    user.data.write("b.csv", "n\n2\n")

    def fail_at_rename(line):
        if re.search(LAST_RENAME, line):
            return fault
        return 500 if proxy.count(LAST_RENAME) and "GET" in line else None

    proxy.rule = fail_at_rename
    mounted = mount(user.options)
    make_job(mounted, stage("b.csv", "far/a.csv", mode="append"))
    assert not succeeds(mounted)
    assert hdfs.read(f"{root}/a.csv") == (b"n\n1\n2\n" if fault == DROP else b"n\n1\n")
    proxy.rule = lambda line: None
    assert succeeds(mounted), mounted.cat("jobs/j/error")
    assert hdfs.read(f"{root}/a.csv") == b"n\n1\n2\n"


@pytest.mark.parametrize("rename", [r"op=RENAME.*NONE", LAST_RENAME])
def test_rename_that_only_says_it_happened_is_an_error(user, proxy, hdfs, root, rename):
    hdfs.write(f"{root}/a.csv", b"n\n1\n")
    proxy.spoil(rename, 200)
    assert "did not rename" in user.write_failure("lake/a.csv", "far/a.csv", mode="append")
    assert hdfs.read(f"{root}/a.csv") == b"n\n1\n"
    assert hdfs.names(f"{root}/.siftfs-etl") == ["_drafts"]


@pytest.mark.parametrize("scheme", ["webhdfs", "hbase+http"])
def test_refused_connection_is_called_so(user, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        user.source("down", f"{scheme}://etl@{address}", timeout=1)
        assert f"could not connect to {address}: Connection refused" in user.failure("down/a.csv")


def test_killed_daemon_leaves_no_file_and_resumes(user, proxy, mount, hdfs, root):
    user.data.write("a.csv", numbered_csv(10))
    proxy.spoil(LAST_RENAME, STALL, times=1)
    mounted = mount(user.options)
    make_job(mounted, stage("a.csv", "far/a.csv"))
    control(mounted, "start")
    wait_until(lambda: proxy.count(LAST_RENAME))
    mounted.kill()
    assert hdfs.names(root) == [".siftfs-etl"]
    assert succeeds(mount(user.options))
    assert hdfs.read(f"{root}/a.csv").decode() == numbered_csv(10)
