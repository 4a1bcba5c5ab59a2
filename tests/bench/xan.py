"""The questions that xan can answer, as shell pipelines. $P is its option for parallel work."""

import os
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

from question import Question

FOLDER = Path(__file__).resolve().parents[2] / "build/xan/bin"


def grouped(keys: str, aggregates: str, sort: str = "", first: str = "") -> str:
    """`sort` holds the options of the sort by key, and `first` what each chunk goes through."""
    command = f"xan p groupby $P {keys} '{aggregates}' {{t}}" + (f' -P "{first}"' if first else "")
    return f"{command} | xan sort -p {sort} {keys}" if sort else command


def each_chunk(steps: str) -> str:
    return f'xan p cat $P -P "{steps}" {{t}}'


def sums(columns: str, function: str = "sum") -> str:
    return ", ".join(f"{function}({name}) as {function}_{name}" for name in columns.split())


COUNT = "count() as count"
BY_HOST = grouped("host", f"{COUNT}, avg(cpu) as avg_cpu, max(mem) as max_mem", "-s")

COMMANDS = {
    "filter": each_chunk("search -Z -e -s ip 192.168.0.12 | filter 'cpu > 50'"),
    "half": each_chunk("filter 'cpu > 50'"),
    **dict.fromkeys(["group", "200-columns", "all-quoted", "crlf", "non-ascii", "gzip"], BY_HOST),
    "small-files": BY_HOST.replace("{t}", "{t}/*.csv"),
    "many-groups": grouped("user_id", f"{COUNT}, {sums('mem')}", "-Ns"),
    "top": "xan top $P -T user_id {t} | xan sort -s ts | xan sort -RNs user_id | xan slice -l 10",
    "sort": "xan sort -p -Ns user_id {t}",
    "groupby-1": grouped("id1", sums("v1"), "-s"),
    "groupby-2": grouped("id1,id2", sums("v1"), "-s"),
    "groupby-3": grouped("id3", f"{sums('v1')}, {sums('v3', 'avg')}", "-s"),
    "groupby-4": grouped("id4", sums("v1 v2 v3", "avg"), "-Ns"),
    "groupby-5": grouped("id6", sums("v1 v2 v3"), "-Ns"),
    "groupby-6": grouped(
        "id4,id5", "median(v3) as median_v3, stddev_sample(v3) as stddev_v3", "-Ns"
    ),
    "groupby-7": grouped("id3", "max(v1) as a, min(v2) as b", "-s")
    + " | xan select -e 'id3, a - b as spread'",
    "groupby-8": "xan top -l 2 -g id6 v3 {t} | xan select id6,v3",
    "groupby-9": grouped("id2,id4", "correlation(v1, v2) as r")
    + " | xan select -e 'id2, id4, r * r as r2' | xan sort -Ns id4 | xan sort -s id2",
    "join-1": "xan join -D right id1 {t} {small} | xan rename -s 'id4[1]' id4_2",
    "tpch-6": "xan p agg $P 'sum(l_extendedprice * l_discount) as revenue' {t} -P "
    '"search -Z -s l_shipdate 1994- | '
    "filter 'l_discount >= 0.05 && l_discount <= 0.07 && l_quantity < 24'\"",
    "time-range": each_chunk("search -Z -r -s ts '^2026-02-1(0T(0[6-9]|[12])|1|2T(0|1[0-7]))'"),
    "long-floats": grouped(
        "sensor", "avg(x) as avg_x, stddev_sample(y) as stddev_y, min(z) as min_z, sum(z) as sum_z"
    )
    + " | xan sort -s sensor",
    "float-ratio": each_chunk("filter 'x > 0' | select -e 'sensor, y / (1 - z) as ratio'"),
    "regex-filter": each_chunk("search -Z -r -s email '^[a-m][a-z]+[.][a-z]+7[0-9]@(corp|uni)'"),
    "word-count": "xan freq $P -A -N -s note --sep ' ' {t} | xan select value,count "
    "| xan rename word,count | xan sort -s word",
    "distinct-count": grouped("country", "cardinality(visitor) as visitors", "-s"),
    "distinct-rows": "xan select country,url {t} | xan dedup",
    "text-keys": grouped("visitor", f"{COUNT}, {sums('price')}", "-s"),
    "sort-text": "xan sort -p -s name {t}",
    "2000-rows": "xan run \"filter 'quantity > 2' | groupby country "
    f"'{COUNT}, {sums('price')}' | sort -s country\" {{t}}",
    "to-csv": "xan fmt {t}",
    "to-tsv": "xan fmt --tabs {t}",
    "to-jsonl": "xan to jsonl {t}",
    # The trips, in any shape.
    "count": "echo count; xan count $P {t}",
    "search": each_chunk("search -Z -s note 'lost one' | filter 'fare && fare > 50'"),
    "export": each_chunk("search -Z -e -s paid app") + " | xan to jsonl --nulls",
    "totals": grouped("zone,paid", f"{COUNT}, {sums('fare')}, {sums('miles', 'avg')}"),
    "riders": grouped("rider", f"{COUNT}, {sums('fare', 'max')}"),
    "spread": grouped("zone", "median(fare) as mid, cardinality(rider) as riders"),
    "pairs": each_chunk("select driver,paid | dedup") + " | xan dedup",
    "named": "xan select id,rider,driver,fare {t} | xan join --left driver - {drivers} "
    "| xan select id,rider,called,fare",
    "longest": "xan top -l 3 -g zone miles {t} | xan select zone,miles",
}


def command_for(question: Question) -> str:
    """Empty if there is none."""
    return COMMANDS.get(question.name.partition("@")[0], "")


def version() -> str:
    return subprocess.check_output([FOLDER / "xan", "--version"], text=True).strip()


def query(question: Question, folder: Path, threads: int) -> Callable[[Path], object]:
    """The shell's start is timed too."""
    command = question.fill(command_for(question), folder, lambda path: shlex.quote(str(path)))
    env = {**os.environ, "PATH": f"{FOLDER}:{os.environ['PATH']}", "P": f"-t {threads}"}

    def run(output: Path) -> None:
        with output.open("wb") as stream:
            subprocess.run(["sh", "-c", command], stdout=stream, env=env, check=True)

    return run
