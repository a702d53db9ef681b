"""Hidden tastes are recovered from simulated markets whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.lifelike import diversion
from gap_core import ModelSettings, Study, make_split, run_study
from gap_core.demand.drift import SalesByLineUp
from gap_core.demand.lineup import Lineup
from gap_core.demand.mixture import Mixture
from gap_core.demand.population import Population
from gap_core.demand.utility import Tastes, Valuations, utilities
from gap_core.ingest.conform import to_frame
from gap_core.model.fitted_market import FittedMarket
from gap_core.simulator.cars import chances_of
from gap_core.simulator.lifelike import simulate_lifelike_market
from gap_core.simulator.priced import simulate_priced_market
from gap_core.simulator.priced_demand import NESTING
from tests.markets import changed, fit, training_data, with_column

SIZE = {"rows": 15_000, "designs": 112}


def fitted(market):
    return FittedMarket.of(fit(market), market, make_split(market, "all"))


def misplaced(world, moved):
    sales = world.market.sales()
    return np.abs(moved - world.true_diversion()).sum(1) @ sales / sales.sum() / 2


@pytest.fixture(scope="module")
def surveyed():
    world = simulate_lifelike_market("ideal points", 1, gap="edge", second_choices=True, **SIZE)
    return world, run_study(world.market, model=ModelSettings(epochs=4), device="cpu")


def test_second_choices_find_the_missing_segment_and_its_share(surveyed):
    world, results = surveyed
    top, gaps = results.gaps.row(0, named=True), results.study.gaps
    assert world.in_missing_segment(gaps)[0] and top["beats_ordinary"]
    assert top["predicted_share_low"] < world.true_shares(gaps)[0] < top["predicted_share_high"]
    assert 1 < top["lift_low"] < top["lift"] < top["lift_high"]
    assert world.is_buildable(gaps).all()
    assert results.metrics["training"]["substitution"]["source"] == "second choices"


def test_second_choices_measure_substitution_and_which_attributes_matter(surveyed):
    world, results = surveyed
    assert misplaced(world, diversion(results.study.fitted)) < 0.08
    correlations = results.metrics["training"]["substitution"]["correlations"]
    assert correlations["length_cm"] > 0.75 and abs(correlations["grille"]) < 0.05


def test_a_brand_moves_the_share_but_not_the_lift(surveyed):
    world, results = surveyed
    brands = to_frame(world.market.designs)["brand"].unique().sort()
    gap = (
        to_frame(results.study.gaps)[0]
        .drop("brand")
        .with_columns(price=None)
        .join(brands.to_frame(), how="cross")
    )
    scores = results.study.score(gap)
    assert scores["predicted_share"].max() > 1.3 * scores["predicted_share"].min()
    assert scores["lift"].max() < 1.02 * scores["lift"].min()


def test_neither_a_label_nor_an_ignored_attribute_makes_a_design_new(surveyed):
    world, results = surveyed
    designs, market = world.market.designs, results.study.fitted
    for name in ("grille", "size_class"):
        designs = with_column(designs, name, (designs.columns[name] + 1) % 4)
    assert (market.distance.novelty(market.model.encode(designs)) < 1).all()
    assert not results.study.score(to_frame(designs))["beats_ordinary"].any()


def test_a_claim_needs_more_the_more_concepts_were_searched(surveyed):
    world, results = surveyed
    concepts = to_frame(world.segment_designs(400))
    few, many = (
        replace(results.study, searched=count).score(concepts)["beats_ordinary"] for count in (1, 10**7)
    )
    assert few.sum() > many.sum() and not (many & ~few).any()


def test_first_choices_alone_give_most_of_the_substitution_and_claim_no_gap_where_none_is():
    world = simulate_lifelike_market("nests", 2, gap=None, **SIZE)
    results = run_study(world.market, model=ModelSettings(epochs=4), device="cpu")
    in_proportion = world.market.sales() * (1 - np.eye(SIZE["designs"]))
    assert misplaced(world, in_proportion / in_proportion.sum(1, keepdims=True)) > 0.55
    assert misplaced(world, diversion(results.study.fitted)) < 0.25
    assert not results.gaps["beats_ordinary"].any()
    assert any(
        "prior" in each["text"] and "second_choice" in each["text"] for each in results.metrics["verdict"]
    )


def test_line_ups_that_change_tell_strong_hidden_tastes_from_none():
    """Buyers' attributes say nothing here, so the two markets differ only in how sales follow the line-up."""
    world, rng = (
        simulate_lifelike_market("ideal points", 3, gap=None, rows=20_000, designs=64),
        np.random.default_rng(0),
    )
    first = rng.integers(-8, 12, 64).astype(float)
    period = rng.integers(4, 12, 20_000).astype(float)
    offered = np.where((period[:, None] >= first) & (period[:, None] <= first + 12), 0, -np.inf)
    hidden, found = world.tastes.utilities(world.market.designs.columns, slice(None)), []
    strangers = world.market.buyers.take(rng.permutation(20_000))
    for utility in (hidden, np.log(chances_of(hidden).mean(0))):
        bought = (utility + offered + rng.gumbel(size=offered.shape)).argmax(1).astype(np.int32)
        market = changed(
            world.market, bought=bought, period=period, dates=(first, first + 12), buyers=strangers
        )
        found.append(fit(market, settings=ModelSettings(epochs=1)).figures["substitution"]["correlations"])
    strong, none = (each["length_cm"] + each["power_hp"] for each in found)
    assert strong > none + 0.4


