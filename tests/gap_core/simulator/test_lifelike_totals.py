import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

from gap_core.simulator.cars import TRUTH_ROWS
from gap_core.simulator.lifelike import SEGMENTS
from gap_core.simulator.lifelike_totals import simulate_lifelike_totals


@pytest.fixture(scope="module")
def world():
    return simulate_lifelike_totals("nests", 3)


def test_crowding_changes_in_every_served_segment_and_the_missing_one_stays_empty(world):
    market = world.market
    assert (np.bincount(market.choices.choice_set, market.choices.count) == 30_000).all()
    assert np.bincount(market.offers.choice_set).mean() == pytest.approx(168, rel=0.15)
    assert not market.buyers.attributes
    assert world.is_buildable(market.designs).all()
    assert world.in_missing_segment(market.designs).mean() < 0.01
    segment = world.tastes.segment_of(market.designs.columns)[market.offers.design]
    for each in set(range(SEGMENTS)) - {world.missing}:
        crowd = np.bincount(market.offers.choice_set, segment == each)
        assert crowd.max() > 1.2 * crowd.min()


def test_the_truth_is_that_of_the_last_periods_sales(world):
    market, lineup = world.market, world.lineup
    last = market.choices.period == 20
    assert np.array_equal(market.choices.design[last], lineup)
    utilities = (
        world.tastes.utilities(market.designs.columns, slice(TRUTH_ROWS)) + world.luck + world.last_wobble
    )
    utilities = utilities[:, lineup].astype(float)
    shares = softmax(utilities, 1).mean(0)
    assert chisquare(market.choices.count[last].astype(float), 30_000 * shares).pvalue > 0.01
    gains = softmax(utilities[:, 1:], 1).mean(0) - shares[1:]
    assert world.true_diversion()[0, 1:] == pytest.approx(gains / shares[0], abs=1e-5)

    entrants = world.segment_designs(80)
    entering, fills_the_gap = world.true_shares(entrants), world.in_missing_segment(entrants)
    assert np.median(entering[fills_the_gap]) > 2 * np.median(entering[~fills_the_gap])
