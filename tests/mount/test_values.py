"""The rules for keys, order, markers, exactness and spellings."""

import random
import statistics

import pytest
from harness import TINY_SPLITS
from job_harness import Job, run_job

LONG = "a key that is too long to lie in two words"


def column(data, *cells, name="a.csv"):
    """Writes the cells as `v`, beside their places as `n`."""
    quoted = (f'"{cell}"' if "," in cell else cell for cell in cells)
    data.write(name, "v,n\n" + "".join(f"{cell},{n}\n" for n, cell in enumerate(quoted)))


def values(data, query, **arguments):
    return [row[0] for row in data.rows(query, **arguments)]


@pytest.mark.parametrize(
    "first, second, meet",
    [
        ("12", "12.0", True),
        ("-3.00", "-3", True),
        ("0", "-0", True),
        ("1,250.5", "1250.5", True),
        ("1" * 25, "1" * 25 + ".0", True),
        ("2025-03-04T05:06:07", "2025-03-04 07:06:07+02:00", True),
        ("2025-03-04T05:06:07.500Z", "2025-03-04T05:06:07.5", True),
        ("False", "FALSE", True),
        ("0815", "815", False),
        ("0E1", "0E5", False),
        ("2e3", "2000", False),
        ("2.2", "2.20", False),
        ("Oslo", "oslo", False),
        (LONG + "1", LONG + "2", False),
    ],
)
def test_every_kind_of_key_goes_by_value(data, first, second, meet):
    column(data, first, second, first)
    column(data, first, name="b.csv")
    counts = {first: "3"} if meet else {first: "2", second: "1"}
    assert dict(data.rows("a.csv/by:v")) == counts
    assert dict(data.rows("a.csv/by:v", env=TINY_SPLITS)) == counts
    assert values(data, "a.csv/distinct:v") == list(counts)
    assert values(data, "a.csv/agg:count_distinct(v)") == [str(len(counts))]
    assert dict(data.rows("a.csv/by:text(v)")) == {first: "2", second: "1"}
    if first != "2.2":
        assert values(data, "a.csv/join:b.csv,v/agg:count()") == [counts[first]]


def test_keys_meet_across_formats(data):
    data.write("seed.jsonl", '{"v":12,"n":1}\n{"v":13,"n":2}\n')
    for name in ("avro", "jsonl", "xml"):
        data.write(f"all/b.{name}", data.raw(f"seed.jsonl/out.{name}"))
    column(data, "12.0", "012", name="all/a.csv")
    assert dict(data.rows("all/by:v")) == {"12.0": "4", "012": "1", "13": "3"}
    for name in ("avro", "jsonl", "xml"):
        assert data.rows(f"all/a.csv/join:b.{name},v") == [["12.0", "0", "1"]]


def test_keys_meet_across_decimal_marks_and_print_plainly(data):
    data.write("a.csv", "v;n\n2,75;1\n4,250;2\n")
    data.write("b.csv", 'v,n\n2.75,1\n"4,250",2\n')
    assert dict(data.rows("by:v")) == {"2.75": "2", "4.250": "1", "4250": "1"}
    assert data.rows("agg:count_distinct(v)") == [["3"]]
    assert values(data, "distinct:v/cols:n") == ["1", "2", "2"]
    assert data.rows("a.csv/join:b.csv,v/cols:n,n_2") == [["1", "1"]]


@pytest.mark.parametrize("leaf", ["out.csv", "count"])
def test_fractions_that_match_only_by_value_need_a_typed_side(data, leaf):
    column(data, "2.2", "5.5")
    column(data, "2.20", "5.5", name="b.csv")
    data.write("c.jsonl", '{"v":2.20}\n')
    assert "num(" in data.failure(f"a.csv/join:b.csv,v/{leaf}")
    assert "num(" in data.failure(f"a.csv/leftjoin:b.csv,v/{leaf}")
    assert data.text("a.csv/join:c.jsonl,v/count") == "1\n"
    assert data.text("a.csv/set:v=num(v)/join:b.csv,v/count") == "2\n"
    assert data.text("a.csv/set:v=text(v)/join:b.csv,v/count") == "1\n"


