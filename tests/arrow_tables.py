"""Seeded Arrow tables, and the comparison of siftfs's rows with pyarrow's."""

import datetime as dt
import io
import json
import math
import random
import re
import struct
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
WORDS = ["a", "é", "😀", ",", '"', "\n", " ", "7", "long enough to need a second load"]

FLAT = {
    "truth": pa.bool_(),
    "tiny": pa.int8(),
    "int": pa.int32(),
    "long": pa.int64(),
    "uint": pa.uint32(),
    "ulong": pa.uint64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "text": pa.string(),
    "bytes": pa.binary(),
    "price": pa.decimal128(9, 2),
    "amount": pa.decimal128(18, 6),
    "wide": pa.decimal128(38, 20),
    "day": pa.date32(),
    "millis": pa.timestamp("ms"),
    "micros": pa.timestamp("us", "UTC"),
    "nanos": pa.timestamp("ns"),
    "clock": pa.time64("us"),
}
POINT = pa.struct({"x": pa.int32(), "at": pa.timestamp("us"), "tags": pa.list_(pa.string())})
NESTED = {
    "numbers": pa.list_(pa.int64()),
    "grid": pa.list_(pa.list_(pa.float64())),
    "point": POINT,
    "points": pa.list_(POINT),
    "counts": pa.map_(pa.string(), pa.decimal128(9, 2)),
}


def random_value(chance, kind, missing):
    def inner(own):
        return random_value(chance, own, missing)

    count = chance.choice([0, 1, 1, 2, 5])
    if chance.random() < missing:
        return None
    if pa.types.is_map(kind):
        return [(f"k{n}", inner(kind.item_type)) for n in chance.sample(range(9), count)]
    if pa.types.is_list(kind):
        return [inner(kind.value_type) for _ in range(count)]
    if pa.types.is_struct(kind):
        return {field.name: inner(field.type) for field in kind}
    if pa.types.is_integer(kind):
        bits = chance.getrandbits(chance.choice([3, kind.bit_width]))
        return bits - pa.types.is_signed_integer(kind) * (
            bits >> (kind.bit_width - 1) << kind.bit_width
        )
    if pa.types.is_decimal(kind):
        limit = 10 ** chance.randint(1, kind.precision)
        return Decimal(f"{chance.randrange(1 - limit, limit)}e-{kind.scale}")
    if pa.types.is_timestamp(kind):
        return chance.randrange(
            -2 * 10**9 * 10 ** DIGITS[kind.unit], 4 * 10**9 * 10 ** DIGITS[kind.unit]
        )
    makers = {
        pa.bool_(): lambda: chance.random() < 0.5,
        pa.string(): lambda: "".join(chance.choices(WORDS, k=count)),
        pa.binary(): lambda: chance.randbytes(count),
        pa.date32(): lambda: chance.randrange(-100_000, 2_000_000),
        pa.time64("us"): lambda: chance.randrange(86_400 * 10**6),
    }
    return makers.get(kind, lambda: chance.uniform(-1, 1) * 10 ** chance.randint(-9, 9))()


def random_table(seed, rows, kinds):
    """Some columns have few values, some start so, and some have runs or nothing but nulls."""
    chance, columns = random.Random(seed), {}
    for name, kind in kinds.items():
        missing = chance.choice([0, 0, 0.001, 0.2, 0.2, 0.99])
        values = [random_value(chance, kind, missing) for _ in range(rows)]
        few = chance.choice([0, rows // 2, rows])
        run = chance.choice([1, 1, 100])
        values[:few] = [
            values[random.Random(n // run).randrange(min(20, rows))] for n in range(few)
        ]
        columns[name] = pa.array(values, kind)
    return pa.table(columns)


def saved(table, **options):
    stream = io.BytesIO()
    pq.write_table(table, stream, **options)
    return stream.getvalue()


def with_fraction(text, ticks, digits):
    return text + f".{ticks % 10**digits:0{digits}}".rstrip("0").rstrip(".")


def plain(scalar):
    """An Arrow scalar as plain() of siftfs's JSON would be."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_map(kind):
        return {str(plain(pair[0])): plain(pair[1]) for pair in scalar.values}
    if pa.types.is_struct(kind):
        return {field.name: plain(scalar[field.name]) for field in kind}
    if pa.types.is_nested(kind):
        return [plain(item) for item in scalar.values]
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        digits = DIGITS[kind.unit]
        moment = str(np.datetime64(scalar.value // 10**digits, "s"))
        moment = moment if moment[4] == "-" else f"+{moment}"
        text = with_fraction(moment, scalar.value, digits)
        return text[11:] if pa.types.is_time(kind) else text
    value = scalar.as_py()
    if isinstance(value, float):
        return Real(value, kind == pa.float32())
    if isinstance(value, dt.date | uuid.UUID):
        return str(value)
    return f"\\x{value.hex()}" if isinstance(value, bytes) else value


class Real:
    """Equal to any number, or its text, that gives the same double or float."""

    def __init__(self, value, is_float):
        self.value, self.form = value, "f" if is_float else "d"

    def __eq__(self, other):
        if other is None:
            return False
        form = "f" if "f" in (self.form, getattr(other, "form", "")) else "d"
        other = float(getattr(other, "value", other))
        both = struct.unpack(form * 2, struct.pack(form * 2, self.value, other))
        return both[0] == both[1] or all(map(math.isnan, both))

    def __repr__(self):
        return repr(self.value)


def without_zone(value):
    """Times and clock readings lose their Z, and the zeros at the end of their fraction."""
    if isinstance(value, dict):
        return {key: without_zone(member) for key, member in value.items()}
    if isinstance(value, list):
        return [without_zone(item) for item in value]
    if isinstance(value, str) and re.search(r"\d\d:\d\d:\d\d", value):
        value = value.removesuffix("Z")
        return value.rstrip("0") if "." in value else value
    return value


def rows_of(table):
    columns = ([without_zone(plain(cell)) for cell in column] for column in table.columns)
    return [list(row) for row in zip(*columns, strict=True)]


def our_rows(data, query, schema, **arguments):
    """JSON has no NaN, so the floats come as text."""
    floats = [f"${{{field.name}}}" for field in schema if pa.types.is_floating(field.type)]
    steps = "".join(f"set:{name}=text({name})/" for name in floats[:60])
    lines = data.raw(f"{query}/{steps}out.jsonl", **arguments).splitlines()
    return [without_zone(list(json.loads(line, parse_float=Decimal).values())) for line in lines]


def check_rows(ours, theirs):
    assert len(ours) == len(theirs)
    for number, (own, other) in enumerate(zip(ours, theirs, strict=True)):
        assert own == other, number
