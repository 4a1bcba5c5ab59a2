"""Workbooks in and out, against openpyxl, XlsxWriter and LibreOffice."""

import datetime as dt
import io
import json
import random
import re
import struct
import zipfile

import openpyxl
import pytest
import xlsxwriter
from harness import SANITIZED, TINY_SPLITS, Folder, parse_csv, public, run
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from workbooks import packed, parts_of, text_cell, values_in, workbook_of

SMALL_SPLITS = {"SIFTFS_TASK_BYTES": "30011", "SIFTFS_BLOCK_BYTES": "4096"}
EVERY_ROW = "read:header=no,table=all,totals=keep"


def cells(data, query, **arguments):
    return [list(row.values()) for row in json.loads(data.text(f"{query}/out.json", **arguments))]


def comparable(value):
    """Ours, from JSON, and openpyxl's in one form."""
    if isinstance(value, dt.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", value):
        return comparable(dt.datetime.fromisoformat(value[:-1]))
    return float(value) if type(value) is int else value


def trimmed(rows):
    rows = [row for row in rows if any(cell is not None for cell in row)]
    used = [
        i for i, column in enumerate(zip(*rows, strict=True)) if any(c is not None for c in column)
    ]
    return [[comparable(cell) for cell in row[used[0] : used[-1] + 1]] for row in rows]


@pytest.mark.filterwarnings("ignore")
def test_public_workbooks_give_openpyxls_values():
    folder, sheets = Folder(public("corpus/xlsx-readxl")), 0
    for file in sorted(folder.path.glob("*.xlsx")):
        for sheet in openpyxl.load_workbook(file, data_only=True).worksheets:
            query = f"{file.name}/{sheet.title}/{EVERY_ROW}"
            if file.name.startswith("missing-v-node"):
                assert "formula with no stored value" in folder.failure(query)
                continue
            assert trimmed(cells(folder, query)) == trimmed(list(sheet.values)), query
            sheets += 1
    assert sheets > 50


def mixed_rows(count):
    chance = random.Random(count)
    start = dt.datetime(1999, 12, 31)
    return [
        [
            n,
            chance.choice(
                [
                    None,
                    chance.random() * 10 ** chance.choice([*range(-20, 15), 30]),
                    round(chance.uniform(-9, 9), 2),
                ]
            ),
            "".join(
                chance.choices(
                    ["a", "é", "<&>", " ", "\n", "😀", '"', "_x"], k=chance.randint(1, 9)
                )
            )
            + "|",
            chance.choice([None, True, False]),
            start + dt.timedelta(milliseconds=chance.randrange(10**12)),
        ]
        for n in range(count)
    ]


NAMES = ["n", "x", "s", "ok", "at"]


def by_xlsxwriter(rows, **options):
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved, {"default_date_format": "d/m/yy h:mm", **options}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return saved.getvalue()


def rewritten(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    return packed(
        {
            name: change(xml) if re.search("sheet1|Strings", name) else xml
            for name, xml in parts.items()
        }
    )


WRITERS = {
    "openpyxl": lambda rows: workbook_of({"s": rows}),
    "1904": lambda rows: workbook_of({"s": rows}, CALENDAR_MAC_1904),
    "xlsxwriter": by_xlsxwriter,
    "inline strings": lambda rows: by_xlsxwriter(rows, constant_memory=True),
    "prefixes": lambda rows: rewritten(
        by_xlsxwriter(rows),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    ),
    "indented": lambda rows: rewritten(
        by_xlsxwriter(rows), lambda xml: re.sub("(?=<(row|c|v|si)[ >])", "\n  <!-- <row> -->", xml)
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_cells_keep_their_values_wherever_splits_fall(data, writer):
    content = WRITERS[writer]([NAMES, *mixed_rows(1500)])
    data.write("a.xlsx", content)
    expected = trimmed(values_in(content)[1:])
    for env in ({}, SMALL_SPLITS, TINY_SPLITS):
        assert trimmed(cells(data, "a.xlsx", env=env)) == expected


def column_of(data, *written, **parts):
    rows = "".join(f"<row>{cell}</row>" for cell in (text_cell("v"), *written))
    data.write("a.xlsx", packed(parts_of(rows, **parts)))
    return [row[0] for row in cells(data, "a.xlsx/read:units=0,header=yes")]


def test_numbers_are_the_decimals_that_were_typed(data):
    written = ["1.1000000000000001", "2.2000000000000002", "7.0000000000000007E-2", "1E+3", "5.0"]
    column_of(data, *(f"<c><v>{number}</v></c>" for number in written))
    assert data.text("a.xlsx") == "v\n1.1\n2.2\n0.07\n1000\n5\n"
    assert data.rows("a.xlsx/agg:sum(v)") == [["1008.37"]]
    long = ["0.30000000000000004", "9007199254740993", "123456789012345678901", "1E+300"]
    assert column_of(data, *(f"<c><v>{number}</v></c>" for number in long)) == list(
        map(json.loads, long)
    )


def test_strings(data):
    shared = (
        "<si><r><t>ri</t></r><r><rPr><b/></rPr><t xml:space='preserve'>ch </t></r></si>"
        "<si><t>東京</t><rPh><t>トウキョウ</t></rPh></si>"
        "<si><t>a_x000D_b_x005F_x0041_&#10;_xD83D__xDE00__xD83D_</t>"
        "</si><si><t><![CDATA[<&>]]></t></si><si/>"
    )
    written = [f'<c t="s"><v>{n}</v></c>' for n in range(5)] + [text_cell("007"), text_cell("42")]
    expected = ["rich ", "東京", "a\rb_x0041_\n😀_xD83D_", "<&>", "", "007", "42"]
    assert column_of(data, *written, strings=shared) == expected


def test_a_style_makes_a_number_a_date(data):
    codes = [
        "0.0 &quot;days&quot;",
        "[Red]0\\d",
        "mmm\\-yy",
        "[$-409]h:mm AM/PM",
        "[h]:mm",
        "d/m/y h:mm",
    ]
    styles = "".join(
        f'<numFmt numFmtId="{164 + n}" formatCode="{code}"/>' for n, code in enumerate(codes)
    )
    uses = "".join(f'<xf numFmtId="{number}"/>' for number in (*range(164, 170), 14))
    styles = (
        f'<numFmts>{styles}</numFmts><cellStyleXfs><xf numFmtId="14"/>'
        f"</cellStyleXfs><cellXfs>{uses}</cellXfs>"
    )
    serials = [2, 3, 46027, 0.75, 1.5, 46027.41666666666, 59]
    written = [f'<c s="{n}"><v>{serial}</v></c>' for n, serial in enumerate(serials)]
    column_of(data, *written, '<c t="d"><v>2026-01-05T10:00:00</v></c>', styles=styles)
    assert data.text("a.xlsx").split()[1:] == [
        *["2", "3", "2026-01-05", "18:00:00", "36:00:00", "2026-01-05T10:00:00Z", "1900-02-28"],
        "2026-01-05T10:00:00Z",
    ]


def test_a_formula_is_its_stored_value(data):
    written = [
        "<c><f>1+1</f><v>2</v></c>",
        '<c t="str"><f t="shared" si="0"/><v>a&amp;b</v></c>',
        '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>',
        '<c t="str"><f>""</f><v></v></c>',
        "<c><f>1-1</f><v>0</v></c>",
    ]
    assert column_of(data, *written) == [2, "a&b", "#DIV/0!", 0]


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter"])
def test_a_formula_that_was_never_calculated_is_an_error(data, writer):
    data.write("a.xlsx", WRITERS[writer]([["a", "b"], [1, 2], [3, "=A3*2"]]))
    assert "row 3: the cell in column B has a formula with no stored value" in data.failure(
        "a.xlsx/agg:sum(b)"
    )
    assert data.rows("a.xlsx/agg:sum(a)") == [["4"]]


def test_a_workbook_opens_as_its_sheets(data, mount):
    sheets = {"May 2026": [["kg"], [1]], "_ü": [["kg"], [2]], "blank": []}
    data.write("a.xlsx", workbook_of(sheets))
    data.write("one.xlsx", workbook_of({"blank": [], "x": [["kg"], [4]]}))
    mounted = mount()
    assert set(sheets) <= set(run("ls", mounted.root / "q/a.xlsx").stdout.decode().splitlines())
    assert mounted.cat("q/a.xlsx/_ü/out.csv") == "kg\n2\n"
    assert mounted.cat("q/one.xlsx/out.csv") == "kg\n4\n"
    assert 'a.xlsx has 2 sheets: "May 2026", "_ü"' in data.failure("a.xlsx/count")
    assert data.rows("a.xlsx/files:*,_*/agg:sum(kg)") == [["3"]]


def test_a_folder_of_workbooks_is_one_table(data):
    for n in (1, 2):
        data.write(f"month={n}/a.xlsx", workbook_of({f"s{n}": [["kg"], [n * 10]]}))
    data.write("month=1/~$a.xlsx", "a lock")
    assert data.rows("") == [["10", "1"], ["20", "2"]]
    data.write("b.csv", "kg\n5\n")
    assert data.rows("") == [["5"]]
    assert data.rows("files:*.xlsx/agg:sum(kg)") == [["30"]]


def test_a_table_anywhere_on_its_sheet(data):
    rows = [
        ["Stock in May"],
        [],
        [None, None, None, "town", "kg"],
        [None] * 3 + ["Ulm", 4],
        [],
        [None] * 3 + ["NA", "none"],
    ]
    data.write("a.xlsx", workbook_of({"s": rows}))
    assert data.text("a.xlsx/read:null=none") == "town,kg\nUlm,4\nNA,\n"
    for env in ({}, TINY_SPLITS):
        assert data.rows("a.xlsx/read:skip=2,blank=keep/cols:town", env=env) == [
            ["Ulm"],
            [""],
            ["NA"],
        ]


def test_messages_give_the_sheets_own_rows(data):
    rows = [["town", "kg"], *[["Ulm", 1]] * 30_000, [], ["Graz", "many"], ["Bern", 1, None, "note"]]
    data.write("a.xlsx", workbook_of({"s": rows}))
    assert 'a.xlsx/s: row 30003: column "kg" holds "many"' in data.failure(
        "a.xlsx/read:table=all/agg:sum(kg)"
    )
    rejects = data.rows("a.xlsx/read:table=all,bad=skip/kg>0/rejects.csv")
    assert [row[1] for row in rejects] == ["30003", "30004"]
    assert "column D lies beside the table" in rejects[1][2]


def test_a_change_to_a_string_alone_is_noticed(data, mount):
    rows = f"<row>{text_cell('s')}</row>" + '<row><c t="s"><v>0</v></c></row>' * 20_000
    mounted = mount(env={"SIFTFS_TASK_BYTES": "64K", "SIFTFS_REST_MILLIS": "1"})
    for word in ("old", "new"):
        data.write("a.xlsx", packed(parts_of(rows, f"<si><t>{word}</t></si>")))
        assert mounted.cat("q/a.xlsx/by:s/out.csv") == f"s,count\n{word},20000\n"
        mounted.await_columns()


def test_strings_past_the_memory_budget(data, mount):
    count = 20_000 if SANITIZED else 100_000
    strings = "".join(f"<si><t>{n:01000}</t></si>" for n in range(count))
    rows = "".join(f'<row><c t="s"><v>{n * 7919 % count}</v></c></row>' for n in range(count))
    data.write("a.xlsx", packed(parts_of(f"<row>{text_cell('s')}</row>{rows}", strings)))
    mounted = mount("memory=32M")
    query = "q/a.xlsx/agg:n=sum(num(substr(s,990)))/out.csv"
    assert mounted.cat(query) == f"n\n{sum(range(count))}\n"
    with open(f"/proc/{mounted.daemon.pid}/status") as status:
        assert SANITIZED or int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) < 60_000


GOOD_ROWS = f"<row>{text_cell('n')}</row><row><c><v>12345</v></c></row>"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xd0\xcf\x11\xe0" + bytes(600), "has a password, or is in the format of Excel 97"),
        (b"a,b\n1,2\n", "no workbook"),
        (b"", "no workbook"),
        (packed({"a.txt": "x"}), "no workbook"),
        (packed(parts_of(GOOD_ROWS))[:-30], "cut short"),
        (packed(parts_of(GOOD_ROWS), zipfile.ZIP_STORED).replace(b"12345", b"12346"), "damaged"),
        (packed(parts_of(GOOD_ROWS) | {"xl/sheet.xml": f"<w><sheetData>{GOOD_ROWS}"}), "cut short"),
        (packed(parts_of(GOOD_ROWS) | {"xl/sheet.xml": "<!DOCTYPE w><w/>"}), "DOCTYPE"),
        (packed(parts_of(GOOD_ROWS + "<row><c><v>1</c></row>")), "row 3: the workbook is damaged"),
        (packed(parts_of(GOOD_ROWS + '<row><c t="s"><v>0</v></c></row>')), "column A is damaged"),
        (packed(parts_of(GOOD_ROWS + '<row r="1048577"/>')), "limit of 1,048,576 rows"),
        (packed(parts_of(GOOD_ROWS + '<row><c r="XFE3"/></row>')), "past column XFD"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(data, content, cause):
    data.write("a.xlsx", content)
    message = data.failure("a.xlsx")
    assert message.startswith("siftfs: a.xlsx") and cause in message


@pytest.mark.parametrize(
    "part", ["xl/sheet.xml", "xl/strings.xml", "xl/styles.xml", "xl/workbook.xml"]
)
def test_a_part_past_the_limit_is_refused_before_it_is_unpacked(data, part):
    content = bytearray(packed(parts_of(GOOD_ROWS)))
    struct.pack_into("<I", content, content.rindex(part.encode()) - 22, 0xF000_0000)
    data.write("a.xlsx", content)
    assert f"{part} unpacks past the limit" in data.failure("a.xlsx")


def test_endless_white_space_is_refused(data):
    data.write("a.xlsx", packed(parts_of(GOOD_ROWS + " " * (80 << 20))))
    assert "limit of 64 MiB" in data.failure("a.xlsx")


TEXTS = ["=1+1", "@SUM(A1)", "+1", "-x", "007", " a ", "<&>\"'", "l\nm", "é😀", "TRUE!"]


def test_openpyxl_reads_what_was_written(data):
    rows = mixed_rows(3000)
    data.write("a.xlsx", workbook_of({"s": [NAMES, *rows]}))
    written = data.raw("a.xlsx/out.xlsx")
    assert trimmed(values_in(written)) == trimmed(values_in((data.path / "a.xlsx").read_bytes()))
    assert data.raw("a.xlsx/out.xlsx", options="threads=1", env=SMALL_SPLITS) == written
    assert openpyxl.load_workbook(io.BytesIO(written)).active.freeze_panes == "A2"


def test_text_stays_text_and_untyped_columns_get_their_types(data, tmp_path):
    lines = ["=s,id,n,day,at"]
    for n, text in enumerate(TEXTS):
        quoted = text.replace('"', '""')
        lines.append(f'"{quoted}",{10**15 + n},{n}.25,2026-01-{n + 10},2026-01-05 10:00:0{n}')
    data.write("a.csv", "\n".join(lines))
    written = data.write("b.xlsx", data.raw("a.csv/out.xlsx"))
    sheet = openpyxl.load_workbook(written).active
    assert [[cell.data_type for cell in row] for row in sheet.iter_rows(min_row=2)] == [
        list("ssndd")
    ] * 10
    assert [cell.value for cell in sheet["A"]] == ["=s", *TEXTS]
    profile = f"-env:UserInstallation=file://{tmp_path}/office"
    run(
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "csv:Text - txt - csv (StarCalc):44,34,76",
        "--outdir",
        tmp_path,
        written,
    )
    assert parse_csv((tmp_path / "b.csv").read_text()) == parse_csv("\n".join(lines))
    run(
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        data.path / "again",
        written,
    )
    assert data.raw("again/b.xlsx/out.json") == data.raw("b.xlsx/out.json")


def test_what_a_cell_would_change_is_written_as_text(data):
    values = ["a\x01\r_x0041_\uffff", None, "x"]
    data.write("a.jsonl", "".join(json.dumps({"s": s}) + "\n" for s in values))
    data.write("b.xlsx", data.raw("a.jsonl/out.xlsx"))
    assert cells(data, "b.xlsx") == [[values[0]], [""], ["x"]]
    data.write("a.csv", "at,n\n1899-12-31,0.1234567890123456\n2026-01-05T10:00:00.000001Z,0.5\n")
    assert values_in(data.raw("a.csv/out.xlsx"))[1:] == [
        ["1899-12-31", "0.1234567890123456"],
        ["2026-01-05T10:00:00.000001Z", 0.5],
    ]


def test_what_a_sheet_cannot_hold_is_an_error(data):
    data.write("a.csv", "n\n" + "1\n" * (1 << 20))
    assert "1,048,575 rows" in data.failure("a.csv/out.xlsx")
    data.write("b.xlsx", data.raw("a.csv/head:1048575/out.xlsx"))
    assert data.text("b.xlsx/count") == "1048575\n"
    data.write("a.csv", "s\n" + "😀" * 16_384 + "\n")
    assert "32,767 characters" in data.failure("a.csv/out.xlsx")
    data.write("a.csv", ",".join(f"c{n}" for n in range(16_385)) + "\n")
    assert "16,384" in data.failure("a.csv/out.xlsx")
