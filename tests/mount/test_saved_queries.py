""".sift files, and the top-level error."""

import pytest
from harness import run
from job_harness import Job

ERRORS = '# by host\nlogs.csv\n\nstatus>=500\nset:half=ms/2\npath~"^/api/%2F?"\n'


@pytest.fixture(autouse=True)
def logs(data):
    data.write("logs.csv", "host,status,ms,path\na,500,3,/api/%2F\nb,200,4,/\na,503,8,/api/%2\n")
    data.write("reports/errors.sift", ERRORS)


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n")])
def test_it_is_a_source(data, start, end):
    data.write("reports/errors.sift", start + ERRORS.replace("\n", end))
    assert data.rows("reports/errors.sift/by:host/agg:sum(half)") == [["a", "5.5"]]
    assert data.text("logs.csv/semijoin:(reports%2Ferrors.sift),host/count") == "2\n"


def test_its_source_is_sought_beside_it_first(data):
    data.write("reports/logs.csv", "host,status,ms,path\nc,500,2,/api/%2\n")
    data.write("top.sift", "reports/errors.sift\ncols:host\n")
    assert data.text("top.sift") == "host\nc\n"
    assert data.text("reports/read:format=text/count") == "2\n"


def test_an_edit_shows_at_once(data, mount):
    mounted = mount()
    assert mounted.cat("q/reports/errors.sift/count") == "2\n"
    data.write("reports/errors.sift", "logs.csv\nstatus=200\n")
    assert mounted.cat("q/reports/errors.sift/count") == "1\n"


@pytest.mark.parametrize(
    "text, message",
    [
        ("logs.csv\n# note\n\nstatuss>1\n", 'a.sift:4: no column "statuss"'),
        ("logs.csv\nms>>1\n", "a.sift:2: in"),
        ("log.csv\n", 'a.sift:1: no input "log.csv"'),
        ("# nothing\n", "a.sift is empty"),
        ("logs.csv\njoin:b.sift,host\n", "a.sift reads itself"),
        ("logs.csv\n" + "#\n" * 40000, "limit of 64 KiB"),
        (b"logs.csv\nhost='\xe9'\n", "not UTF-8"),
    ],
    ids=range(7),
)
def test_errors(data, text, message):
    data.write("a.sift", text)
    data.write("b.sift", "a.sift\n")
    assert message in data.failure("a.sift")


def test_a_job_takes_the_same_form(data, mount):
    mounted = mount()
    steps = "".join(f"    {line}\n" for line in ERRORS.splitlines())
    job = Job(mounted, f"[own]\nquery =\n{steps}[saved]\nquery = reports/errors.sift\n")
    job.succeed()
    assert mounted.cat("q/@j.own/out.csv") == data.text("reports/errors.sift")
    data.write("reports/errors.sift", "logs.csv\nhead:1\ncols:host\n")
    assert mounted.cat("q/@j.saved/out.csv") == "host\na\n"


@pytest.mark.parametrize(
    "path, message",
    [
        ("log.csv/count", 'q/log.csv: no input or step "log.csv" in q/; did you mean "logs.csv"?'),
        ("logs.csv/set:x=ms/1024/out.csv", "write div to divide"),
        ("logs.csv/ms is null/count", "write missing(x)"),
        ("logs.csv/ms>1/out.cvs", 'did you mean "out.csv"?'),
        ("logs.csv/mss>1/count", 'q/logs.csv/mss>1/count: no column "mss"'),
    ],
)
def test_the_top_level_error_says_why(mount, path, message):
    mounted = mount()
    assert mounted.cat("error") == ""
    mounted.failure(f"q/{path}")
    run("stat", mounted.root / "q/.git", mounted.root / "q/logs.csv/ms>1/.hidden", check=False)
    assert message in mounted.cat("error") and message in mounted.cat("errors")
    assert mounted.cat("error").count("\n") == 1
