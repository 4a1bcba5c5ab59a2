"""What the comparison with DuckDB leaves out of windows and reshaping: errors, edges and spills."""

import random

import pytest
from harness import TINY_SPLITS

SAMPLES = "ts,host,cpu\n" + "".join(
    f"2026-01-05T10:0{minute}:00Z,{host},{cpu}\n"
    for minute, host, cpu in [(0, "a", 10), (0, "b", 5), (1, "a", ""), (4, "a", 50), (3, "b", 7)]
)


@pytest.fixture
def ask(data):
    data.write("s.csv", SAMPLES)
    return lambda steps: " ".join(data.text(f"s.csv/{steps}").split())


@pytest.mark.parametrize(
    "steps, shown",
    [
        ("over:host/set:r=cpu-prev(carry(cpu))/cols:r", 'r "" "" "" 40 2'),
        ("set:a=row(),b=running(sum(a))/cols:b", "b 1 3 6 10 15"),
        ("cpu>6/set:share=cpu div max(cpu)/cols:share", "share 0.2 1 0.14"),
        ("over:host/set:m=moving(sum(cpu),4m,ts)/cols:m", "m 10 5 10 50 12"),
        ("set:r=rank(-ts)/head:2/cols:r", "r 4 4"),
        ("rename:load=cpu,cpu=host/head:1/drop:ts", "cpu,load a,10"),
        (
            "by:host/agg:n=count(),twice=n*2,all=list(cpu)",
            'host,n,twice,all a,3,6,"[10,50]" b,2,4,"[5,7]"',
        ),
        ("cols:m=minute(ts),host,cpu/pivot:host,cpu", "m,a,b 0,10,5 1,, 3,,7 4,50,"),
        ("host=b/fill:ts,1m/cols:minute(ts),cpu/count", "4"),
        ("set:gb==cpu*2/by:h==host/agg:n==sum(gb)/head:1,by==h", "h,n a,120 b,24"),
        ("read:sep==comma/join:s.csv,host==host/count", "13"),
        ("cols:cpu==10/head:2/agg:count()", "count 2"),
    ],
)
def test_results(ask, steps, shown):
    assert ask(steps) == shown


@pytest.mark.parametrize(
    "steps, message",
    [
        ("set:m=moving(avg(cpu),5m,ts)", "s.csv:6: ts goes backwards"),
        ("set:m=moving(avg(cpu),5m)", "a duration and then the column of times"),
        ("set:m=running(cpu)", "needs an aggregate"),
        ("set:p=prev(cpu,0)", "a number of rows from 1"),
        ("set:p=lag(cpu)", 'no function "lag"; write prev(x)'),
        ("prev(cpu)>1", "set:"),
        ("over:host/sort:cpu", "set:"),
        ("over:host/set:x=cpu+1", "does nothing"),
        ("cols:host,k=1,cpu/pivot:host,cpu", "combine them first, with by:"),
        ("asofjoin:s.csv,host", "only times or only numbers"),
        ("fill:ts,5", "with a duration"),
        ("rename:host=cpu", '"host"'),
        ("set:x=sqrt(0-cpu)", "s.csv:2: sqrt(0-cpu) has no value for -10"),
        ("set:x=least(cpu,host)", "where a number is needed"),
    ],
)
def test_errors(data, ask, steps, message):
    assert message in data.failure(f"s.csv/{steps}")


def test_an_infinity_leaves_a_moving_sum(data):
    data.write("a.csv", "x\n1e0\ninf\n2e0\n3e0\n1e300\n4e0\n5e0\n")
    sums = [float(sum) for _, sum in data.rows("a.csv/set:s=moving(sum(x),2)")]
    assert sums == [1, float("inf"), float("inf"), 5, 1e300, 1e300, 9]


@pytest.mark.parametrize("before", ["", "sort:n/"])
def test_a_sample_is_uniform_ordered_and_always_the_same(data, before):
    data.write("a.csv", "n\n" + "".join(f"{n}\n" for n in range(20000)))
    query = f"a.csv/{before}sample:2000"
    numbers = [int(n) for (n,) in data.rows(query)]
    assert numbers == sorted(set(numbers)) and len(numbers) == 2000
    assert all(150 < sum(n // 2000 == tenth for n in numbers) < 250 for tenth in range(10))
    assert all(150 < sum(n % 10 == digit for n in numbers) < 250 for digit in range(10))
    assert data.text(query, env=TINY_SPLITS, options="threads=3") == data.text(query)
    assert data.text(f"a.csv/{before}sample:30000/count") == "20000\n"


def test_a_column_is_read_twice_after_a_window(data):
    data.write("a.csv", "k,d\n" + "".join(f"{n % 3},{n}.5\n" for n in range(5000)))
    for step in ["set:p=prev(k)/!missing(p) || d<1", "asofjoin:a.csv,k,d"]:
        assert data.text(f"a.csv/d<3000/{step}/d<3000/agg:s=sum(d)") == "s\n4500000.0\n"


@pytest.mark.parametrize(
    "steps",
    [
        "over:k/set:p=prev(pad),r=rank(-x),s=sum(x),m=moving(max(x),5),q=next(x)",
        "set:r=dense_rank(x),m=median(x),c=count_distinct(pad),s=running(sum(x))",
        "asofjoin:a.csv,k,x",
        "fulljoin:(a.csv%2Fx>500000),pad",
        "antijoin:(a.csv%2Fx>500000),pad",
        "union:a.csv",
        "cols:pad,k=k mod 3,x/pivot:k,x",
        "cols:t=time(x,'s'),k=k mod 2,pad/fill:t,10s,k",
        "tail:90000",
    ],
)
def test_spilling_changes_nothing(data, mount, steps):
    chance = random.Random(1)
    rows = (f"{chance.randrange(5000)},{chance.randrange(10**6)},{n:0120}\n" for n in range(100000))
    data.write("a.csv", "k,x,pad\n" + "".join(rows))
    mounted = mount("memory=16M")
    assert mounted.cat(f"q/a.csv/{steps}/out.csv") == data.text(f"a.csv/{steps}")
    assert mounted.stats()["bytes_spilled"] > 1 << 20
