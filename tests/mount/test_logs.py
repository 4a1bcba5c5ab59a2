"""The logs of web servers and of the system, logfmt, and records of several lines."""

import json
import random

import pytest
from harness import TINY_SPLITS


def records(data, query):
    rows = json.loads(data.text(f"{query}/out.json"))
    assert json.loads(data.text(f"{query}/out.json", env=TINY_SPLITS)) == rows
    return rows


def fields(data, text, settings):
    data.write("a.log", text)
    rows = data.rows(f"read:{settings}")
    assert data.rows(f"read:{settings}", env=TINY_SPLITS) == rows
    return ["|".join(row) for row in rows]


TS = "05/Jan/2026:10:00:00 +0100"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            f'::1 - ada [{TS}] "GET /a?b=1 HTTP/1.1" 200 5',
            f"::1|ada|{TS}|GET|/a?b=1|HTTP/1.1|200|5||",
        ),
        (
            f'h - - [{TS}] "POST /a b HTTP/2" 304 - "-" "x (y; z)"',
            f"h||{TS}|POST|/a b|HTTP/2|304|||x (y; z)",
        ),
        (
            f'h - A B [{TS}] "GET /" 200 0 "http://r/" "é" "10.0.0.1"',
            f"h|A B|{TS}|GET|/||200|0|http://r/|é",
        ),
        (f'h - - [{TS}] "-" 408 - "-" "-"', f"h||{TS}||||408|||"),
        (
            f'h - - [{TS}] "\\x16\\x03" 400 9 "" "a \\"b\\" \\\\"',
            f'h||{TS}||\\x16\\x03||400|9||a "b" \\',
        ),
        (f'h - - [{TS}] "GET / HTTP/1.0" 200 1 0.004', f"h||{TS}|GET|/|HTTP/1.0|200|1||"),
    ],
)
def test_access_logs(data, line, expected):
    assert fields(data, f"{line}\r\n\n{line}\n" * 3, "format=clf") == [expected] * 6
    assert (
        data.text("read:format=clf/head:0")
        == "ip,user,ts,method,path,protocol,status,bytes,referer,agent\n"
    )
    assert data.rows("read:format=clf/agg:min(hour(ts))") == [["9"]]


@pytest.mark.parametrize(
    "line",
    [
        f'site:80 h - - [{TS}] "GET / HTTP/1.1" 200 5',
        f'h - - [{TS}] "GET / HTTP/1.1" 200',
        f'h - - [{TS}] "GET / HTTP/1.1" ok 5',
        f'h - - [{TS}] "GET / HTTP/1.1" 200 5 "r" "cut',
        f'h - - [{TS}] "GET /\\"',
        "restarting",
    ],
)
def test_a_line_that_is_no_access_is_a_fault(data, line):
    data.write("a.log", f'h - - [{TS}] "GET / HTTP/1.1" 200 5\n' * 2 + line + "\n")
    assert "a.log:3: the line" in data.failure("read:format=clf/count")
    assert data.rows("read:format=clf,bad=skip/rejects.csv")[0][3] == line


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Mar  3 08:00:01 gw sshd[41]: bad key: x", "Mar  3 08:00:01|gw|sshd|41|bad key: x"),
        ("Mar 13 08:00:01 gw kernel: [ 1.5] up", "Mar 13 08:00:01|gw|kernel||[ 1.5] up"),
        ("<13>Mar 13 08:00:01 gw postfix/smtp[7]:", "Mar 13 08:00:01|gw|postfix/smtp|7|"),
        ("Mar 13 08:00:01 gw last message repeated", "Mar 13 08:00:01|gw|||last message repeated"),
        (
            "2026-03-13T08:00:01.5+01:00 gw cron[2]: ran",
            "2026-03-13T08:00:01.5+01:00|gw|cron|2|ran",
        ),
        ("<34>1 2026-03-13T08:00:01Z gw su - - - failed", "2026-03-13T08:00:01Z|gw|su||failed"),
    ],
)
def test_syslog(data, line, expected):
    assert fields(data, f"{line}\n" * 5, "format=syslog") == [expected] * 5
    assert data.rows("read:format=syslog,year=2026/agg:max(month(ts))") == [["3"]]


def test_logfmt(data):
    data.write(
        "a.log",
        'at=info msg="said \\"x=1\\"\\n" ms=12\nms=3.5  cached at=warn '
        'e= s=""\nat=x url=/?a=b raw="\\x1b"\n',
    )
    absent = dict.fromkeys(["at", "msg", "ms", "cached", "e", "s", "url", "raw"])
    assert records(data, "read:format=logfmt") == [
        absent | {"at": "info", "msg": 'said "x=1"\n', "ms": 12},
        absent | {"at": "warn", "ms": 3.5, "cached": True, "s": ""},
        absent | {"at": "x", "url": "/?a=b", "raw": "\\x1b"},
    ]


def test_a_key_that_only_the_last_line_has_is_a_column(data):
    data.write("a.log", "at=info ms=1\n" * 40_000 + "at=error cause=disk\n")
    assert data.rows("read:format=logfmt/cause=disk") == [["error", "", "disk"]]


@pytest.mark.parametrize("line", ["panic: x=1", 'a="open', 'a="x"y', "a=1 and then.", "a=1 a=2"])
def test_a_line_that_is_no_logfmt_is_a_fault(data, line):
    data.write("a.log", f"a=1\na=2\n{line}\n")
    assert "a.log:3: " in data.failure("read:format=logfmt")


WAYS = {
    "match:^(?<n>\\d+) (?<msg>.*)": ("{n} {msg}", "msg"),
    "read:format=syslog": ("Mar  3 08:00:01 gw app[{n}]: {msg}", "message"),
    "read:format=logfmt": ("n={n} msg={msg}", "msg"),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_that_do_not_fit_continue_the_record(data, way, end):
    chance = random.Random(2)
    form, column = WAYS[way]
    more = ["  at a.b(C.java:1)", "Cause: é", "", "x" * 300]
    messages = [
        "\n".join(["boom", *chance.choices(more, k=chance.choice([0, 0, 1, 9]))])
        for _ in range(400)
    ]
    text = "".join(form.format(n=n, msg=message) + "\n" for n, message in enumerate(messages))
    data.write("a.log", text.replace("\n", end))
    found = records(data, f"{way}/read:multiline=yes/cols:m={column}")
    assert [row["m"] for row in found] == [message.rstrip("\n") for message in messages]
    assert "read:multiline=yes" in data.failure(f"{way}/count")


def test_lines_above_the_first_record_are_one_fault(data):
    data.write("a.log", "  at x\n  at y\n1 a\n2 b\n")
    query = "read:multiline=yes/match:^(?<n>\\d) (?<msg>.*)"
    assert 'a.log:1: the line "  at x"' in data.failure(query)
    assert data.rows(f"{query}/read:bad=skip") == [["1", "a"], ["2", "b"]]


def test_a_record_that_grows_is_read_again(data, mount):
    file = data.write("a.log", "1 a\n" * 50_000)
    mounted = mount(env={"SIFTFS_TASK_BYTES": "64K"})
    query = "q/a.log/read:multiline=yes/match:^(?<n>\\d) (?<msg>.*)/agg:m=max(len(msg))/out.csv"
    assert mounted.cat(query) == "m\n1\n"
    with file.open("a") as more:
        more.write("  more\n")
    assert mounted.cat(query) == "m\n8\n"
