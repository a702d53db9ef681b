"""Headers of several rows and notes below the table, in text files and in workbooks."""

import csv

import pytest
import xlsxwriter

from gap_core.errors import InputError
from gap_core.ingest.source import Source

BODY = [f"Ibis {n},{['Alba', 'Brio'][n % 2]},{1 + n / 10},{90 + n},{7 + n},{5 + n}" for n in range(12)]
PLAIN = "Model,Make,Size,Power,Town,Road"
HEADERS = {
    "groups over names": (
        ["Model,Make,Engine,,Fuel,", ",,Size,Power,Town,Road"],
        ["Model", "Make", "Engine Size", "Engine Power", "Fuel Town", "Fuel Road"],
    ),
    "groups that tell names apart": (
        [",,Petrol,,Diesel,", "Model,Make,Town,Road,Town,Road"],
        ["Model", "Make", "Petrol Town", "Petrol Road", "Diesel Town", "Diesel Road"],
    ),
    "groups that the names do without": ([",,Engine,,Fuel,", PLAIN], PLAIN.split(",")),
    "units": ([PLAIN, ",,(L),hp,-,-"], PLAIN.split(",")),
    "years": (
        ["Model,Make,Size,Power,Fuel,", ",,,,2023,2024"],
        ["Model", "Make", "Size", "Power", "Fuel 2023", "Fuel 2024"],
    ),
    "three rows under a title": (
        ["Our range", "", "Model,Make,Engine,,Fuel,", ",,Size,Power,Town,Road", ",,(L),(hp),,"],
        ["Model", "Make", "Engine Size (L)", "Engine Power (hp)", "Fuel Town", "Fuel Road"],
    ),
    "Qualtrics": (
        [PLAIN, "Which?,Whose?,a,b,c,d", ",".join(['"{""ImportId"":""QID1""}"'] * 6)],
        PLAIN.split(","),
    ),
}
FOOTERS = {
    "footnote": ["* Provisional"],
    "source with commas": ["Source: the makers, the press, and our own tests"],
    "legend after a gap": ["", "Reading this table", "Size,in litres", "", "Town,l/100 km,since 2019"],
    "legend of codes": ["A = automatic", "M = manual"],
    "sentence": ["All figures are those of the makers"],
    "totals, then a note": ["Total,,18.6,1146,150,126", "Note: rounded"],
}


@pytest.fixture(params=["csv", "xlsx"])
def opened(request, tmp_path):
    def save_and_open(lines):
        path = tmp_path / f"table.{request.param}"
        if request.param == "csv":
            path.write_text("\n".join(lines), encoding="utf-8")
        else:
            with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as book:
                sheet = book.add_worksheet()
                for number, row in enumerate(csv.reader(lines)):
                    sheet.write_row(number, 0, row)
        return Source.open([path], "", tmp_path)

    return save_and_open


@pytest.mark.parametrize("case", HEADERS)
def test_headers(opened, case):
    lines, names = HEADERS[case]
    table = opened([*lines, *BODY])
    assert table.names == names
    assert table.column(names[3]).numbers().tolist() == list(range(90, 102))
    assert table.locate(0).endswith(f"row {len(lines) + 1}")


@pytest.mark.parametrize("case", FOOTERS)
def test_footers(opened, case):
    table = opened([PLAIN, *BODY, *FOOTERS[case]])
    assert table.column("Power").numbers().tolist() == list(range(90, 102))
    assert "below the table" in table.notes[0] and table.empty_rows <= 1


@pytest.mark.parametrize(
    "row", ["Ibis X,Alba,,,,", "Ibis X,,,,,", "Ibis X,Coda,tbd,n/a,,", "Ibis X,Alba,large,high,low,lowest"]
)
def test_an_odd_row_of_data_is_neither_header_nor_footer(opened, row):
    assert opened([PLAIN, row, *BODY]).rows == opened([PLAIN, *BODY, "", row]).rows == 13


def test_a_note_between_rows_hides_none_of_them(tmp_path):
    (tmp_path / "t.csv").write_text("\n".join([PLAIN, *BODY[:6], "Note: the rest are new", *BODY[6:]]))
    with pytest.raises(InputError, match="row 8 has 1 cell"):
        Source.open([tmp_path / "t.csv"], "", tmp_path)
