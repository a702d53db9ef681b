from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch

from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.constants import COPY_NESTING
from gap_core.demand.lineup import Lineup
from gap_core.demand.population import Population
from gap_core.demand.utility import Tastes, Valuations


def valued(vectors, constants, **more):
    """The first column of `vectors` is the price premium."""
    return replace(
        Valuations.plain(vectors[:, 1:], 0.5), price_premiums=vectors[:, 0], constants=constants, **more
    )


@pytest.fixture
def random_simulator():
    generator = torch.Generator().manual_seed(0)

    def draw(*shape):
        return torch.randn(*shape, generator=generator)

    offered, buyers = (draw(3, 20) > -0.5).float(), torch.arange(3000)
    population = Population(
        Tastes(draw(3000, 3), draw(3000)), draw(3000).softmax(0), buyers % 3, buyers, buyers % 10
    )
    existing = valued(draw(20, 4), draw(20), by_type=draw(20, 2, 5), signature=draw(20, 2))
    return ChoiceSimulator(population, Lineup.of(existing, offered)), draw


def near_copies(draw, count):
    """Newcomers in a few families, some of them like their original and some like each other."""
    kinship = {
        "original": torch.arange(count) % 3,
        "likeness": draw(count).clamp(0, 1),
        "signature": draw(count, 2),
    }
    return valued(draw(count, 4), draw(count), by_type=draw(count, 2, 5), **kinship)


def test_buying_nothing_is_one_more_column_of_a_softmax(random_simulator):
    fixed, draw = random_simulator
    simulator, new, worth = fixed.with_outside(0.7), near_copies(draw, 8), draw(20, 2)
    today = torch.cat([utility for _, utility in fixed.utilities()])
    nothing = today.logsumexp(1, keepdim=True) + log(0.7 / 0.3)
    np.testing.assert_allclose(simulator.current_volumes, fixed.current_shares, rtol=1e-5)
    entries, shares, losses = (
        simulator.entries(new),
        simulator.scores(new).share,
        simulator.losses(new, worth),
    )
    torch.testing.assert_close(simulator.shares(new), shares)
    assert 0 < (new.likeness > 0).sum() < 8
    for index in range(8):
        after = simulator.joined_by(new.take(slice(index, index + 1)))
        utilities = torch.cat([utility for _, utility in after.utilities()])
        volumes = fixed.population.weight @ torch.cat([utilities, nothing], 1).softmax(1)[:, :-1] / 0.3
        lost = simulator.current_volumes.float() - volumes[:-1]
        for ours, naive in (
            (after.current_volumes, volumes),
            (entries.volume[index], volumes[-1]),
            (entries.growth[index], volumes.sum() - 1),
            (shares[index], volumes[-1] / volumes.sum()),
            (losses[index], lost @ worth),
        ):
            np.testing.assert_allclose(ours, naive, rtol=1e-3, atol=3e-6)
    # Every buyer bought nothing with one chance, so that is the part of a newcomer's sales that is new.
    np.testing.assert_allclose((entries.growth / entries.volume)[new.likeness == 0], 0.7, rtol=1e-4)


def test_fast_scoring_matches_a_softmax_for_each_concept(random_simulator):
    simulator, draw = random_simulator
    new, population, existing = (
        valued(draw(300, 4), draw(300), by_type=draw(300, 2, 5)),
        simulator.population,
        simulator.lineup.designs,
    )
    rivals = (
        population.tastes.vectors @ existing.vectors.T
        + population.tastes.price_slopes[:, None] * existing.price_premiums
        + existing.constants
        + existing.by_type.flatten(1)[:, population.hidden_type].T
        + simulator.lineup.offered[population.choice_set].log()
    )
    own = (
        population.tastes.vectors @ new.vectors.T
        + population.tastes.price_slopes[:, None] * new.price_premiums
        + new.constants
        + new.by_type.flatten(1)[:, population.hidden_type].T
    )
    chances = torch.stack([torch.cat([rivals, column[:, None]], 1).softmax(1)[:, -1] for column in own.T], 1)
    torch.testing.assert_close(simulator.shares(new), population.weight @ chances)
    size = int(simulator.lineup.offered.any(0).sum()) + 1
    expected = (
        population.weight @ (chances * (chances * size).log()) / (population.weight @ chances * log(size))
    )
    torch.testing.assert_close(simulator.scores(new).rho_squared, expected, atol=1e-5, rtol=1e-4)
    for ours, z in zip(simulator.scores(new)[:3], (0, -1.2816, 1.2816), strict=True):
        torch.testing.assert_close(ours, simulator.shares(replace(new, constants=new.constants + z * 0.5)))


def test_the_shortcut_for_near_copies_matches_rebuilding_the_lineup(random_simulator):
    simulator, draw = random_simulator
    new = near_copies(draw, 40)
    assert (new.likeness > 0).sum() > 10
    expected = [simulator.joined_by(new.take(slice(row, row + 1))).current_shares[-1] for row in range(40)]
    torch.testing.assert_close(simulator.shares(new), torch.stack(expected).float())


def test_rho_squared_of_a_worked_example():
    # Three rivals of utility 0. The concept's odds are 3 for one buyer and 1/3 for the other, so they pick it with
    # probabilities 1/2 and 1/10, where p0 = 1/4: (0.5 ln 2 + 0.1 ln 0.4) / (0.6 ln 4) = 0.30651.
    population = Population(
        Tastes(torch.zeros(2, 0), torch.tensor([log(3), -log(3)])),
        torch.full((2,), 0.5),
        torch.zeros(2, dtype=torch.long),
        torch.arange(2),
    )
    simulator = ChoiceSimulator(
        population, Lineup.of(valued(torch.zeros(3, 1), torch.zeros(3)), torch.ones(1, 3))
    )
    new = valued(torch.tensor([[1.0], [0.0]]), torch.tensor([0.0, -log(3)]))
    assert simulator.shares(new).tolist() == pytest.approx([0.3, 0.1])
    # The second concept is picked one time in ten by both: ln 0.4 / ln 4, which is negative and stays so.
    assert simulator.scores(new).rho_squared.tolist() == pytest.approx([0.30651, -0.66096], abs=1e-5)


def test_an_exact_copy_adds_what_the_nested_logits_closed_form_says():
    one = Population(
        Tastes(torch.zeros(1, 0), torch.zeros(1)), torch.ones(1), *torch.zeros(2, 1, dtype=torch.long)
    )
    existing = valued(torch.zeros(4, 1), torch.zeros(4))
    copy = replace(existing.take(slice(0, 1)), original=torch.tensor([0]), likeness=torch.ones(1))
    shares = ChoiceSimulator(one, Lineup.of(existing, torch.ones(1, 4))).joined_by(copy).current_shares
    pair = 2**COPY_NESTING
    assert shares.tolist() == pytest.approx(np.array([pair / 2, 1, 1, 1, pair / 2]) / (pair + 3))


def test_no_newcomer_raises_anothers_share_however_alike_they_are(random_simulator):
    simulator, draw = random_simulator
    new = near_copies(draw, 12)
    for row in range(12):
        after = simulator.joined_by(new.take(slice(row, row + 1)))
        assert (simulator.diversion(after) > -1e-7).all()
        simulator = after
    assert len(simulator.lineup.choice_sets.nests.member) > 20
    for dropped in (0, 1, 21, 25):
        change = simulator.diversion(
            ChoiceSimulator(simulator.population, simulator.lineup.without([dropped]))
        )
        assert (change > 1e-7).nonzero().tolist() == [[dropped]]
