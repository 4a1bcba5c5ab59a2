"""XML in and out. Python's expat is the independent reader."""

import gzip
import json
import random
from xml.etree import ElementTree

import pytest
from harness import TINY_SPLITS, parse_csv, public, run

# An internal subset, even an empty one, sends every record to libxml2.
NO_FAST_PATH = "<!DOCTYPE rows []>"
WAYS = [{}, TINY_SPLITS, {"SIFTFS_SIMD": "off", "SIFTFS_TASK_BYTES": "1009"}]
NAMES = ["Id", "a", "A", "b-c.d", "Größe", "x:y", "LastActivityDate", "n" * 40, "n" * 39 + "m"]
PIECES = [
    *("word", "0042", " ", "\t", "\n", "\r\n", "\r", ">", "/>", "=", "é", "日本", "😀", "\ufffd"),
    *("&lt;", "&gt;", "&amp;", "&quot;", "&apos;", "&#xA;", "&#xD;", "&#9;", "&#x1F600;", "&#39;"),
    *("&amp;lt;", "&#38;#38;", "&#x000000041;", "]]&gt;", "a long run of plain text " * 4),
]


def records(data, query="", **arguments):
    """The rows as dictionaries of text, without the missing values."""
    root = ElementTree.fromstring(data.raw(f"{query}/out.xml".lstrip("/"), **arguments))
    return [{k.replace("_x003A_", ":"): v for k, v in row.attrib.items()} for row in root]


def random_dump(chance, count):
    usual = chance.choice('""\'')
    rows = []
    for _ in range(count):
        row = "<" + chance.choice(["row"] * 20 + ["other"])
        for name in chance.sample(NAMES, chance.randrange(len(NAMES))):
            quote = chance.choice([usual] * 50 + ['"', "'"])
            pieces = chance.choices([*PIECES, "'\"".replace(quote, "")], k=chance.randrange(5))
            gap, equals = chance.choice([(" ", "=")] * 9 + [("\r\n\t", " = ")])
            row += f"{gap}{name}{equals}{quote}{''.join(pieces)}{quote}"
        aside = ['<!-- <row Id="no"/> -->', '<?note <row Id="no"/> ?>']
        rows.append(row + chance.choice(["/>", " />"]))
        rows.append(chance.choice(["\r\n  "] * 20 + ["", *aside]))
    return '<rows xmlns:x="x">\n' + "".join(rows) + "</rows>\n"


def by_expat(document):
    root = ElementTree.fromstring(document)
    return [{k.replace("{x}", "x:"): v for k, v in row.attrib.items()} for row in root]


@pytest.mark.parametrize("seed", range(6))
def test_both_paths_agree_with_expat_wherever_splits_fall(data, seed):
    dump = random_dump(random.Random(seed), 300)
    data.write("fast.xml", '\ufeff<?xml version="1.0" encoding="utf-8"?>\r\n' + dump)
    data.write("slow.xml", NO_FAST_PATH + dump)
    assert records(data, "fast.xml") == by_expat(dump.encode())
    whole = data.raw("fast.xml/out.csv")
    for env in WAYS:
        assert data.raw("fast.xml/out.csv", env=env) == whole
        assert data.raw("slow.xml/out.csv", env=env) == whole


@pytest.mark.parametrize("seed", range(3))
def test_both_paths_judge_damage_as_expat_does(data, seed):
    chance = random.Random(seed)
    faults = [b"&", b"&x;", b"&#1;", b"&#xD800;", b"&#x110000;", b"&lt", b"<", b"\1", b"\0"]
    faults += [b"\xff", b"\xc3", b"\xef\xbf\xbf", b"\xef\xbf\xbe", b'" b="', b'"c="', b'" 1="']
    faults += [b"&amp;", b"\xef\xbf\xbd", b'" c="', b"&#xA;"]
    rows, sound = [], []
    for number in range(200):
        value = b"x" * chance.randrange(70) + chance.choice(faults)
        rows.append(b'<row a="%d" b="%s"/>\n' % (number, value))
        try:
            sound.append(ElementTree.fromstring(rows[-1]).attrib)
        except ElementTree.ParseError:
            continue
    for doctype in (b"", NO_FAST_PATH.encode()):
        data.write("t.xml", doctype + b"<rows>\n" + b"".join(rows) + b"</rows>")
        for env in WAYS:
            assert records(data, "read:bad=skip", env=env) == sound
        assert len(data.rows("read:bad=skip/rejects.csv")) == len(rows) - len(sound)


