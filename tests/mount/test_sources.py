"""The sources file, and the schemes that need no server: file and sqlite."""

import gzip
import json
import os
import sqlite3
import struct
import zipfile
from contextlib import closing

import fastavro
import pytest
from harness import run
from site_with_sources import Site, stage

SOURCES = "[out]\nurl = file:store\nwritable = yes\n[db]\nurl = sqlite:shop.db\nwritable = yes\n"


@pytest.fixture
def site(tmp_path, data):
    site = Site(tmp_path, SOURCES)
    site.store = tmp_path / "store"
    site.store.mkdir()
    site.write("a.csv", "id,name,n\n1,one,10\n2,two,20\n")
    return site


def sql(site, text):
    with closing(sqlite3.connect(site.folder / "shop.db")) as database, database:
        *earlier, last = text.split(";")
        for statement in earlier:
            database.execute(statement)
        return database.execute(last).fetchall()


def test_sources_show_beside_the_inputs_and_are_entered_only_by_name(site, mount):
    (site.store / "b.csv").write_text("id\n3\n")
    with zipfile.ZipFile(site.store / "c.zip", "w") as archive:
        archive.writestr("d.csv", "id\n4\n")
    sql(site, "CREATE TABLE t (id); INSERT INTO t VALUES (5)")
    os.link(site.folder / "shop.db", site.store / "e.sqlite")
    mounted = mount(site.option)
    assert run("ls", mounted.root / "q").stdout.split() == [b"a.csv", b"db", b"out"]
    assert run("ls", mounted.root / "data").stdout.split() == [b"a.csv"]
    assert mounted.cat("q/count") == "2\n"
    assert mounted.cat("q/out/cols:_file,id/out.csv") == "_file,id\nout/b.csv,3\n"
    assert mounted.cat("q/out/c.zip/d.csv/out.csv") == "id\n4\n"
    assert mounted.cat("q/out/e.sqlite/t/out.csv") == mounted.cat("q/db/t/out.csv") == "id\n5\n"
    assert mounted.cat("q/a.csv/set:id=id+1/join:out%2Fb.csv,id/cols:name/out.csv") == "name\ntwo\n"
    assert "No such file" in mounted.failure("q/db/u/out.csv")


def test_a_clash_of_names_is_an_error(site, mount):
    mounted = mount(site.option)
    site.write("db/x.csv", "x\n1\n")
    assert "Invalid argument" in mounted.failure("q/db/count")
    assert '"db" names both a source and an input' in mounted.cat("q/db/error")
    assert 'sources.ini:4: "db" names both' in site.failure("a.csv")


def test_a_sources_file_as_people_save_it(site):
    (site.folder / "my store;1").mkdir()
    (site.folder / "my store;1/b.csv").write_text("x\n1\n")
    site.configure(
        '\ufeff# Ours\r\n\r\n[one]\r\n  URL = "file:my store;1"\r\n  Writable: True\r\n'
        f"; Theirs\r\n[two]\r\ntimeout=5m\r\nurl=file://{site.folder}/my%20store;1",
        0o644,
    )
    assert site.text("one/count") == site.text("two/count") == "1\n"
    assert "writable" in site.load_failure("a.csv", "two/c.csv")


