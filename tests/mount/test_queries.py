"""The rules of the query language, each on the smallest table that shows it."""

import math
import random
from fractions import Fraction

import pytest

ONE_ROW = 'n,s,t,none,j\n7,"Émile  Zola",2026-02-28T23:30:15.5+01:00,,"{""a"":[1,{""b"":2}]}"\n'


@pytest.mark.parametrize(
    "expression, value",
    [
        ("1+2*n", "15"),
        ("n div 2", "3.5"),
        ("n%2F4", "1.75"),
        ("-n mod 4", "-3"),
        ("0.1+0.2", "0.3"),
        ("9223372036854775807+n", "9223372036854775814"),
        ("n+none", ""),
        ("abs(-n)", "7"),
        ("floor(-1.5)", "-2"),
        ("ceil(1.2)", "2"),
        ("round(2.675,2)", "2.68"),
        ("round(1250,-2)", "1300"),
        ("num(s)", ""),
        ("if(n>5,'big',s+1)", "big"),
        ("coalesce(none,n)", "7"),
        ("in(n,1,7.0)", "true"),
        ("n>9 && s>1", "false"),
        ("s>1 or n=7", "true"),
        ("not none>1", ""),
        ("len(s)", "11"),
        ("lower(s)", "émile  zola"),
        ("upper(s)", "ÉMILE  ZOLA"),
        ("trim('  a ')", "a"),
        ("substr(s,1,2)", "Ém"),
        ("replace(s,'l','%25')", "Émi%e  Zo%a"),
        ("concat(n,none,'x')", "7x"),
        ("contains(s,'Zo') and starts(s,'É') and ends(s,'a')", "true"),
        ("split(s)", '["Émile","Zola"]'),
        ("split(s,'l')[1]", "e  Zo"),
        ("extract(s,' (\\w+)')", "Zola"),
        ("s!~'^.mile'", "false"),
        ("j.a[1].b", "2"),
        ("time(t)", "2026-02-28T22:30:15.5Z"),
        ("time('1.3.26','%d.%m.%y')", "2026-03-01T00:00:00Z"),
        ("time(1500,'ms')", "1970-01-01T00:00:01.5Z"),
        ("date(t)", "2026-02-28"),
        ("concat(year(t),month(t),day(t),hour(t))", "202622822"),
        ("epoch(t)", "1772317815.5"),
        ("trunc(t,'hour')", "2026-02-28T22:00:00Z"),
        ("t-date(t)", "81015.5"),
        ("t=2026-02-28", "true"),
        ("t>2026-02-28", "false"),
        ("t.ge.2026-02-28T22:30", "true"),
        ("n='7.0'", "false"),
        ("n=07", "false"),
        ("s=5", "false"),
        ("$N<n+1", "true"),
    ],
)
def test_expression(data, expression, value):
    data.write("a.csv", ONE_ROW)
    assert data.rows(f"cols:n,x=({expression})") == [["7", value]]


@pytest.mark.parametrize(
    "query, message",
    [
        ("s=n", "$n"),
        ("s>1", 'a.csv:2: column "s" holds'),
        ("set:x=n div 0", "zero"),
        ("set:x=lenn(s)", "len"),
        ("set:x=len(s,1)", "len("),
        ("s~'('", "parenthes"),
        ("n>", "expected"),
        ("sum(n)>1", "agg:"),
        ("n>1/read:skip=1", "must come before"),
        ("read:colour=red", "no setting"),
        ("by:n/agg:count()/cols:s", 'no column "s"'),
        ("join:nothing.csv,n", "nothing.csv"),
        ("files:*.tsv", "no data file"),
        ("set:x=99999999999999999999*99999999999999999999", "overflow"),
    ],
)
def test_bad_query(data, query, message):
    data.write("a.csv", ONE_ROW)
    assert message in data.failure(query)


def test_order_is_numbers_times_text_and_then_missing(data):
    ordered = ["-1e3", "9", "10", "2025-12-31", "2026-01-01T00:00", "A", "Z", "a", "z", "é"]
    cells = random.Random(1).sample([*ordered, ""], len(ordered) + 1)
    data.write("a.csv", "v,k\n" + "".join(f"{cell},x\n" for cell in cells))
    assert [row[0] for row in data.rows("sort:v")] == [*ordered, ""]
    assert [row[0] for row in data.rows("sort:-v")] == [*reversed(ordered), ""]
    assert [row[0] for row in data.rows("by:v")] == [*ordered, ""]
    assert data.rows("agg:min(v),max(v)") == [["-1000", "é"]]


def test_doubles_add_exactly_and_round_once(data):
    chance = random.Random(2)
    values = [chance.uniform(-1, 1) * 10 ** chance.randint(-30, 30) for _ in range(2000)]
    values += [-value for value in values if abs(value) > 1]
    data.write("a.csv", "x\n" + "".join(f"{value:.17e}\n" for value in values))
    ((total, mean),) = data.rows("agg:sum(x),avg(x)", env={"SIFTFS_TASK_BYTES": "500"})
    assert float(total) == math.fsum(values)
    assert float(mean) == float(sum(map(Fraction, values)) / len(values))


def test_the_default_count_keeps_its_name(data):
    data.write("a.csv", "k,Count\nx,5\n")
    assert data.text("by:k") == "k,count\nx,1\n"


