"""Delimited text as databases, statistics programs and shell commands write it."""

import json
import random
import sqlite3

import pytest
from harness import TINY_SPLITS, run


def records(data, query):
    rows = json.loads(data.text(f"{query}/out.json"))
    assert json.loads(data.text(f"{query}/out.json", env=TINY_SPLITS)) == rows
    return rows


def cells(data, query):
    return [list(row.values()) for row in records(data, query)]


CLEAN = [{"town": "Ulm", "kg": 14}, {"town": "Bad Aibling", "kg": 7}]


@pytest.mark.parametrize(
    "text",
    [
        "town,kg\n----,--\nUlm,14\nBad Aibling,7\n\n(2 rows affected)\n",
        "town\tkg\r\n----\t--\r\nUlm\t14\r\ntown\tkg\r\n----\t--\r\n"
        "Bad Aibling\t7\r\n(2 row(s) affected)\r\n",
        "    town     | kg \n-------------+----\n Ulm         "
        "| 14\n Bad Aibling |  7\n(2 rows)\n\n",
        "town|kg\nUlm|14\nBad Aibling|7\n(2 rows)\n",
        "town       ,kg\nUlm        ,14\nBad Aibling, 7\n",
        'town       ;kg \n"Ulm"      ;14 \nBad Aibling;7  \n',
        'town,kg\n="Ulm",="14"\n="Bad Aibling",7\n',
        "Stock in May\ntown,kg\nUlm,14\nStock in May\ntown,kg\nBad Aibling,7\n",
    ],
)
def test_an_export_reads_like_a_clean_file(data, text):
    data.write("a.csv", text)
    assert records(data, "a.csv") == CLEAN


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("town,kg\n-,-\nUlm,14\n", [["-", None], ["Ulm", 14]]),
        ("town,note\n--,--\nUlm,x\n", [["--", "--"], ["Ulm", "x"]]),
        ("note\n(2 rows)\nx\n(2 rows)\n", [["(2 rows)"], ["x"]]),
        ("town ,kg,note\nUlm ,14, x\n", [["Ulm ", 14, " x"]]),
        ('zip,sum\n="00501",=A1+"x"\n"=""7""",="a,b"\n', [["00501", '=A1+"x"'], ['="7"', "a,b"]]),
        ('a,b\n\\N,"\\N"\nx\\N,\\n\n', [[None, "\\N"], ["x\\N", "\\n"]]),
    ],
)
def test_what_only_resembles_such_marks_is_kept(data, text, rows):
    data.write("a.csv", text)
    assert cells(data, "a.csv") == rows
    data.write("b.csv", data.raw("a.csv/out.csv"))
    assert cells(data, "b.csv") == rows
    assert data.raw("a.csv/out.csv") == data.raw("a.csv/out.csv", env=TINY_SPLITS)


def test_the_sqlite_shell_aligns_its_columns(data):
    database = data.path / "shop.sqlite"
    with sqlite3.connect(database) as db:
        db.execute("create table t (town, kg)")
        db.executemany("insert into t values (:town, :kg)", CLEAN)
    data.write("a.txt", run("sqlite3", "-header", "-column", database, "select * from t").stdout)
    assert records(data, "a.txt/read:sep=spaces") == CLEAN


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("len\tw\nr1\t5\t3\nr2\t6\t4\n", "format=csv"),
        ('"len","w"\n"r1",5,3\n"r2",6,4\n', "format=csv"),
        ('"len" "w"\n"r1" 5 3\n"r2" 6 4\n', "sep=space"),
        ("len w\nr1 5 3\nr2 6 4\n", "sep=spaces"),
        ("   len w\nr1   5 3\nr2   6 4\n", "sep=spaces"),
    ],
)
def test_a_header_one_name_short_has_row_names(data, text, settings):
    data.write("a.txt", text)
    assert data.text(f"a.txt/read:{settings}") == "row_name,len,w\nr1,5,3\nr2,6,4\n"


@pytest.mark.parametrize("text", ["a,b\nx,1,2\ny,3\n", "a,b\nx,1,2\nx,3,4\n", "n\n1,5\n2,5\n"])
def test_other_long_rows_are_faults(data, text):
    data.write("a.csv", text)
    assert "a.csv:2: " in data.failure("count")


def test_words_for_missing_values(data):
    data.write("land=none/a.csv", 'town,kg\nnone,-999\n"none",4\nnil,6\n')
    data.write("land=at/a.jsonl", '{"town":"none","kg":1}\n')
    query = "read:null=none,null=-999/cols:town,kg,land"
    assert cells(data, query) == [
        ["none", 1, "at"],
        [None, None, None],
        ["none", 4, None],
        ["nil", 6, None],
    ]
    assert data.text("read:null=none/missing(land)/count") == "3\n"
    assert data.text("land=none/read:null=none") == "town,kg,land\n,-999,\nnone,4,\nnil,6,\n"


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("writer", ["spark", "mysql"])
def test_backslash_escapes(data, separator, writer):
    chance = random.Random(1)
    pieces = ["a", "é", '"', "\\", "\n", separator, "N", " "]
    values = ["".join(chance.choices(pieces, k=chance.randint(1, 6))) for _ in range(900)]
    values += ["plain"] * 300 + [None]

    def spell(value):
        if value is None:
            return "\\N"
        escaped = value.replace("\\", "\\\\")
        if writer == "spark":
            return '"' + escaped.replace('"', '\\"') + '"'
        return (
            escaped.replace('"', '\\"').replace("\n", "\\\n").replace(separator, "\\" + separator)
        )

    lines = [f"n{separator}s\n"] + [f"{n}{separator}{spell(v)}\n" for n, v in enumerate(values)]
    data.write("a.csv", "".join(lines))
    assert [row["s"] for row in records(data, "read:escape=backslash")] == values
    assert "read:escape=backslash" in data.failure("count")


