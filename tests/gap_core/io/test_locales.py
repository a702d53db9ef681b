"""Numbers in each locale's spelling are read back exactly, or refused where two readings remain."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gap_core.errors import InputError
from gap_core.ingest.source import Source

# The group mark, the decimal mark and the size of the groups above the thousands, written out by hand so that
# the test does not lean on the library that the reader uses.
LOCALES = {
    "English": (",", ".", 3),
    "Indian": (",", ".", 2),
    "Swiss": ("\u2019", ".", 3),
    "German": (".", ",", 3),
    "French": ("\u202f", ",", 3),
    "Swedish": ("\xa0", ",", 3),
    "ungrouped comma": ("", ",", 3),
}
NUMBERS = st.one_of(
    st.integers(1, 999).map(lambda thousands: Decimal(1000 * thousands)),
    st.integers(10, 9999).map(lambda hundreds: Decimal(100 * hundreds)),
    st.integers(-(10**9), 10**9).map(Decimal),
    st.decimals(-(10**6), 10**6, places=2),
    st.decimals(0, 99, places=3),
)
DRESS = st.sampled_from(["{}", "{} €", "EUR {}", "{} kg"])


def spelled(number, locale):
    group, point, size = LOCALES[locale]
    whole, _, fraction = f"{abs(number):f}".partition(".")
    groups, rest = [whole[-3:]], whole[:-3]
    while rest:
        groups, rest = [rest[-size:], *groups], rest[:-size]
    return "-" * (number < 0) + group.join(groups) + (point + fraction if fraction else "")


def read(folder, cells, beside, delimiter):
    rows = ["x" + delimiter + "y", *(f'"{cell}"{delimiter}"{beside}"' for cell in cells)]
    (folder / "numbers.csv").write_text("\n".join(rows), encoding="utf-8")
    return Source.open([folder / "numbers.csv"], "", folder).column("x").amounts()[0].tolist()


@pytest.mark.parametrize("locale", LOCALES)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(NUMBERS, min_size=1, max_size=8), DRESS, st.sampled_from(",;\t"))
def test_a_file_that_shows_its_decimal_mark(tmp_path_factory, locale, numbers, dress, delimiter):
    """Only three decimals that could as well be thousands may be refused. Nothing may be misread."""
    cells = [dress.format(spelled(number, locale)) for number in numbers]
    try:
        values = read(tmp_path_factory.getbasetemp(), cells, spelled(Decimal("7.5"), locale), delimiter)
    except InputError as error:
        assert "could mean" in str(error) and any(number.as_tuple().exponent == -3 for number in numbers)
    else:
        assert values == list(map(float, numbers))


@pytest.mark.parametrize("locale", LOCALES)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(NUMBERS, min_size=1, max_size=8), DRESS)
def test_a_file_of_semicolons_that_does_not(tmp_path_factory, locale, numbers, dress):
    cells = [dress.format(spelled(number, locale)) for number in numbers]
    try:
        values = read(tmp_path_factory.getbasetemp(), cells, "a label", ";")
    except InputError as error:
        assert "could mean" in str(error)
    else:
        assert values == list(map(float, numbers))


@pytest.mark.parametrize("locale", LOCALES)
def test_every_round_thousand(tmp_path, locale):
    numbers = range(1000, 1_000_000, 1000)
    cells = [spelled(Decimal(number), locale) for number in numbers]
    assert read(tmp_path, cells, spelled(Decimal("7.5"), locale), ";") == list(numbers)


@pytest.mark.parametrize("delimiter", ",\t")
def test_round_thousands_beside_a_smaller_number_are_not_read_as_decimals(tmp_path, delimiter):
    with pytest.raises(InputError, match=r"row 2, column 'x': '18\.000' could mean 18 or 18000"):
        read(tmp_path, ["18.000", "52.190", "950"], "a label", delimiter)
