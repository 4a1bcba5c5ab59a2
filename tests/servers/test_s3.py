"""Reading and writing a real MinIO."""

import gzip
import io
import json
import random
import re
import subprocess
import zipfile
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from arrow_tables import saved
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
from harness import PROGRAM, run, wait_until
from minio import BUCKET, KEY, REGION, SECRET
from relay import Relay
from web_proxy import CUT, DROP, REFUSE, STALL, WebProxy

pytestmark = pytest.mark.xdist_group("s3")
LARGE = 1_000_000  # rows, which make three parts


class Lake(User):
    """A user with the source `lake`, behind a proxy."""

    def __init__(self, data, home, minio, root, proxy):
        super().__init__(data, home)
        self.minio, self.root, self.proxy, self.client = minio, root, proxy, minio.client()
        self.source("lake", minio.url(root), **minio.keys(proxy.port))

    def put(self, key, content):
        self.client.put_object(Bucket=BUCKET, Key=f"{self.root}/{key}", Body=content)

    def get(self, key):
        return self.client.get_object(Bucket=BUCKET, Key=f"{self.root}/{key}")["Body"].read()

    def visible(self):
        listed = self.client.list_objects_v2(Bucket=BUCKET, Prefix=f"{self.root}/")
        return [
            each["Key"].split("/", 1)[1]
            for each in listed.get("Contents", [])
            if "/." not in each["Key"]
        ]

    def uploads(self, key):
        return self.client.list_multipart_uploads(Bucket=BUCKET, Prefix=f"{self.root}/{key}").get(
            "Uploads", []
        )


@pytest.fixture
def lake(data, tmp_path, minio, root):
    with WebProxy(minio.port, is_transparent=True) as proxy:
        yield Lake(data, tmp_path, minio, root, proxy)


def test_every_format(lake, data):
    text = numbered_csv(30_000)
    data.write("a.csv", text)
    names = [f"a.{kind}" for kind in ("csv", "csv.gz", "jsonl", "xml", "avro", "parquet", "xlsx")]
    for name in names:
        lake.put(name, data.raw(f"a.csv/out.{name[2:]}"))
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a.parquet", lake.get("a.parquet"))
    lake.put("a.zip", zipped.getvalue())
    for name in [*names, "a.zip"]:
        assert lake.text(f"lake/{name}", env={"SIFTFS_TASK_BYTES": "100K"}) == text, name


def test_awkward_keys_and_folder_markers(lake, mount):
    for number, key in enumerate(
        ["dt=1/a b+c&é%20?.csv", "dt=1/~'(x)'.csv", "dt=2%2F/t.csv/part.csv"]
    ):
        lake.put(key, f"n\n{number}\n")
    for marker in ("dt=1/", "hollow/", "dt=1/empty.csv", "_SUCCESS"):
        lake.put(marker, b"")
    assert lake.text("lake") == "n,dt\n0,1\n1,1\n2,2/\n"
    assert lake.text("lake/dt=1/a b+c&é%20?.csv/cols:n") == "n\n0\n"
    mounted = mount(lake.options)
    assert {"dt=1", "hollow"} <= set(run("ls", mounted.root / "q/lake").stdout.decode().split())


def test_a_listing_of_several_pages(lake):
    for n in range(1100):
        lake.put(f"f/{n} +.csv", f"n\n{n}\n")
    assert lake.text("lake/f/agg:count(),sum(n)") == f"count,sum_n\n1100,{sum(range(1100))}\n"
    assert lake.proxy.count("continuation-token") == 1


def test_one_column_costs_a_small_share_of_the_bytes(lake):
    draw = np.random.default_rng(1)
    table = pa.table({f"c{n}": draw.integers(0, 10**12, 300_000) for n in range(8)})
    content = saved(table.append_column("row", [np.arange(300_000)]), row_group_size=50_000)
    lake.put("t.parquet", content)
    with closing(Relay(lake.minio.port)) as relay:
        lake.source("lake", lake.minio.url(lake.root), **lake.minio.keys(relay.port))
        assert (
            lake.text("lake/t.parquet/agg:sum(c3)") == f"sum_c3\n{table['c3'].to_numpy().sum()}\n"
        )
        assert relay.received < len(content) / 5
        relay.received = 0
        assert lake.text("lake/t.parquet/row>=250000/drop:row/distinct:/count") == "50000\n"
        assert relay.received < len(content) / 5


