"""Columns as specification sheets and surveys have them: units, odd cells, scales and lists of answers."""

import numpy as np
import polars as pl
import pytest

from gap_core.errors import InputError
from gap_core.ingest.conform import conform, to_frame
from gap_core.ingest.segments import parse_value
from tests.samples import drafted, market_of, names, noted, sample_tables, with_cell

PURCHASES, DESIGNS = sample_tables()
USES = ["Home", "Work", "Travel (air, rail)", "Gym"]
TICKED = np.random.default_rng(0).random((300, 4)) < 0.5


def with_column(values, name="x"):
    return market_of(PURCHASES.with_columns(pl.Series(name, (list(values) * 300)[:300])), DESIGNS)


@pytest.mark.parametrize(
    ("values", "read", "note"),
    [
        (["90 hp", "110hp", "150 HP"], [90, 110, 150], "'x' (hp)"),
        (["2GB", "8GB", "512MB", "16GB"], [2, 8, 0.512, 16], "'x' (GB)"),
        (["1.6L", "2.0L", "3L"], [1.6, 2, 3], "'x' (L)"),
        (["AED 1,100", "AED 950"], [1100, 950], "'x' (AED)"),
        (["21/64", "20", "25", "31", "40"], [None, 20, 25, 31, 40], "unknown in 'x' (60 cells)"),
        (["hp", "60 hp", "70 hp", "80 hp", "90 hp"], [None, 60, 70, 80, 90], "unknown in 'x'"),
        (["Under 18", "30", "45", "80+", "52"], [18, 30, 45, 80, 52], "open end"),
    ],
)
def test_amounts(values, read, note):
    market = with_column(values)
    assert to_frame(market.buyers)["x"].head(len(read)).to_list() == read
    assert note in noted(market)


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3", "5+"],
        ["None", "1", "2", "3", "4 or more"],
        ["1 - Not at all", "2", "3", "4", "5 - Very"],
        ["Strongly disagree", "2", "3", "4", "Strongly agree", "Don't know"],
        ["2GB", "4GB", "8GB", "Shared"],
    ],
)
def test_a_scale_with_words_is_labels_and_said_to_be(values):
    market = with_column(values)
    assert to_frame(market.buyers)["x"].head(len(values)).to_list() == values
    assert "scale" in noted(market)


@pytest.mark.parametrize(
    "values",
    [
        ["3G", "4G", "5G"],
        ["1st", "2nd", "3rd", "4th"],
        ["12A", "7K", "3B"],
        ["1st class", "2nd class", "3rd class"],
        ["1. Low", "2. Mid", "3. High"],
        [f"{n}i" for n in range(116, 130)] + ["M3"],
    ],
)
def test_names_that_start_with_a_number_are_labels(values):
    assert sorted(with_column(values).buyers.attribute("x").levels) == sorted(values)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("Voting District", "categorical"), ("store_no", "categorical"), ("miles_to_store", "real")],
)
def test_numbered_places_are_no_amounts(name, kind):
    assert with_column(range(1, 21), name).buyers.attribute(name).kind == kind


def test_a_note_quotes_a_designs_odd_cell_but_never_a_buyers():
    market = market_of(
        with_cell(PURCHASES, "age", 4, "call 555-0100"), with_cell(DESIGNS, "litres", 1, "1.4/1.6")
    )
    assert "unknown in 'litres' ('1.4/1.6'), 'age' (1 cell)." in noted(market)


def test_new_rows_are_read_in_the_markets_unit():
    market = market_of(PURCHASES, DESIGNS.with_columns(litres=pl.format("{} L", "litres")))
    litres = market.designs.attribute("litres")

    def read(**cells):
        new = DESIGNS.head(1).with_columns(**{name: pl.lit(text) for name, text in cells.items()})
        return conform(new, market.designs.attributes, market.roles, "designs").table.columns["litres"][0]

    assert read(litres="1600 cc") == read(litres="1.6") == parse_value(litres, "1600ml") == 1.6
    with pytest.raises(InputError, match="is in kg, where its column is in L"):
        read(litres="2 kg")
    for text in ("30k", '30"'):
        with pytest.raises(InputError, match="own numbers named no unit"):
            read(price=text)


@pytest.mark.parametrize("separator", [", ", ";", " | "])
def test_a_list_of_answers_becomes_a_yes_or_no_for_each(tmp_path, separator):
    lists = [separator.join(np.array(USES)[row]) or None for row in TICKED]
    purchases = PURCHASES.with_columns(uses=pl.Series(lists))
    market, _ = drafted(tmp_path, purchases, DESIGNS)
    options = to_frame(market.buyers).select(f"uses: {use}" for use in USES)
    assert options.rows() == [tuple(row) if row.any() else (None,) * 4 for row in TICKED]
    for table in (purchases, to_frame(market.buyers)):
        again = conform(table, market.buyers.attributes, market.roles, "buyers")
        assert to_frame(again.table).equals(to_frame(market.buyers))


def test_labels_with_a_comma_are_no_lists():
    towns = ["Portland, OR", "Portland, ME", "Salem, OR", "Austin, TX", "Dallas, TX"]
    assert with_column(towns).buyers.attribute("x").levels == tuple(sorted(towns))


def test_surveymonkeys_boxes_are_yes_or_no(tmp_path):
    lines = [
        "Respondent ID,Collector ID,Start Date,model,Where?,,,,Age",
        ",,,Response,Home,Work,Car,Gym,Open-Ended Response",
    ]
    for number, (model, row) in enumerate(zip(PURCHASES["model"], TICKED, strict=True)):
        boxes = np.where(row, ["Home", "Work", "Car", "Gym"], "")
        lines.append(
            ",".join([str(number), "7", f"01/0{1 + number % 9}/2024", model, *boxes, str(20 + number % 50)])
        )
    (tmp_path / "export.csv").write_text("\n".join(lines))
    market, _ = drafted(tmp_path, tmp_path / "export.csv", DESIGNS)
    boxes = ["Where? Home", "Where? Work", "Where? Car", "Where? Gym"]
    assert names(market.buyers) == ["Age", *sorted(boxes)]
    np.testing.assert_array_equal(to_frame(market.buyers).select(boxes).to_numpy(), TICKED)
    again = conform(tmp_path / "export.csv", market.buyers.attributes, market.roles, "buyers")
    assert to_frame(again.table).equals(to_frame(market.buyers))


def test_one_message_names_every_column_at_fault_in_both_tables():
    purchases = with_cell(with_cell(PURCHASES, "age", 4, "old"), "income", 6, "plenty")
    with pytest.raises(InputError) as error:
        market_of(purchases, with_cell(with_cell(DESIGNS, "price", 0, "ask"), "litres", 1, "big"))
    message = str(error.value)
    assert all(
        each in message
        for each in ("'age': 'old'", "'income': 'plenty'", "'price': 'ask'", "'litres': 'big'")
    )
    assert message.count("[missing]") == 1


def test_one_message_names_every_column_that_new_rows_lack():
    market = market_of(PURCHASES, DESIGNS)
    with pytest.raises(InputError, match=r"no column 'body'.*also lacks 'litres', 'hybrid'"):
        conform(DESIGNS.select("make", "price"), market.designs.attributes, market.roles, "designs")
