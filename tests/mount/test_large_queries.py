"""Random queries on tables that partition and spill, beside DuckDB, which gets plain values."""

import csv
import math
import random

import duckdb
import pytest
from harness import Folder, parse_csv

HOT = 7
QS = (0.1, 0.5, 0.99)
TYPES = {"k": "BIGINT", "g": "BIGINT", "w": "VARCHAR", "d": "DECIMAL(18,2)"}
TYPES |= {"f": "DOUBLE", "e": "DOUBLE"}
SIZES = {"a": 12000, "b": 3000, "c": 40}
CRAMPED = {"options": "memory=1M", "env": {"SIFTFS_TASK_BYTES": "4000"}}


def make_row(chance, table):
    """Table b has the hot key in a third of its rows, and the others have it in few."""
    is_hot = chance.random() < {"a": 0.0003, "b": 0.3, "c": 0.05}[table]
    word = chance.randrange(2500)
    row = {
        "k": HOT if is_hot else chance.randrange(10, 4000),
        "g": chance.randrange(30),
        "w": f"w{word}" if word % 2 else f"a long key with the same first bytes {word}",
        "d": f"{chance.randint(-9999, 9999) / 100:.2f}",
        "f": f"{chance.uniform(1, 9):.16f}",
        "e": f"{chance.uniform(-1e3, 1e3):.16e}",
    }
    return [None if chance.random() < 0.04 else cell for cell in row.values()]


def respell(chance, row):
    return [f"{c}.0" if isinstance(c, int) and chance.random() < 0.2 else c for c in row]


