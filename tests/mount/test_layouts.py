"""Comments, units, several tables and totals, in delimited text and on a sheet."""

import gzip
import itertools
import random

import pytest
from harness import TINY_SPLITS, parse_csv
from workbooks import workbook_of

SMALL_SPLITS = {"SIFTFS_TASK_BYTES": "30011", "SIFTFS_BLOCK_BYTES": "4096"}


def typed(text):
    try:
        return float(text) if "." in text else int(text)
    except ValueError:
        return text or None


@pytest.fixture(params=["csv", "crlf", "gz", "xlsx"])
def save(request, data):
    """Saves comma-separated text in one of several ways, and returns the file's name."""

    def write(text):
        if request.param == "xlsx":
            rows = [[typed(cell) for cell in row] for row in parse_csv(text)]
            return data.write("a.xlsx", workbook_of({"s": rows})).name
        if request.param == "gz":
            return data.write("a.csv.gz", gzip.compress(text.encode(), 1)).name
        return data.write(
            "a.csv", text.replace("\n", "\r\n") if request.param == "crlf" else text
        ).name

    return write


def answer(data, query, splits=TINY_SPLITS):
    rows = data.rows(query)
    assert data.rows(query, env=splits) == rows
    return [",".join(row) for row in rows]


def refusal(data, query, splits=TINY_SPLITS):
    message = data.failure(query)
    assert data.failure(query, env=splits) == message
    assert "bad=skip" not in message
    return message


def filler(count, first=0):
    return "".join(f"shop {n},{10 + n % 7}\n" for n in range(first, first + count))


def filler_sum(count, first=0):
    return sum(10 + n % 7 for n in range(first, first + count))


TOTALS = {
    "last": ("town,kg\nUlm,14\nGraz,7\nBern,2\nTotal,23\n", 5),
    "no label": ("town,kg\nUlm,14\nGraz,7\nBern,2\n,23\n", 5),
    "first": ("town,kg\nTOTAL,23\nUlm,14\nGraz,7\nBern,2\n", 2),
    "above notes": ("town,kg\nUlm,14\nGraz,7\nBern,2\n\nSumme:,23\n\nBy the scales,\nMay,\n", 6),
    "beside an average": ("town,kg,avg\nUlm,14,1.5\nGraz,7,2.5\nBern,2,2\nTotaal,23,2\nEnd,,\n", 5),
    "subtotals": (
        "land,town,kg\nDE,Ulm,14\nDE,Total,14\nAT,Graz,7\nAT,Bern,2\n"
        "AT,Total,9\nTotal général,,23\n",
        3,
    ),
    "subtotals above": ("town,kg\nTotal north,21\nUlm,14\nGraz,7\nTotal south,2\nBern,2\n", 2),
    "a label further on": (
        "a,b,c,d,kg\nu,v,w,x,14\nu,v,w,y,7\nu,v,w,z,2\n,,,Итого,23\nend,,,,\n",
        5,
    ),
    "beside a company": ("town,kg\nUlm,14\nTotal,7\nBern,2\nGrand Total,23\n", 5),
}


@pytest.mark.parametrize("kind", TOTALS)
def test_totals_are_refused_until_the_user_chooses(data, save, kind):
    text, line = TOTALS[kind]
    name = save(text)
    message = refusal(data, f"{name}/head:1")
    assert f"{line}: " in message and "totals=skip" in message and "totals=keep" in message
    assert answer(data, f"{name}/read:totals=skip/agg:count(),sum(kg)") == ["3,23"]
    assert "rows of totals left out" in data.text(f"{name}/read:totals=skip/plan")
    assert int(answer(data, f"{name}/read:totals=keep/agg:sum(kg)")[0]) > 23


def test_totals_of_numbers_that_were_rounded_afterwards(data):
    data.write("a.csv", "Ort;Anteil\nUlm;33,3\nGraz;33,3\nBern;33,3\nGesamt;100,0\nStand Mai;\n")
    assert "totals=" in data.failure("count")
    assert data.rows("read:totals=skip/agg:sum(Anteil)") == [["99.9"]]


