"""Zip and 7z files as folders."""

import gzip
import io
import random
import struct
import zipfile
import zlib

import pytest
from harness import Folder, run

SMALL_SPLITS = {"SIFTFS_TASK_BYTES": "30011", "SIFTFS_BLOCK_BYTES": "4096"}
either_kind = pytest.mark.parametrize("kind", ["zip", "7z"])


def table(rows):
    chance = random.Random(rows)
    return "id,hash\n" + "".join(f"{row},{chance.getrandbits(64):x}\n" for row in range(rows))


@pytest.fixture
def pack(tmp_path, data):
    """Packs files with the real zip or 7z program, and returns the archive."""

    def make(name, files, *options):
        loose = Folder(tmp_path / "loose")
        for path, content in files.items():
            loose.write(path, content)
        command = ["zip", "-qry"] if name.endswith("zip") else ["7z", "a", "-mx1"]
        run(*command, *options, data.path / name, ".", cwd=loose.path, env={"LC_ALL": "C.UTF-8"})
        return data.path / name

    return make


class Pipe(io.BytesIO):
    """Makes zipfile put each member's sizes after its data."""

    def seek(self, *arguments):
        raise OSError


def zipped(members, method=zipfile.ZIP_DEFLATED, kind=io.BytesIO):
    out = kind()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return out.getvalue()


@either_kind
def test_an_archive_is_a_folder(data, pack, mount, kind):
    files = {
        "a.csv": "n\n1\n",
        "deep/er/Zoë 日本 100%.xml": '<r><row n="2"/></r>',
        "deep/year=2026/c.csv.gz": gzip.compress(b"n\n3\n"),
        "deep-sea.csv": "n\n4\n",
        "__MACOSX/._a.csv": b"\0\5\26\7",
        "notes.txt": "no data",
    }
    pack(f"all.{kind}", files)
    data.write("outside.csv", "n\n9\n")
    assert data.rows(f"all.{kind}/cols:n,year") == [["1", ""], ["2", ""], ["3", "2026"], ["4", ""]]
    assert data.rows("cols:n") == [["9"]]
    mounted = mount()
    listed = run("ls", mounted.root / f"q/all.{kind}/deep").stdout.decode().split("\n")
    assert listed == ["er", "year=2026", ""]
    path = f"all.{kind}/deep/er/Zoë 日本 100%.xml"
    assert mounted.cat(f"q/{path}/cols:_file,n/out.csv") == f"_file,n\n{path},2\n"
    assert "No such file" in mounted.failure(f"q/all.{kind}/dee/out.csv")


@either_kind
def test_a_large_member_is_split(data, pack, kind):
    pack(f"all.{kind}", {"a.csv": table(5), "b.csv": table(40_000), "c.csv": table(7)})
    assert data.text(f"all.{kind}/b.csv/out.csv", env=SMALL_SPLITS) == table(40_000)
    assert data.text(f"all.{kind}/count") == "40012\n"


@pytest.mark.parametrize(
    "command", [("a.zip",), ("a.7z",), ("a.7z", "-ms=off"), ("a.7z", "-ms=9f")]
)
def test_many_members(data, pack, command):
    name, *options = command
    files = {f"{n % 7}/{n}.csv": f"n\n{n}\n" for n in range(700)}
    pack(name, {**files, "3/empty.csv": "", "3/unread.txt": "x" * 99_999}, *options)
    assert data.rows(f"{name}/agg:count(),sum(n)") == [["700", str(sum(range(700)))]]


@pytest.mark.parametrize("kind", [io.BytesIO, Pipe])
@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_zip_methods(data, method, kind):
    data.write("a.ZIP", zipped([("t.csv", table(9000)), ("z.txt", "z")], method, kind))
    assert data.text("a.ZIP/out.csv") == table(9000)


def test_zip64_with_a_program_before_it(data, pack):
    archive = pack("a.zip", {"t.csv": table(50)}, "-fz")
    data.write("a.zip", b"#!/bin/sh\n" + archive.read_bytes())
    assert data.text("a.zip/out.csv") == table(50)


