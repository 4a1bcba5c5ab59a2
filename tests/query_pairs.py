"""Random tables and queries, beside the same in SQL. `at` is a row's place, which SQL must keep."""

import csv
import json
import math
from datetime import datetime, timedelta

WORDS = ["ab", "Abc", "b c", "é", "x,y", 'say "q"', "two\nlines", "zz"]
TYPES = {"number": "DECIMAL(18,2)", "whole": "BIGINT", "text": "VARCHAR", "time": "TIMESTAMP"}
LEFT = {"k": "text", "g": "whole", "n": "whole", "d": "number", "s": "text", "t": "time"}
RIGHT = {"rk": "text", "rg": "whole", "w": "number"}


def make_table(chance, database, data, name, columns, most_rows):
    def cell(column, kind):
        if chance.random() < 0.1:
            return None
        return {
            "text": chance.choice(WORDS),
            "whole": chance.randint(0, 4) if column.endswith("g") else chance.randint(-999, 999),
            "number": f"{chance.randint(-9999, 9999) / 100:.2f}",
            "time": datetime(2026, 1, 1) + timedelta(minutes=chance.randrange(9000)),
        }[kind]

    rows = [[cell(*each) for each in columns.items()] for _ in range(chance.randint(3, most_rows))]
    with open(data.path / f"{name}.csv", "w", newline="") as file:
        csv.writer(file).writerows([columns, *(row for row in rows if set(row) != {None})])
    types = {column: TYPES[kind] for column, kind in columns.items()}
    source = f"read_csv('{data.path}/{name}.csv', columns={types}, header=true, auto_detect=false)"
    database.sql(f'CREATE TABLE {name} AS SELECT *, row_number() OVER () AS "at" FROM {source}')