@pytest.mark.parametrize(
    "text",
    [
        "firm,kg\nShell,90\nTotal,70\nEni,30\n",
        "firm,kg\nTotal,500\nShell,300\nEni,100\n",
        "firm,kg\nShell,90\nEni,30\nTotal,70\n",
        "firm,kg\nShell,90\nTotal,90\nEni,30\n",
        "firm,year,kg\nShell,2024,90\nTotal,2024,70\nShell,2025,80\nTotal,2025,75\nEni,2025,1\n",
        "firm,kg\nUlm,14\nGraz,7\nBern,21\nLinz,42\n",
        "firm,kg\nTotal Wine,14\nSum of Us,7\nBern,3\n",
        "firm,kg\nUlm,4\nGraz,7\n,11\nBern,5\n,2\n,3\nLinz,1\n",
        "firm,kg\nUlm,1\nGraz,2\n,3\n",
        "firm,note,kg\nUlm,a,14\nGraz,b,7\n,c,21\n",
        "firm,kg\nUlm,0\nGraz,0\n,0\n",
    ],
)
def test_rows_that_only_resemble_totals_are_rows(data, save, text):
    rows = text.splitlines()[1:]
    assert answer(data, save(text)) == rows
    assert answer(data, f"{save(text)}/read:totals=skip") == rows


@pytest.mark.parametrize("place", ["first", "last", "above notes", "every 100"])
def test_totals_in_a_file_larger_than_its_head(data, save, place):
    count = 24_000
    total = f"Total,{filler_sum(count)}\n"
    groups = (filler(100, n) + f"Total {n},{filler_sum(100, n)}\n" for n in range(0, count, 100))
    body = {
        "first": total + filler(count),
        "last": filler(count) + total,
        "above notes": filler(count) + total + "\nFrom the tills,\nMay,\n",
        "every 100": "".join(groups) + total,
    }[place]
    name = save("shop,kg\n" + body)
    assert "totals=skip" in refusal(data, f"{name}/count", SMALL_SPLITS)
    kept = answer(data, f"{name}/read:totals=skip/agg:count(),sum(kg)", SMALL_SPLITS)
    assert kept == [f"{count},{filler_sum(count)}"]


UNITS = [
    ("buoy,temp\n,°C\nb1,4.5\nb2,7.5\n", 1),
    ("buoy,at,temp\nid,UTC,deg\nb1,2026-01-05,4.5\nb2,2026-01-06,7.5\n", 1),
    ("at,buoy,temp\nTS,RN,m/s2\n,,Avg\n2026-01-05,1,4.5\n2026-01-06,2,7.5\n", 2),
]


@pytest.mark.parametrize(("text", "rows"), UNITS)
def test_rows_of_units_are_refused_until_they_are_counted(data, save, text, rows):
    name = save(text)
    message = refusal(data, f"{name}/count")
    assert "2: " in message and f"read:units={rows}" in message
    assert answer(data, f"{name}/read:units={rows}/agg:count(),max(temp)") == ["2,7.5"]
    assert data.text(f"{name}/read:units=0/count") == f"{2 + rows}\n"


@pytest.mark.parametrize(
    "text",
    [
        "buoy,temp\nb1,NA\nb2,7.5\nb3,1\n",
        "buoy,temp\nb1,calm\nb2,7.5\nb3,rough\nb4,2\n",
        "buoy,temp,depth\nb1,calm,3\nb2,7.5,4\n",
        "buoy,temp\nb1,\nb2,7.5\n",
    ],
)
def test_a_first_row_that_only_resembles_units_is_a_row(data, save, text):
    assert answer(data, save(text)) == text.splitlines()[1:]


FIRST = "item,kg\nrye,14\noats,7\n"
SECONDS = {
    "same width": "\nvan,km\nA,100\nB,250\n",
    "wider": "\n\nvan,driver,km\nA,Ada,100\nB,Bo,250\n",
    "below a title": "\nVans in May\nvan,km\nA,100\nB,250\n",
    "below a title and a gap": "\nVans in 2026,\n\nvan,km\nA,100\nB,250\n",
    "after empty cells": ",\nvan,km\nA,100\nB,250\n",
    "in two sections": "\nvan,km\nA,100\n\nitem,kg\n\nvan,km\nB,250\n",
}