def test_long_lines_and_semicolons_are_read_whole(site):
    (site.folder / "a ;b").mkdir()
    (site.folder / "a ;b/c.csv").write_text("x\n1\n")
    comments = "".join(f"#{'-' * size}\n" for size in [*range(190, 210), 8000])
    site.configure(f"{comments}[one]\n#{'-' * 300}\nurl = file:{'./' * 500}a ;b \t\n")
    assert site.text("one/count") == "1\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("url = file:store", ":1: a key comes before"),
        ("[a]\n[b]\nurl = file:store", ":1: the source has no url"),
        ("[a]\nwritable = no", ":1: the source has no url"),
        ("[a]\nurl = file:store\n[a]\nurl = file:store", ":3: a second source"),
        ("[a]\nurl = file:store\nurl = file:store", ":3: url is given twice"),
        ("[a]\nurl = file:store\npasword = s3cret", ":3: an unknown key"),
        ("[a]\nurl = file:store\ns3cret", ":3: the line is neither"),
        ("[a]\nurl = file:store\nwritable = maybe", ":3: writable takes"),
        ("[a]\nurl = file:store\ntimeout = 0", ":3: timeout takes"),
        ("[a]\nurl = file:store\nca_file = gone", ":3: could not read"),
        ("[a]\nurl = file:gone", ":1: could not open"),
        ("[a]\nurl = sqlite:gone.db", ":1: could not open"),
        ("[a]\nurl = file://store", "file:///full/path"),
        ("[a]\nurl = oracle://u:s3cret@127.0.0.1/d", "must start with one of"),
        ("[a]\nurl = mysql://u:s3cret@127.0.0.1:x/d", "mysql://user@host:port/database"),
        ("[a]\nurl = mysql://u:s3cret/x@127.0.0.1/d", "%2F"),
        ("[a]\nurl = mysql://u@127.0.0.1/d?ssl=1", 'not "ssl"'),
        ("[a]\nurl = postgresql://u:s3cret@127.0.0.1/d?bad=1", '"bad"'),
        ("[a]\nurl = postgresql://u@127.0.0.1/d?password=s3cret", "use password_file"),
        ("[a]\nurl = postgresql://u@127.0.0.1/d?%70assword=s3cret", "use password_file"),
        ("[a/b]\nurl = file:store", ":1: a source's name is"),
        ("[count]\nurl = file:store", "the name of a leaf"),
        ("[a]\nurl = file:" + "x" * 9000, ":2: the line passes the limit"),
    ],
    ids=range(23),
)
def test_a_bad_sources_file(site, text, message):
    site.configure(text)
    failure = site.failure("a.csv")
    assert message in failure and "s3cret" not in failure


def test_passwords_are_kept_private(site, mount):
    in_url = "[a]\nurl = mysql://u:s3cret@127.0.0.1:1/d\n"
    site.configure(in_url, 0o640)
    assert "sources.ini holds a password, and others can read it" in site.failure("a.csv")
    secret = site.write("secret.csv", "s3cret\n")
    site.configure(f"[a]\nurl = file:data\npassword_file = {secret}\n", 0o644)
    secret.chmod(0o604)
    assert "secret.csv holds a password, and others can read it" in site.failure("a.csv")
    secret.chmod(0o600)
    mounted = mount(site.option)
    for path in "data/secret.csv", "q/secret.csv/out.csv", "q/a/secret.csv/out.csv":
        assert "No such file" in mounted.failure(path)


def test_a_password_file_that_is_saved_anew_stays_hidden_and_hides_no_input(site, mount):
    secret = site.write("secret.csv", "s3cret\n")
    secret.chmod(0o600)
    site.configure(f"[a]\nurl = file:data\npassword_file = {secret}\n")
    mounted = mount(site.option)
    run("sed", "-i", "s/s3cret/an0ther/", secret)
    # One of these would get the inode that the old file had.
    for number in range(20):
        site.write(f"new{number}.csv", "id\n1\n")
    assert mounted.cat("q/files:new*/count") == "20\n"
    for path in "data/secret.csv", "q/secret.csv/out.csv", "q/a/secret.csv/out.csv":
        assert "No such file" in mounted.failure(path)


@pytest.mark.parametrize(
    "into", ["db/t", *(f"out/x/y/t.{e}" for e in ["csv", "tsv.gz", "jsonl", "json", "avro", "xml"])]
)
def test_four_modes(site, into):
    site.write("a.csv", "id,name,n\n1,one,\n2,two,20\n")
    site.write("b.csv", "NAME,id\nthree,3\n")
    site.write("c.csv", "id,name\n4,four\n2,TWO\n")
    site.load("a.csv", into)
    assert "exists" in site.load_failure("b.csv", into)
    site.load("b.csv", into, "append")
    site.load("c.csv", into, "upsert", "id")
    assert site.text(into) == "id,name,n\n1,one,\n2,TWO,20\n3,three,\n4,four,\n"
    site.load(f"{into}/id=2", into, "replace")
    assert site.text(into) == "id,name,n\n2,TWO,20\n"