def test_a_dump_takes_the_fast_path(data, mount):
    row = '  <row Id="{}" Body="&lt;p&gt;é &#x263A;&#xA;" {}/>\r\n'
    rows = (row.format(n, 'Title="t" ' * (n % 2)) for n in range(9000))
    data.write("t.xml", "<posts>\r\n" + "".join(rows) + "</posts>")
    mounted = mount()
    assert mounted.cat("q/Title=t/count") == "4500\n"
    assert mounted.stats()["irregular_records"] == 0


@pytest.mark.parametrize("last", ['<row a="1" late="x"/>', '<row a="1"><late>x</late></row>'])
def test_a_column_first_seen_in_the_last_record(data, last):
    document = "<rows>" + '<row a="0"/>\n' * 30_000 + last + "</rows>"
    data.write("t.xml.gz", gzip.compress(document.encode()))
    for env in ({}, {"SIFTFS_TASK_BYTES": "300"}):
        assert data.text("a=1/out.csv", env=env) == "a,late\n1,x\n"
        assert data.text("late=x/count", env=env) == "1\n"


NESTED = """<?xml version="1.0"?>
<!DOCTYPE shop [ <!ENTITY firm "Smith &amp; Co"> <!-- it's ]> --> <!ENTITY tag "<tag>e</tag>">
  <!ATTLIST item unit CDATA "kg"> ]>
<shop xmlns="urn:shop" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xmlns:m="urn:m">
  <item id="1" by="&firm;" xmlns:n="urn:n">
    <price currency="EUR">4.50</price><tag>a</tag><m:note><![CDATA[<item>\r\n&]]></m:note><tag/>
    <size><w>2</w><h xsi:nil="true"/></size>
  </item>
  <item id="2" unit="l"><price>3</price>&tag;<by>&firm;, &firm;</by><size xsi:nil="true"/></item>
  <item id="3"><item id="4"/><m:note>one <b>bold</b> word</m:note><by/></item>
  <item>bare<!-- </item> --> text</item>
</shop>
"""


@pytest.mark.parametrize("row", ["<row><a>&e;</a></row>", '<row a="&e;"/>', "<row/>"])
def test_the_bound_on_entities_is_for_each_record_and_not_the_file(data, row):
    text = "x" * 2000
    default = f'<!ATTLIST row a CDATA "{text}">' if row == "<row/>" else ""
    data.write("t.xml", f'<!DOCTYPE r [<!ENTITY e "{text}">{default}]><r>{row * 2000}</r>')
    assert data.text("len(a)=2000/count") == "2000\n"


def test_line_ends_in_a_doctype(data):
    data.write("t.xml", '<!DOCTYPE r [<!ENTITY e "a\r\nb">]><r><row a="&e;"/><row a="c"/></r>')
    assert records(data) == [{"a": "a b"}, {"a": "c"}]
    data.write("t.xml", "<!DOCTYPE r [" + "\r\n" * 9 + "<!ENTITY>\r\n]><r><row/></r>")
    assert "t.xml:10: " in data.failure("count")