@pytest.mark.parametrize("kind", SECONDS)
def test_several_tables_are_listed_until_one_is_picked(data, save, kind):
    name = save(FIRST + SECONDS[kind])
    message = refusal(data, f"{name}/agg:sum(km)")
    assert "2 tables: 1 at " in message and " 1 (item,kg), 2 at " in message
    assert answer(data, f"{name}/read:table=1") == ["rye,14", "oats,7"]
    assert answer(data, f"{name}/read:table=2/agg:count(),sum(km)") == ["2,350"]
    assert "no such table, only 2" in data.failure(f"{name}/read:table=3")


def test_a_picked_table_has_its_own_units_totals_and_footer(data, save):
    name = save(FIRST + "Total,21\n\nvan,km\n,miles\nA,100\nB,250\nTotal,350\nend\n\nx,y\nz,1\n")
    assert "totals=" in refusal(data, f"{name}/read:table=1")
    assert answer(data, f"{name}/read:table=1,totals=skip") == ["rye,14", "oats,7"]
    assert "units=1" in refusal(data, f"{name}/read:table=2")
    assert answer(data, f"{name}/read:table=2,units=1,footer=2") == ["A,100", "B,250"]


def test_a_table_of_words_below_one_of_numbers(data, save):
    name = save(FIRST + "\nname,role\nAda,boss\n")
    assert "table=" in refusal(data, f"{name}/count")
    assert answer(data, f"{name}/read:table=2") == ["Ada,boss"]
    assert data.text(f"{name}/read:table=all/count") == "4\n"
    assert answer(data, f"{name}/read:footer=2") == ["rye,14", "oats,7"]


def test_a_table_far_below_the_head(data, save):
    count = 24_000
    name = save("shop,kg\n" + filler(count) + "\nvan,km\n" + filler(count, 5))
    for settings in ("", "read:bad=skip/", "read:totals=skip/"):
        message = refusal(data, f"{name}/{settings}count", SMALL_SPLITS)
        assert f"{count + 3}: a second table starts here (van,km)" in message
    assert answer(data, f"{name}/read:table=1/agg:sum(kg)", SMALL_SPLITS) == [
        str(filler_sum(count))
    ]
    second = answer(data, f"{name}/read:table=2/agg:sum(km)", SMALL_SPLITS)
    assert second == [str(filler_sum(count, 5))]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (FIRST + "\nitem,kg\nmalt,2\n", "rye,14 oats,7 malt,2"),
        (
            FIRST + "\nIn June,\nitem,kg\nmalt,2\n\nIn July\n\nitem,kg\nhops,1\n",
            "rye,14 oats,7 malt,2 hops,1",
        ),
        ("a,b\nu,v\n\na,b\nw,x\n", "u,v w,x"),
        (
            FIRST + "\nmalt,2\nhops,1\n\nbran,\nspelt,3\n",
            "rye,14 oats,7 malt,2 hops,1 bran, spelt,3",
        ),
        ("a,b\nu,v\n\nw,x\ny,z\n", "u,v w,x y,z"),
        ("item,kg\n\nrye,14\n\noats,many\n\nmalt,2\n", "rye,14 oats,many malt,2"),
        ("Mill:,North\n\nFrom:,2026-01-01\nTo:,2026-01-31\nBy:,Ada\n\n" + FIRST, "rye,14 oats,7"),
        ("Mill,North\nOwner,Ada\n\nitem,kg,note\nrye,14,a\n", "rye,14,a"),
    ],
)
def test_one_table_with_gaps_in_it(data, save, text, rows):
    assert answer(data, save(text)) == rows.split()


def test_a_narrow_table_is_no_title_of_a_wide_one(data, save):
    name = save("id,kg\nx,1\n\nvan,km,load\nA,1,2\nB,3,4\nC,5,6\n")
    assert "2 tables" in refusal(data, name)


@pytest.mark.parametrize("seed", range(4))
def test_seeded_reports_give_their_tables(data, save, seed):
    chance = random.Random(seed)
    tables, lines = {}, []
    for _ in range(8):
        number = chance.randrange(3)
        rows = [
            f"r{chance.randrange(99)}" + f",{chance.randrange(10, 99)}" * (number + 1)
            for _ in range(chance.randint(2, 9))
        ]
        header = "name" + "".join(f",m{number}{i}" for i in range(number + 1))
        lines += [
            *chance.choice([[], ["A title"], ["A title", ""]]),
            header,
            *rows,
            *[""] * chance.randint(1, 3),
        ]
        tables.setdefault(header, []).extend(rows)
    name = save("\n".join(lines))
    for number, rows in zip(itertools.count(1), tables.values()):
        assert answer(data, f"{name}/read:table={number}") == rows


