"""out.svg. The tests read values back off the picture, through its own ticks."""

import re
from xml.etree import ElementTree

import pytest
from harness import run


class Chart:
    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)
        self.texts = [text.text or "" for text in self.all("text")]

    def all(self, tag):
        return list(self.root.iter("{http://www.w3.org/2000/svg}" + tag))

    def scale(self, coordinate):
        """From a place on the page to a value, by the first and last numbered ticks."""
        anchor, shift = ("middle", 0) if coordinate == "x" else ("end", 4)
        ticks = [
            (float(text.get(coordinate)) - shift, float(text.text.replace(",", "")))
            for text in self.all("text")
            if text.get("text-anchor") == anchor and re.fullmatch(r"[-\d,.]+", text.text)
        ]
        (start, low), (end, high) = ticks[0], ticks[-1]
        return lambda place: low + (float(place) - start) / (end - start) * (high - low)

    def bars(self):
        value = self.scale("x")
        return [
            (round(value(bar.get("x")), 1), round(value(sum_of(bar, "x", "width")), 1))
            for bar in self.all("rect")
            if bar.get("class") == "bar"
        ]

    def shapes(self, tag):
        x, y = self.scale("x"), self.scale("y")
        places = [[p.split(",") for p in shape.get("points").split()] for shape in self.all(tag)]
        return [[(round(x(a)), round(y(b))) for a, b in shape] for shape in places]


def sum_of(element, *names):
    return sum(float(element.get(name)) for name in names)


def chart_of(data, csv, steps="", **arguments):
    data.write("a.csv", csv)
    return Chart(data.raw(f"a.csv/{steps}out.svg", **arguments))


def test_bars_start_at_zero_and_show_what_is_missing(data):
    chart = chart_of(data, "team,gain,loss,note\nred,12.5,-3,x\n,10,,y\n")
    assert chart.bars() == [(0, 12.5), (-3, 0), (0, 10)]
    assert {"team", "gain", "loss", "red", "(missing)", "no value", "12.5"} <= set(chart.texts)
    assert "Not drawn, not being all numbers: note" in chart.texts
    assert chart_of(data, "k,v\na,100\nb,101\n").bars()[0] == (0, 100)


def test_lines_are_sorted_and_break_at_missing_values(data):
    chart = chart_of(data, "year,v\n1905,4\n1901,3\n1902,-2\n1903,\n1904,5\n,9\n")
    assert chart.shapes("polyline") == [[(1901, 3), (1902, -2)], [(1904, 5), (1905, 4)]]
    assert '1 row has no value for "v".' in chart.texts
    assert '1 row has no value for "year", and so no place.' in chart.texts


def test_rows_that_share_a_place_are_dots(data):
    chart = chart_of(data, "x,y\n1,1\n1,5\n2,3\n")
    assert (len(chart.all("circle")), chart.all("polyline")) == (3, [])


def test_a_lone_column_is_drawn_against_its_row(data):
    assert chart_of(data, "v\n5\n7\n6\n").shapes("polyline") == [[(1, 5), (2, 7), (3, 6)]]


@pytest.mark.parametrize(
    ("first", "last", "labels"),
    [
        ("2026-01-05T10:00:00", "2026-01-05T10:00:30", ["10:00:15", "2026-01-05", "t (UTC)"]),
        ("2026-01-05T20:00", "2026-01-06T04:00", ["23:00", "00:00", "2026-01-06"]),
        ("1969-12-30", "1970-01-02", ["1969-12-31", "1970-01-01"]),
        ("2025-10-15", "2026-04-01", ["2025-11", "2026-04"]),
        ("0001-01-01", "9999-12-31", ["2000", "8000"]),
        ("2026-01-05", "2026-01-05", ["2026-01-05"]),
    ],
)
def test_times_get_round_ticks(data, first, last, labels):
    assert set(labels) <= set(chart_of(data, f"t,v\n{first},1\n{last},2\n").texts)


def test_series_of_unlike_size_get_their_own_axes(data):
    chart = chart_of(data, "k,bytes,share\na,3000000,0.3\nb,1000000,0.1\n")
    widths = [float(bar.get("width")) for bar in chart.all("rect") if bar.get("class")]
    assert len(widths) == 4
    assert min(widths) > 200


def test_many_rows_keep_their_extremes_in_a_small_picture(data):
    rows = "".join(f"{n},{900 if n == 31234 else 10 * (n % 2)}\n" for n in range(50000))
    chart = chart_of(data, "n,v\n" + rows)
    [band], [line] = chart.shapes("polygon"), chart.shapes("polyline")
    x, y = max(band, key=lambda place: place[1])
    assert (x, y) == (pytest.approx(31234, abs=125), 900)
    assert line[0][1] == 5
    assert chart.texts[0].startswith("50,000 rows. Lines are means")
    picture = data.raw("a.csv/out.svg")
    assert len(picture) < 30000
    assert picture == data.raw("a.csv/out.svg", env={"SIFTFS_TASK_BYTES": "5000"})