def write_table(path, table, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([[table + name for name in TYPES], *rows])


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    chance, database = random.Random(1), duckdb.connect(config={"threads": 1})
    data, plain = Folder(tmp_path_factory.mktemp("data")), tmp_path_factory.mktemp("plain") / "t"
    for table, size in SIZES.items():
        rows = [make_row(chance, table) for _ in range(size)]
        write_table(plain, table, rows)
        types = {table + name: kind for name, kind in TYPES.items()}
        source = f"read_csv('{plain}', columns={types}, header=true, auto_detect=false)"
        database.sql(f"CREATE TABLE {table} AS SELECT *, row_number() OVER () AS n FROM {source}")
        write_table(plain, table, [respell(chance, row) for row in rows])
        data.write(f"{table}.csv", plain.read_bytes())
    return data, database


class Query:
    """One query in both languages. A name ends in its kind, and `n` is a row's place."""

    def __init__(self, chance, table):
        self.chance, self.unused = chance, [name for name in SIZES if name != table]
        self.columns = [table + name for name in TYPES]
        self.path, self.sql = f"{table}.csv", f"SELECT * FROM {table}"

    def pick(self, kinds):
        return self.chance.choice([c for c in self.columns if c[-1] in kinds] or [None])

    def add(self, step, source, order="n"):
        self.path += "/" + step
        source = source.replace("@", f"({self.sql})")
        place = f"row_number() OVER (ORDER BY {order}) AS n"
        self.sql = f"SELECT {','.join(self.columns)}, {place} FROM {source}"

    def comparison(self):
        name = self.pick("kgwdfe")
        literal = {"k": 2000, "g": self.chance.randrange(30), "w": "'w2'", "f": 4.5}.get(
            name[-1], 0
        )
        return f"{name} {self.chance.choice(['<', '>=', '!=', '>'])} {literal}"

    def where(self):
        shapes = ["{}", "{} and {}", "{} or {}", "({} and {}) or ({} and {})", "not ({} and {})"]
        condition = self.chance.choice(shapes).format(*(self.comparison() for _ in range(4)))
        self.add(f"where:{condition}", f"@ WHERE {condition}")

    def join(self):
        if not self.unused:
            return
        table = self.unused.pop(self.chance.randrange(len(self.unused)))
        side, kind = Query(self.chance, table), self.chance.choice("g" if table == "c" else "kkw")
        self.chance.choice([side.where, lambda: side.group([table + kind]), list, list])()
        ours, left = self.pick(kind), self.chance.choice(["", "", "left"])
        if ours:
            self.attach(side, f"{ours}={table}{kind}", left)

    def attach(self, side, keys, left=""):
        name = f"({side.path.replace('/', '%2F')})" if "/" in side.path else side.path
        self.columns += side.columns
        self.add(
            f"{left}join:{name},{keys}", f"@ l {left} JOIN ({side.sql}) r ON {keys}", "l.n, r.n"
        )

    def group(self, keys=None):
        if keys is None:
            keys = sorted({self.pick("kgw") for _ in range(self.chance.randint(0, 2))} - {None})
        x, y, key = self.pick("kgdfe"), self.pick("kgdfe"), self.pick("kgwd")
        # Those whose last digits may differ end in x, and no later step picks them.
        choices = [("g", "count()", "count(*)")]
        if key:
            choices += [("g", f"count_distinct({key})", f"count(DISTINCT {key})")]
            choices += [(key[-1], f"first({key})", f"arg_min({key}, n)")]
        if x:
            choices += [(x[-1], f"{name}({x})", f"{name}({x})") for name in ("min", "max")]
            choices += [("x", f"{name}({x})", f"{name}({x})") for name in ("sum", "avg", "stddev")]
            choices += [("x", f"quantile({x},{q})", f"quantile_cont({x}::DOUBLE,{q})") for q in QS]
            choices += [("x", f"corr({x},{y})", f"corr({x},{y})")]
        chosen = choices[:1] + self.chance.sample(choices, min(3, len(choices)))
        names = [f"{self.path[0]}{len(self.path)}_{n}{each[0]}" for n, each in enumerate(chosen)]
        named = list(zip(names, chosen, strict=True))
        step = f"by:{','.join(keys)}/" * bool(keys)
        step += "agg:" + ",".join(f"{name}={each[1]}" for name, each in named)
        selected = ",".join(keys + [f"{each[2]} AS {name}" for name, each in named])
        self.columns = keys + names
        self.add(step, f"(SELECT {selected} FROM @ GROUP BY ALL)", ",".join(keys) or "1")

    def sort(self):
        keys = {self.pick("kgwdfe"): self.chance.choice(["", "-"]) for _ in range(2)}
        order = "".join(f"{key} {'DESC' * len(sign)} NULLS LAST," for key, sign in keys.items())
        self.add("sort:" + ",".join(sign + key for key, sign in keys.items()), "@", order + "n")

    def limit(self, step, count, key):
        window = f"PARTITION BY {key}" * bool(key)
        self.add(step, f"@ QUALIFY row_number() OVER ({window} ORDER BY n) <= {count}")

    def top(self):
        self.sort()
        count, key = self.chance.choice([1, 2, 50, 700]), self.chance.choice(["", self.pick("kgw")])
        self.limit(f"head:{count}" + f",by={key}" * bool(key), count, key)

    def distinct(self):
        key = self.pick("kgw")
        self.limit(f"distinct:{key}", 1, key)

    def cut(self):
        self.columns = sorted({self.pick("kgw"), *self.columns[-3:]})
        self.add("cols:" + ",".join(self.columns), "@")


def random_query(chance):
    query = Query(chance, chance.choice("aabc"))
    for _ in range(chance.randint(0, 2)):
        query.join()
    steps = [query.where, query.where, query.group, query.group, query.join]
    for _ in range(chance.randint(1, 3)):
        chance.choice([*steps, query.sort, query.top, query.distinct])()
    query.cut()
    return query


def same(ours, theirs):
    if isinstance(theirs, str):
        return ours == theirs
    if theirs is None or math.isnan(theirs):
        return ours == ""
    return ours != "" and math.isclose(float(ours), theirs, rel_tol=1e-9, abs_tol=1e-9)


def check(tables, query):
    data, database = tables
    made = data.text(query.path)
    ours = parse_csv(made)[1:]
    theirs = database.sql(f"SELECT * EXCLUDE n FROM ({query.sql}) ORDER BY n").fetchall()
    assert len(ours) == len(theirs), query.path
    for mine, other in zip(ours, theirs, strict=True):
        assert all(map(same, mine or [""], other)), (query.path, mine, other)
    for arguments in (CRAMPED, {"env": {"SIFTFS_SIMD": "off"}}):
        is_same = data.text(query.path, **arguments) == made
        assert is_same, (query.path, arguments)
    assert data.text(query.path + "/count", **CRAMPED) == f"{len(ours)}\n", query.path


@pytest.mark.parametrize("seed", range(16))
def test_random_queries_agree(tables, seed):
    check(tables, random_query(random.Random(seed)))


@pytest.mark.parametrize("left", ["", "left"])
def test_a_hot_key_is_joined_in_portions(tables, mount, left):
    query = Query(None, "a")
    query.attach(Query(None, "b"), "ak=bk", left)
    check(tables, query)
    mounted = mount(folders=[tables[0].path], **CRAMPED)
    mounted.cat(f"q/{query.path}/out.csv")
    assert mounted.stats()["bytes_spilled"] > 0


@pytest.mark.parametrize("kind", "kw")
def test_a_swapped_join_partitions(tables, kind):
    query = Query(random.Random(1), "b")
    query.attach(Query(None, "a"), f"b{kind}=a{kind}")
    query.group(["bg"])
    check(tables, query)


@pytest.mark.parametrize("kind, groups", [("k", False), ("w", False), ("k", True)])
def test_a_later_join_filters_the_keys_of_an_earlier_step(tables, kind, groups):
    query, side = Query(random.Random(2), "a"), Query(None, "c")
    query.attach(Query(None, "b"), f"a{kind}=b{kind}")
    if groups:
        query.group([f"a{kind}"])
    side.add("cg<20", "@ WHERE cg<20")
    query.attach(side, f"a{kind}=c{kind}")
    check(tables, query)


def test_the_best_rows_of_each_key(tables):
    query = Query(None, "a")
    query.add("sort:-ad", "@", "ad DESC NULLS LAST, n")
    query.limit("head:5,by=ag", 5, "ag")
    check(tables, query)


@pytest.mark.parametrize("query", ["a.csv/join:b.csv,v", "b.csv/join:a.csv,v/count"])
def test_a_partitioned_join_refuses_a_match_by_value_alone(data, query):
    data.write("a.csv", "v\n" + "".join(f"{n}.5\n" for n in range(30000)))
    data.write("b.csv", "v\n" + "".join(f"{n}.5{'0' * (n == 7000)}\n" for n in range(12000)))
    message = data.failure(query, **CRAMPED)
    assert "7000.5" in message and message == data.failure(query)


def test_quantiles_of_more_values_than_fit(tables):
    query = Query(None, "a")
    calls = {f"{name}{n}": (f"a{name}", q) for name in "gdfe" for n, q in enumerate(QS)}
    query.columns = list(calls)
    ours = ",".join(f"{name}=quantile({x},{q})" for name, (x, q) in calls.items())
    theirs = ",".join(f"quantile_cont({x}::DOUBLE,{q}) {name}" for name, (x, q) in calls.items())
    query.add(f"agg:{ours}", f"(SELECT {theirs} FROM @)", "1")
    check(tables, query)


@pytest.mark.parametrize("keys", ["", "by:g=floor(ag)/", "ag<6/by:aw/"])
def test_shuffling_changes_no_aggregate(tables, data, keys):
    names = ("sum", "avg", "stddev", "median", "min", "max", "count_distinct")
    calls = [f"{name}({x})" for name in names for x in ("ad", "af", "ae")]
    query = f"a.csv/{keys}agg:{','.join(calls)},corr(ad,af),corr(ae,ak)"
    header, *lines = (tables[0].path / "a.csv").read_text().splitlines(keepends=True)
    random.Random(2).shuffle(lines)
    data.write("a.csv", header + "".join(lines))
    assert data.rows(query, **CRAMPED) == tables[0].rows(query)


@pytest.mark.parametrize("seed", range(2))
def test_count_is_the_number_of_rows_although_some_are_bad(data, seed):
    chance = random.Random(seed)
    cells = ["1", "2", "3", "0", "null", '"x"', '"NA"']
    lines = [f'{{"k":{n % 9},"v":{chance.choice(cells)},"a":{{"b":{n % 2}}}}}' for n in range(6000)]
    data.write("a.jsonl", "\n".join([*lines, "{broken", '{"k":1,"v":2,"a.b":1}']) + "\n")
    data.write("b.csv", "k,w\n1,5\n2,x\n2,6,7\n3,0\n3,4\n")
    steps = ["set:x=6 div v", "v>1", "a.b=1", "sort:v+1", "head:900", "distinct:k,v", "set:y=v*2"]
    steps += ["head:3,by=k", "sort:-k/head:50", "leftjoin:(b.csv%2Fread:bad=skip),k"]
    steps += ["join:(b.csv%2Fread:bad=skip%2Fset:z=1 div w),k"]
    ends = ["cols:k,u=1", "cols:k,u=v+1", "by:k/agg:sum(v)", "by:a.b", "set:u=1"]
    for _ in range(8):
        query = "/".join(["a.jsonl/read:bad=skip", *chance.sample(steps, 2), chance.choice(ends)])
        assert int(data.text(query + "/count")) == len(data.rows(query)), query