def test_ranges_are_asked_for_side_by_side_and_only_once(lake):
    text = numbered_csv(2 * LARGE)
    lake.put("a.csv", text)
    lake.proxy.spoil("GET .*a.csv", STALL, skip=1)
    command = [
        PROGRAM,
        "query",
        "-o",
        f"{lake.options},threads=1",
        lake.data.path,
        "lake/a.csv/count",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        wait_until(lambda: lake.proxy.count("GET .*a.csv") > 4)
        lake.proxy.rule = lambda line: None
        lake.proxy.released.set()
        assert process.communicate(timeout=60)[0] == b"%d\n" % (2 * LARGE)
    lake.proxy.sent_bytes = 0
    assert lake.text("lake/a.csv") == text
    assert lake.proxy.sent_bytes < 1.25 * len(text)


def test_results_and_columns_are_cached_until_the_object_changes(lake, mount):
    mounted = mount(lake.options, env={"SIFTFS_REST_MILLIS": "1"})
    for start in (0, 7):
        lake.put("a.csv", numbered_csv(100_000, start))
        assert mounted.cat("q/lake/a.csv/agg:min(id)/out.csv") == f"min_id\n{start}\n"
        mounted.await_columns()
        reads = lake.proxy.count("GET [^?]*a.csv")
        assert mounted.cat("q/lake/a.csv/agg:min(id)/out.csv") == f"min_id\n{start}\n"
        assert mounted.cat("q/lake/a.csv/agg:max(id)/out.csv") == f"max_id\n{start + 99_999}\n"
        assert lake.proxy.count("GET [^?]*a.csv") == reads


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "parquet"])
def test_an_object_that_is_replaced_during_a_read_gives_one_version(lake, kind):
    def version(number):
        noise = np.random.default_rng(number).integers(10**11, 10**12, 400_000)
        if kind == "parquet":
            return saved(
                pa.table({"v": np.full(len(noise), number), "noise": noise}), row_group_size=40_000
            )
        text = ("v,noise\n" + "".join(f"{number},{n}\n" for n in noise)).encode()
        return gzip.compress(text, 1) if kind == "csv.gz" else text

    old, new = version(1), version(2)
    for moment in (0, 1, 2, 3):
        lake.put(f"a.{kind}", old)
        seen = iter(range(1 << 30))
        lake.proxy.rule = lambda line, seen=seen, moment=moment: (
            lake.put(f"a.{kind}", new)
            if re.match("GET [^?]*$", line) and next(seen) == moment
            else None
        )
        answer = lake.text(f"lake/a.{kind}/noise>0/by:v", env={"SIFTFS_TASK_BYTES": "300K"})
        assert answer == "v,count\n2,400000\n"


@pytest.mark.parametrize("fault", [CUT, REFUSE, 500, 503])
def test_faults_are_outlasted_or_reported(lake, fault):
    text = numbered_csv(LARGE // 2)
    lake.put("a.csv", text)
    chance = random.Random(1)
    spoiled = iter([chance.random() < 0.4 for _ in range(7)] + [False] * 1000)
    lake.proxy.rule = lambda line: fault if next(spoiled) else None
    assert lake.text("lake/a.csv") == text
    lake.proxy.requests.clear()
    lake.proxy.spoil("GET [^?]*a.csv", fault)
    assert "lake" in lake.failure("lake/a.csv/count")
    assert lake.proxy.count("GET [^?]*a.csv") == 4


def test_keys_from_the_url_or_the_environment(lake, minio):
    lake.put("a.csv", "n\n1\n")
    endpoint = f"http://127.0.0.1:{minio.port}"
    lake.source(
        "lake",
        f"s3://{KEY}:{SECRET.replace('/', '%2F')}@{BUCKET}/{lake.root}/",
        endpoint=endpoint,
        region=REGION,
    )
    assert lake.text("lake/count") == "1\n"
    lake.source("lake", f"s3a://{BUCKET}/{lake.root}")
    place = {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": REGION}
    assert lake.text("lake/count", env=place | minio.temporary_keys("s3:*")) == "1\n"
    assert "set AWS_ACCESS_KEY_ID" in lake.failure("lake/a.csv", env=place)


def test_a_public_bucket_needs_no_keys(lake, minio):
    lake.client.create_bucket(Bucket=lake.root)
    lake.client.put_object(Bucket=lake.root, Key="a.csv", Body="n\n1\n")
    rights = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": f"arn:aws:s3:::{lake.root}*",
    }
    lake.client.put_bucket_policy(
        Bucket=lake.root, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rights]})
    )
    lake.source("lake", f"s3://{lake.root}", endpoint=f"http://127.0.0.1:{minio.port}")
    assert lake.text("lake/count") == "1\n"


def test_what_is_wrong_with_a_source_is_said(lake, minio, tmp_path):
    wrong = tmp_path / "wrong"
    wrong.touch(0o600)
    wrong.write_text("not-the-secret")
    for url, keys, cause in [
        (minio.url("x"), {"password_file": wrong}, "SignatureDoesNotMatch"),
        (minio.url("x"), {"region": "eu-west-9"}, f"give the source its region, {REGION}"),
        (f"s3://{KEY}@no-such-bucket", {}, "NoSuchBucket"),
        (f"s3://{BUCKET}", {}, "a secret key needs its access key"),
        (minio.url("x"), {"endpoint": "127.0.0.1"}, "write the endpoint as"),
        ("file:///tmp", {}, "endpoint and region are for an s3: url"),
    ]:
        lake.source("lake", url, **minio.keys() | keys)
        done = lake.data.attempt("lake/a.csv/count", lake.options)
        assert (
            done.returncode
            and cause in done.stderr.decode()
            and b"not-the-secret" not in done.stderr
        )


