from copy import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from gap_core import InputError, SearchSettings, make_split, run_study, simulate_market
from gap_core.data.tables import Attribute
from gap_core.ingest.conform import conform, to_frame
from gap_core.model.fitted_market import FittedMarket
from gap_core.networks.repeatability import seeded
from gap_core.search.gaps import find_gaps
from gap_core.search.objectives import OBJECTIVES, Revenue
from gap_core.search.sampler import wanted
from gap_core.search.space import Constraints, DesignSpace
from tests.markets import QUICK, fit, with_column


@pytest.fixture(scope="module")
def paper_market(small_market):
    model = fit(small_market, settings=replace(QUICK["paper"], epochs=30))
    return FittedMarket.of(model, small_market, make_split(small_market, "all"))


def typed(simulated, frame):
    return conform(frame, simulated.market.designs.attributes, simulated.market.roles, "designs").table


def test_the_top_gap_is_the_planted_one_with_a_true_share_near_the_predicted(simulated, results_all):
    gaps = results_all.study.gaps
    truth = simulated.true_shares(gaps)
    assert simulated.in_missing_segment(gaps)[0]
    # The search does not pick the strongest brand, so the gap is set against designs of its own.
    segment = simulated.true_shares(simulated.segment_designs(500, brand=gaps.label("brand", 0)))
    assert truth[0] > np.percentile(segment, 25)
    assert truth.max() > 0.8 * np.percentile(segment, 95)
    assert 1 / 1.5 < results_all.gaps["predicted_share"][0] / truth[0] < 1.5
    assert simulated.is_buildable(gaps).all()


def test_gaps_are_new_distinct_and_each_the_best_of_its_concepts(results_all):
    fitted, gaps = results_all.study.fitted, results_all.gaps
    vectors = fitted.model.encode(results_all.study.gaps)
    assert (fitted.distance.novelty(vectors) >= 1).all()
    assert (torch.pdist(fitted.distance.place(vectors)) >= fitted.distance.distinct_from).all()
    # Unserved places that beat an ordinary design come first, and each group is in the order of its lifts.
    order = list(
        zip(
            fitted.distance.is_unserved(vectors).numpy() & (gaps["lift"] > 1).to_numpy(),
            gaps["lift"],
            strict=True,
        )
    )
    assert order == sorted(order, reverse=True)
    firsts = results_all.concepts.group_by("gap").first().sort("gap")
    assert firsts["predicted_share"].to_list() == gaps["predicted_share"].to_list()


def test_concepts_are_in_the_markets_own_units(simulated, results_all):
    concepts, designs = results_all.concepts, to_frame(simulated.market.designs)
    assert concepts["feasible"].all()
    for name in designs.columns:
        assert concepts[name].dtype == designs[name].dtype
        assert designs[name].min() <= concepts[name].min() <= concepts[name].max() <= designs[name].max()
    assert set(concepts["cylinders"]) <= set(designs["cylinders"])


def test_the_planted_gap_is_found_among_hundreds_of_noisy_attributes():
    world = simulate_market(8000, 100, seed=2, buyer_attributes=300, design_attributes=300)
    results = run_study(world.market, "all", search=SearchSettings(samples=300))
    assert world.in_missing_segment(results.study.gaps)[0]
    assert world.is_buildable(results.study.gaps).mean() >= 0.8
    assert results.metrics["training"]["gain"] > 0.4


def test_levels_that_contradict_each_other_are_neither_proposed_nor_feasible(simulated):
    designs, countries = simulated.market.designs, ("France", "Italy", "Japan")
    country = Attribute("country", "categorical", countries)
    columns = {**designs.columns, "country": designs.columns["brand"] % 3}
    market = replace(
        simulated.market, designs=replace(designs, attributes=(*designs.attributes, country), columns=columns)
    )
    results = run_study(market, "all", QUICK["best"])
    real = to_frame(market.designs)
    assert set(results.concepts["brand", "country"].rows()) <= set(real["brand", "country"].rows())

    model = results.study.fitted.model
    mixed = model.encode(with_column(market.designs, "country", (columns["country"] + 1) % 3))
    assert (model.feasibility.pairings.clashes(mixed) == 1).all()
    assert not model.feasibility.judge(mixed)[1].any()
    unknown = model.encode(with_column(market.designs, "country", np.full(120, -1)))
    assert model.feasibility.judge(unknown)[1].float().mean() > 0.9
    with pytest.raises(InputError, match=r"binds is (brand|country)"):
        results.study.search(fix={"brand": "Alder", "country": "Japan"}, samples=300)
    assert set(results.study.search(fix={"country": "Japan"}, samples=300)["country"]) == {"Japan"}
    assert model.layout.by_attribute(results.study.fitted.branded_columns.float()).count_nonzero() == 2
    asked = DesignSpace(model, Constraints(levels={"brand": 0, "country": 1}))
    assert not model.feasibility.pairings.clashes(mixed, asked.fixed).any()
    # Any brand may make any body, whether or not it does so today.
    other_bodies = model.encode(with_column(market.designs, "body", (columns["body"] + 1) % 4))
    assert not model.feasibility.pairings.clashes(other_bodies).any()


def test_an_order_that_every_design_keeps_is_kept(small_market):
    designs, rng = small_market.designs, np.random.default_rng(0)
    longest = replace(designs.attribute("length_cm"), name="longest_cm")
    columns = {**designs.columns, "longest_cm": designs.columns["length_cm"] + rng.choice([0, 0, 3, 30], 50)}
    model = fit(
        replace(
            small_market, designs=replace(designs, attributes=(*designs.attributes, longest), columns=columns)
        )
    )
    space = DesignSpace(model, Constraints())
    concepts = space.realize(space.model.feasibility.draw(500, space.model.designs, space.confine))[0].columns
    assert (concepts["length_cm"] <= concepts["longest_cm"]).all()