@pytest.mark.parametrize("mode", ["append", "replace", "upsert"])
def test_what_is_missing_is_created(site, mode):
    job = stage("a.csv", "out/t.csv", mode, "id") + stage("a.csv", "db/t", mode, "id", "other")
    run(*site.job_command(job))
    assert site.text("out") == site.text("db") == site.text("a.csv")


def test_appending_keeps_a_files_bytes_and_mode(site):
    old = b'\xef\xbb\xbf"name","n","id"\r\n"old",NA,0'
    (site.store / "t.csv").write_bytes(old)
    (site.store / "t.csv").chmod(0o640)
    (site.store / "t.jsonl.gz").write_bytes(gzip.compress(b'{ "id" : 0 }\n'))
    site.load("a.csv/head:1", "out/t.csv", "append")
    site.load("a.csv/head:1", "out/t.jsonl.gz", "append")
    assert (site.store / "t.csv").read_bytes() == old + b"\none,10,1\n"
    assert (site.store / "t.csv").stat().st_mode & 0o777 == 0o640
    lines = gzip.decompress((site.store / "t.jsonl.gz").read_bytes()).splitlines()
    assert lines[0] == b'{ "id" : 0 }' and json.loads(lines[1]) == {"id": 1, "name": "one", "n": 10}


def test_bytes_of_any_length_reach_a_table(site):
    sql(site, "CREATE TABLE t (b BLOB, n INT); INSERT INTO t VALUES (x'', 1), (x'00ff', 2)")
    sql(site, "INSERT INTO t VALUES (randomblob(255), 3), (randomblob(70000), 4)")
    site.load("db/t", "db/copy")
    assert sql(site, "SELECT * FROM copy") == sql(site, "SELECT * FROM t")


def test_upsert_keeps_every_old_row_and_column(site):
    old = [{"id": i, "tags": [i]} for i in range(30000)] + [{"id": 1, "late": True}]
    (site.store / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in old))
    site.load("a.csv/head:1/drop:n", "out/t.jsonl", "upsert", "id")
    found = map(json.loads, (site.store / "t.jsonl").read_text().splitlines())
    present = [{name: value for name, value in row.items() if value is not None} for row in found]
    assert present == [row | {"name": "one"} if row["id"] == 1 else row for row in old]


@pytest.mark.parametrize("name", ["t.csv", "O'Brien (1.csv", "id=5/t.csv", "t.csv.gz"])
def test_upsert_keys_agree_with_equals(site, name):
    pack, unpack = (gzip.compress, gzip.decompress) if name.endswith("gz") else (bytes, bytes)
    old = site.store / name
    old.parent.mkdir(exist_ok=True)
    old.write_bytes(pack(b"id,it's,v,own\n7.0,TRUE,a,1\n042,true,b,2\n,true,c,3\n7,true,d,4\n"))
    site.write("new.csv", "v,id,it's\nx,42,true\ny,7,true\nz,,true\n")
    site.load("new.csv", f"out/{name}", "upsert", "id,it's")
    assert unpack(old.read_bytes()).decode() == (
        "id,it's,v,own\n7,true,y,1\n042,true,b,2\n,true,z,3\n7,true,y,4\n42,true,x,\n"
    )


def test_upsert_matches_times_by_instant_and_doubts_trailing_zeros(site):
    (site.store / "t.csv").write_text("k,v\n2026-01-05 12:00:00+02:00,a\n")
    site.write("times.csv", "k,v\n2026-01-05T10:00:00Z,b\n")
    site.load("times.csv", "out/t.csv", "upsert", "k")
    assert (site.store / "t.csv").read_text() == "k,v\n2026-01-05T10:00:00Z,b\n"
    site.write("versions.csv", "k,v\n3.1,b\n3.10,c\n")
    (site.store / "t.jsonl").write_text('{"k":3.1,"v":"a"}\n')
    assert "cannot be added to" in site.load_failure("versions.csv", "out/t.jsonl", "upsert", "k")
    assert (site.store / "t.jsonl").read_text() == '{"k":3.1,"v":"a"}\n'


