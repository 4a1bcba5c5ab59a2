"""Names that are spelled like numbers or times."""

import pytest


@pytest.mark.parametrize("header", ["k,5%,50%", "k,2026-01,2026-02", "k,sup,inf"])
def test_a_header_that_spells_measures_is_still_a_header(data, header):
    table = f"{header}\na,1.5,2.5\nb,3.5,4.5\n"
    data.write("t.csv", table)
    assert data.text("head:2") == table
