"""Public CSV files, against their published or separately computed results."""

import json
from decimal import Decimal

import pytest
from harness import TINY_SPLITS, Folder, parse_csv, public

ANSWERS = {
    "cases/bom-quoted-header": {"by:orchard/agg:sum(trees)": "north,19 south,4"},
    "cases/columns-differ": {"sales/by:shop/agg:sum(units)": "harbour,15 mill,13"},
    "cases/late-text": {"by:bin": "4,12500 9,12500 K2,1"},
    "cases/leading-zeros": {
        "by:depot/agg:sum(parcels)": "0042,8 042,7 42,11 7310,2",
        "depot=0042/cols:depot,parcels": "0042,3 0042,5",
    },
    "cases/long-ids": {
        "devices.csv/by:device/agg:sum(hits)": "9007199254741000,2 9007199254741001,1 "
        "18000000000000000001,20 18000000000000000002,8"
    },
    "cases/na-strings": {"agg:max(rain_mm),avg(rain_mm)": "120,46", "by:country": "BW,2 NA,2 ZA,1"},
    "cases/quoted-newline": {"by:desk/agg:sum(minutes)": "east,1500 west,3750"},
    "cases/title-row": {"by:pier/agg:sum(crossings)": "Ost,17 West,6"},
    "corpus/csv-penguins": {
        "penguins.csv/by:species": "Adelie,152 Chinstrap,68 Gentoo,124",
        "penguins.csv/agg:count(body_mass_g),sum(body_mass_g)": "342,1437000",
        "penguins_raw.csv/agg:count(),sum(${Body Mass (g)})": "344,1437000",
    },
    "corpus/csv-vega": {
        "zipcodes.csv/by:zero=starts(zip_code,'0')": "false,38793 true,3256",
        "airports.csv/starts(iata,'0E')/by:iata": "0E0,1 0E8,1",
        "airports.csv/state=NA/agg:count()": "12",
        "seattle-weather.csv/by:weather": "drizzle,53 fog,101 rain,641 snow,26 sun,640",
        "unemployment.tsv/rate<1/agg:count()": "3218",
    },
    "corpus/flights-summary": {
        "csv/by:_file/agg:sum(count)/drop:_file": "422269 428426 422180 417869 436855 453316"
    },
    "corpus/metrics-cloudwatch": {
        "by:_file/agg:count(),max(value)/set:max_value=round(max_value,3)/drop:_file": "4032,2.344 "
        "4032,2.656 4032,68.092 4032,99.118"
    },
    "corpus/csvkit": {
        "realdata/ks_1033_data.csv/agg:count()": "1575",
        "test_latin1.csv/read:encoding=latin1": "1,2,3 4,5,©",
        "test_utf16_big.csv/read:encoding=utf-16": "1,2,3 4,5,ʤ",
        "test_utf8_bom.csv/cols:foo": "1 4",
        "test_skip_lines.csv/read:skip=3": "1,2,3",
        "mac_newlines.csv/agg:count()": "2",
        "test_header_newline.csv/agg:count()": "1",
    },
}


@pytest.mark.parametrize("name", ANSWERS)
def test_known_answers(name):
    for query, expected in ANSWERS[name].items():
        rows = Folder(public(name)).rows(query, env={"SIFTFS_TASK_BYTES": "1000"})
        assert " ".join(",".join(row) for row in rows) == expected, query


def test_csv_spectrum():
    spectrum = public("corpus/csv-spectrum")
    # This pair disagrees upstream.
    for file in set(spectrum.glob("csvs/*")) - {spectrum / "csvs/location_coordinates.csv"}:
        names, *rows = parse_csv(Folder(file.parent).text(file.name, env=TINY_SPLITS))
        expected = json.loads((spectrum / f"json/{file.stem}.json").read_text())
        assert [dict(zip(names, row, strict=True)) for row in rows] == expected, file


@pytest.mark.parametrize(
    "name", ["FY09_EDU_Recipients_by_State.csv", "Datagov_FY10_EDU_recp_by_State.csv"]
)
def test_government_spreadsheets(name):
    folder = Folder(public("corpus/csvkit/realdata"))
    rows = [row for row in parse_csv((folder.path / name).read_text()) if len(row[1]) == 2]
    names = next(row for row in parse_csv((folder.path / name).read_text()) if "TOTAL" in row)
    total = sum(Decimal(row[names.index("TOTAL")].replace(",", "")) for row in rows)
    query = f"{name}/len(${{State Abbreviate}})=2/agg:count(),sum(TOTAL)"
    assert folder.rows(query) == [[str(len(rows)), str(total)]]
