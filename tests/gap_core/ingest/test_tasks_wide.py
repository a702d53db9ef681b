"""A table with a row for each task reads as its long form does."""

import polars as pl
import pytest

from gap_core import InputError
from tests.surveys import assert_same, offers, read, survey, widened, with_none_rows

TABLE, ROW = survey(), pl.int_range(pl.len())
MODES = {1: "car", 2: "bus", 3: "train"}
TRIPS = widened(TABLE, "{name}.{number}", ["price", "years"]).rename(
    lambda name: name[:-1] + MODES[int(name[-1])] if "." in name else name
)
NAMED = TRIPS.with_columns(pl.col("chosen").replace_strict(MODES))


@pytest.mark.parametrize(
    "header",
    [
        "{name}{number}",
        "{name}_{number}",
        "{letter}_{name}",
        "alt{number}_{name}",
        "{name} (option {letter})",
        "{name}{letter}",
    ],
)
@pytest.mark.parametrize("answers", [[1, 2, 3], ["A", "B", "C"], ["Option 1", "option 2", "choice3"]])
def test_headers_and_picks_in_any_style(header, answers):
    wide = widened(TABLE, header).with_columns(pl.col("chosen").replace_strict([1, 2, 3], answers))
    assert_same(read(wide), read(TABLE))


def test_without_task_ids_each_row_is_a_task():
    market = read(widened(TABLE).drop("task"), task_id=None)
    assert_same(market, read(TABLE))
    assert market.roles.tasks.task_id == ("task",)


@pytest.mark.parametrize("nothing", ["0", "none", "4"])
def test_a_pick_that_names_no_alternative_is_for_nothing(nothing):
    wide = widened(TABLE).with_columns(chosen=pl.when(task=2).then(pl.lit(nothing)).otherwise("chosen"))
    assert_same(read(wide), read(with_none_rows(TABLE), none={"brand": "none"}))


def test_a_column_of_marks_for_each_alternative():
    marks = widened(TABLE.with_columns(pick="chosen"), attributes=["brand", "zoom", "years", "price", "pick"])
    assert_same(read(marks.drop("chosen"), chosen="pick"), read(TABLE))


def test_blank_alternatives_were_not_shown():
    table = TABLE.filter((pl.col("chosen") == 1) | (ROW % 6 != 4))
    assert_same(read(widened(table)), read(table))
    with pytest.raises(InputError, match="names an alternative whose cells are blank"):
        read(widened(table).with_columns(chosen=2))


def test_an_alternative_that_is_never_picked_was_still_shown():
    wide = widened(TABLE).with_columns(pl.col("chosen").clip(1, 2))
    assert set(read(wide).tasks.sizes) == {3}


def test_a_persons_numbered_answers_are_no_alternatives():
    wide = widened(TABLE).with_columns(
        **{f"q{each}": pl.col("respondent") % (each + 1) for each in range(1, 6)}
    )
    market = read(wide)
    assert_same(market, read(TABLE))
    assert list(market.buyers.columns) == ["q1", "q2", "q3", "q4", "q5"]


@pytest.mark.parametrize(
    ("table", "brand"), [(NAMED, "mode"), (NAMED, None), (NAMED, "chosen"), (TRIPS, "mode")]
)
def test_labels_become_an_attribute(table, brand):
    found = offers(read(table.with_columns(parking_car=ROW % 4 * 2), brand=brand).tasks)
    assert found[brand or "chosen"].to_list() == list(MODES.values()) * 72
    assert found["picked"].to_list() == (TABLE["chosen"] == 1).to_list()
    assert found["price"].equals(TABLE["price"])
    assert found["parking"][:6].to_list() == [0, None, None, 2, None, None]


def test_a_fault_is_located_in_the_wide_table():
    wide = widened(TABLE).with_columns(price2=pl.when(ROW == 6).then(pl.lit("l29")).otherwise("price2"))
    with pytest.raises(InputError, match=r"\(alternative '2'\), row 7, column 'price': 'l29'"):
        read(wide)
