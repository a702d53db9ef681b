import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

from gap_core import simulate_market


@pytest.mark.parametrize("at_edge", [False, True])
def test_designs_can_be_built_and_none_is_in_the_wanted_segment(at_edge):
    world = simulate_market(rows=4000, seed=2, at_edge=at_edge)
    segment = world.segment_designs(200)
    assert world.is_buildable(world.market.designs).all()
    assert not world.in_missing_segment(world.market.designs).any()
    assert world.in_missing_segment(segment).mean() > 0.97
    assert np.median(world.true_shares(segment)) > 2 / 150


def test_purchases_follow_the_true_probabilities(simulated):
    expected = softmax(simulated.utilities().astype(float), 1).sum(0)
    assert chisquare(np.bincount(simulated.market.choices.design, minlength=120), expected).pvalue > 0.01


def test_a_wide_market_has_the_width_asked_for_and_the_same_purchases():
    narrow, wide = (
        simulate_market(500, 20, buyer_attributes=width, design_attributes=width).market for width in (0, 60)
    )
    assert len(wide.buyers.attributes) == len(wide.designs.attributes) == 60
    assert {each.kind for each in wide.buyers.attributes[8:]} == {"real", "binary", "categorical"}
    assert np.array_equal(narrow.choices.design, wide.choices.design)