def test_children_namespaces_entities_and_cdata(data):
    data.write("t.xml", NESTED)
    first = {"id": "1", "by": "Smith & Co", "unit": "kg", "m:note": "<item>\n&"}
    first |= {"price": '{"currency":"EUR","_text":"4.50"}', "tag": '["a",""]'}
    first |= {"size": '{"w":"2","h":null}'}
    second = {"id": "2", "unit": "l", "price": "3", "tag": "e", "by": "Smith & Co, Smith & Co"}
    third = {"id": "3", "unit": "kg", "item": '{"id":"4","unit":"kg"}', "by": ""}
    third |= {"m:note": '{"b":"bold","_text":"one bold word"}'}
    for env in WAYS:
        assert records(data, env=env) == [
            first,
            second,
            third,
            {"unit": "kg", "_text": "bare text"},
        ]


def test_a_lone_child_is_a_list_of_one(data):
    data.write("t.xml", NESTED)
    assert data.rows("explode:tag/cols:id,tag") == [["1", "a"], ["1", ""], ["2", "e"]]
    assert data.rows("sort:-id/id<3/cols:tag[0],price._text,price.currency") == [
        ["e", "3", ""],
        ["a", "4.50", "EUR"],
    ]


def test_records_by_name_at_any_depth(data):
    chance = random.Random(1)
    shelves, expected = [], []
    for shelf in range(60):
        numbers = [f"{shelf}-{n}" for n in range(chance.randrange(4))]
        form = chance.choice(['<book n="{}"/>', "<b:book><n>{}</n></b:book>"])
        outer = chance.choice(["<shelf>{}</shelf>"] * 3 + ["<box><shelf>{}</shelf></box>", "{}"])
        label = '<label n="no">A &amp; B <![CDATA[<book n="no"/>]]></label>'
        shelves.append(outer.format(label + "".join(map(form.format, numbers))))
        expected += [[number] for number in numbers]
    data.write("t.xml", '<library xmlns:b="b">' + "\n".join(shelves) + "</library>")
    for env in WAYS:
        assert data.rows("read:record=book", env=env) == expected
    assert data.text("read:record=library/count", env=TINY_SPLITS) == "1\n"
    assert 't.xml has no element "boko"' in data.failure("read:record=boko/count")


@pytest.mark.parametrize(
    ("declared", "saved", "word"),
    [
        ("ISO-8859-1", "latin1", "Zoë"),
        ("windows-1252", "cp1252", "€5"),
        ("Shift_JIS", "shift_jis", "日本ゾ"),
        ("UTF-16", "utf-16", "Zoë😀"),
        ("UTF-16", "utf-16-be", "Zoë😀"),
        ("UTF-32", "utf-32", "Zoë😀"),
        ("UTF-16", "utf-8", "Zoë"),
        ("ISO-8859-1", "utf-8-sig", "Zoë"),
    ],
)
def test_declared_encodings(data, declared, saved, word):
    start = f"<?xml version='1.0' encoding='{declared}'?>\n<r>\n" + f'<a n="{word}"/>\n' * 40
    data.write("t.xml", (start + f"<a><n>{word}</n></a></r>").encode(saved))
    assert data.rows("by:n", env=TINY_SPLITS) == [[word, "41"]]
    data.write("t.xml", (start + "<a><n></a></r>").encode(saved))
    assert "t.xml:43: " in data.failure("count")


def test_encodings_are_not_guessed(data):
    data.write("t.xml", '<r>\n<a n="Zoë"/></r>'.encode("latin1"))
    assert "t.xml:2: the text is not UTF-8" in data.failure("count")
    assert data.rows("read:encoding=latin1") == [["Zoë"]]
    data.write("t.xml", '<?xml version="1.0" encoding="runes"?><r><a n="Zoë"/></r>')
    assert 'the encoding "runes" is unknown' in data.failure("count")
    assert data.rows("read:encoding=utf-8") == [["Zoë"]]