def test_drift_between_line_ups_is_recovered(small_market):
    rng, designs = np.random.default_rng(0), small_market.designs.rows
    period, found = rng.integers(1, 4, 2500).astype(float), []
    dates = np.where(np.arange(designs) == 0, 2.0, 1.0), np.where(np.arange(designs) == 1, 2.0, 3.0)
    for spread in (0, 0.5):
        utility = spread * rng.normal(size=(4, designs))[period.astype(int), 2:]
        bought = 2 + (utility + rng.gumbel(size=utility.shape)).argmax(1).astype(np.int32)
        choices = training_data(changed(small_market, bought=bought, period=period, dates=dates)).choices
        found.append(SalesByLineUp.of(choices).drift_variance ** 0.5)
    assert found == pytest.approx(
        [0, 0.4], abs=0.12
    )  # Of three periods' spread, the constant takes up a part.


def test_a_trait_that_no_design_has_widens_the_interval(small_market):
    market = replace(small_market, designs=with_column(small_market.designs, "hybrid", np.zeros(50, np.int8)))
    study, designs = (
        Study(fitted(market), market.designs, []),
        to_frame(small_market.designs)[:10].with_columns(brand=None),
    )
    usual, new = (study.score(designs.with_columns(hybrid=each)) for each in (False, True))
    widths = [(each["predicted_share_high"] / each["predicted_share_low"]).log() for each in (usual, new)]
    assert (widths[1] > 1.2 * widths[0]).all()


def test_the_mixture_is_the_sum_over_types_and_keeps_the_towers_predictions():
    torch.manual_seed(0)
    designs = replace(Valuations.plain(torch.randn(9, 3)), by_type=(2 * torch.randn(9, 2, 4)).log_softmax(2))
    buyers = Population.of(Tastes(torch.randn(50, 3), torch.zeros(50)), np.ones(50), np.zeros(50, int))
    mixture, whole, observed = (
        Mixture(designs),
        Lineup.of(designs, torch.ones(1, 9)),
        utilities(buyers.tastes, designs),
    )
    torch.testing.assert_close(next(mixture.predictions(buyers, whole))[1], observed.log_softmax(1))

    fewer = whole.without([2, 5])
    by_type = (observed[:, None] + designs.type_utilities + fewer.offered.log()).softmax(2)
    expected = (mixture.type_chances(observed)[:, :, None] * by_type).sum(1)
    torch.testing.assert_close(next(mixture.predictions(buyers, fewer))[1].exp(), expected)
    drawn = mixture.typed(buyers).shares(designs, fewer.choice_sets)
    torch.testing.assert_close(drawn.float(), expected.mean(0), rtol=0.005, atol=0)


@pytest.mark.parametrize(("form", "truth"), [("logit", 0.0), ("nests", NESTING)])
def test_a_history_shows_when_substitution_is_unlike_the_priors(form, truth):
    market = simulate_priced_market(0, form=form).market
    correlations = fit(market, settings=ModelSettings()).figures["substitution"]["correlations"]
    assert correlations["body"] == pytest.approx(truth, abs=0.1)
    assert max(correlations.values()) < 0.5  # The prior's is 0.75.