def test_upsert_keeps_old_rows_that_are_blank_or_like_the_header(site):
    old = 'k,v\n"",\nk,v\na,b\n'
    (site.store / "t.csv").write_text(old + ",\n")
    site.write("new.csv", "k,v\nc,d\n")
    site.load("new.csv", "out/t.csv", "upsert", "k")
    assert (site.store / "t.csv").read_text() == old + "c,d\n"


@pytest.mark.parametrize("mode", ["replace", "append", "upsert"])
def test_a_row_with_no_value_reaches_a_file(site, mode):
    (site.store / "t.csv").write_text("k,v\na,b\n")
    site.write("new.jsonl", '{"k":"a","v":"b"}\n{}\n')
    for _ in range(2 if mode == "upsert" else 1):
        site.load("new.jsonl", "out/t.csv", mode, "k")
    assert site.text("out/t.csv").endswith('\na,b\n"",\n')


def test_upsert_keeps_the_markers_of_old_rows(site):
    old = 'id,name,n\n7,a,NA\n8,b,""\n9,c,5\n'
    (site.store / "t.csv").write_text(old)
    site.load("a.csv/head:1", "out/t.csv", "upsert", "id")
    assert (site.store / "t.csv").read_text() == old + "1,one,10\n"


@pytest.mark.parametrize("mode", ["append", "upsert"])
@pytest.mark.parametrize(
    ("old", "new", "function", "plain"),
    [
        ("01/14/2026", "02/03/2026\n3;13/01/2026", "date", "2026-03-02"),
        ("2.5", "1,234\n3;1,5", "num", "1.234"),
    ],
)
def test_rows_that_a_file_would_misread_are_refused(site, mode, old, new, function, plain):
    target = site.store / "t.csv"
    target.write_text(f"id,x\n1,{old}\n")
    site.write("b.csv", f"id;x\n2;{new}\n")
    assert f"{function}()" in site.load_failure("b.csv/head:1", "out/t.csv", mode, "id")
    site.load(f"b.csv/head:1/set:x={function}(x)", "out/t.csv", mode, "id")
    assert target.read_text() == f"id,x\n1,{old}\n2,{plain}\n"
    site.load("b.csv/head:1/set:id=0/cols:id", "out/t.csv", mode, "id")


def test_rows_in_a_files_own_dialect_are_added(site):
    site.write("b.csv", "day;x\n13/01/2026;1,5\n")
    for _ in range(2):
        site.load("b.csv", "out/t.csv", "append")
    assert site.text("out/t.csv/agg:sum(x)") == "sum_x\n3.0\n"
    assert "decimal commas" in site.load_failure("b.csv/set:x=1.234", "out/t.csv", "append")


