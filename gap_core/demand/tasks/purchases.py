"""Brings a survey's part-worths into line with what was bought, and with who bought it."""

import numpy as np
import torch
from torch import Tensor

from gap_core.data.market import Market
from gap_core.data.restating import whole_number_scale
from gap_core.data.splits import Side, Split
from gap_core.data.tables import thinned
from gap_core.demand.constants import PSEUDO_PURCHASES
from gap_core.demand.tasks import constants
from gap_core.demand.tasks.effects import Inputs, dense_inputs
from gap_core.demand.tasks.people import People, Strangers, shuffled
from gap_core.encoding.buyers import BuyerEncoder
from gap_core.networks.optimization import adam, descend, group, warm_cosine

_FURTHEST = 40  # in utility, which keeps its exponent finite


class Purchases:
    """A split's training purchases, among its existing designs."""

    def __init__(self, market: Market, split: Split, device: torch.device) -> None:
        self.market, self.rows, self.existing = market, split.training_rows, split.designs(Side.FIT)
        sales = market.sales(self.rows)[self.existing]
        count = market.choices.count[self.rows][market.choices.rank[self.rows] == 1]
        counts = sales / sales.sum() * count.sum(dtype=np.float64) * whole_number_scale(count)
        self.counts = torch.as_tensor(counts, device=device).float()
        floored = self.counts.clamp(min=PSEUDO_PURCHASES)
        self.shares = floored / floored.sum()

    def constants(self, utilities: Tensor) -> Tensor:
        """Return what must be added to equal buyers' utilities [R, D] for them to buy the actual shares."""
        odds, found = utilities.softmax(1), torch.zeros_like(self.shares)
        for _ in range(constants.MATCHING_ROUNDS):
            boosts = found.exp()
            shares = boosts * ((odds @ boosts).clamp(min=1e-35).reciprocal() @ odds) / len(odds)
            steps = torch.where(shares > 0, (self.shares / shares).log(), 0)
            found = (found + steps - (found + steps).mean()).clamp(-_FURTHEST, _FURTHEST)
            if steps.abs().max() < constants.MATCHED_WITHIN:
                break
        return found

    def purchasers(self, people: People, encoder: BuyerEncoder, designs: Tensor) -> People:
        """Return people whose attributes are the purchasers', and tell as much of their tastes as purchases show.

        Over all purchasers the tastes stay as varied as the survey found: what attributes explain, the draws give up.
        """
        market, varying = self.market, people.respondents.varying
        rows = thinned(self.rows[market.purchase_weights(self.rows) > 0], constants.SHIFT_ROWS)
        weight, draws = designs.new_tensor(market.weights(rows)), shuffled(people.respondents.sample()[1])
        dense = dense_inputs(encoder.encode(market.buyers, market.choices.buyer[rows]), designs.device)
        inputs, mean = Inputs.of(dense, encoder.layout.numbers, weight), draws.mean(0)
        own, identity = (draws - mean)[:, varying], torch.eye(len(varying)).to(mean)
        root = torch.linalg.cholesky(own.T @ own / len(own) + 1e-4 * identity)
        whitened = torch.linalg.solve_triangular(root, own.T, upper=False).T
        root = root.new_zeros(len(mean), len(varying)).index_copy(0, varying, root)
        of_inputs = (inputs.values.T * weight) @ inputs.values / weight.sum()

        def to_tastes(slopes: Tensor) -> Tensor:
            """Return [K, F], which turns a whitened draw plus its shift into part-worths of the survey's spread."""
            whole = torch.linalg.cholesky(identity + slopes.T @ of_inputs @ slopes)
            return torch.linalg.solve_triangular(whole.T, root.T, upper=True)

        choice_set, offered, _ = market.choice_sets(rows, self.existing)
        bought = market.designs.places_among(self.existing)[market.choices.design[rows]].astype(int)
        sets, on_offer, picks = (
            torch.as_tensor(each, device=mean.device) for each in (choice_set, offered, bought)
        )
        slopes = mean.new_zeros(inputs.values.shape[1], len(varying), requires_grad=True)
        shared = (self.constants(draws @ designs.T) + designs @ mean).requires_grad_()
        decay = 1 / (constants.EFFECT_SPREAD**2 * len(rows))
        optimizer = adam(
            [group([slopes], constants.SHIFT_RATE, decay), group([shared], constants.SHIFT_RATE)]
        )
        scheduler = warm_cosine(optimizer, constants.SHIFT_STEPS)
        for _ in range(constants.SHIFT_STEPS if slopes.numel() else 0):
            batch = torch.randint(len(rows), (constants.SHIFT_BATCH,), device=mean.device)
            some = whitened[torch.randint(len(draws), (constants.SHIFT_DRAWS,), device=mean.device)]
            felt = to_tastes(slopes) @ designs.T
            observed = (inputs.values[batch] @ slopes @ felt).double().softmax(1) * on_offer[sets[batch]]
            chances = _chances(observed, (some @ felt + shared).double().softmax(1), picks[batch])
            descend(
                optimizer, -(weight[batch] @ (chances + 1e-12).log().float()) / weight[batch].sum(), scheduler
            )
        found, mixing = slopes.detach(), to_tastes(slopes.detach())
        strangers = Strangers(inputs.centre, inputs.projection @ found @ mixing, mean + whitened @ mixing)
        return People(people.respondents, strangers, people.signs)


def _chances(observed: Tensor, hidden: Tensor, picks: Tensor) -> Tensor:
    """Return each buyer's chance of their pick, given the odds from their attributes [C, D] and from draws [S, D]."""
    of_draws = hidden.T[picks] / (observed @ hidden.T + 1e-100)
    return of_draws.mean(1) * observed.gather(1, picks[:, None])[:, 0]
