"""param.NAME, and {NAME} in a stage."""

import csv
import datetime
import io
import zoneinfo

import pytest
from job_harness import Gate, Job, run_job

AWKWARD = [
    "x/../y",
    "1 || true",
    "$(id)",
    "a' or 'b",
    'a"b',
    "{name}",
    "..",
    "%2F",
    ".*",
    "_x",
    "n",
]
EVENTS = """n,day,at,paid
1,2026-01-05,2026-01-05T10:00:00Z,TRUE
2,2026-02-01,2026-02-01T23:30:00Z,false
"""


def table(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("value", AWKWARD)
def test_a_value_is_never_syntax(loader, value):
    loader.write("t.csv", table([("n", "v"), *enumerate(AWKWARD), (99, "1")]))
    loader.save("""
        param.v = none
        [load]
        query = t.csv/v={v} && v='{v}' && v~"^{v}$" && in(text(v),'{v}')/set:w={v}/cols:n,w
        [named]
        query = @load/join:(t.csv%2Fv={v}),n/cols:n
        out = {v}.csv
        into = lake/{v}/rows.csv
        [back]
        after = named
        query = lake/{v}
        [said]
        query = @load
        pipe = printf 'same\\n%s\\n' "$(test "$SIFTFS_PARAM_V" = "$EXPECTED" && echo yes)"
        """)
    number = str(AWKWARD.index(value))
    assert loader.sent(f"v={value}", env={"EXPECTED": value}) == [[number, value]]
    out = loader.folder / "job/out"
    assert (out / "back.csv").read_text() == f"n\n{number}\n"
    assert (out / "said.csv").read_text() == "same\nyes\n"
    assert len(list(out.iterdir())) == 4 and len(list(loader.lake.glob("*/rows.csv"))) == 1


@pytest.mark.parametrize(
    ("step", "value", "expected"),
    [
        ("n={v}", "2.0", "2"),
        ("n>{v}", "-1", "12"),
        ("n*{v}=4", "2", "2"),
        ("at<={v}", "2026-01-05", "1"),
        ("at={v}", "2026-02", "2"),
        ("at>{v}-1h", "2026-02-02T00:00", "2"),
        ("at>2026-02-02T00:00-{v}", "1h", "2"),
        ("month(at)={v}", "01", "1"),
        ("paid={v}", "true", "1"),
        ("in(paid,{v},'x')", "true", "1"),
        ("head:{v}", "1", "1"),
        ("zone:{v}/day(at)=2", "Asia/Tokyo", "2"),
        ("files:{v}.csv", "t", "12"),
        ("concat({v},n)='+491'", "+49", "1"),
        ("day>'{v}'", "2026-01-x", "2"),
    ],
)
def test_a_value_reads_as_if_it_were_typed(loader, step, value, expected):
    loader.write("t.csv", EVENTS)
    loader.save(f"param.v = {value}\n[load]\nquery = t.csv/{step}/cols:n\n")
    assert "".join(n for (n,) in loader.sent()) == expected


@pytest.mark.parametrize(
    ("header", "query", "values", "message"),
    [
        ("", "t.csv", ["v=1"], 'no parameter "v"'),
        ("param.v = 1", "t.csv", ["v=1", "v=2"], "given twice"),
        ("param.v = 1", "t.csv", ["v"], "expected NAME=value"),
        ("param.v = 1", "t.csv/n={w}", [], "job's param.NAME"),
        ("param.v = 1", "t.csv/n>{v}", ["v=0 || true"], "no number or time"),
        ("param.v = 1", "t.csv/{v}", ["v=n>1"], "no input or step"),
        ("param.v = 1", "{v}", ["v=t.csv/n>1"], "no input or step"),
        ("param.v = 1", "t.csv/head:{v}", ["v=1,by=n"], "a number of rows"),
        ("param.v = 1", "files:{v}", ["v=*"], "no data file"),
        ("param.v = (n+1)", "t.csv", [], 'test.ini:1: no column "n"'),
        ("param.v = (1 div 0)", "t.csv", [], "zero"),
        ("param.v = (count())", "t.csv", [], "aggregate"),
        ("param.name = 1", "t.csv", [], "cannot name a parameter"),
        ("param.v = 1\nparam.V = 2", "t.csv", [], "line 1 already sets"),
        ("zone = Mars/Base", "t.csv", [], "test.ini:1:"),
        ("shedule = 5m", "t.csv", [], 'did you mean "schedule"'),
        ("", "t.csv\nparam.v = 1", [], "before the first [stage]"),
    ],
)
def test_refusals(data, header, query, values, message):
    data.write("t.csv", EVENTS)
    done = run_job(data, f"{header}\n[a]\nquery = {query}\n", values=values, check=False)
    assert done.returncode == 1 and message in done.stderr.decode()


def test_an_expression_is_computed_in_the_jobs_zone(data, mount):
    data.write("t.csv", EVENTS)
    zone = zoneinfo.ZoneInfo("Pacific/Kiritimati")
    header = f"zone = {zone}\nparam.back = 7d\nparam.since = (today()-{{back}})\n"
    job = Job(mount(), header + "[a]\nquery = t.csv/head:1/cols:since={since}\n")
    days = [datetime.datetime.now(zone).date()]
    job.succeed()
    days.append(datetime.datetime.now(zone).date())
    since = job.status()["params"]["since"]
    assert since in [str(day - datetime.timedelta(7)) for day in days]
    assert job.read("out/a.csv") == f"since\n{since}\n"


def test_values_decide_what_runs_again_and_what_a_read_gets(data, mount):
    data.write("t.csv", EVENTS)
    text = "param.n = 1\nparam.note =\n[a]\nquery = t.csv/n={n}/cols:n\n[b]\nquery = t.csv\n"
    job = Job(mounted := mount(), text)
    assert job.read("out/a.csv") == "n\n1\n"
    job.save(text.replace("n = 1", "n = 3"))
    assert job.read("out/a.csv") == "n\n"
    assert job.succeed("start n=2 note=1 || true") == {"a", "b"}
    assert job.status()["params"] == {"n": "2", "note": "1 || true"}
    mounted.close()
    job = Job(mount())
    assert job.read("out/a.csv") == "n\n2\n"
    assert job.succeed("start note='x=1 ''y'' ' n=2") == set()
    assert job.runs()[-1]["params"] == "n=2 note='x=1 ''y'' '"
    assert job.succeed() == {"a"} and job.read("out/a.csv") == "n\n"
    assert job.stages()["a"]["reason"] == "its definition or a parameter changed"
    assert 'no parameter "m"' in job.refusal("start m=1")
    assert "expected NAME=value" in job.refusal("start 5")
    assert "Input/output error" in job.failure("wait")


def test_a_resumed_run_keeps_its_values(data, mount, tmp_path):
    data.write("t.csv", EVENTS)
    gate = Gate(tmp_path / "gate")
    text = f"""
        param.at = (now())
        param.n = 1
        [a]
        query = t.csv/n={{n}}/cols:n
        map = {gate.command}; cat
        """
    job = Job(mounted := mount(), text)
    job.start("start n=2")
    gate.await_command()
    first = job.status()["params"]
    mounted.kill()
    job = Job(mount())
    job.start()
    job.start("kill")
    assert job.status()["params"] == first
    job.start("start n=3")
    job.start("kill")
    other = job.status()["params"]
    assert other["n"] == "3" and other["at"] != first["at"]
    gate.open()
    job.succeed()
    assert job.status()["params"] == other
    job.succeed()
    assert job.status()["params"]["n"] == "1"


def test_another_interval_does_not_reuse_cached_groups(loader):
    loader.write("t.csv", "at\n" + "2026-01-05T10:07:00Z\n" * 600_000)
    loader.leave_alone("t.csv")
    loader.save("param.v = 1h\n[load]\nquery = t.csv/by:start=trunc(at,{v})/cols:start\n")
    options = f"cache={loader.folder}/cache"
    assert loader.sent("v=1h", options=options) == [["2026-01-05T10:00:00Z"]]
    assert loader.sent("v=5m", options=options) == [["2026-01-05T10:05:00Z"]]