def test_aggregates_of_no_rows(data):
    data.write("a.csv", ONE_ROW)
    assert data.text("n>9/agg:count(),sum(n),median(n)") == "count,sum_n,median_n\n0,,\n"
    assert data.text("n>9/by:s") == "s,count\n"


def test_folders_named_key_value_give_columns_and_rule_files_out(data):
    data.write("year=2025/a.csv", b"n\n\xff\n")
    data.write("year=2026/city=New%20York/a.csv", "n\n2\n")
    assert data.text("year>2025") == "n,year,city\n2,2026,New York\n"
    assert "pass over year=2025/a.csv: its path" in data.text("year>2025/plan")


def test_a_join_side_may_be_a_path_or_a_query(data):
    data.write("logs/a.csv", "host,n\nx,1\ny,2\n,3\n")
    data.write("ref/hosts.csv", "name,n\nx,10\nx,11\n,12\n")
    assert (
        data.text("logs/join:ref%2Fhosts.csv,host=name") == "host,n,name,n_2\nx,1,x,10\nx,1,x,11\n"
    )
    side = "(ref%2Fby:host=name%2Fagg:top=max(n))"
    assert data.text(f"logs/leftjoin:{side},host") == "host,n,top\nx,1,11\ny,2,\n,3,\n"


def test_an_error_past_a_satisfied_head_is_dropped(data):
    data.write("a.csv", "n\n" + "1\n" * 5000 + "x\n")
    assert data.text("n>0/head:5000/count", env={"SIFTFS_TASK_BYTES": "1K"}) == "5000\n"
    assert "a.csv:5002" in data.failure("n>0/head:5001/count")


def test_schema_is_from_all_rows(data):
    data.write("a.csv", "i,d,code,day\n" + "1,1,7,2026-01-01\n" * 30000 + "-5,2.5,007,\n")
    assert [row[:3] for row in data.rows("schema")] == [
        ["i", "integer", "0"],
        ["d", "decimal", "0"],
        ["code", "text", "0"],
        ["day", "date", "1"],
    ]
    assert data.rows("schema")[0][3:] == ["-5", "1"]


def test_a_runaway_pattern_is_stopped(data):
    data.write("a.csv", "s\n" + ("a" * 60 + "b\n") * 1000)
    assert "limit" in data.failure("s~'^(a|aa)+$'/count")


ODD_NAMES = "kind,2019,2020,Body Mass,a-b,a,b\nx,1,200,10,5,1,1\ny,3,50,9000,6,2,2\n"


@pytest.mark.parametrize(
    "step, column",
    [
        ("2020>100", "2020"),
        ("2020>$a", "2020"),
        ("set:d=2020-2019", "2020"),
        ('"Body Mass">4000', "Body Mass"),
        ('"kind"=x', "kind"),
        ('contains("kind","x")', "kind"),
        ('cols:"Body Mass"', "Body Mass"),
        ('by:"kind"', "kind"),
        ('distinct:"kind"', "kind"),
        ('agg:max("Body Mass")', "Body Mass"),
        ('join:t.csv,"kind"', "kind"),
        ("a-b=5", "a-b"),
    ],
)
def test_a_column_that_would_be_read_as_something_else_is_an_error(data, step, column):
    data.write("t.csv", ODD_NAMES)
    assert f"write ${{{column}}} for the column" in data.failure(f"t.csv/{step}")


def test_a_constant_may_equal_the_name_of_a_column(data):
    data.write("t.csv", ODD_NAMES)
    query = "t.csv/${2020}<2019 && kind!='kind'/set:s='a'/cols:s,t='b',u=if(a>1,'a','b'),v=a - b"
    assert data.rows(query) == [["a", "b", "b", "0"], ["a", "b", "a", "0"]]


@pytest.mark.parametrize("form", ["%F %R %Z", "%G-W%V-%u", "%Y %W"])
def test_a_time_format_whose_fields_would_be_ignored_is_refused(data, form):
    data.write("t.csv", "t\nx\n")
    assert "expected a format with" in data.failure(f"t.csv/cols:time(t,'{form}')")


@pytest.mark.parametrize(
    "text, form",
    [
        ("2026 103", "%Y %j"),
        ("Mon 2026 103", "%a %Y %j"),
        ("2026 15 Mon", "%Y %W %a"),
        ("2026-04-13 01:00 +0100 CET", "%F %R %z %Z"),
        ("2026-04-13 %Z", "%F %%Z"),
    ],
)
def test_every_field_of_a_time_format_counts(data, text, form):
    data.write("t.csv", "t\nx\n")
    assert data.rows(f"t.csv/cols:time('{text}','{form}')") == [["2026-04-13T00:00:00Z"]]


def test_a_padded_marker_is_missing_in_a_column_of_numbers(data):
    data.write("t.csv", "n,m\n1,1\n- ,- \n-2,-2\n -, -\n")
    assert data.rows("t.csv/agg:count(n),count(m)") == [["2", "2"]]


@pytest.mark.parametrize(
    "step", ["month(d)=01", "hour(t)<09", "09>hour(t)", "in(day(d),04,05)", "hour(t)+1=06"]
)
def test_a_computed_number_meets_a_leading_zero_as_a_number(data, step):
    data.write("d=2026-01-05/t.csv", "t\n2026-01-05T05:00\n")
    data.write("d=2026-11-15/t.csv", "t\n2026-11-15T15:00\n")
    assert data.rows(f"{step}/cols:d") == [["2026-01-05"]]