def test_every_cut_is_an_error(data):
    document = '<?xml version="1.0"?>\n<r>\n<a b="é"/>\n<!-- c --><a><b>1</b></a></r>'.encode()
    for size in range(len(document)):
        data.write("t.xml", document[:size])
        message = data.failure("read:bad=skip/count", env={"SIFTFS_TASK_BYTES": "11"})
        assert "t.xml:" in message and "cut short" in message


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ('<a b="1" b="2"/></r>', "Attribute b redefined"),
        ('<a b="salt & pepper"/></r>', "an & must be written &amp;"),
        ("<a><b></c></a></r>", "<b> is closed by </c>"),
        ('<a b="1/>\n<a b="2"/></r>', "not closed"),
        ("<a b=1/></r>", "malformed"),
        ("<a>1 < 2</a></r>", "malformed"),
        ("stray<a/></r>", 'the text "stray" lies between the records'),
        ("<!-- a -- b --></r>", "malformed"),
        ("</x>", "</x> does not match"),
        ("</r><r></r>", "a second root"),
        ("</r>more", "outside the root"),
        ("<a>" + "<b>" * 300 + "</b>" * 300 + "</a></r>", "limit of 256"),
        ("<a " + " ".join(f'n{n}=""' for n in range(20_001)) + "/></r>", "20,000 columns"),
    ],
    ids=lambda text: text[:20],
)
def test_damage_is_an_error_with_its_line(data, ending, reason):
    data.write("t.xml", "<r>\n" + '<a b="0"/>\n' * 50 + ending)
    message = data.failure("count")
    assert "t.xml:52: " in message and reason in message
    assert data.failure("count", env={"SIFTFS_TASK_BYTES": "97"}) == message


def test_a_bad_record_can_be_left_out(data):
    data.write("t.xml", '<r>\n<a n="1"/>\n<a new="">\n<n></m></a>\n<a n="x"/>\n<a n="2"/></r>')
    assert "t.xml:4: " in data.failure("count")
    assert data.text("read:bad=skip/n>0") == "n\n1\n2\n"
    rejects = [(row[1], row[3]) for row in data.rows("read:bad=skip/n>0/rejects.csv")]
    assert rejects == [("3", '<a new="">\n<n></m></a>'), ("5", '<a n="x"/>')]


@pytest.mark.parametrize(
    "document",
    [
        '<!DOCTYPE r [<!ENTITY e SYSTEM "{text}">]><r><a>&e;</a></r>',
        '<!DOCTYPE r [<!ENTITY e SYSTEM "{text}"><!ENTITY f "&e;">]><r><a>&f;</a></r>',
        '<!DOCTYPE r [<!ENTITY e SYSTEM "{text}">]><r><a/>&e;</r>',
        '<!DOCTYPE r SYSTEM "{dtd}"><r><a>&e;</a></r>',
        '<!DOCTYPE r SYSTEM "{dtd}"><r><a b="&e;"/></r>',
        '<!DOCTYPE r [<!ENTITY % e SYSTEM "{dtd}"> %e;]><r><a>&e;</a></r>',
    ],
)
def test_nothing_outside_the_file_is_loaded_or_lost(data, document):
    text, dtd = data.write("outside.txt", "loaded"), data.write("e.dtd", '<!ENTITY e "loaded">')
    data.write("t.xml", document.format(text=text, dtd=dtd))
    assert 't.xml:1: the entity "e" is ' in data.failure("read:record=a/out.csv")


def test_a_broken_doctype(data):
    data.write("t.xml", '<!DOCTYPE r [\n<!ENTITY e "1" x>]><r><a/></r>')
    assert "t.xml:2: the XML is malformed" in data.failure("count")


def test_declarations_that_go_unused_do_no_harm(data):
    subset = '<!ENTITY e SYSTEM "absent"><!ENTITY % p "<!ENTITY f \'1\'>"> %p;'
    data.write("t.xml", f'<!DOCTYPE r SYSTEM "absent.dtd" [{subset}]><r><a b="&f;"/></r>')
    assert data.text("out.csv") == "b\n1\n"