class Pair:
    """One query in both languages."""

    def __init__(self, chance):
        self.chance, self.columns = chance, dict(LEFT)
        self.path, self.sql = "a.csv", "SELECT * FROM a"

    def pick(self, *kinds):
        fitting = [name for name, kind in self.columns.items() if not kinds or kind in kinds]
        return self.chance.choice(fitting)

    def add(self, step, sql):
        self.path += "/" + step
        self.sql = sql.replace("@", f"({self.sql})")

    def condition(self, depth=2):
        chance = self.chance
        if depth and chance.random() < 0.5:
            (a, x), (b, y) = self.condition(depth - 1), self.condition(depth - 1)
            shape = chance.choice(["({}) and ({})", "({}) or ({})", "not ({}) or ({})"])
            return shape.format(a, b), shape.format(x, y)
        name, operator = self.pick(), chance.choice(["=", "!=", "<", "<=", ">", ">="])
        if chance.random() < 0.15:
            return f"missing({name})", f"{name} IS NULL"
        if self.columns[name] == "text":
            word = chance.choice(WORDS[:6])
            if chance.random() < 0.3:
                return (f"contains({name},'{word[0]}')",) * 2
            return (f"{name}{operator}'{word}'",) * 2
        if self.columns[name] == "time":
            time = f"2026-01-0{chance.randint(1, 7)}T12:00:00"
            return f"{name}{operator}{time}", f"{name}{operator}'{time}'"
        other = chance.choice([chance.randint(-3, 5), 1.25, f"({self.pick('whole', 'number')}+1)"])
        return (f"{name} {operator} {other}",) * 2

    def where(self):
        ours, theirs = self.condition()
        self.add(f"where:{ours}", f"SELECT * FROM @ WHERE {theirs}")

    def set(self):
        a, b, s = self.pick("whole", "number"), self.pick("whole"), self.pick("text")
        expression, kind = self.chance.choice(
            [(f"{a}*2-{b}", "number"), (f"abs({b})", "whole"), (f"coalesce({a},{b},0)", "number")]
            + [(f"round({a},1)", "number"), (f"upper({s})", "text"), (f"len({s})", "whole")]
            + [(f"replace({s},'b','bb')", "text"), (f"hour({self.pick('time')})", "whole")]
        )
        name = f"x{len(self.columns)}"
        self.columns[name] = kind
        self.add(f"set:{name}={expression}", f"SELECT *, {expression} AS {name} FROM @")

    def renumber(self, step, order, source="@"):
        place = f'row_number() OVER (ORDER BY {order}) AS "at"'
        self.add(step, f"SELECT {','.join(self.columns)}, {place} FROM {source}")

    def sort(self):
        keys = {self.pick(): self.chance.choice(["", "-"]) for _ in range(2)}
        order = "".join(f"{key} {'DESC' * len(sign)} NULLS LAST," for key, sign in keys.items())
        self.renumber("sort:" + ",".join(sign + key for key, sign in keys.items()), order + '"at"')

    def head(self):
        count, key = self.chance.choice([0, 1, 3, 40, 40]), self.pick("text", "whole")
        step, count, window = self.chance.choice(
            [(f"head:{count}", count, ""), (f"head:2,by={key}", 2, f"PARTITION BY {key}")]
            + [(f"distinct:{key}", 1, f"PARTITION BY {key}")]
        )
        self.add(
            step, f'SELECT * FROM @ QUALIFY row_number() OVER ({window} ORDER BY "at") <= {count}'
        )

    def join(self):
        if "w" in self.columns:
            return
        left = self.chance.choice(["", "left"])
        keys = self.chance.choice([["k=rk"], ["g=rg"], ["k=rk", "g=rg"]])
        self.columns |= RIGHT
        source = f"@ l {left} JOIN b ON {' AND '.join(keys)}"
        self.renumber(f"{left}join:b.csv,{','.join(keys)}", 'l."at", b."at"', source)

    def group(self):
        keys = list({self.pick("text", "whole"): 0 for _ in range(self.chance.randint(0, 2))})
        x, any_ = self.pick("whole", "number"), self.pick("whole", "text")
        kept = f'ORDER BY "at") FILTER ({any_} IS NOT NULL)'
        choices = {f"{name}({x})": f"{name}({x})" for name in ("sum", "avg", "stddev", "count")}
        choices |= {f"{name}({any_})": f"{name}({any_})" for name in ("min", "max")}
        choices |= {f"{name}({any_})": f"{name}({any_} {kept}" for name in ("first", "last")}
        choices |= {
            "count()": "count(*)",
            f"count_distinct({any_})": f"count(DISTINCT {any_})",
            f"median({x})": f"median({x}::DOUBLE)",
            f"quantile({x},0.95)": f"quantile_cont({x}::DOUBLE,0.95)",
        }
        chosen = {f"a{n}": each for n, each in enumerate(self.chance.sample(list(choices), 4))}
        self.columns = dict.fromkeys([*keys, *chosen])
        selected = keys + [f"{choices[each]} AS {name}" for name, each in chosen.items()]
        step = (
            f"by:{','.join(keys)}/" * bool(keys) + "agg:" + ",".join(map("=".join, chosen.items()))
        )
        order = ",".join(f"{key} NULLS LAST" for key in keys) or "1"
        self.renumber(step, order, f"(SELECT {','.join(selected)} FROM @ GROUP BY ALL)")


def same(ours, theirs):
    if isinstance(theirs, list):
        mine = [str(each) for each in json.loads(ours or "[]")]
        return len(mine) == len(theirs) and all(map(same, mine, theirs))
    if isinstance(theirs, datetime) and ours.endswith("Z"):
        return datetime.fromisoformat(ours[:-1]) == theirs
    if theirs is None or isinstance(theirs, str | datetime):
        return ours == str(theirs or "")
    return ours != "" and math.isclose(float(ours), theirs, rel_tol=1e-11, abs_tol=1e-9)


def compare(data, database, pair, **arguments):
    """Returns the number of rows."""
    ours = data.rows(pair.path, **arguments)
    columns = ",".join(f'"{name}"' for name in pair.columns)
    theirs = database.sql(f'SELECT {columns} FROM ({pair.sql}) ORDER BY "at"').fetchall()
    assert len(ours) == len(theirs), pair.path
    for mine, other in zip(ours, theirs, strict=True):
        assert len(mine) == len(other) and all(map(same, mine, other)), (pair.path, mine, other)
    return len(ours)
