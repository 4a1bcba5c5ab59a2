"""Lines of text, fixed: and match:."""

import random

import pytest
from harness import PROGRAM, TINY_SPLITS, Folder, public, run

LOG = r"match:^(?<ip>\S+) (GET|POST) (?<path>\S+) (?<code>\d{3}) (?<bytes>\S+)(?: (?<note>.*))?$"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_every_line_is_a_row(data, start, end):
    data.write("a.log", start + end.join(["one, two", "", ' "x" ', "NA", "last"]))
    assert data.text("a.log") == 'line\n"one, two"\n""\n" ""x"" "\nNA\nlast\n'


def test_a_return_inside_a_line_is_data(data):
    data.write("a.log", "10%\r100%\ndone\n")
    assert data.rows("a.log") == [["10%\r100%"], ["done"]]


def test_an_empty_file_has_its_columns(data):
    data.write("a.log", "")
    assert data.text("a.log") == "line\n"
    assert data.text("a.log/fixed:a=1-2,b=3") == "a,b\n"


def test_fixed_counts_characters_and_trims(data):
    data.write("a.txt", "Zoë   +012x\nAl    -003\n\n  Bo\n")
    query = "a.txt/fixed:name=1-6,t=7-10,flag=11"
    assert data.text(query) == "name,t,flag\nZoë,+012,x\nAl,-003,\nBo,,\n"
    assert data.rows(query + "/agg:sum(t),count(t)") == [["9", "2"]]


def test_fixed_reads_every_file_of_a_folder(data):
    data.write("y/1901", "1901+0317\n1901+9999\n")
    data.write("y/1902.dat", "1902-0011\n1902+0244\n")
    query = "y/fixed:year=1-4,temp=5-9/temp!=9999/by:year/agg:max(temp)"
    assert data.rows(query) == [["1901", "317"], ["1902", "244"]]


def test_match_makes_columns_of_named_groups(data):
    data.write("a.log", "::1 GET /a 200 17 slow\n\n::2 POST /b 404 -\n")
    assert (
        data.text(f"a.log/{LOG}") == "ip,path,code,bytes,note\n::1,/a,200,17,slow\n::2,/b,404,-,\n"
    )


def test_a_line_that_does_not_match_is_a_bad_record(data):
    data.write("a.log", "::1 GET /a 200 17\nrestarting\n::2 GET /b 200 3\n")
    assert 'a.log:2: the line "restarting" does not match' in data.failure(f"a.log/{LOG}/count")
    skipping = f"a.log/read:bad=skip/{LOG}"
    assert data.rows(skipping + "/agg:sum(bytes)") == [["20"]]
    [[file, line, _, record]] = data.rows(skipping + "/rejects.csv")
    assert (file, line, record) == ("a.log", "2", "restarting")


def test_a_half_written_last_line_is_left_out_only_while_it_is_fresh(data):
    file = data.write("a.log", "::1 GET /a 200 17\n::2 GE")
    assert "a.log:2" in data.failure(f"a.log/{LOG}/count")
    touch_and_count = 'touch "$1" && exec "$2" query "$3" "$4"'
    done = run("sh", "-c", touch_and_count, "sh", file, PROGRAM, data.path, f"a.log/{LOG}/count")
    assert done.stdout == b"1\n"


def test_other_encodings_are_named(data):
    data.write("a.log", b"tea\ncaf\xe9\n")
    assert "a.log:2: the text is not UTF-8" in data.failure("a.log/count")
    assert data.rows("a.log/read:encoding=latin1") == [["tea"], ["café"]]
    data.write("b.log", "tea\n".encode("utf-16"))
    assert "read:encoding=utf-16" in data.failure("b.log")


@pytest.mark.parametrize("env", [{}, TINY_SPLITS])
def test_skip_header_and_footer(data, env):
    body = "".join(f"{n:4}\n" for n in range(100))
    data.write("a.txt", f"Report\n\n   n\n{body}----\n\n4950\n\n")
    query = "a.txt/read:skip=2,header=yes,footer=2/fixed:n=1-4/agg:count(),sum(n)"
    assert data.rows(query, env=env) == [["100", "4950"]]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_answer_is_the_same_wherever_splits_fall(data, end):
    rng = random.Random(1)
    lines = ["".join(rng.choices("ab é,", k=rng.choice([0, 3, 40, 400]))) for _ in range(300)]
    data.write("a.log", end.join(lines) + end)
    for env in ({}, TINY_SPLITS):
        assert data.rows("a.log", env=env) == [[line] for line in lines]
        cut = [[line[1:30].strip(), line[35:36].strip()] for line in lines if line.strip()]
        assert data.rows("a.log/fixed:a=2-30,b=36", env=env) == cut


def test_a_line_past_the_limit_is_refused(data):
    data.write("a.log", b"short\n" + b"x" * ((64 << 20) + 1))
    assert "a.log:2: the record passes the limit" in data.failure("a.log/read:bad=skip/count")


def test_word_count_on_a_mount(data, mount):
    data.write("a.txt", "to be\nor not to be\n")
    counted = mount().cat("q/a.txt/set:word=split(line)/explode:word/by:word/out.csv")
    assert counted == "word,count\nbe,2\nnot,1\nor,1\nto,2\n"


def test_public_weather_records():
    ncdc = Folder(public("corpus/ncdc"))
    hottest = "fixed:year=16-19,temp=88-92/temp!=9999/by:year/agg:max(temp)"
    assert ncdc.rows(f"sample.txt/{hottest}") == [["1949", "111"], ["1950", "22"]]
    assert ncdc.rows(f"all/{hottest}") == [["1901", "317"], ["1902", "244"]]