@pytest.mark.parametrize("record", ["<a>&e9;</a>", '<a b="&e9;"/>', "<a>&loop;</a>"])
@pytest.mark.parametrize("seed", ["", "ha", "<b/>"])
def test_expansion_is_bounded(data, record, seed):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    subset = f'<!ENTITY e0 "{seed}">{entities}<!ENTITY loop "&loop;">'
    data.write("t.xml", f"<!DOCTYPE r [{subset}]><r>{record}</r>")
    message = data.failure("out.csv")
    assert "t.xml:1: " in message and any(word in message for word in ("limit", "loop", "'<'"))


def test_expansion_in_the_doctype_is_bounded(data):
    entities = "".join(f'<!ENTITY % e{n + 1} "{f"&#37;e{n}; " * 10}">' for n in range(9))
    data.write("t.xml", f'<!DOCTYPE r [<!ENTITY % e0 "<!-- -->">{entities} %e9;]><r><a/></r>')
    assert "t.xml:1: " in data.failure("count")
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    subset = f'<!ENTITY e0 "ha">{entities}<!ATTLIST a b CDATA "&e9;">'
    data.write("t.xml", f"<!DOCTYPE r [{subset}]><r><a/></r>")
    assert "t.xml:1: " in data.failure("count")


@pytest.mark.parametrize("form", ['<a v="{}"/>', "<a><v><![CDATA[{}]]></v></a>"])
def test_a_record_past_the_library_s_own_limits(data, form):
    data.write("t.xml", "<r><a/>" + form.format("long>" * 2_200_000) + "<a/></r>")
    assert data.rows("agg:count(),max(len(v))") == [["3", "11000000"]]


def test_output_reads_back_whole(data, tmp_path):
    chance = random.Random(2)
    names = ["never", "Body Mass (g)", "1st", "a:b", "xmlns", "_x0020_", "_x0020 ", "é😀", "?>"]
    texts = ["", " ", "a", "<&>\"'", "\r\n\t", "]]>", "&amp;", "😀\ufffd", "007", "x" * 40]
    lines = [",".join(f'"{name}"' for name in names)]
    for number in range(60):
        fields = ["".join(chance.choices(texts, k=chance.randrange(3))) for _ in names[2:]]
        quoted = [chance.choice(["", '"' + text.replace('"', '""') + '"']) for text in fields]
        lines.append(",".join(["", str(number), *quoted]))
    data.write("t.csv", "\n".join(lines) + "\n")
    for step in ("", "/head:0"):
        written = data.write("t.xml", data.raw(f"t.csv{step}/out.xml"))
        assert run("xmllint", "--noout", written).stderr == b""
        ElementTree.parse(written)
        assert data.raw("t.xml/out.csv") == data.raw(f"t.csv{step}/out.csv")


def test_nested_values_are_written_as_json(data):
    data.write("t.xml", NESTED)
    data.write("u.xml", data.raw("t.xml/head:1/out.xml"))
    assert data.rows("u.xml/explode:tag/cols:tag,size.w") == [["a", "2"], ["", "2"]]


@pytest.mark.parametrize("character", ["\1", "\x1f", "\uffff"])
def test_what_xml_cannot_hold_is_an_error(data, character):
    data.write("t.csv", f"id,note\n1,a{character}b\n")
    message = data.failure("out.xml")
    assert 'column "note"' in message and f"U+{ord(character):04X}" in message


def test_self_closing_records(data):
    rows = '<n Kind="1" Score="4" T="a &amp; b /> c" /><n Kind="2"/><n Score="-1" Kind="2" />'
    data.write("t.xml", f"<notes>{rows}</notes>")
    assert data.rows("by:Kind/agg:sum(Score),first(T)") == [
        ["1", "4", "a & b /> c"],
        ["2", "-1", ""],
    ]


