"""The fit against published figures, naive references and simulated truth."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import ndtri
from scipy.stats import qmc

from gap_core import ModelSettings, ingest, make_split, read_market_file, simulate_survey
from gap_core.demand.price_curve import PriceCurve
from gap_core.demand.tasks.batches import batches_of
from gap_core.demand.tasks.fit_people import PeopleFit
from gap_core.demand.tasks.structure import Form
from gap_core.demand.tasks.task_fit import TaskFit
from gap_core.encoding import Encoders
from tests import surveys
from tests.markets import fit

CPU = torch.device("cpu")


def real_market(real_markets, name, tmp_path):
    return ingest(read_market_file(real_markets / name / "market.toml"), tmp_path)


def people_fit(market, form):
    return PeopleFit(market, market.tasks, Encoders.fit(market, make_split(market, "all")), form, CPU)


def test_the_plain_logit_is_the_published_one_on_yogurt(real_markets, tmp_path):
    market = real_market(real_markets, "yogurt", tmp_path)
    model = fit(market, settings=ModelSettings(hidden_tastes=False))
    fitted = TaskFit.of(market.tasks, model.demand.chances(market.tasks, model.encoders))
    assert -fitted.losses.sum() == pytest.approx(-2656.888, abs=0.01)
    slope = model.demand.people.respondents.means[0, -1] * model.demand.columns.curve.slopes[0]
    assert float(slope) == pytest.approx(-0.3666, abs=5e-4)


def test_independent_normal_tastes_come_near_the_published_likelihood_on_electricity(real_markets, tmp_path):
    market = real_market(real_markets, "electricity", tmp_path)
    fitting = people_fit(market, Form(correlated=False, bends=False, habits=False, prior_people=0))
    columns = fitting.structure.columns.of_offers(fitting.offers)
    estimation, varying = fitting.learn(market.tasks, columns, 200).estimation, fitting.structure.varying
    assert len(varying) == 6
    assert torch.equal(estimation.covariance, estimation.covariance.diagonal().diag())

    # Each person's likelihood is simulated as the published one was, with 600 Halton draws of their own.
    tasks, total = market.tasks, 0.0
    normals = ndtri(qmc.Halton(6, scramble=False).fast_forward(100).random(600 * 361)).reshape(361, 600, 6)
    draws = estimation.mean[:6].numpy() + estimation.covariance.diagonal().sqrt().numpy() * normals
    offers = columns[:, varying].numpy().reshape(-1, 4, 6)
    for person in range(361):
        own = np.flatnonzero(tasks.buyer == person)
        odds = np.exp(offers[own] @ draws[person].T)
        total += np.log((odds[range(len(own)), tasks.chosen[own]] / odds.sum(1)).prod(0).mean())
    assert total == pytest.approx(-3888.465, abs=10)


@pytest.mark.parametrize(
    ("name", "of_bayesm"), [("cameras", 0.773), ("electricity", 0.786), ("yogurt", 0.719)]
)
def test_it_beats_hierarchical_bayes_on_the_two_tasks_before_the_last_two(
    real_markets, tmp_path, name, of_bayesm
):
    """The last two are left to the benchmark, so that no change is tuned on them."""
    market = real_market(real_markets, name, tmp_path)
    tasks = market.tasks
    model = fit(replace(market, tasks=tasks.take(tasks.later >= 4)), settings=ModelSettings())
    tested = tasks.take(np.isin(tasks.later, (2, 3)) & (tasks.counts[tasks.buyer] > 4))
    assert TaskFit.of(tested, model.demand.chances(tested, model.encoders)).log_loss < of_bayesm - 0.005


def test_padded_batches_and_habits_match_a_loop_over_ragged_tasks():
    table = surveys.survey(people=9, tasks=7, alternatives=4)
    is_kept = (table["chosen"] == 1) | (table["alternative"] + table["task"] % 3 <= 4)
    tasks = surveys.read(table.filter(is_kept & (table["task"] <= 2 + table["respondent"]))).tasks
    columns = torch.randn(len(tasks.task), 3, generator=torch.Generator().manual_seed(0))
    memory, mask, seen = 0.6, torch.tensor([1.0, 0, 1]), []
    for batch in batches_of(tasks, columns, 32):
        batch, last = batch.with_habits(torch.tensor([memory]), mask[None])
        for row, person in enumerate(batch.people.tolist()):
            state = torch.zeros(3)
            for step, task in enumerate(np.flatnonzero(tasks.buyer == person)):
                own = columns[tasks.task == task]
                is_there = batch.offsets[row, step] == 0
                torch.testing.assert_close(
                    batch.columns[row, step, is_there], torch.column_stack([own, own @ state])
                )
                assert batch.picked[row, step].argmax() == tasks.chosen[task]
                state = memory * state + (1 - memory) * mask * (own[tasks.chosen[task]] - own.mean(0))
            torch.testing.assert_close(last[row, 0], state)
            seen.append(person)
    assert sorted(seen) == list(range(9))


def test_a_posterior_matches_importance_sampling_from_the_fitted_population():
    market = simulate_survey(150, 10).market
    fitting = people_fit(market, Form(habits=False, bends=False))
    columns = fitting.structure.columns.of_offers(fitting.offers)
    estimation, varying = fitting.learn(market.tasks, columns, 60).estimation, fitting.structure.varying
    root, generator = torch.linalg.cholesky(estimation.covariance).float(), torch.Generator().manual_seed(0)
    normals = root @ torch.randn(len(varying), 100_000, generator=generator)
    for person in range(3):
        deviations = normals + estimation.effects.expected()[person, :, None]
        offers = columns[market.tasks.buyer[market.tasks.task] == person].view(10, 4, -1)[:, :, varying]
        utilities = torch.nn.functional.pad(offers @ (estimation.mean[:, None] + deviations), (0, 0, 0, 1))
        picks = market.tasks.chosen[market.tasks.buyer == person]
        weights = utilities.log_softmax(1)[range(10), picks].sum(0).softmax(0)
        torch.testing.assert_close(estimation.deviations[person], deviations @ weights, atol=0.3, rtol=0)


@pytest.mark.parametrize("logged", [False, True])
def test_a_bent_price_curve_has_the_slope_and_the_inverse_that_it_states(logged):
    knots, slopes = torch.tensor([1.5, 2.0, 3.0]).double(), torch.tensor([0.2, 1.0, 0.4, 2.0]).double()
    curve, prices = PriceCurve(logged, knots, slopes, 0.05, 0.3), torch.linspace(0.5, 30, 200).double()
    premiums = curve(prices.requires_grad_())
    assert (premiums.diff() > 0).all()
    torch.testing.assert_close(
        curve.per_log_price(prices), prices * torch.autograd.grad(premiums.sum(), prices)[0]
    )
    torch.testing.assert_close(curve.price_at(premiums), prices, rtol=1e-3, atol=0)
