"""Windows, reshaping, the further joins and the further functions, each beside its SQL."""

from query_pairs import RIGHT, Pair

# {x} and {y} are numbers, {v} is anything, and {o} is where SQL orders the rows.
AGGREGATES = {
    "count()": "count(*)",
    **{f"{name}({{x}})": f"{name}({{x}})" for name in ("count", "sum", "avg", "stddev")},
    **{f"{name}({{v}})": f"{name}({{v}})" for name in ("min", "max")},
    "var({x})": "var_samp({x})",
    "corr({x},{y})": "corr({x},{y})",
    "sum({x}>0)": "sum(({x}>0)::INT)",
    "avg({x}>0)": "avg(({x}>0)::INT)",
    "count_distinct({v})": "count(DISTINCT {v})",
    "median({x})": "median({x}::DOUBLE)",
    "quantile({x},0.9)": "quantile_cont({x}::DOUBLE,0.9)",
    "first({v})": 'arg_min({v},"at")',
    "last({v})": 'arg_max({v},"at")',
    "arg_min({v},{x})": 'arg_min({v},{x}*1000000+"at"/1e3)',
    "arg_max({v},{x})": 'arg_max({v},{x}*1000000-"at"/1e3)',
    "list({x})": "list({x} {o}) FILTER ({x} IS NOT NULL)",
}
NEIGHBOURS = {
    "prev({v})": "lag({v})",
    "prev({v},3)": "lag({v},3)",
    "next({v})": "lead({v})",
    "next({v},2)": "lead({v},2)",
    "row()": "row_number()",
    "carry({v})": "last_value({v} IGNORE NULLS)",
}
FUNCTIONS = {
    "sqrt(abs({x}))": "sqrt(abs({x}))",
    "exp({x} div 500)": "exp({x}/500)",
    "ln(abs({x})+1)": "ln(abs({x})+1)",
    "log10(abs({x})+0.5)": "log10(abs({x})+0.5)",
    "pow({x},2)": "pow({x},2)",
    "least({x},{y},7)": "least({x},{y},7)",
    "greatest({x},{y})": "greatest({x},{y})",
    "least(k,s)": "least(k,s)",
    "minute(t)": "minute(t)",
    "weekday(t)": "isodow(t)",
    'format_time(t,"%d.%m. %H:%M")': "strftime(t,'%d.%m. %H:%M')",
    "trunc(t,5m)": "time_bucket(INTERVAL 5 MINUTE,t)",
    "trunc(t,2h)": "time_bucket(INTERVAL 2 HOUR,t)",
    "t+90s": "t+INTERVAL 90 SECOND",
    "t-1w": "t-INTERVAL 1 WEEK",
    "if(t-time('2026-01-01')>2d,1,0)": "coalesce(t>'2026-01-03',false)::INT",
}
ORDER = 'ORDER BY "at"'


