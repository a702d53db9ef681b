from dataclasses import replace
from math import log

import pytest
import torch

from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.lineup import Lineup
from gap_core.demand.population import Population
from gap_core.demand.utility import Tastes, Valuations


def valued(vectors, constants, signature=None):
    """The first column of `vectors` is the price premium."""
    signature = vectors[:, :0] if signature is None else signature
    return Valuations(vectors[:, 1:], vectors[:, 0], constants, torch.full_like(constants, 0.5), signature)


@pytest.fixture
def random_simulator():
    generator = torch.Generator().manual_seed(0)

    def draw(*shape):
        return torch.randn(*shape, generator=generator)

    offered = (draw(3, 20) > -0.5).float()
    population = Population(Tastes(draw(3000, 3), draw(3000)), draw(3000).softmax(0), torch.arange(3000) % 3)
    existing = valued(draw(20, 4), draw(20), 2 * draw(20, 2))
    return ChoiceSimulator(population, Lineup.of(existing, offered)), draw


def test_fast_scoring_matches_a_softmax_for_each_concept(random_simulator):
    simulator, draw = random_simulator
    new, population, existing = (
        valued(draw(300, 4), draw(300), 100 + draw(300, 2)),
        simulator.population,
        simulator.lineup.designs,
    )
    rivals = (
        population.tastes.vectors @ existing.vectors.T
        + population.tastes.price_slopes[:, None] * existing.price_premiums
        + existing.constants
        + simulator.lineup.offered[population.choice_set].log()
    )
    own = (
        population.tastes.vectors @ new.vectors.T
        + population.tastes.price_slopes[:, None] * new.price_premiums
        + new.constants
    )
    chances = torch.stack([torch.cat([rivals, column[:, None]], 1).softmax(1)[:, -1] for column in own.T], 1)
    torch.testing.assert_close(simulator.shares(new), population.weight @ chances)
    expected = population.weight @ (chances * (chances * 21).log()) / (population.weight @ chances * log(21))
    torch.testing.assert_close(simulator.scores(new).rho_squared, expected, atol=1e-5, rtol=1e-4)
    for ours, z in zip(simulator.scores(new)[:3], (0, -1.2816, 1.2816), strict=True):
        torch.testing.assert_close(ours, simulator.shares(replace(new, constants=new.constants + z * 0.5)))


def test_the_shortcut_for_near_copies_matches_rebuilding_the_lineup(random_simulator):
    simulator, draw = random_simulator
    new = valued(draw(40, 4), draw(40), 2 * draw(40, 2))
    assert new.likeness(simulator.lineup.designs).any(1).sum() > 20
    expected = [simulator.joined_by(new.take(slice(row, row + 1))).current_shares[-1] for row in range(40)]
    torch.testing.assert_close(simulator.shares(new), torch.stack(expected).float())


def test_rho_squared_of_a_worked_example():
    # Three rivals of utility 0. The concept's odds are 3 for one buyer and 1/3 for the other, so they pick it with
    # probabilities 1/2 and 1/10, where p0 = 1/4: (0.5 ln 2 + 0.1 ln 0.4) / (0.6 ln 4) = 0.30651.
    population = Population(
        Tastes(torch.zeros(2, 0), torch.tensor([log(3), -log(3)])),
        torch.full((2,), 0.5),
        torch.zeros(2, dtype=torch.long),
    )
    simulator = ChoiceSimulator(
        population, Lineup.of(valued(torch.zeros(3, 1), torch.zeros(3)), torch.ones(1, 3))
    )
    new = valued(torch.tensor([[1.0], [0.0]]), torch.tensor([0.0, -log(3)]))
    assert simulator.shares(new).tolist() == pytest.approx([0.3, 0.1])
    # The second concept is picked one time in ten by both: ln 0.4 / ln 4, which is negative and stays so.
    assert simulator.scores(new).rho_squared.tolist() == pytest.approx([0.30651, -0.66096], abs=1e-5)


def test_a_copy_and_its_original_together_win_what_the_original_won(random_simulator):
    simulator, _ = random_simulator
    apart = replace(simulator.lineup.designs, signature=50 * simulator.lineup.designs.signature)
    alone = ChoiceSimulator(simulator.population, Lineup.of(apart, simulator.lineup.offered))
    after = alone.joined_by(alone.lineup.designs.take(slice(3, 4))).current_shares
    assert float(after[3] + after[-1]) == pytest.approx(float(alone.current_shares[3]), rel=1e-4)