def test_what_may_follow_a_zip(data):
    inner = zipped([("t.csv", "n\n1\n")])
    data.write("a.zip", inner + bytes(5000))
    assert data.text("a.zip/out.csv") == "n\n1\n"
    outer = zipped([("inner.zip", inner), ("t.csv", "n\n2\n")], zipfile.ZIP_STORED)
    for tail in (b"PK", bytes(50)):
        data.write("a.zip", outer[: outer.index(inner) + len(inner)] + tail)
        assert "cut short" in data.failure("a.zip/out.csv")


def test_odd_names(data):
    names = ["/root.csv", "../up.csv", "./a//b.csv", "win\\dows.csv", "caf#.csv"]
    packed = zipped((name, "n\n1\n") for name in names)
    data.write("a.zip", packed.replace(b"caf#", b"caf\x82"))
    expected = ["a/b.csv", "café.csv", "root.csv", "up.csv", "win/dows.csv"]
    assert data.rows("a.zip/cols:_file") == [[f"a.zip/{name}"] for name in expected]


def test_names_that_clash(data):
    data.write("a.zip", zipped([("t.csv", "n\n1\n"), ("./t.csv", "n\n2\n")]))
    assert "a.zip/t.csv: the archive has two members" in data.failure("a.zip/count")
    data.write("a.zip", zipped([("t.csv", "n\n1\n"), ("t.csv/u.csv", "n\n2\n")]))
    assert "both a file and a folder" in data.failure("a.zip/count")


def test_a_link_is_not_followed(data, pack, tmp_path):
    (tmp_path / "loose").mkdir()
    (tmp_path / "loose/link.csv").symlink_to("t.csv")
    pack("a.zip", {"t.csv": table(1)})
    assert "a.zip/link.csv is a link" in data.failure("a.zip/count")


@pytest.mark.parametrize(
    "command", [("a.zip", "-Pword"), ("a.7z", "-pword"), ("a.7z", "-pword", "-mhe")]
)
def test_an_encrypted_archive(data, pack, command):
    name, *options = command
    pack(name, {"t.csv": table(9)}, *options)
    message = data.failure(f"{name}/t.csv/count")
    assert name in message and "the archive is encrypted" in message


@either_kind
def test_a_cut_archive(data, pack, mount, kind):
    packed = pack(f"a.{kind}", {"a.csv": table(90), "b.csv": table(99)}).read_bytes()
    for size in (0, 3, 40, len(packed) // 2, len(packed) - 30, len(packed) - 1):
        data.write(f"a.{kind}", packed[:size])
        for query in ("count", "a.csv/id>1/count"):
            assert f"a.{kind}: the archive is cut short" in data.failure(f"a.{kind}/{query}")
    mounted = mount()
    assert "Invalid argument" in mounted.failure(f"q/a.{kind}/count")
    assert "the archive is cut short" in mounted.cat("errors")


@pytest.mark.parametrize("rows", [9, 30_000])
@pytest.mark.parametrize("command", [("a.zip", "-0"), ("a.zip",), ("a.7z", "-mx0"), ("a.7z",)])
def test_a_damaged_member(data, pack, command, rows):
    name, *options = command
    packed = bytearray(pack(name, {"t.csv": table(rows)}, *options).read_bytes())
    packed[len(packed) // 3] ^= 1
    data.write(name, packed)
    message = data.failure(f"{name}/read:bad=skip/count")
    assert f"{name}/t.csv: the archive is cut short or damaged" in message


def test_a_replaced_archive_is_read_afresh(data, mount):
    mounted = mount()
    for number in range(3):
        data.write("a.zip", zipped([(f"{number}.csv", f"n\n{number}\n")]))
        assert mounted.cat("q/a.zip/out.csv") == f"n\n{number}\n"


@pytest.mark.parametrize("is_current", [True, False])
def test_a_zips_unicode_path_names_its_member(data, is_current):
    info = zipfile.ZipInfo("????.csv")
    field = struct.pack("<BI", 1, zlib.crc32(b"????.csv") + (not is_current)) + "Ήλιο.csv".encode()
    info.extra = struct.pack("<HH", 0x7075, len(field)) + field
    data.write("a.zip", zipped([(info, "n\n1\n")]))
    assert data.rows("a.zip/cols:_file") == [["a.zip/Ήλιο.csv" if is_current else "a.zip/????.csv"]]
