"""Numbers and dates as people write them."""

from datetime import date

import numpy as np
import pytest

from gap_core.io.dates import are_dates, day_of, days, in_years, parse_dates
from gap_core.io.numerals import CellError, NumberStyle, number_style, parse_numbers
from gap_core.io.text import clean, fold
from gap_core.io.units import in_one_unit


def numbers(*texts, style=NumberStyle()):  # noqa: B008
    values, units = parse_numbers(list(map(clean, texts)), style)
    return in_one_unit(np.array(values), units)[0].tolist()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$23,500", 23500),
        ("-$1,234.50", -1234.5),
        ("($40)", -40),
        ("1.234,5 €", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("CHF 1'234.50", 1234.5),
        ("1,23,456", 123456),
        ("12%", 0.12),
        ("7,1 %", 0.071),
        ("\u22123", -3),
        ("1.5E-3", 0.0015),
        (".5", 0.5),
        ("0,125", 0.125),
        ("\uff11\uff12", 12),
        ("AED 1,100", 1100),
        ("Rs. 5.5 Lakh", 550_000),
        ("$23.5k", 23_500),
        ("1,2 Mio. €", 1_200_000),
        ("1.234,- €", 1234),
        ("3,000mAh", 3000),
        ("6,5 l/100km", 6.5),
        ("150²", 150),
        ("12.5*", 12.5),
        ("1.5" + "0" * 40, 1.5),
    ],
)
def test_number(text, value):
    assert numbers(text) == [value]


@pytest.mark.parametrize(
    "texts",
    [
        ["23k", "45000"],
        ["1,2,3"],
        ["10-20"],
        ["5+"],
        ["(3"],
        ["1.5", "2,5"],
        ["$5", "€5"],
        ["12%", "15"],
        ["2 kg", "3 cm"],
        ["1st"],
        ["Top 10"],
    ],
)
def test_what_is_no_number_or_mixes_units_is_refused(texts):
    with pytest.raises(CellError):
        numbers(*texts)


def test_a_separator_before_three_digits_is_settled_by_its_column_then_its_file():
    assert numbers("1.250", "2,5") == [1250, 2.5]
    assert numbers("1.250", style=number_style(["2,5"], ";")) == [1250]
    assert numbers("1.250", style=number_style(["2.5"], ";")) == [1.25]
    assert numbers("1.250", style=number_style([], "\t")) == [1.25]
    assert numbers("1,250", style=number_style([], ",")) == [1250]
    with pytest.raises(CellError, match=r"could mean 1\.25 or 1250"):
        numbers("1.250", style=number_style([], ";"))


def test_round_thousands_are_not_taken_for_whole_numbers():
    assert numbers("18.000", "52.190", style=number_style(["4,6"], ";")) == [18_000, 52_190]
    assert fold("18.000") != fold("18") == fold("18.0")
    for texts in (["18.000", "950"], ["18.000 €"]):
        with pytest.raises(CellError, match="could mean 18 or 18000"):
            numbers(*texts)
    assert numbers("18.000", "2.125") == [18, 2.125]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["256GB", "512 GB", "1TB"], [256, 512, 1000]),
        (["1.2 kg", "900 g", "2 Kg", "3"], [1.2, 0.9, 2, 3]),
        (['13.3"', "14 inches", "15 inch", "16 inch"], [13.3, 14, 15, 16]),
        (["$5", "USD 7", "9000"], [5, 7, 9000]),
    ],
)
def test_a_column_is_put_in_its_commonest_unit(texts, values):
    assert numbers(*texts) == pytest.approx(values)


def test_what_only_resembles_a_date_is_none():
    assert not are_dates(["18-24", "21/64", "1.2.3", "2024.5", "may 5", "model 2024", "2024-25", "q3"]).any()


def test_one_mistyped_comma_does_not_turn_a_column_into_thousands():
    with pytest.raises(CellError) as error:
        numbers("1.250", "1.375", "1,5")
    assert error.value.position == 2


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024", "31-Jan-24"),
        *(
            "31. Januar 2024",
            "31 janv. 2024",
            "Jan 31st, 2024",
            "January 31, 2024",
            "2024-01-31T23:30:00+05:00",
            "1/31/2024 4:05 PM",
        ),
    ],
)
def test_date(text):
    assert parse_dates([fold(text)]) == [days(date(2024, 1, 31))]


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("2024-02", "2024-02-01", "2024-02-29"),
        ("Sept 2024", "2024-09-01", "2024-09-30"),
        ("Mar-24", "2024-03-01", "2024-03-31"),
        ("Q4 2023", "2023-10-01", "2023-12-31"),
        ("2024M11", "2024-11-01", "2024-11-30"),
        ("2024Q2", "2024-04-01", "2024-06-30"),
    ],
)
def test_months_and_quarters_have_two_ends(text, first, last):
    assert [str(day_of(parse_dates([fold(text)], end)[0])) for end in (False, True)] == [first, last]


def test_the_order_of_day_and_month_comes_from_the_whole_column():
    assert day_of(parse_dates(["01/02/2024", "13/02/2024"])[0]) == date(2024, 2, 1)
    assert day_of(parse_dates(["01/02/2024", "02/13/2024"])[0]) == date(2024, 1, 2)
    with pytest.raises(CellError, match="could mean 2024-02-01 or 2024-01-02"):
        parse_dates(["01/02/2024", "03/04/2024"])


def test_dates_as_years():
    years = in_years(np.array([days(date(2024, 7, 2)), days(date(1950, 1, 1)), np.nan]))
    np.testing.assert_equal(years, [2024.5, 1950, np.nan])
