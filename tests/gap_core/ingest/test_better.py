"""The directions that hold for every buyer."""

import polars as pl
import pytest

from gap_core.errors import InputError
from tests.samples import ingested, market_of, sample_tables

PURCHASES, DESIGNS = sample_tables()
DESIGNS = DESIGNS.rename({"price": "msrp"}).with_columns(
    wheels=4,
    doors=pl.Series([2, 4] * 6),
    gearbox=pl.Series(["Manual", "Automatic"] * 6),
    extras=pl.Series(["ABS", "ABS, Radio", "Radio", "Radio, Roof", "Roof", "ABS, Roof"] * 2),
)


@pytest.mark.parametrize(
    ("better", "signs"),
    [
        ({" LITRES": "Lower", "hybrid": "HIGHER"}, {"litres": -1, "hybrid": 1}),
        ({"doors": "higher"}, {"doors": 1}),
        ({"msrp": "lower", "price": "lower", "wheels": "higher"}, {}),
        ({"extras": "higher"}, {"extras: ABS": 1, "extras: Radio": 1, "extras: Roof": 1}),
        ({"extras: abs": "higher"}, {"extras: ABS": 1}),
    ],
)
def test_directions_become_signs(better, signs):
    market = market_of(PURCHASES, DESIGNS, price="msrp", types={"doors": "binary"}, better=better)
    assert market.roles.better == signs


def test_they_are_stored(tmp_path):
    PURCHASES.write_csv(tmp_path / "purchases.csv")
    DESIGNS.write_csv(tmp_path / "designs.csv")
    assert ingested(tmp_path, **{"better.litres": "lower"}).roles.better == {"litres": -1}


@pytest.mark.parametrize(
    ("better", "message"),
    [
        ({"liters": "lower"}, "no column of .* Did you mean 'litres'"),
        ({"income": "higher"}, "describes the buyers"),
        ({"model": "higher"}, "not one of the designs' attributes"),
        ({"body": "higher"}, "'body', a category"),
        ({"gearbox": "higher"}, "no higher or lower: 'Automatic', 'Manual'"),
        ({"doors": "higher"}, "also under `ignore`"),
        ({"msrp": "higher"}, "a lower price is always better"),
        ({"litres": "more"}, """`better.litres` cannot be 'more'. Write "higher" or "lower".$"""),
        ({"litres": 1}, "`better.litres` cannot be 1"),
        ({"brand": "make"}, "for the key `brand`, move it above"),
        ({"litres": "lower", "Litres": "higher"}, "both directions"),
    ],
)
def test_refusals(better, message):
    with pytest.raises(InputError, match=message):
        market_of(PURCHASES, DESIGNS, price="msrp", ignore="doors", better=better)