def test_public_stack_exchange_dump(mount):
    folder = public("corpus/stackexchange-conlang-meta")
    mounted = mount(folders=[folder])
    for file in folder.glob("*.xml"):
        written = mounted.cat(f"q/{file.name}/out.xml")
        assert by_expat(written.encode()) == by_expat(file.read_bytes())
    assert mounted.cat("q/Posts.xml/agg:count(),sum(Score)/out.csv").endswith("\n177,831\n")
    assert mounted.cat("q/Posts.xml/missing(OwnerUserId)/count") == "6\n"
    assert mounted.cat("q/Votes.xml/VoteTypeId=2/count") == "950\n"


def test_public_spark_files(mount):
    folder = public("corpus/xml-spark")
    mounted = mount(folders=[folder])
    for file in folder.glob("*.xml"):
        assert int(mounted.cat(f"q/{file.name}/count")) == len(ElementTree.parse(file).getroot())
    assert mounted.cat("q/books.xml/agg:sum(price)/out.csv") == "sum_price\n214.40\n"
    dates = parse_csv(mounted.cat("q/books-nested-array.xml/cols:publish_date/out.csv"))[1][0]
    assert json.loads(dates) == ["2000-10-01", "2000-10-02"]


def test_an_element_with_attributes_is_its_text_where_a_scalar_is_needed(data):
    items = [
        '<kg unit="k">4.50</kg><day tz="z">2026-02-01</day><town lang="de">Ulm</town>',
        "<kg>10</kg><day>2026-01-05</day><town>Ulm</town>",
        '<kg unit="k">7</kg><day>2026-03-09</day><town id="2">Graz</town>',
    ]
    data.write("a.xml", "<r>" + "".join(f"<i>{item}</i>" for item in items) + "</r>")
    data.write("towns.csv", "town,land\nUlm,de\nGraz,at\n")
    assert data.rows("a.xml/agg:sum(kg),max(kg),min(day)") == [["21.50", "10", "2026-01-05"]]
    assert data.rows("a.xml/in(kg,4.5,7)/cols:m=month(day),x=kg*2") == [["2", "9"], ["3", "14"]]
    assert data.rows("a.xml/by:town") == [["Graz", "1"], ["Ulm", "2"]]
    assert data.rows("a.xml/join:towns.csv,town/sort:-kg/cols:land") == [["de"], ["at"], ["de"]]
    assert data.rows("a.xml/town='Graz'/cols:kg,kg.unit") == [['{"unit":"k","_text":"7"}', "k"]]
    assert data.text("a.xml/cols:town/distinct:/count") == "3\n"


@pytest.mark.parametrize("order", ["abc", "cba", "bca"])
def test_names_in_one_namespace_are_one_column(data, order):
    texts = [
        '<r xmlns="urn:m" xmlns:dc="urn:dc"><i><kg>1</kg><dc:by>Ada</dc:by></i></r>',
        '<m:r xmlns:m="urn:m" xmlns:dc="urn:dc"><m:i><m:kg>2</m:kg><dc:by>Bo</dc:by></m:i></m:r>',
        '<dc:r xmlns:dc="urn:m"><dc:i xmlns:x="urn:dc"><dc:kg>4</'
        "dc:kg><x:by>Cy</x:by></dc:i></dc:r>",
    ]
    for name, text in zip(order, texts, strict=True):
        data.write(f"{name}.xml", text)
    header, *rows = data.text("sort:kg").splitlines()
    assert header in ("kg,dc:by", "kg,x:by") and rows == ["1,Ada", "2,Bo", "4,Cy"]


def test_prefixes_that_change_from_record_to_record(data):
    rows = "".join(
        f'<i xmlns:n{n % 7}="urn:x" n{n % 7}:id="1"><n{n % 7}:kg>{n}</n{n % 7}:kg><kg>0</kg></i>'
        for n in range(500)
    )
    data.write("a.xml", f"<r>{rows}</r>")
    for env in ({}, TINY_SPLITS):
        assert data.text("head:1", env=env) == "n0:id,n0:kg,kg\n1,0,0\n"
        assert data.rows("agg:n=sum(${n0:kg})", env=env) == [[str(sum(range(500)))]]
