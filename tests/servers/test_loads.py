"""`new` and `partition`, where the source or the destination is a server."""

from random import Random

import pytest
from job_harness import Job
from load_site import GrowingLogs, GrowingTable, LoadSite, check_crashes
from minio import BUCKET

PARQUET = "out = events.parquet\npartition = day\n"


@pytest.fixture
def loads(site, tmp_path):
    """The site's database is its source `db`."""
    return LoadSite(tmp_path, site.server.section("db"))


@pytest.mark.xdist_group("sql")
@pytest.mark.parametrize("is_table", [False, True])
def test_crashes_of_a_load_into_a_table(site, loads, is_table):
    source = GrowingTable(loads, site.sql, "db") if is_table else GrowingLogs(loads)
    check_crashes(loads, source, "db/copy", "", Random(f"{site.server.scheme}{is_table}"), 15)


@pytest.mark.xdist_group("s3")
def test_crashes_of_a_load_into_s3(tmp_path, data, minio, root):
    keys = "".join(f"{key} = {value}\n" for key, value in minio.keys().items())
    loads = LoadSite(tmp_path, f"[far]\nurl = {minio.url(root)}\nwritable = yes\n{keys}")
    check_crashes(loads, GrowingTable(loads), "far/events", PARQUET, Random("s3"), 30)


@pytest.mark.xdist_group("s3")
def test_an_upload_in_parts_that_is_cut_short_is_discarded(tmp_path, data, minio, root):
    keys = "".join(f"{key} = {value}\n" for key, value in minio.keys().items())
    loads = LoadSite(tmp_path, f"[far]\nurl = {minio.url(root)}\nwritable = yes\n{keys}")
    loads.write("t.csv", "day,id\n" + f"1,{'7' * 99}\n" * 100_000)
    loads.save("[load]\nquery = t.csv\ninto = far/t\npartition = day\nmode = replace\n")

    def drafts():
        listed = minio.client().list_objects_v2(Bucket=BUCKET, Prefix=f"{root}/t/day=1/.part")
        return [entry["Key"] for entry in listed.get("Contents", [])]

    calls = loads.crash(0)
    assert loads.crash(calls * 2 // 3, "--rerun") is None
    (draft,) = drafts()
    key = draft.replace("/.part", "/part").removesuffix(".draft")
    assert minio.client().list_multipart_uploads(Bucket=BUCKET, Prefix=key)["Uploads"]
    loads.start()
    assert not drafts()
    assert not minio.client().list_multipart_uploads(Bucket=BUCKET, Prefix=key).get("Uploads")
    assert loads.text("far/t/count") == "100000\n"


@pytest.mark.xdist_group("hadoop")
def test_crashes_of_a_load_into_hdfs(tmp_path, data, hdfs, root):
    loads = LoadSite(tmp_path, f"[far]\nurl = {hdfs.url(root)}\nwritable = yes\n")
    check_crashes(loads, GrowingLogs(loads), "far/events", PARQUET, Random("hdfs"), 20)


@pytest.mark.xdist_group("sql")
@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("bigint", ["-5", "10", "11"]),
        ("decimal(9,2)", ["1.25", "1.5", "1.51"]),
        ("double precision", ["0.25", "1.5", "1e20"]),
        ("date", ["'2026-01-04'", "'2026-01-05'", "'2026-01-06'"]),
        ("timestamp(6)", [f"'2026-01-05 10:00:0{s}'" for s in ["0.9", "1.000001", "1.000002"]]),
        ("varchar(9)", ["'9'", "'10'", "'11'"]),
    ],
)
def test_ties_and_late_rows(site, loads, kind, values):
    low, mark, high = values
    site.sql(f"CREATE TABLE t (id int PRIMARY KEY, v {kind} NULL)")
    loads.save("[load]\nquery = db/t/cols:id\nnew = v\ninto = dw/t\nmode = append\n")
    site.sql(f"INSERT INTO t VALUES (1, NULL), (2, {low}), (3, {mark})")
    assert len(loads.sent()) == 3 and loads.sent() == []
    site.sql(f"INSERT INTO t VALUES (4, {mark}), (5, {high})")
    assert loads.sent() == [["4"], ["5"]] and loads.sent() == []
    site.sql(f"INSERT INTO t VALUES (6, {low}), (7, NULL)")
    assert "2 rows have arrived" in loads.refusal()


@pytest.mark.xdist_group("sql")
def test_only_the_new_rows_leave_the_server(site, tmp_path):
    url = f"{site.server.url(port=site.relay.port)}?sslmode=disable"
    loads = LoadSite(tmp_path, site.server.section("far", url))
    site.fill("t", 50_000)
    loads.save("[load]\nquery = far/t\nnew = id\ninto = lake/t.csv\nmode = append\n")
    loads.start()
    first = site.relay.received
    site.sql("INSERT INTO t VALUES (50001, 'new')")
    assert loads.sent() == [["50001", "new"]]
    assert site.relay.received - first < first / 20


@pytest.mark.xdist_group("sql")
def test_replace_takes_only_the_rows_with_those_values(site, loads):
    site.sql(
        "CREATE TABLE t (id int PRIMARY KEY, day date, region varchar(9));"
        "INSERT INTO t VALUES (1,'2026-01-05','eu'), (2,'2026-01-05','us'), (3,'2026-01-06','eu'),"
        " (4,'2026-01-06',NULL), (5,NULL,NULL)"
    )
    loads.save("[load]\nquery = t.csv\ninto = db/t\npartition = day,region\nmode = replace\n")
    for rows, expected in [
        ("1,2026-01-05,eu\n6,2026-01-05,eu\n", [1, 2, 3, 4, 5, 6]),
        ("8,2026-01-06,\n9,2026-01-05,us\n", [1, 3, 5, 6, 8, 9]),
        ("", [1, 3, 5, 6, 8, 9]),
    ]:
        loads.write("t.csv", "id,day,region\n" + rows)
        loads.start()
        assert loads.ids("db/t") == expected
    loads.write("t.csv", "id,day,region\n3,2026-01-05,eu\n")
    loads.refusal()
    assert loads.ids("db/t") == expected


@pytest.mark.xdist_group("sql")
def test_rows_that_stay_keep_their_parents(site, loads):
    site.sql(
        "CREATE TABLE t (id int PRIMARY KEY, day int, parent int,"
        " FOREIGN KEY (parent) REFERENCES t (id) ON DELETE CASCADE);"
        "INSERT INTO t VALUES (1, 1, NULL); INSERT INTO t VALUES (2, 2, 1)"
    )
    loads.write("t.csv", "id,day\n3,1\n")
    loads.save("[load]\nquery = t.csv\ninto = db/t\npartition = day\nmode = replace\n")
    assert "foreign key" in loads.refusal() and loads.ids("db/t") == [1, 2]


@pytest.mark.xdist_group("sql")
def test_change_needs_a_file(site, mount):
    site.fill("t", 1)
    job = Job(mount(site.option), "schedule = change\n[a]\nquery = db/t\n")
    assert "the job reads no file" in job.refusal("enable")