def test_algorithm_1_accepts_only_what_passes_both_thresholds(paper_market):
    scores = paper_market.score(find_gaps(paper_market, SearchSettings(samples=500)).accepted)
    assert scores["feasibility_nll"].max() <= float(paper_market.model.feasibility.threshold) + 1e-3
    assert scores["rho_squared"].min() >= paper_market.model.thresholds.gamma_2 - 1e-5


def test_stopping_early_loses_almost_nothing_that_full_scoring_accepts(paper_market):
    model, simulator = paper_market.model, paper_market.simulator
    with seeded(0, model.device):
        designs = model.feasibility.draw(2000, model.designs, DesignSpace(model, Constraints()).confine)
    expected = model.method.merit(simulator, model.demand.value(designs)) >= model.thresholds.gamma_2
    found = wanted(model, simulator, designs)
    assert not (found & ~expected).any()
    assert found.sum() >= 0.98 * expected.sum() > 50


def test_a_sampler_that_accepts_nothing_finds_no_gap_and_says_why(paper_market):
    model = copy(paper_market.model)
    model.thresholds = replace(model.thresholds, gamma_2=1.0)
    concepts = find_gaps(replace(paper_market, model=model), SearchSettings(samples=100))
    assert concepts.gaps.rows == 0
    assert "Of 500 concepts" in concepts.why_none and "none was both new and wanted" in concepts.why_none


def test_constrained_gaps_obey_their_constraints_exactly_and_can_be_built(simulated, results_all):
    requests = [
        ({"body": "SUV", "hybrid": True}, {"price": (0, 26_000)}),
        ({"power_hp": 251.5}, {}),
        ({"seats": 6, "brand": "Corvo"}, {"seconds_to_100": (-np.inf, 8.45)}),
        ({"price": 21_990}, {"boot_litres": (400, 450)}),
    ]
    buildable = []
    for fix, ranges in requests:
        gaps = results_all.study.search(fix=fix, range=ranges, samples=1000)
        assert all((gaps[name] == value).all() for name, value in fix.items())
        assert all(gaps[name].is_between(*ends).all() for name, ends in ranges.items())
        buildable += simulated.is_buildable(typed(simulated, gaps)).tolist()
    assert len(buildable) >= 8
    assert np.mean(buildable) >= 0.9


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        (
            {"fix": {"body": "SUV"}, "range": {"price": (0, 3000)}},
            "binds is price from 0 to 3000, given body = SUV",
        ),
        ({"fix": {"power_hp": 330, "price": 19_000, "hybrid": False}}, "binds is (price|power_hp)"),
        ({"fix": {"price": 20_000}, "range": {"PRICE": (0, 10)}}, "'price' contradict"),
        ({"fix": {"bodi": "SUV"}}, "Did you mean 'body'"),
        ({"range": {"body": (0, 1)}}, "not a number"),
    ],
)
def test_constraints_that_cannot_be_met_are_named(results_all, wishes, message):
    with pytest.raises(InputError, match=message):
        results_all.study.search(samples=300, **wishes)


def test_each_objective_ranks_by_its_own_measure(results_all):
    study, fitted = results_all.study, results_all.study.fitted
    of_alder = Constraints(levels={"brand": fitted.designs.attribute("brand").levels.index("Alder")})
    for objective in ("share", "revenue", "brand_gain"):
        # With a constraint, the objective alone decides the order.
        gaps = study.search(
            objective=objective, brand="Alder", range={"price": [0, 90_000]}, gaps=6, samples=300
        )
        cards = study.explain(gaps)
        measures = {
            "share": [card["predicted_share"] for card in cards],
            "revenue": [card["revenue"] / study.market_size for card in cards],
            "brand_gain": [card["volume"]["net_gain"] for card in cards],
        }
        assert len(cards) == 6 and (np.diff(np.log(measures[objective])) < 0.01).all()
        designs = fitted.model.encode(conform(gaps, fitted.designs.attributes, fitted.roles, "designs").table)
        valued = OBJECTIVES[objective].of(fitted, fitted.simulator, of_alder)
        values = valued.log_value(fitted.model.demand.value(designs), designs).exp()
        np.testing.assert_allclose(values, measures[objective], rtol=0.01)
    designs, objective = fitted.model.encode(study.gaps), Revenue.of(fitted, fitted.simulator, Constraints())
    earned = objective.log_value(fitted.model.demand.value(designs), designs).exp()
    np.testing.assert_allclose(
        earned, results_all.gaps["predicted_share"] * results_all.gaps["price"], rtol=1e-3
    )


def test_each_gap_of_a_lineup_is_chosen_given_the_ones_before(results_all):
    fitted = results_all.study.fitted
    concepts = find_gaps(fitted, SearchSettings(gaps=3, lineup=True, samples=300))
    vectors = fitted.model.encode(concepts.accepted)
    offers, leaders = fitted.model.demand.value(vectors), concepts.leaders.tolist()

    def together(rows):
        return float(
            fitted.simulator.joined_by(offers.take(torch.tensor(rows))).current_shares[-len(rows) :].sum()
        )

    distinct = (fitted.distance.between(vectors, vectors[leaders[:2]]) >= fitted.distance.distinct_from).all(
        1
    )
    assert together(leaders) == pytest.approx(
        max(together([*leaders[:2], row]) for row in distinct.nonzero()[:, 0].tolist()), rel=2e-3
    )