def test_a_letter_after_a_backslash(data):
    data.write("a.csv", 'a,b\nC:\\tmp,"x\\ty"\n')
    data.write("a.tsv", "a\tb\nx\\ty\tq\\z\n")
    assert cells(data, "read:escape=backslash") == [["C:\\tmp", "x\ty"], ["x\ty", "q\\z"]]


@pytest.mark.parametrize("extension", ["csv", "tsv"])
@pytest.mark.parametrize("lead", [0, 30_000])
def test_a_quote_that_swallows_rows_is_refused(data, extension, lead):
    rows = [
        ["id", "song"],
        *[["0", "x"]] * lead,
        ["1", '"Hey'],
        ["2", "Mid"],
        ["3", '7"'],
        ["4", "End"],
    ]
    separator = "," if extension == "csv" else "\t"
    data.write(f"a.{extension}", "".join(separator.join(row) + "\n" for row in rows))
    message = data.failure("read:bad=skip/count")
    assert f":{lead + 2}: " in message and "quote=none" in message and "quote=double" in message
    assert data.rows("read:quote=none") == rows[1:]
    assert data.text("read:quote=double/count") == f"{lead + 2}\n"


@pytest.mark.parametrize(
    "text",
    [
        'id,note\n1,"a, b"\n2,"x\n3,y"\n',
        '"id","note"\n1,a\n2,"x\n3,y"\n',
        'id,note\n1,a\n2,"x\nthen, y"\n',
        'note\na\n"x\ny"\n',
    ],
)
def test_lines_in_quotes_are_kept_where_quotes_plainly_are_quotes(data, text):
    data.write("a.csv", text)
    assert data.text("count") == "2\n"


def test_a_stray_quote_names_the_setting(data):
    data.write("a.tsv", 'id\tsong\n1\t"Hey" Jude\n2\tx\n3\t"y"\n')
    assert "read:quote=none" in data.failure("count")
    assert data.rows("read:quote=none/cols:song") == [['"Hey" Jude'], ["x"], ['"y"']]
    assert data.text("read:quote=none/id=3/out.tsv") == 'id\tsong\n3\t"""y"""\n'


ALIGNED = {
    "df": (
        """Filesystem     1K-blocks Use% Mounted on
/dev/vda1       20000000  48% /
tmpfs                 64   1% /media/My Disk
""",
        "Filesystem,1K-blocks,Use%,Mounted on\n/dev/vda1,20000000,48%,/"
        "\ntmpfs,64,1%,/media/My Disk\n",
    ),
    "ps": (
        """USER   PID   VSZ TTY COMMAND
root     1 12345678 ?   /sbin/init splash
ada   4711   900 t/0 sh -c "a  b"
bo      12    80 ?   top
""",
        "USER,PID,VSZ,TTY,COMMAND\nroot,1,12345678,?,/sbin/init splash\n"
        'ada,4711,900,t/0,"sh -c ""a  b"""\nbo,12,80,?,top\n',
    ),
    "vmstat": (
        """procs ---memory--- -cpu-
 r  b   free  buff us sy
 1  0 812344  1024  3  1
procs ---memory--- -cpu-
 r  b   free  buff us sy
 0  0  81234  1024 12  0
""",
        "r,b,free,buff,us,sy\n1,0,812344,1024,3,1\n0,0,81234,1024,12,0\n",
    ),
    "docker": (
        """CONTAINER ID   CREATED       PORTS    NAMES
4c01db0b339c   2 hours ago            café
d7886598dbe2   A week ago    80/tcp   web
""",
        "CONTAINER ID,CREATED,PORTS,NAMES\n4c01db0b339c,2 hours ago,,café\n"
        "d7886598dbe2,A week ago,80/tcp,web\n",
    ),
    "free": (
        """         total    used   free  cache
Mem:     15000    4000   9000   2000
Swap:     2047       0   2047
""",
        "row_name,total,used,free,cache\nMem:,15000,4000,9000,2000\nSwap:,2047,0,2047,\n",
    ),
    "unaligned": ("id name\n100 Ada\n2\tBo\n", "id,name\n100,Ada\n2,Bo\n"),
}


@pytest.mark.parametrize("program", ALIGNED)
def test_aligned_columns(data, program):
    text, clean = ALIGNED[program]
    data.write("a.txt", text)
    for env in ({}, TINY_SPLITS):
        assert data.text("a.txt/read:sep=spaces", env=env) == clean


