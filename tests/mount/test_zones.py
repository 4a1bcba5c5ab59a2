"""Time zones against Python's zoneinfo, and the clock."""

import io
import random
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pytest

ZONES = ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"]
ZONES += ["America/Sao_Paulo", "Europe/Dublin", "Pacific/Apia", "America/Argentina/Buenos_Aires"]


def instants(zone):
    """Around each change of the clocks in some years, two of them past any file's table."""
    chance, found = random.Random(1), []
    for year in (1985, 1986, 2011, 2018, 2026, 2040, 2311):
        hours = [datetime(year, 1, 1, tzinfo=UTC) + timedelta(hours=6 * n) for n in range(1464)]
        for earlier, later in zip(hours, hours[1:], strict=False):
            if earlier.astimezone(zone).utcoffset() != later.astimezone(zone).utcoffset():
                found += [earlier + timedelta(minutes=15 * n) for n in range(-8, 33)]
        found += [chance.choice(hours) + timedelta(seconds=chance.randrange(9999)) for _ in "123"]
    return found


def wall(time):
    return time.replace(tzinfo=None, fold=0)


def exists(local, zone):
    return wall(local.replace(tzinfo=zone).astimezone(UTC).astimezone(zone)) == local


@pytest.mark.parametrize("name", ZONES)
def test_instants_show_as_local(data, name):
    zone = ZoneInfo(name)
    times = instants(zone)
    data.write("a.csv", "ts\n" + "".join(f"{each.isoformat()}\n" for each in times))
    columns = "t=time(ts),d=date(ts),h=hour(ts),m=minute(ts),w=weekday(ts)"
    columns += ',f=format_time(ts,"%F %T %z %Z"),day=epoch(trunc(ts,"day")),q=epoch(trunc(ts,15m))'
    rows = data.rows(f"a.csv/zone:{name.replace('/', '.')}/cols:{columns}")
    for instant, row in zip(times, rows, strict=True):
        local = instant.astimezone(zone)
        midnight = local.replace(hour=0, minute=0, second=0, fold=0)
        parts = [local.isoformat(), local.date(), local.hour, local.minute, local.isoweekday()]
        parts += [local.strftime("%F %T %z %Z"), int(midnight.timestamp())]
        assert row == [str(each) for each in [*parts, int(instant.timestamp()) // 900 * 900]]


@pytest.mark.parametrize("name", ZONES)
def test_local_times_are_read_in_their_zone(data, name):
    zone = ZoneInfo(name)
    walls = [wall(each.astimezone(zone)) + timedelta(minutes=30) for each in instants(zone)]
    data.write("a.csv", "ts\n" + "".join(f"{each}\n" for each in walls))
    query = f"a.csv/read:zone={name.replace('/', '%2F')},bad=skip/cols:e=epoch(ts)"
    real = [each.replace(tzinfo=zone).timestamp() for each in walls if exists(each, zone)]
    assert [int(seconds) for (seconds,) in data.rows(query)] == real


def test_literals_and_periods_are_local(data):
    hours = [datetime(2026, 10, 24, tzinfo=UTC) + timedelta(hours=n) for n in range(72)]
    data.write("a.csv", "ts\n" + "".join(f"{each.isoformat()}\n" for each in hours))
    berlin = "a.csv/zone:Europe.Berlin"
    assert data.text(f"{berlin}/ts=2026-10-25/count") == "25\n"
    assert data.text(f"{berlin}/ts=2026-10-25T02/count") == "2\n"
    assert data.rows(f"{berlin}/ts=2026-10-25T02:00:00") == [["2026-10-25T00:00:00+00:00"]]
    assert data.rows(f"{berlin}/by:d=trunc(ts,1d)/head:3/cols:count") == [["22"], ["25"], ["24"]]
    assert data.rows(f"{berlin}/by:h=trunc(ts,1h)/fill:h,1h/agg:count(),max(count)") == [
        ["72", "1"]
    ]
    first = f"{berlin}/head:1/cols:t=time(ts)"
    assert data.text(f"{first}/out.jsonl") == '{"t":"2026-10-24T02:00:00+02:00"}\n'


def test_what_is_no_local_time_is_an_error(data):
    data.write("a.csv", "ts\n2026-03-29 01:30:00\n2026-03-29 02:30:00\n")
    missing = "there is no 2026-03-29T02:30:00 in Europe/Berlin"
    assert f"a.csv:3: {missing}" in data.failure("a.csv/read:zone=Europe.Berlin/agg:max(ts)")
    assert missing in data.failure("a.csv/zone:Europe.Berlin/ts>2026-03-29T02:30")
    for name in ["Europe.Berln", "Europe", "..%2F..%2Fetc%2Fpasswd", "zone.tab", ""]:
        assert "no time zone" in data.failure(f"a.csv/zone:{name}")


def test_each_open_gets_its_own_now(data, mount):
    now = datetime.now(UTC)
    times = [now - timedelta(minutes=minutes) for minutes in (90, 30)]
    data.write("a.csv", "ts,k\n" + "".join(f"{each.isoformat()},5m\n" for each in times))
    mounted = mount()
    assert mounted.cat("q/a.csv/ts>now()-1h && k=5m/count") == "1\n"
    for _ in range(3):
        before = time.time()
        (seen,) = set(mounted.cat("q/a.csv/cols:t=now()/out.csv").split()[1:])
        assert before <= datetime.fromisoformat(seen).timestamp() <= time.time()
    zone = ZoneInfo("Pacific/Kiritimati")
    today = mounted.cat("q/a.csv/zone:Pacific.Kiritimati/cols:d=today()/out.csv").split()[1]
    assert today in {str(each.astimezone(zone).date()) for each in (now, datetime.now(UTC))}


def test_typed_outputs_hold_instants_and_workbooks_local_clocks(data):
    data.write("a.csv", "ts\n2026-07-01T12:00:00Z\n")
    query = "a.csv/zone:Europe.Berlin/cols:t=time(ts)"
    sheet = openpyxl.load_workbook(io.BytesIO(data.raw(f"{query}/out.xlsx"))).active
    assert sheet["A2"].value == datetime(2026, 7, 1, 14)
    data.write("b.parquet", data.raw(f"{query}/out.parquet"))
    assert data.rows("b.parquet") == [["2026-07-01T12:00:00Z"]]
    assert "does not apply to b.parquet" in data.failure("b.parquet/read:zone=Asia.Tokyo")
    data.write("c.xlsx", data.raw(f"{query}/out.xlsx"))
    assert data.rows("c.xlsx/read:zone=Europe.Berlin/cols:time(t)") == [["2026-07-01T12:00:00Z"]]


@pytest.mark.parametrize(
    "condition",
    [
        'starts(time(ts),"2026-01-02")',
        'trunc(ts,"day")="2026-01-02T00:00:00+09:00"',
        'hour("2026-01-05T10:00")=10',
    ],
)
def test_files_are_ruled_out_in_the_zone(data, condition):
    data.write("logs/ts=2026-01-01T23:00:00Z/a.csv", "n\n1\n")
    assert data.rows(f"logs/zone:Asia.Tokyo/{condition}/cols:n") == [["1"]]