def test_a_date_whose_order_is_open_goes_by_its_characters(data):
    column(data, "03/04/2025", "3/4/2025", "03/04/2025")
    assert dict(data.rows("by:v")) == {"03/04/2025": "2", "3/4/2025": "1"}
    column(data, "03/04/2025", "25/04/2025", name="b.csv")
    for query in ("by:v", "distinct:v", "agg:count_distinct(v)", "a.csv/join:b.csv,v"):
        assert "read:" in data.failure(query)


@pytest.mark.parametrize("env", [{}, {"SIFTFS_TASK_BYTES": "3000"}])
def test_a_group_has_its_first_spelling_although_a_join_swaps_its_sides(data, env):
    data.write("a.csv", "id,v\n" + "".join(f"{n},{n % 3}.{'0' * (n + 1)}\n" for n in range(6)))
    data.write("b.csv", "id,x\n" + "".join(f"{n},1\n" for n in reversed(range(9000))))
    expected = [["0.0", "2"], ["1.00", "2"], ["2.000", "2"]]
    assert data.rows("a.csv/join:b.csv,id/by:v", env=env) == expected
    assert values(data, "a.csv/join:b.csv,id/distinct:v/by:v", env=env) == ["0.0", "1.00", "2.000"]


@pytest.mark.parametrize("env", [{}, {"SIFTFS_TASK_BYTES": "500"}])
def test_a_second_grouping_has_the_spelling_of_the_first_group(data, env):
    rows = [f"{n},{n % 50}{'.0' * (n < 50)}\n" for n in reversed(range(2000))]
    data.write("a.csv", "id,v\n" + "".join(rows))
    assert data.rows("by:id,v/by:v", env=env) == [[f"{n}.0", "40"] for n in range(50)]


def test_text_goes_by_its_characters(data):
    column(data, "20", "3", "100", "", "?")
    assert values(data, "sort:text(v)") == ["100", "20", "3", "?", ""]
    assert values(data, "by:t=text(v)") == ["100", "20", "3", "?", ""]
    assert data.rows("n<3/agg:min(text(v)),max(text(v))") == [["100", "3"]]
    assert values(data, "n<3/cols:t=text(v+1)/sort:t") == ["101", "21", "4"]


ORDERINGS = ["sort:v", "sort:-v/head:1", "agg:min(v)", "by:n/agg:max(v)", "sort:v/head:1,by=n"]


@pytest.mark.parametrize("query", ORDERINGS)
@pytest.mark.parametrize("form", ["{}", "19{:02}-05-06"])
def test_stray_text_has_no_order(data, query, form):
    cells = [form.format(n % 100) for n in range(300)]
    cells[120], cells[250] = ">LOD", "n.d."
    column(data, *cells)
    for env in ({}, TINY_SPLITS):
        message = data.failure(query, env=env)
        assert ">LOD" in message and "num(v)" in message and "text(v)" in message


def test_order_fails_only_if_most_values_that_reach_it_are_measures(data):
    column(data, "Up", "300", "Heat", "21", "9")
    assert "Up" in data.failure("sort:v")
    assert values(data, "n<4/sort:v") == ["21", "300", "Heat", "Up"]
    assert values(data, "by:v") == ["9", "21", "300", "Heat", "Up"]
    assert values(data, "sort:num(v)") == ["9", "21", "300", "Up", "Heat"]
    assert values(data, "schema") == ["v", "n"]


FILLER = [str(n) for n in range(1, 60000)]


@pytest.mark.parametrize("place", [0, len(FILLER)])
@pytest.mark.parametrize("has_word", [False, True])
def test_a_marker_is_missing_only_if_its_whole_file_holds_numbers(data, place, has_word):
    cells = [*FILLER[:place], "N/A", *FILLER[place:], "pear" if has_word else "0"]
    column(data, *cells)
    missing = int(not has_word)
    assert data.text("missing(v)/count") == f"{missing}\n"
    assert data.rows("agg:count(v),count_distinct(v)") == [[str(len(cells) - missing)] * 2]
    assert data.text("v='N%2FA'/count") == "1\n"
    assert values(data, f"n={place}") == ["N/A"]
    assert data.rows(f"n={place}/by:v") == [["N/A", "1"]]
    assert data.text(f"n={place}/by:v/missing(v)/count") == f"{missing}\n"


def test_each_file_decides_for_its_own_markers(data):
    column(data, "1", "NA")
    column(data, "ZA", "NA", name="b.csv")
    assert data.rows("by:v") == [["1", "1"], ["NA", "1"], ["ZA", "1"], ["NA", "1"]]