def test_what_df_and_ps_really_print(data):
    data.write("df", run("df", "-k", "/", env={"LC_ALL": "C"}).stdout)
    assert data.rows("df/read:sep=spaces/cols:${Mounted on}") == [["/"]]
    listed = run("ps", "aux").stdout.decode(errors="replace")
    data.write("ps", listed)
    expected = [line.split()[1] for line in listed.splitlines()[1:]]
    assert [row[0] for row in data.rows("ps/read:sep=spaces/cols:PID")] == expected


def test_words_that_would_land_in_other_columns_are_a_fault(data):
    data.write("a.txt", "name age town\nBo 7 Ulm\nCyrus 81 Graz\nAda King 36 London\n")
    assert "a.txt:4: the row has more words" in data.failure("a.txt/read:sep=spaces/count")


def test_a_setting_of_csv_alone_implies_it(data):
    data.write("out/part-0", "a;b\nx;1\n")
    data.write("out/part-1", "a;b\ny;2\n")
    assert data.rows("out/part-0/read:sep=semicolon") == [["x", "1"]]
    assert data.rows("out/read:sep=semicolon/agg:sum(b)") == [["3"]]
    data.write("out/z.csv", "a;b\nz;4\n")
    assert data.rows("out/read:sep=semicolon/agg:sum(b)") == [["4"]]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("a.json/read:sep=tab", "read:sep= does not apply to a.json, which is read as json"),
        ("a.json/read:null=x", "read:null= does not apply"),
        ("a.csv/read:record=x", "read:record= does not apply"),
        ("a.csv/read:multiline=yes", "read:multiline= does not apply"),
        ("a.txt/read:multiline=yes", "needs match:"),
        ("a.txt/read:sep=tab/match:(?<x>.)", "read:sep= does not apply"),
        ("a.txt/read:format=csv/fixed:x=1", "fixed: does not apply"),
        ("a.txt/match:(?<x>.)/read:format=clf", "match: does not apply"),
    ],
)
def test_no_setting_is_ignored(data, path, cause):
    for name in ("a.json", "a.csv", "a.txt"):
        data.write(name, '{"a":1}\n')
    assert cause in data.failure(path)


def test_a_setting_may_be_for_some_of_a_folder(data):
    data.write("a.json", '{"a":1,"b":2}\n')
    data.write("b.csv", "a!b\n3!4\n")
    assert data.rows("read:sep=!/agg:sum(b)") == [["6"]]


@pytest.mark.parametrize(
    ("content", "query", "is_offered"),
    [
        ("a,n\nx,1\ny,2\nz\n", "count", True),
        ("a,n\nx,1\ny\nz\nw\n", "count", False),
        (b"a,n\nx,1\ny,2\n\xe9,3\n", "count", True),
        (b"a,n\n\xe9,1\n\xe8,2\nz,3\n", "count", False),
        ("a,n\nx,1\ny,2\nz,many\n", "agg:sum(n)", True),
        ("a,n\nx,1\ny,2\nz,3\n", "agg:sum(a)", False),
        ("d,n\n01/02/2026,1\n", "cols:m=month(d)", False),
        ("one\ntwo\n3\n", "match:(?<n>\\d)", False),
    ],
)
def test_skipping_is_offered_last_and_only_if_most_rows_stay(data, content, query, is_offered):
    data.write("a.csv", content)
    message = data.failure(query)
    assert (
        message.count("bad=skip")
        == message.endswith("bad=skip leaves such rows out\n")
        == is_offered
    )


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Excel 97"),
        (b"\x89PNG\r\n\x1a\n", "PNG image"),
        (b"%PDF-1.4\n", "PDF"),
        (b"PK\3\4", "zip archive"),
        (b"\x1f\x8b\x08", "gzip data; end its name in .gz"),
    ],
)
@pytest.mark.parametrize("name", ["a.bin", "a.csv", "a.json"])
def test_a_file_that_is_no_text_is_refused_as_what_it_is(data, name, start, kind):
    data.write(name, start + b"1 0 obj\n")
    assert kind in data.failure(f"{name}/read:bad=skip/count")


def test_text_that_starts_like_such_a_file_is_text(data):
    data.write("a.csv", "PAR1,ORC\n1,2\n")
    assert data.rows("") == [["1", "2"]]


def test_the_plan_lists_what_is_passed_over(data):
    for name in ("a.csv", "b.csv", "_SUCCESS.csv", "notes.txt", "x.zip", "y.xlsx", ".git/z.csv"):
        data.write(name, "a\n1\n")
    (data.path / "again").symlink_to(".git")
    passed = [
        line for line in data.text("files:*a.csv,*.xlsx/plan").splitlines() if "pass over" in line
    ]
    assert passed == [
        "pass over .git: its name starts with . or _",
        "pass over _SUCCESS.csv: its name starts with . or _",
        "pass over again: it is a link to a folder",
        "pass over b.csv: files: does not match it",
        "pass over notes.txt: its name shows no format",
        "pass over x.zip: it is read only when it is named",
        "pass over y.xlsx: it is a workbook among other data files; files: picks it",
    ]
