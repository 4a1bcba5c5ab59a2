"""One table of taxi trips in several shapes. Each value is a function of its row number alone."""

from datasets import copy
from everyday_data import ISO, draw, fraction, moment, name, pick
from question import Maker

WORDS = "waited at the door, took a detour past roadworks and lost one bag near airport gate"


def drivers_for(rows: int) -> int:
    return rows // 40


def key(shape: str, rows: int, salt: int, count: int) -> str:
    if shape == "skewed":
        return f"(floor({count} ** {fraction(salt)}) - 1)::BIGINT"
    return f"i * {count} // {rows}" if shape == "sorted" else draw(salt, count)


def note(shape: str) -> str:
    """The long ones have 400 bytes on average."""
    words = " || ' ' || ".join(pick(20 + n, WORDS) for n in range(3))
    if shape != "long":
        return words
    return f"{words} || repeat(' ' || {name(24)} || ' said that {WORDS[:60]}.', {draw(23, 11)})"


def trips(shape: str, rows: int) -> str:
    columns = {
        "ts": moment(rows, ISO),
        "rider": f"printf('rider-%08d', {key(shape, rows, 0, rows // 4)})",
        "zone": f"'zone ' || {key(shape, rows, 1, 260)}",
        "driver": key(shape, rows, 2, drivers_for(rows)),
        "paid": pick(3, "card cash app voucher"),
        "fare": f"(3 + {draw(4, 9000)} / 100)::DECIMAL(15, 2)",
        "miles": f"round(-4 * ln(1 - {fraction(5)}), 3)",
        "note": note(shape),
    }
    if shape == "missing":
        for salt, (column, value) in enumerate(list(columns.items()), 40):
            columns[column] = f"if({draw(salt, 20)} = 0, NULL, {value})"
    if shape == "wide":
        columns |= {f"m{n}": f"hash(i, {n}) % 1000 / 10" for n in range(191)}
    values = ", ".join(f"{value} AS {column}" for column, value in columns.items())
    return f"SELECT i AS id, {values} FROM range({rows}) AS numbers(i)"


def makers(shape: str, rows: int) -> dict[str, Maker]:
    drivers = f"""
        SELECT i AS driver, 'fleet ' || {draw(0, 30)} AS fleet, {name(1)} AS called,
               1 + {draw(5, 5)} AS stars
        FROM range({drivers_for(rows)}) AS numbers(i)"""
    return {
        "trips.csv": lambda path, _: copy(trips(shape, rows), path),
        "drivers.csv": lambda path, _: copy(drivers, path),
    }