@pytest.mark.parametrize("last", ["0", "pear"])
def test_a_late_marker_does_not_disturb_a_stream(data, mount, last):
    cells = [*FILLER, "NA", *FILLER, last]
    column(data, *cells)
    shown = ("" if cell == "NA" and last == "0" else len(cell) for cell in cells)
    expected = "n,size\n" + "".join(f"{n},{size}\n" for n, size in enumerate(shown))
    mounted = mount(env={"SIFTFS_TASK_BYTES": "20000"})
    for _ in range(2):
        assert mounted.cat("q/cols:n,size=len(v)/out.csv") == expected


def test_appended_rows_change_what_cached_markers_mean(data, mount):
    mounted = mount(env={"SIFTFS_TASK_BYTES": "20000"})
    for more, missing in [([], 0), (["NA"], 1), (["NA", *FILLER], 1), (["NA", *FILLER, "x"], 0)]:
        column(data, *FILLER, *more)
        present = len(FILLER) + len(more) - missing
        assert mounted.cat("q/agg:c=count(v)/out.csv") == f"c\n{present}\n"
        assert mounted.cat("q/missing(v)/count") == f"{missing}\n"


@pytest.mark.parametrize("query", ["agg:max(v)", "sort:v/head:2"])
def test_cached_parts_count_towards_stray_text(data, mount, query):
    mounted = mount()
    column(data, "low", "high")
    assert "low" in mounted.cat(f"q/{query}/out.csv")
    column(data, "1", "2", "3", name="b.csv")
    assert "Invalid argument" in mounted.failure(f"q/{query}/out.csv")
    assert data.failure(query).strip().endswith(mounted.cat(f"q/{query}/error").strip())
    column(data, "mid", "top", name="c.csv")
    assert mounted.cat(f"q/{query}/out.csv") == data.text(query)


def test_cached_parts_keep_their_currency(data, mount):
    mounted = mount()
    column(data, "$1", "$2")
    assert mounted.cat("q/agg:s=sum(v)/out.csv") == "s\n3\n"
    column(data, "£4", name="b.csv")
    assert "Invalid argument" in mounted.failure("q/agg:s=sum(v)/out.csv")


@pytest.mark.parametrize("last, missing", [("0", 1), ("pear", 0)])
def test_stages_see_markers_as_one_query_does(data, mount, last, missing):
    column(data, *FILLER, "NA", last)
    stages = """
        [direct]
        query = a.csv/missing(v)/agg:c=count()
        [copy]
        query = a.csv/n>5
        [later]
        query = @copy/missing(v)/agg:c=count()
    """
    job = Job(mount(), stages)
    job.succeed()
    assert job.read("out/direct.csv") == job.read("out/later.csv") == f"c\n{missing}\n"
    assert job.read("out/copy.csv") == data.text("a.csv/n>5")


def test_a_stage_fails_on_stray_text(data):
    column(data, "1", "2", "few")
    done = run_job(data, "[a]\nquery = a.csv/sort:v\n", check=False)
    assert done.returncode == 1 and b"few" in done.stderr


def test_exact_numbers_never_become_doubles(data):
    column(data, "1234567890123456789.01")
    assert data.rows("cols:v*1000000007,v+0.001,v mod 10,-v") == [
        [
            f"{123456789012345678901 * 1000000007 // 100}.07",
            "1234567890123456789.011",
            "9.01",
            "-1234567890123456789.01",
        ]
    ]
    assert "38 digits" in data.failure("cols:v*v")
    assert values(data, "cols:x=(n+1) div 3") == [repr(1 / 3)]
    column(data, "9" * 38, "1")
    assert "38 digits" in data.failure("agg:sum(v)")
    assert "38 digits" in data.failure("cols:v+1")


@pytest.mark.parametrize("number", ["0.1" + "0" * 40 + "1", "-0." + "0" * 40 + "1", "1" * 40])
def test_a_number_of_too_many_digits_is_a_double_only_when_asked(data, number):
    column(data, number)
    for step in ["agg:sum(v)", "agg:avg(v)", "cols:v-0.1", "cols:2*v", "cols:-v", "cols:ceil(v)"]:
        assert "38 digits in v; x*1e0" in data.failure(step)
    for step in ["agg:sum(v*1e0)", "cols:1e0*v"]:
        assert [float(value) for value in values(data, step)] == [float(number)]
    assert values(data, "v!=0.1/cols:v") == [number]


