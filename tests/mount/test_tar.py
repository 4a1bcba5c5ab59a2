"""Tar files as folders."""

import gzip
import io
import os
import random
import tarfile

import pytest
from harness import Folder, run


def tarred(members, kind=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=kind) as tar:
        for name, content in members:
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content.encode()))
    return out.getvalue()


def numbers(first, count):
    return "n\n" + "".join(f"{n}\n" for n in range(first, first + count))


@pytest.mark.parametrize("members", [2, 9])
@pytest.mark.parametrize(
    "name", ["a.tar", "a.tgz", "a.tar.gz", "a.tar.zst", "a.tar.bz2", "a.tar.xz"]
)
def test_what_tar_packs_reads_like_its_folder(tmp_path, data, name, members):
    loose = Folder(tmp_path / "loose")
    for n in range(members):
        loose.write(f"day={n % 2}/{'é' * 70}{n}.csv", numbers(n, 30_000 * (n % 3)))
    loose.write("._junk.csv", b"\0\5\x16\7")
    run("tar", "-caf", data.path / name, "-C", loose.path, ".")
    assert data.raw(f"{name}/out.csv") == loose.raw("out.csv")
    assert data.text(f"{name}/day=1/count") == loose.text("day=1/count")


@pytest.mark.parametrize("kind", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_archives_that_were_joined_are_read_whole(data, kind):
    halves = [tarred([(f"{n}.csv", numbers(n, 1))], kind) for n in (1, 2)]
    data.write("a.tar.gz", b"".join(map(gzip.compress, halves)))
    assert data.rows("a.tar.gz") == [["1"], ["2"]]


def test_members_in_any_order_are_unpacked_twice_at_most(data, mount):
    members = [(f"{n:04}.csv", numbers(n * 1000, 1000)) for n in range(1500)]
    random.Random(1).shuffle(members)
    file = data.write("a.tgz", gzip.compress(tarred(members), 1))
    mounted = mount()
    assert mounted.cat("q/a.tgz/agg:s=sum(n)/out.csv") == f"s\n{sum(range(1_500_000))}\n"
    with open(f"/proc/{mounted.daemon.pid}/io") as counters:
        read_bytes = int(counters.readline().split()[1])
    assert read_bytes < 100 * file.stat().st_size
    assert run("ls", mounted.root / "q/a.tgz").stdout.count(b".csv") >= 1500


def test_a_cut_or_damaged_archive_is_an_error(data):
    whole = tarred([("a.csv", numbers(0, 100)), ("b.csv", numbers(0, 100))], tarfile.USTAR_FORMAT)
    for size in (100, 600, 1024, 1100, 2048):
        data.write("a.tar", whole[:size])
        assert "a.tar: " in data.failure("a.tar/count")
    stored = bytearray(gzip.compress(whole, 0))
    stored[stored.index(b"\n42\n") + 1] ^= 1
    data.write("a.tgz", stored)
    assert "checksum" in data.failure("a.tgz/count")


def test_links_do_not_pass_for_empty_files(tmp_path, data):
    loose = Folder(tmp_path / "loose")
    os.link(loose.write("a.csv", numbers(0, 3)), loose.path / "b.csv")
    run("tar", "-cf", data.path / "a.tar", "-C", loose.path, "a.csv", "b.csv")
    assert "b.csv is a link" in data.failure("a.tar/count")
    assert data.text("a.tar/a.csv/count") == "3\n"


def test_a_member_past_the_limit_is_refused_before_it_is_unpacked(tmp_path, data):
    info = tarfile.TarInfo("a.csv")
    info.size = 50 << 30
    data.write("a.tgz", gzip.compress(info.tobuf() + bytes(1 << 20)))
    assert "passes the limit of 1 GiB and 200 times" in data.failure("a.tgz/count")
    with (tmp_path / "holes.csv").open("wb") as sparse:
        sparse.truncate(1 << 40)
    run("tar", "-cSf", data.path / "b.tar", "-C", tmp_path, "holes.csv")
    assert "passes the limit" in data.failure("b.tar/count")


def test_endless_padding_is_refused(data):
    zeros = run("sh", "-c", "head -c 256M /dev/zero | zstd -c").stdout
    data.write(
        "a.tar.zst", run("zstd", "-c", input=tarred([("a.csv", "n\n")])).stdout + zeros * 400
    )
    assert "passes the limit" in data.failure("a.tar.zst/count")
