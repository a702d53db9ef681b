from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gap_core.data.tables import Attribute
from gap_core.encoding.designs import DesignEncoder, Real
from tests.markets import table


def test_decoding_undoes_encoding(small_market):
    encoder = DesignEncoder.fit(small_market.designs)
    decoded = encoder.decode(encoder.encode(small_market.designs))
    for attribute in small_market.designs.attributes:
        np.testing.assert_allclose(
            decoded.columns[attribute.name], small_market.designs.columns[attribute.name], 1e-5
        )


def test_columns_fall_into_the_papers_six_blocks():
    designs = table(mood=["a", "b"], body=["x", "y"], feel=[1, 2], size=[3, 4])
    marked = tuple(replace(each, subjective=each.name in ("mood", "feel")) for each in designs.attributes)
    assert list(DesignEncoder.fit(replace(designs, attributes=marked)).blocks) == [
        "size",
        "feel",
        "body",
        "mood",
    ]


def test_missing_is_nan_and_an_unseen_level_is_zeros():
    encoder = DesignEncoder.fit(table(body=["van", "coupe"]))
    np.testing.assert_array_equal(
        encoder.encode(table(body=["van", "wagon", None])), [[0, 1], [0, 0], [np.nan] * 2]
    )


def test_cylinders_take_only_the_whole_values_on_the_market():
    cylinders = Real.fit(
        Attribute("cylinders", "real"), np.array([4.0] * 20 + [6.0] * 10 + [8.0] * 5 + [4.5])
    )
    assert cylinders.snap(np.array([4.3, 4.6, 6.9, 40]), 4, 8).tolist() == [4, 4, 6, 8]


def test_a_range_beyond_the_market_starts_at_a_round_value():
    seats = Real.fit(Attribute("seats", "real"), np.array([2.0, 4] * 10))
    assert seats.round_ends(4.63, np.inf) == (5, np.inf, 0)
    assert seats.snap(np.array([3.3]), 100.22, 100.84).tolist() == [100.3]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.floats(-1e6, 1e6), st.floats(-500, 500), st.floats(0, 300), st.integers(0, 3))
def test_a_snapped_value_is_always_in_its_range(value, low, width, decimals):
    real = Real.fit(Attribute("size", "real"), np.random.default_rng(0).normal(0, 9, 60).round(decimals))
    assert low <= real.snap(np.array([value]), low, low + width)[0] <= low + width