def test_a_first_row_of_markers_above_numbers_is_data(data, save):
    name = save("ada,NA,-\nbo,5,6\ncy,7,8\n")
    assert answer(data, f"{name}/agg:count(),sum(c2)") == ["3,12"]
    name = save("year,NA,EU\n1990,5,6\n1991,7,8\n")
    assert answer(data, f"{name}/agg:sum(NA)") == ["12"]


@pytest.mark.parametrize(
    ("text", "settings", "shown"),
    [
        ("# a, b\n" * 300 + "a,b\nx,1\n#y,2\n# z\nw,3\n", "", "a,b\nx,1\nw,3\n"),
        ('# the "big\n\n# one\na;b\nx;1\n# a;"b\ny;2\nz;"3"\n', "", "a,b\nx,1\ny,2\nz,3\n"),
        ("#made today\na,b\nx,1\n", "", "a,b\nx,1\n"),
        ("#made,today\na,b\nx,1\n", "", "a,b\nx,1\n"),
        ("# x,y\n1.5,2\n3,4\n", "", "x,y\n1.5,2\n3,4\n"),
        ("##v4\n#chrom\tpos\nX\t15\nY\t17\n", "", "chrom,pos\nX,15\nY,17\n"),
        ("# of pens,box\n3,a\n4,b\n", "", '"# of pens",box\n3,a\n4,b\n'),
        ("# a, b\nname,town\nAda,Ulm\n", "", "name,town\nAda,Ulm\n"),
        ("# log\n#1,2\n3,4\n5,6\n", "header=no", "c1,c2\n3,4\n5,6\n"),
        ("% log\na,b\nx,1\n%y,2\n#z,3\n", "comment=%25", "a,b\nx,1\n#z,3\n"),
        ("a,b\nx,1\n# late\ny,2\n", "comment=#", "a,b\nx,1\ny,2\n"),
        ("# a,b\n# x,y\n", "comment=none", '"# a",b\n# x,y\n'),
        ("# nothing\n# at all\n", "", ""),
        # These are no comments.
        ("tag,n\n#rain,3\n#sun,4\n", "", "tag,n\n#rain,3\n#sun,4\n"),
        ("#rain,3\n#sun,4\nfog,5\n", "header=no", "c1,c2\n#rain,3\n#sun,4\nfog,5\n"),
        ("#,name\n1,Ada\n#2,Bo\n", "", "#,name\n1,Ada\n#2,Bo\n"),
        ("#tag,town\n#rain,Ulm\nfog,Graz\n", "", "#tag,town\n#rain,Ulm\nfog,Graz\n"),
    ],
)
def test_comments(data, text, settings, shown):
    data.write("a.csv", text)
    for env in ({}, TINY_SPLITS):
        assert data.text(f"read:{settings}" if settings else "", env=env).strip() == shown.strip()
    data.write("a.csv", shown)
    assert data.text("").strip() == shown.strip()


def test_a_late_comment_is_refused_with_its_setting(data):
    data.write("a.csv", "a,b\nx,1\n# late\ny,2\n")
    assert "a.csv:3: 1 field where the header has 2; read:comment=#" in data.failure("count")


@pytest.mark.parametrize("top", ["", "# grain\n"])
def test_tables_set_apart_by_comments(data, top):
    data.write("a.csv", top + FIRST + "# vans\nvan,km\nA,100\nB,250\n")
    assert "2 tables" in refusal(data, "count")
    assert answer(data, "read:table=1") == ["rye,14", "oats,7"]
    assert answer(data, "read:table=2") == ["A,100", "B,250"]


def test_a_table_that_is_appended_to_a_cached_file_is_noticed(data, mount):
    file = data.write("a.csv", "shop,kg\n" + filler(30_000) + "\n")
    mounted = mount(env={"SIFTFS_TASK_BYTES": "64K"})
    assert mounted.cat("q/a.csv/count") == "30000\n"
    with file.open("a") as more:
        more.write("van,km\nA,100\nB,250\n")
    assert not mounted.answers_as_cold(data, "a.csv/count")