def test_a_replaced_file_keeps_its_acl_and_gains_none(site):
    anyone, access = 0xFFFFFFFF, "system.posix_acl_access"
    entries = [(1, 6, anyone), (2, 4, 4242), (4, 0, anyone), (16, 4, anyone), (32, 0, anyone)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    for name in "with.csv", "without.csv":
        (site.store / name).write_text("id\n")
    try:
        os.setxattr(site.store / "with.csv", access, acl)
    except OSError:
        pytest.skip("this filesystem has no ACLs")
    site.load("a.csv", "out/with.csv", "replace")
    assert os.getxattr(site.store / "with.csv", access) == acl
    os.setxattr(site.store / ".siftfs", "system.posix_acl_default", acl)
    site.load("a.csv", "out/without.csv", "replace")
    assert access not in os.listxattr(site.store / "without.csv")


def test_an_avro_file_keeps_its_schema(site):
    fields = [{"name": "id", "type": "int"}, {"name": "name", "type": "string", "doc": "ours"}]
    schema = {"type": "record", "name": "Ours", "fields": fields}
    with (site.store / "t.avro").open("wb") as file:
        fastavro.writer(file, schema, [{"id": 0, "name": "007"}])
    site.load("a.csv/drop:n", "out/t.avro", "append")
    site.load_failure("a.csv/cols:id=name,name", "out/t.avro", "append")
    with (site.store / "t.avro").open("rb") as file:
        reader = fastavro.reader(file)
        assert reader.writer_schema == schema
        assert [row["name"] for row in reader] == ["007", "one", "two"]


@pytest.mark.parametrize(
    ("name", "old", "message"),
    [
        ("t.csv", "id,name\n0,x\n", 'no column "n"'),
        ("t.csv", "id;name;n\n0;x;1,5\n", "does not start with"),
        ("t.csv", "Title\n\nid,name,n\n0,x,1\n", "does not start with"),
        ("t.csv", 'id,name,n\n0,x,"open\n', "cannot be added to"),
        ("t.json", '{"page": 1, "items": [{"id": 0}]}', "does not start with"),
        ("t.jsonl", '[{"id": 0}]', "cannot be added to"),
        ("t.xml", '<shop owner="x"><item id="0"/></shop>', "does not start with"),
        ("t.sqlite", "", "only be created or replaced"),
        ("t.bin", "", "no format"),
    ],
)
def test_a_file_that_adding_to_would_damage_is_left_alone(site, name, old, message):
    (site.store / name).write_text(old)
    assert message in site.load_failure("a.csv", f"out/{name}", "append")
    assert (site.store / name).read_text() == old
    assert not list(site.store.glob(".siftfs/*"))


def test_a_write_stays_inside_its_source(site):
    (site.store / "link.csv").symlink_to(site.path / "a.csv")
    for path in "../t.csv", f"{site.folder}/t.csv", "link.csv":
        site.load_failure("a.csv/head:1", f"out/{path}", "replace")
    assert not (site.folder / "t.csv").exists() and site.text("a.csv/count") == "2\n"


def test_appends_side_by_side_lose_nothing(site):
    job = "".join(
        stage("a.csv", into, "append", name=f"s{i}")
        for i, into in enumerate(["out/t.csv", "db/t"] * 4)
    )
    run(*site.job_command(job, "threads=4"))
    assert site.text("out/count") == site.text("db/count") == "8\n"


def test_a_new_avro_file_takes_the_stages_schema(site):
    schema = {"type": "record", "name": "Ours", "fields": [{"name": "id", "type": "int"}]}
    for mode in "create", "append":
        job = stage("a.csv/cols:id", f"out/{mode}.avro", mode) + "schema = ours.avsc\n"
        command = site.job_command(job)
        command[-2].with_name("ours.avsc").write_text(json.dumps(schema))
        run(*command)
        with (site.store / f"{mode}.avro").open("rb") as file:
            assert fastavro.reader(file).writer_schema == schema


def test_sqlite_values_and_constraints(site):
    values = f'{2**63 - 1},0.12345678901234567890,1.50,2026-01-05T10:00:00.5Z,true,""'
    site.write("v.csv", f"i,wide,n,ts,ok,s\n{values}\n")
    site.load("v.csv", "db/v")
    row = (2**63 - 1, "0.12345678901234567890", 1.5, "2026-01-05 10:00:00.5", 1, "")
    assert sql(site, "SELECT * FROM v") == [row]
    sql(
        site,
        "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT UNIQUE, n DECIMAL(30, 20));"
        "CREATE TABLE child (id REFERENCES t ON DELETE CASCADE);"
        "INSERT INTO t VALUES (9, 'two', 0)",
    )
    assert "UNIQUE" in site.load_failure("a.csv", "db/t", "append")
    assert "not a number" in site.load_failure("a.csv/cols:id=name", "db/t", "append")
    assert "only a TEXT column" in site.load_failure("v.csv/cols:n=wide", "db/t", "append")
    assert "would change those of child" in site.load_failure("a.csv", "db/t", "replace")
    assert sql(site, "SELECT * FROM t") == [(9, "two", 0)]


def test_text_that_sqlite_would_make_a_number_of_is_refused(site):
    sql(site, "CREATE TABLE t (code STRING)")
    site.write("b.csv", "code\nx1\n42\n007\n")
    assert "only a TEXT column" in site.load_failure("b.csv", "db/t", "append")
    site.load("b.csv/head:2", "db/t", "append")
    assert site.text("db/t") == "code\nx1\n42\n"


def test_a_locked_sqlite_database_times_out(site):
    site.configure(SOURCES + "timeout = 1\n")
    site.load("a.csv", "db/t")
    with closing(sqlite3.connect(site.folder / "shop.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "db: database is locked" in site.load_failure("a.csv", "db/t", "append")
    assert site.text("db/t/count") == "2\n"