def test_no_file_shows_the_secret(lake, data, mount, minio):
    data.write("a.csv", numbered_csv(3))
    secret = data.write("secret.csv", SECRET)
    secret.chmod(0o600)
    lake.source(
        "lake", minio.url(lake.root), **minio.keys(lake.proxy.port) | {"password_file": secret}
    )
    mounted = mount(lake.options)
    make_job(
        mounted,
        stage("a.csv", "lake/t.csv") + stage("lake/t.csv", "lake/u.csv", "copy", after="load"),
    )
    lake.proxy.spoil("PUT .*u.csv", 403)
    assert not succeeds(mounted) and lake.visible() == ["t.csv"]
    shown = [mounted.root / name for name in ("data", "jobs", "errors", "q/lake/plan")]
    found = run("grep", "-rlF", SECRET, *shown, mounted.state, check=False)
    assert found.stdout == b"" and not any(
        SECRET in (each.authorization or "") for each in lake.proxy.requests
    )


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl.gz"])
def test_the_four_modes(lake, data, name):
    data.write("a.csv", "id,v\n1,a\n2,b\n")
    data.write("b.csv", "id,v\n2,c\n3,d\n")
    for source, keys, rows in [
        ("a.csv", {}, "1a 2b"),
        ("b.csv", {"mode": "upsert", "key": "id"}, "1a 2c 3d"),
        ("a.csv", {"mode": "append"}, "1a 2c 3d 1a 2b"),
        ("b.csv", {"mode": "replace"}, "2c 3d"),
    ]:
        lake.write(source, f"lake/d/{name}", **keys)
        assert lake.text("lake/d").replace(",", "").split()[1:] == rows.split()
    assert "exists; say mode" in lake.write_failure("a.csv", f"lake/d/{name}")
    assert lake.visible() == [f"d/{name}"]


def test_a_large_write_goes_in_parts(lake, data):
    data.write("a.csv", numbered_csv(LARGE))
    data.write("a.avro", awkward_avro())
    lake.write("a.csv", "lake/t.csv")
    assert lake.get("t.csv").decode() == numbered_csv(LARGE) and lake.proxy.count("partNumber") == 3
    lake.write("a.avro", "lake/t.parquet")
    assert pq.read_table(io.BytesIO(lake.get("t.parquet"))).to_pylist() == AWKWARD_ROWS
    assert avro_rows(lake.raw("lake/t.parquet/out.avro")) == AWKWARD_ROWS


COMPLETION = r"POST .*uploadId"


@pytest.mark.parametrize("moment", ["partNumber=2", COMPLETION, r"PUT .*\.siftfs/\w+$"])
def test_a_killed_write_shows_nothing_and_is_not_repeated(lake, data, mount, moment):
    data.write("a.csv", numbered_csv(LARGE))
    lake.put("t.csv", old := numbered_csv(2, -2))
    whole = old + numbered_csv(LARGE).partition("\n")[2]
    mounted = mount(lake.options)
    make_job(mounted, stage("a.csv", "lake/t.csv", mode="append"))
    lake.proxy.spoil(moment, STALL, times=1)
    control(mounted, "start")
    wait_until(lambda: lake.proxy.count(moment), 120)
    mounted.kill()
    assert lake.visible() == ["t.csv"]
    assert lake.get("t.csv").decode() == (whole if "siftfs" in moment else old)
    # Another write then takes the object's metadata.
    data.write("b.csv", "id,name\nx,y\n")
    lake.write("b.csv", "lake/t.csv", mode="append")
    assert succeeds(mount(lake.options))
    assert sorted(lake.get("t.csv").decode().splitlines()) == sorted([*whole.splitlines(), "x,y"])
    assert lake.uploads("t.csv") == []


@pytest.mark.parametrize(("rows", "moment"), [(3, r"PUT [^?]*t.csv$"), (LARGE, COMPLETION)])
@pytest.mark.parametrize("fault", [DROP, 500])
def test_a_lost_reply_repeats_nothing(lake, data, rows, moment, fault):
    data.write("a.csv", numbered_csv(rows))
    lake.put("t.csv", "id,name\n")
    lake.proxy.spoil(moment, fault, times=1)
    lake.write("a.csv", "lake/t.csv", mode="append")
    assert lake.get("t.csv").decode() == numbered_csv(rows)


@pytest.mark.parametrize(("rows", "moment"), [(3, r"PUT [^?]*t.csv$"), (LARGE, COMPLETION)])
@pytest.mark.parametrize("mode", ["create", "append"])
def test_another_writers_rows_are_not_lost(lake, data, rows, moment, mode):
    data.write("a.csv", numbered_csv(rows))
    if mode == "append":
        lake.put("t.csv", "id,name\n")
    lake.proxy.rule = lambda line: (
        lake.put("t.csv", "id,name\n1,theirs\n") if re.search(moment, line) else None
    )
    assert "changed by another writer" in lake.write_failure("a.csv", "lake/t.csv", mode=mode)
    assert lake.get("t.csv") == b"id,name\n1,theirs\n" and lake.uploads("t.csv") == []