def test_zeros_at_the_end_of_a_fraction_do_not_count_as_digits(data):
    column(data, "0.1" + "0" * 50, "0.2" + "0" * 50)
    assert values(data, "agg:sum(v)") == ["0.3"]


def test_truth_values_match_in_any_case(data):
    column(data, "tRUE", "False", "TRUE", "true", "yes")
    assert values(data, "v=true/cols:n") == ["0", "2", "3"]
    assert values(data, "v=FALSE/cols:n") == ["1"]
    assert values(data, "v='true'/cols:n") == ["3"]


@pytest.mark.parametrize(
    "period, before, first, last, after",
    [
        ("2024", "2023-12-31T23", "2024-01-01T00", "2024-12-31T23", "2025-01-01T00"),
        ("2024-02", "2024-01-31T23", "2024-02-01T00", "2024-02-29T23", "2024-03-01T00"),
        ("2024-02-29", "2024-02-28T23", "2024-02-29T00", "2024-02-29T23", "2024-03-01T00"),
        ("2024-02-29T07", "2024-02-29T06", "2024-02-29T07", "2024-02-29T07", "2024-02-29T08"),
    ],
)
def test_a_period_stands_for_all_its_times(data, period, before, first, last, after):
    column(data, before + ":59:59.9", first + ":00:00", last + ":59:59.9", after + ":00:00")
    kept = {"=": "12", "!=": "03", "<": "0", "<=": "012", ">": "3", ">=": "123"}
    for operator, places in kept.items():
        assert values(data, f"v{operator}{period}/cols:n") == list(places), operator


def test_a_time_literal_needs_a_time_among_the_values(data):
    column(data, "soon", "17", "")
    assert "time" in data.failure("v=2024-02-29/count")
    column(data, "soon", "2024-03-01")
    assert data.text("v=2024-02-29/count") == "0\n"
    column(data, "", "")
    assert data.text("v=2024-02-29/count") == "0\n"


def test_times_move_by_durations_and_not_by_numbers(data):
    column(data, "2024-02-28T23:00:00")
    assert data.rows("cols:v+90s,v-5m,v+2h,v+1d,v+1w") == [
        [f"2024-{time}Z" for time in ("02-28T23:01:30", "02-28T22:55:00", "02-29T01:00:00")]
        + ["2024-02-29T23:00:00Z", "2024-03-06T23:00:00Z"]
    ]
    assert "1d" in data.failure("cols:date(v)+3")


def test_more_spellings_of_numbers(data):
    spellings = {"$3,400.25": "3400.25", "(7.15)": "-7.15", "7.15-": "-7.15", "12%": "12"}
    column(data, *spellings)
    assert values(data, "cols:v+0") == list(spellings.values())
    data.write("a.csv", "v;n\n3,20 €;1\n1.000,05 €;2\n")
    assert values(data, "agg:sum(v)") == ["1003.25"]
    column(data, "inf", "1e308", "-Infinity")
    assert values(data, "sort:v/cols:n") == ["2", "1", "0"]


@pytest.mark.parametrize("query", ["agg:sum(v)", "v>1", "sort:v", "cols:v*2", "agg:max(v)"])
def test_two_currencies_are_no_numbers(data, query):
    column(data, *["$5"] * 100, *["€5"] * 100)
    for env in ({}, TINY_SPLITS):
        message = data.failure(query, env=env)
        assert "$" in message and "€" in message
    assert data.text("count") == "200\n"


@pytest.mark.parametrize(
    "cell, call, time",
    [
        ("29/Feb/2024:22:15:00 -0300", "time(v)", "2024-03-01T01:15:00Z"),
        ("Thu Feb 29 08:09:10 2024", "time(v)", "2024-02-29T08:09:10Z"),
        ("Thu, 29 Feb 2024 08:09:10 GMT", "time(v)", "2024-02-29T08:09:10Z"),
        ("2024-02", "date(v)", "2024-02-01"),
        ("20240229", "date(v)", "2024-02-29"),
        ("1709194150000000", "time(v,'us')", "2024-02-29T08:09:10Z"),
        ("1709194150000000000", "time(v,'ns')", "2024-02-29T08:09:10Z"),
        ("45351.75", "time(v,'excel')", "2024-02-29T18:00:00Z"),
    ],
)
def test_more_spellings_of_times(data, cell, call, time):
    column(data, cell)
    assert values(data, f"cols:t={call}") == [time]


