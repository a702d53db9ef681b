from dataclasses import replace
from math import log

import pytest
import torch

from gap_core.model.contest import Contest
from gap_core.model.demand import Offers
from gap_core.model.lineup import Lineup
from gap_core.model.logit import Crowd


def offers(vectors, constants, signature=None):
    signature = vectors[:, :0] if signature is None else signature
    return Offers(vectors, constants, torch.full_like(constants, 0.5), signature)


@pytest.fixture
def random_contest():
    generator = torch.Generator().manual_seed(0)

    def draw(*shape):
        return torch.randn(*shape, generator=generator)

    offered = (draw(3, 20) > -0.5).float()
    crowd = Crowd(draw(3000, 4), draw(3000).softmax(0), torch.arange(3000) % 3)
    existing = offers(draw(20, 4), draw(20), 2 * draw(20, 2))
    return Contest(crowd, Lineup.as_fitted(existing, offered)), draw


def test_fast_scoring_matches_a_softmax_for_each_concept(random_contest):
    contest, draw = random_contest
    new, crowd, existing = (
        offers(draw(300, 4), draw(300), 100 + draw(300, 2)),
        contest.crowd,
        contest.lineup.offers,
    )
    rivals = (
        crowd.features @ existing.vectors.T
        + existing.constants
        + contest.lineup.offered[crowd.choice_set].log()
    )
    own = crowd.features @ new.vectors.T + new.constants
    chances = torch.stack([torch.cat([rivals, column[:, None]], 1).softmax(1)[:, -1] for column in own.T], 1)
    torch.testing.assert_close(contest.shares(new), crowd.weight @ chances)
    expected = crowd.weight @ (chances * (chances * 21).log()) / (crowd.weight @ chances * log(21))
    torch.testing.assert_close(contest.scores(new).rho_squared, expected, atol=1e-5, rtol=1e-4)
    for ours, z in zip(contest.scores(new)[:3], (0, -1.2816, 1.2816), strict=True):
        torch.testing.assert_close(ours, contest.shares(replace(new, constants=new.constants + z * 0.5)))


def test_the_shortcut_for_near_copies_matches_rebuilding_the_lineup(random_contest):
    contest, draw = random_contest
    new = offers(draw(40, 4), draw(40), 2 * draw(40, 2))
    assert new.likeness(contest.lineup.offers).any(1).sum() > 20
    expected = [contest.joined_by(new.take(slice(row, row + 1))).current_shares[-1] for row in range(40)]
    torch.testing.assert_close(contest.shares(new), torch.stack(expected).float())


def test_rho_squared_of_a_worked_example():
    # Three rivals of utility 0. The concept's odds are 3 for one buyer and 1/3 for the other, so they pick it with
    # probabilities 1/2 and 1/10, where p0 = 1/4: (0.5 ln 2 + 0.1 ln 0.4) / (0.6 ln 4) = 0.30651.
    crowd = Crowd(
        torch.tensor([[log(3)], [-log(3)]]), torch.full((2,), 0.5), torch.zeros(2, dtype=torch.long)
    )
    contest = Contest(crowd, Lineup.as_fitted(offers(torch.zeros(3, 1), torch.zeros(3)), torch.ones(1, 3)))
    new = offers(torch.tensor([[1.0], [0.0]]), torch.tensor([0.0, -log(3)]))
    assert contest.shares(new).tolist() == pytest.approx([0.3, 0.1])
    # The second concept is picked one time in ten by both: ln 0.4 / ln 4, which is negative and stays so.
    assert contest.scores(new).rho_squared.tolist() == pytest.approx([0.30651, -0.66096], abs=1e-5)


def test_a_copy_and_its_original_together_win_what_the_original_won(random_contest):
    contest, _ = random_contest
    apart = replace(contest.lineup.offers, signature=50 * contest.lineup.offers.signature)
    alone = Contest(contest.crowd, Lineup.as_fitted(apart, contest.lineup.offered))
    after = alone.joined_by(alone.lineup.offers.take(slice(3, 4))).current_shares
    assert float(after[3] + after[-1]) == pytest.approx(float(alone.current_shares[3]), rel=1e-4)
