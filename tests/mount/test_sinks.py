"""What the outputs have in common."""

import gzip
import io
import json
import random
import sqlite3
import xml.etree.ElementTree as ET
import zlib

import fastavro
import pytest
from harness import run

SMALL = {"options": "threads=1,memory=16M", "env": {"SIFTFS_TASK_BYTES": "30011"}}
PARTS = ["a", "é", '"', "\\", "\n", "\t", "<&>", "\uf8ff", "x" * 61]


def sparse_rows(count):
    """Missing values and escapes come in stretches, so that some batches have none."""
    chance = random.Random(1)
    for number in range(count):
        is_odd = number // 3000 % 2
        row = {
            "n": chance.randrange(-(10 ** chance.randrange(18)), 100),
            "s": "t" + "".join(chance.choices(PARTS if is_odd else "ab", k=chance.randrange(5))),
            "b": chance.random() < 0.5,
            "last": f"row {number} {chance.random()}",
        }
        yield {key: None if is_odd and chance.random() < 0.3 else row[key] for key in row}


def test_every_output_holds_the_rows(data, tmp_path):
    rows = list(sparse_rows(9000))
    data.write("t.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    assert json.loads(data.raw("out.json")) == rows
    assert list(fastavro.reader(io.BytesIO(data.raw("out.avro")))) == rows
    assert [element.attrib for element in ET.fromstring(data.raw("out.xml"))] == [
        {k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items() if v is not None}
        for row in rows
    ]
    (tmp_path / "out.sqlite").write_bytes(data.raw("out.sqlite"))
    stored = sqlite3.connect(tmp_path / "out.sqlite").execute("SELECT * FROM result").fetchall()
    assert stored == [tuple(row.values()) for row in rows]


@pytest.mark.parametrize("leaf", ["out.avro", "out.jsonl.gz", "out.jsonl.zst"])
def test_blocks_do_not_move(data, leaf):
    text = "".join(
        json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n"
        for row in sparse_rows(50_000)
    ).encode()
    data.write("t.jsonl", text)
    packed = data.raw(leaf)
    assert data.raw(leaf, **SMALL) == packed
    if leaf.endswith("avro"):
        assert len(list(fastavro.block_reader(io.BytesIO(packed)))) > 4
    elif leaf.endswith("gz"):
        # Unlike gzip, zlib stops after one member.
        assert zlib.decompress(packed, wbits=31) == gzip.decompress(packed) == text
    else:
        assert run("zstd", "-dc", input=packed).stdout == text


def test_the_first_row_at_fault_is_named(data):
    data.write("t.csv", "a,b\nx,x\nx,\x01\n\x02,x\n")
    assert 'column "b"' in data.failure("out.xml")