def test_a_time_is_not_guessed(data):
    column(data, "29th of February")
    assert "format" in data.failure("cols:year(v)")
    assert "year" in data.failure("cols:t=time(v,'%d of %B')")
    assert "%p" in data.failure("cols:t=time(v,'%Y %H %p')")


def test_clock_readings_go_by_value(data):
    column(data, "10:02:00", "9:59:59", "100:00:00", "27:00:01")
    assert values(data, "sort:v/cols:n") == ["1", "0", "3", "2"]
    assert values(data, "v>10:00:00/cols:n") == ["0", "2", "3"]
    column(data, "1:05 PM", "11:30 AM", "12:10 AM", "12:10 PM")
    assert values(data, "sort:v/cols:n") == ["2", "1", "3", "0"]
    assert data.rows("agg:min(v),max(v)") == [["12:10 AM", "1:05 PM"]]


def test_corr_takes_whole_pairs_and_loses_no_digits(data):
    chance = random.Random(3)
    pairs = [(x, x // 2 + chance.randrange(400)) for x in range(500)]
    rows = "".join(f"{10**12 + x},{y / 100}\n" for x, y in pairs)
    data.write("a.csv", f"x,y\n{rows}5,\n,5\n")
    (found,) = values(data, "agg:corr(x,y)")
    assert float(found) == pytest.approx(statistics.correlation(*zip(*pairs, strict=True)), 1e-12)
    assert values(data, "agg:corr(x,y)", env=TINY_SPLITS) == [found]
    assert data.rows("agg:a=corr(x,-x),b=corr(x,1)") == [["-1", ""]]


def test_a_filter_that_runs_early_causes_no_error(data, mount):
    column(data, "1917", "300", "Up", "Heat", "Jaws")
    assert values(data, "sort:v/n<3") == ["300", "1917", "Up"]
    column(data, *["$5", "€6"] * 20000)
    column(data, "x", "", "x", name="b.csv")
    assert data.text("a.csv/v~'^[$]'/v>1/count") == "20000\n"
    assert values(data, "a.csv/join:b.csv,n/v_2=x/v>1") == ["$5", "$5"]
    assert "two currencies" in data.failure("a.csv/join:b.csv,n/v>1")
    streamed = mount(env={"SIFTFS_TASK_BYTES": "20000"}).cat("q/a.csv/v~'^[$]'/v>1/out.csv")
    assert streamed == "v,n\n" + "".join(f"$5,{n}\n" for n in range(0, 40000, 2))


@pytest.mark.parametrize("options", ["", "memory=1M"])
def test_a_swapped_join_judges_the_rows_of_its_input(data, options):
    few, many = ([f"{n}.5" for n in range(size)] for size in (12000, 40000))
    column(data, *few)
    column(data, *many, "8.50", name="b.csv")
    assert data.text("a.csv/join:b.csv,v/count", options=options) == "12000\n"
    column(data, *few, "9.50")
    assert 'a.csv:12002: the key "9.50"' in data.failure(
        "a.csv/join:b.csv,v/count", options=options
    )


@pytest.mark.parametrize("options", ["", "memory=1M"])
def test_two_groups_that_match_one_typed_key_keep_their_order(data, options):
    spellings = [f"{n}.5{zeros}" for n in range(20000) for zeros in ("", "0")]
    column(data, *random.Random(1).sample(spellings, len(spellings)), name="b.csv")
    data.write("a.jsonl", "".join(f'{{"k":{n}.5}}\n' for n in range(20000)))
    in_order = values(data, "b.csv/by:v/agg:last=max(n)/cols:last/out.csv")
    joined = "a.jsonl/join:(b.csv%2Fby:v%2Fagg:last=max(n)),k=v/cols:last/out.csv"
    assert len(in_order) == len(spellings)
    assert values(data, joined, options=options) == in_order


def test_literals_that_compare_differently_are_not_shared(data):
    column(data, "TRUE")
    assert data.rows("a.csv/cols:a=(v=true),b=(v='true')") == [["true", "false"]]
    column(data, "9:00:00")
    assert "hours and minutes" in data.failure("a.csv/cols:a=(v>0:09:58),b=(v>9:58)/out.csv")