def test_what_does_not_fit_is_named(data):
    rows = "".join(f"k{n},{n % 5}\n" for n in range(3000))
    chart = chart_of(data, "k,v\n" + rows, env={"SIFTFS_TASK_BYTES": "300"})
    assert chart.bars() == [(0, n % 5) for n in range(100)]
    assert chart.texts[0].startswith("Only the first 100 of 3000 rows")
    chart = chart_of(data, "k,a,b,c,d,e,f,g,h,i,j\nx" + ",1" * 10 + "\n")
    assert "Not drawn, being past the eighth: i, j" in chart.texts


@pytest.mark.parametrize(
    "values",
    [
        ["0"],
        ["7"],
        ["-0.001"],
        ["1.7e308", "-1.7e308"],
        ["5e-324", "1e-323"],
        ["1.5e17", "1.5000000000000003e17"],
    ],
)
def test_any_range_stays_on_the_page(data, values):
    for first in (values, ["a", "b"]):
        chart = chart_of(
            data, "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(first, values, strict=False))
        )
        marks = chart.all("circle") + [bar for bar in chart.all("rect") if bar.get("class")]
        assert len(marks) == len(values)
        for mark in marks + chart.all("text"):
            assert 0 <= float(mark.get("x", mark.get("cx"))) <= float(chart.root.get("width"))
            assert 0 <= float(mark.get("y", mark.get("cy"))) <= float(chart.root.get("height"))


def test_labels_stay_text_and_short(data):
    labels = ["<script>&amp;]]>", "a\x01\0\uffff\u202eb", "start" + "é" * 100000 + "end"]
    chart = chart_of(data, "<k>,</text>\n" + "".join(f"{label},1\n" for label in labels))
    assert {"<k>", "</text>", labels[0], "a\\x01\\x00\ufffd\ufffdb"} <= set(chart.texts)
    assert any(re.fullmatch("starté{5,20}…é{5,20}end", text) for text in chart.texts)


def test_no_rows_and_no_numbers(data):
    assert chart_of(data, "k,v\na,1\n", "v>1/").texts == ["No rows to draw."]
    data.write("a.csv", "k,v\na,1\nb,many\n")
    assert "needs a column of numbers" in data.failure("a.csv/out.svg")


def test_a_chart_on_a_mount_is_well_formed(data, mount):
    data.write("a.csv", "host,cpu\na,1\nb,2\na,3\n")
    path = mount().root / "q/a.csv/by:host/agg:sum(cpu)/out.svg"
    assert Chart(run("xmllint", path).stdout).bars() == [(0, 4), (0, 2)]


def test_each_key_has_a_line(data):
    rows = "".join(
        f"{x},{key},{x * slope},1\n" for x in range(3) for key, slope in [("a<", 1), ("", 2)]
    )
    chart = chart_of(data, "x,host,cpu,n\n" + rows, "drop:n/")
    assert chart.shapes("polyline") == [[(0, 0), (1, 1), (2, 2)], [(0, 0), (1, 2), (2, 4)]]
    assert {"cpu by host", "a<", "(missing)"} <= set(chart.texts)
    assert len({line.get("stroke") for line in chart.all("polyline")}) == 2
    assert {"cpu by host", "n by host"} <= set(Chart(data.raw("a.csv/out.svg")).texts)


@pytest.mark.parametrize("places", [3, 3000])
def test_keys_past_the_most_are_counted(data, places):
    rows = "".join(f"{x},k{key},{key}\n" for x in range(places) for key in range(26))
    chart = chart_of(data, "x,host,v\n" + rows)
    assert [{y for _, y in line} for line in chart.shapes("polyline")] == [{n} for n in range(24)]
    styles = {(line.get("stroke"), line.get("stroke-dasharray")) for line in chart.all("polyline")}
    assert len(styles) == 24
    assert (
        f'Only the first 24 values of "host" are shown; rows left out: {places * 2}.' in chart.texts
    )


@pytest.mark.parametrize("count", [10, 5000])
def test_a_line_breaks_where_rows_are_missing(data, count):
    places = [*range(count), *range(2 * count, 3 * count)]
    chart = chart_of(data, "x,v\n" + "".join(f"{x},1\n" for x in places))
    assert len(chart.all("polyline")) == 2


def test_times_are_on_the_clocks_of_the_zone(data):
    rows = "".join(f"2026-03-29T0{hour}:00:00Z,1\n" for hour in range(7))
    chart = chart_of(data, "ts,v\n" + rows, "zone:Europe.Berlin/")
    ticks = {text.text: text.get("x") for text in chart.all("text") if text.text.endswith(":00")}
    places = [point.split(",")[0] for point in chart.all("polyline")[0].get("points").split()]
    assert ticks == dict(
        zip([f"0{hour}:00" for hour in (1, 3, 4, 5, 6, 7, 8)], places, strict=True)
    )
    assert "ts (Europe/Berlin)" in chart.texts