class AnalysisPair(Pair):
    TIMED = {"ck": "text", "ct": "time", "cv": "whole"}
    FAMILIES = {
        **dict.fromkeys(["whole", "running", "moving", "timed", "grouped"], len(AGGREGATES)),
        "neighbour": len(NEIGHBOURS),
        "rank": 6,
        "function": len(FUNCTIONS),
        "joined": 15,
        "reshaped": 15,
    }

    def __init__(self, chance, database):
        super().__init__(chance)
        self.database, self.is_open = database, True

    def surround(self, most):
        for _ in range(self.chance.randint(0, most)):
            self.chance.choice([self.loose_filter, self.set, self.sort, self.lagged])()

    def loose_filter(self):
        name = self.pick("whole", "number")
        self.add(f"{name}<300", f"SELECT * FROM @ WHERE {name}<300")

    def lagged(self):
        self.neighbour(self.chance.randrange(len(NEIGHBOURS)))

    def pick(self, *kinds):
        return super().pick(*kinds or ("text", "whole", "number", "time"))

    def variant(self, table, number, order=""):
        numbers = [self.pick("whole", "number") for _ in "xy"]
        names = dict(zip("xy", numbers, strict=True), v=self.pick("whole", "text"), o=order)
        return [each.format(**names) for each in list(table.items())[number]]

    def define(self, ours, theirs, over=""):
        name = f"x{len(self.columns)}"
        self.columns[name] = "other"
        self.add(f"{over}set:{name}={ours}", f"SELECT *, {theirs} AS {name} FROM @")

    def parts(self):
        keys = ",".join({self.pick("text", "whole"): 0 for _ in range(self.chance.randint(0, 2))})
        return (f"over:{keys}/", f"PARTITION BY {keys}") if keys else ("", "")

    def aggregate_over(self, number, wrapper, frame):
        (ours, theirs), (over, partition) = self.variant(AGGREGATES, number), self.parts()
        theirs = f"{theirs} OVER ({partition} {ORDER} {frame})"
        self.define(wrapper.format(ours), without_nan(ours, theirs), over)

    def whole(self, number):
        self.aggregate_over(
            number, "{}", "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
        )

    def running(self, number):
        self.aggregate_over(number, "running({})", "ROWS UNBOUNDED PRECEDING")

    def moving(self, number):
        width = self.chance.choice([1, 2, 7, 50])
        self.aggregate_over(number, f"moving({{}},{width})", f"ROWS {width - 1} PRECEDING")

    def timed(self, number):
        """A join says "the rows so far", which a frame of SQL's cannot where times tie."""
        self.add("!missing(t)", "SELECT * FROM @ WHERE t IS NOT NULL")
        self.renumber("sort:t", 't,"at"')
        (ours, theirs), hours = self.variant(AGGREGATES, number, ORDER), self.chance.choice([1, 9])
        frames = f"""(SELECT {theirs} FROM (SELECT * FROM {{rows}} i WHERE i."at" <= o."at" AND
            i.g IS NOT DISTINCT FROM o.g AND i.t > o.t - INTERVAL {hours} HOUR))"""
        name = f"x{len(self.columns)}"
        self.columns[name] = "other"
        self.add(
            f"over:g/set:{name}=moving({ours},{hours}h,t)",
            f"SELECT *, {without_nan(ours, frames.format(rows='@'))} AS {name} FROM @ o",
        )

    def grouped(self, number):
        ours, theirs = self.variant(AGGREGATES, number, ORDER)
        self.columns, self.is_open = dict.fromkeys(["g", "a", "b", "c"]), False
        groups = (
            f"SELECT g, {without_nan(ours, theirs)} AS a, count(*) AS b, b*2 AS c FROM @ GROUP BY g"
        )
        self.renumber(f"by:g/agg:a={ours},b=count(),c=b*2", "g NULLS LAST", f"({groups})")

    def neighbour(self, number):
        (ours, theirs), (over, partition) = self.variant(NEIGHBOURS, number), self.parts()
        self.define(ours, f"{theirs} OVER ({partition} {ORDER})", over)

    def rank(self, number):
        function, sign = ["rank", "dense_rank"][number % 2], self.chance.choice(["", "-"])
        key, (over, partition) = self.pick(), self.parts()
        order = f"ORDER BY {key} {'DESC' * len(sign)} NULLS LAST"
        theirs = f"if({key} IS NULL, NULL, {function}() OVER ({partition} {order}))"
        self.define(f"{function}({sign}{key})", theirs, over)

    def function(self, number):
        self.define(*self.variant(FUNCTIONS, number))

    def joined(self, number):
        kind = ["semi", "anti", "full", "cross", "asof"][number // 3]
        keys = self.chance.choice([["k=rk"], ["g=rg"], ["k=rk", "g=rg"]])
        step, condition = f"{kind}join:b.csv,{','.join(keys)}", " AND ".join(keys)
        if kind in ("semi", "anti"):
            self.renumber(step, 'l."at"', f"@ l {kind} JOIN b ON {condition}")
        elif kind == "asof":
            self.columns |= self.TIMED
            ours, theirs = self.chance.choice([("", ""), ("k=ck,", "k=ck AND")])
            latest = (
                f"""(FROM c QUALIFY "at" = max("at") OVER (PARTITION BY {"ck," * bool(ours)} ct))"""
            )
            timed = f"(FROM {latest} WHERE ct IS NOT NULL)"
            source = f"@ l ASOF LEFT JOIN {timed} c ON {theirs} t >= ct"
            self.renumber(f"asofjoin:c.csv,{ours}t=ct", 'l."at"', source)
        else:
            self.columns |= RIGHT
            step, condition = (step, condition) if kind == "full" else ("crossjoin:b.csv", "true")
            self.renumber(step, 'l."at" NULLS LAST, b."at"', f"@ l FULL JOIN b ON {condition}")

    def reshaped(self, number):
        [self.union, self.pivot, self.unpivot, self.fill, self.tail][number // 3]()

    def union(self):
        self.columns |= {"w": "number"}
        side = 'SELECT rk AS k, rg AS g, w, "at" + 1e6 AS "at" FROM b'
        step = "union:(b.csv%2Frename:k=rk,g==rg)"
        self.renumber(step, '"at"', f"(FROM @ UNION ALL BY NAME {side})")

    def pivot(self):
        self.add("!missing(k)", "SELECT * FROM @ WHERE k IS NOT NULL")
        names = [
            name
            for (name,) in self.database.sql(
                f"SELECT DISTINCT k FROM ({self.sql}) ORDER BY k"
            ).fetchall()
        ]
        cells = "".join(f", sum(d) FILTER (k='{name}') AS p{n}" for n, name in enumerate(names))
        self.columns, self.is_open = (
            dict.fromkeys(["g", *(f"p{n}" for n in range(len(names)))]),
            False,
        )
        self.renumber(
            "by:g,k/agg:v=sum(d)/pivot:k,v", "g NULLS LAST", f"(SELECT g {cells} FROM @ GROUP BY g)"
        )

    def unpivot(self):
        self.columns = {name: kind for name, kind in self.columns.items() if name not in ("n", "d")}
        self.columns |= {"name": "text", "value": "number"}
        source = "(SELECT *, unnest(['n','d']) AS name, unnest([n,d]) AS value FROM @)"
        self.renumber("unpivot:n,d", '"at", name DESC', source)

    def fill(self):
        hours = "SELECT g, date_trunc('hour',t) h, count(*) c FROM @ WHERE t NOTNULL GROUP BY ALL"
        self.columns, self.is_open = dict.fromkeys("ghc"), False
        source = f"""(WITH x AS ({hours}) SELECT y.g, y.h, c FROM (SELECT g,
            unnest(generate_series(min(h), max(h), INTERVAL 1 HOUR)) AS h FROM x GROUP BY g) y
            LEFT JOIN x ON x.g IS NOT DISTINCT FROM y.g AND x.h = y.h)"""
        self.renumber(
            "!missing(t)/by:g,h=trunc(t,1h)/agg:c=count()/fill:h,1h,g", "h, g NULLS LAST", source
        )

    def tail(self):
        count = self.chance.choice([1, 7, 1000])
        self.add(f"tail:{count}", f'SELECT * FROM @ ORDER BY "at" DESC LIMIT {count}')


def without_nan(ours, sql):
    """Of a constant column, DuckDB's correlation is NaN, where ours is missing."""
    return f"nullif({sql}, 'NaN'::DOUBLE)" if ours.startswith("corr") else sql
