"""Times that have no year, and read:year=."""

import pytest
from site_with_sources import Site


@pytest.fixture
def site(tmp_path, data):
    site = Site(tmp_path, "")
    site.write("log/n=1/a.csv", "ts,day\n-,-\nDec 30 23:59:01,30.12.\n")
    site.write("log/n=2/a.csv", "ts,day\nFeb 29 00:00:01,29.02.\n")
    return site


def test_months_before_the_first_are_in_the_next_year(site):
    assert site.text("log/read:year=2023/cols:ts") == (
        "ts\n-\n2023-12-30T23:59:01Z\n2024-02-29T00:00:01Z\n"
    )
    assert site.text("log/n=1/a.csv/read:year=2023").endswith("2023-12-30T23:59:01Z,30.12.,1\n")
    assert site.rows("log/read:year=2023/ts>=2024/cols:n") == [["2"]]
    assert site.rows("log/read:year=2023/sort:-ts/head:1/cols:n") == [["2"]]
    assert site.rows("log/read:year=2023/agg:max(ts)") == [["2024-02-29T00:00:01Z"]]


@pytest.mark.parametrize("time", ["ts", "time(day,'%d.%m.')", "time(ts,'%b %d %H:%M:%S')"])
def test_a_file_that_a_filter_rules_out_still_has_the_first_row(site, time):
    assert site.rows(f"log/read:year=2023/n=2 && 1=1/cols:d=date({time})") == [["2024-02-29"]]


def test_a_format_alone_finds_the_first_month(site):
    site.write("days.csv", "day\n30.12.\n02.01.\n")
    found = site.rows("days.csv/read:year=2025/cols:y=year(time(day,'%d.%m.'))")
    assert found == [["2025"], ["2026"]]


def test_a_year_is_never_guessed(site):
    assert "read:year=" in site.failure("log/cols:d=date(ts)")
    assert "%Y" in site.failure("log/read:year=2023/cols:t=time(trim(day),'%d.%m.')")
