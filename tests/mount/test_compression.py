"""Compressed files in and out."""

import bz2
import gzip
import lzma
import random
import re
import struct
import zlib

import cramjam
import pytest
from harness import public, run

SMALL_SPLITS = {"SIFTFS_TASK_BYTES": "30011", "SIFTFS_BLOCK_BYTES": "4096"}


def zstd(content, *options):
    return run("zstd", "-c", *options, input=content).stdout


PACKERS = {
    "gz": lambda content: gzip.compress(content, 1),
    "zst": zstd,
    "bz2": lambda content: bz2.compress(content, 1),
    "xz": lambda content: lzma.compress(content, preset=0),
    "deflate": zlib.compress,
    "lz4": lambda content: run("lz4", "-c", input=content).stdout,
}
every_codec = pytest.mark.parametrize("extension", PACKERS)


def table(rows):
    chance = random.Random(rows)
    lines = (f'{row},"two\nlines {chance.getrandbits(64):x}"\n' for row in range(rows))
    return ("id,note\n" + "".join(lines)).encode()


@every_codec
def test_every_member_is_read_wherever_splits_fall(data, extension):
    content = table(25_000)
    parts = [b"", content[:11], content[11:300_000], b"", content[300_000:], b""]
    data.write(f"t.csv.{extension}", b"".join(map(PACKERS[extension], parts)))
    assert data.raw("out.csv") == content
    assert data.raw("out.csv", env=SMALL_SPLITS) == content


@every_codec
def test_a_cut_file_is_an_error(data, extension):
    packed = PACKERS[extension](table(200))
    for size in (0, 1, 5, 11, len(packed) // 2, len(packed) - 5, len(packed) - 1, len(packed) + 3):
        data.write(f"t.csv.{extension}", (packed * 2)[:size])
        message = data.failure("read:bad=skip/count")
        assert re.match(
            rf"siftfs: t.csv.{extension}: byte {size}: the \w+ data is cut short", message
        )


@every_codec
def test_damage_is_an_error(data, extension):
    packed = bytearray(PACKERS[extension](table(20_000)))
    packed[-1000] ^= 0x10
    data.write(f"t.csv.{extension}", packed)
    message = data.failure("read:bad=skip/count", env=SMALL_SPLITS)
    assert re.search(rf"t.csv.{extension}: byte \d+: the \w+ data is (damaged|cut short)", message)


@every_codec
@pytest.mark.parametrize("tail", [b"\n", b"9,appended without compression\n"])
def test_trailing_bytes_are_an_error(data, extension, tail):
    data.write(f"t.csv.{extension}", PACKERS[extension](table(3)) + tail)
    assert f"t.csv.{extension}: byte " in data.failure("count")


@every_codec
def test_a_plain_file_under_a_compressed_name(data, extension):
    data.write(f"t.csv.{extension}", table(3))
    assert "though its name says so" in data.failure("count")


def test_gzip_headers_of_every_kind_cross_reads(data):
    def member(content):
        header = b"\x1f\x8b\x08\x1c" + bytes(6) + struct.pack("<H", 40) + bytes(40)
        packer = zlib.compressobj(1, wbits=-15)
        body = packer.compress(content) + packer.flush()
        trailer = struct.pack("<II", zlib.crc32(content), len(content))
        return header + b"n" * 50 + b"\0" + b"c" * 37 + b"\0" + body + trailer

    content = table(8000)
    data.write("t.csv.gz", b"".join(map(member, content.splitlines(keepends=True))))
    assert data.raw("out.csv") == content


def test_zstd_with_skippable_frames_and_a_long_window(data):
    skippable = struct.pack("<II", 0x184D2A53, 3) + b"abc"
    data.write("t.csv.zst", skippable + zstd(table(3), "--long=28") + skippable)
    assert data.raw("out.csv") == table(3)


def test_an_encoding_inside_compression(data):
    data.write("T.CSV.GZ", gzip.compress(("name\n" + "Zoë\n" * 100_000).encode("utf-16")))
    assert data.rows("read:encoding=utf-16/by:name") == [["Zoë", "100000"]]


def test_a_bad_row_is_located_in_the_decoded_text(data):
    data.write("t.csv.gz", gzip.compress(table(50_000) + b"1,2,3\n", 1))
    assert "t.csv.gz:100002: " in data.failure("count", env=SMALL_SPLITS)


@pytest.mark.parametrize(("extension", "tool"), [("gz", "gzip"), ("zst", "zstd")])
@pytest.mark.parametrize("rows", [0, 25_000])
def test_compressed_output(data, mount, extension, tool, rows):
    data.write("t.csv", table(rows))
    packed = run("cat", mount().root / f"q/out.csv.{extension}").stdout
    assert run(tool, "-dc", input=packed).stdout == table(rows)
    assert data.raw(f"out.csv.{extension}", env=SMALL_SPLITS) == packed


def test_public_gzip(data):
    data.write("t.csv.gz", public("corpus/csvkit/dummy.csv.gz").read_bytes())
    assert data.text("out.csv") == "a,b,c\n1,2,3\n"


HADOOP_PACKERS = {
    "snappy": cramjam.snappy.compress_raw,
    "lz4": lambda chunk: cramjam.lz4.compress_block(chunk, store_size=False),
}


def hadoop_blocks(content, pack):
    """Blocks of two chunks each, and an empty one at the end."""
    out = b""
    for at in range(0, len(content), 100_000):
        block = content[at : at + 100_000]
        chunks = [bytes(pack(half)) for half in (block[:60_000], block[60_000:]) if half]
        out += struct.pack(">I", len(block))
        out += b"".join(struct.pack(">I", len(chunk)) + chunk for chunk in chunks)
    return out + bytes(4)


@pytest.mark.parametrize("extension", HADOOP_PACKERS)
def test_hadoops_blocks(data, extension):
    content = table(25_000)
    packed = hadoop_blocks(content, HADOOP_PACKERS[extension])
    data.write(f"part-0.csv.{extension}", packed)
    assert data.raw("out.csv") == data.raw("out.csv", env=SMALL_SPLITS) == content
    for size in (2, 6, 5000, len(packed) - 5):
        data.write(f"part-0.csv.{extension}", packed[:size])
        assert "cut short" in data.failure("count")
    for wrong in (packed[:4] + b"\x7f" + packed[5:], b"\0\0\0\1" + packed[4:]):
        data.write(f"part-0.csv.{extension}", wrong)
        assert "damaged" in data.failure("count")
