"""Brings a survey's part-worths into line with what was bought."""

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
from gap_core.demand.tasks.people import People, Strangers
from gap_core.encoding.buyers import BuyerEncoder
from gap_core.networks.optimization import adam, descend, group, warm_cosine

_VARIANCES = tuple(10 ** (power / 2) for power in range(-6, 3))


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
            found = found + steps
            found = (found - found.mean()).clamp(-40, 40)
            if steps.abs().max() < constants.MATCHED_WITHIN:
                break
        return found

    def scale(self, utilities: Tensor, offsets: Tensor, worth: Tensor, others: Tensor) -> tuple[float, float]:
        """Return how many times as sharply people choose in the market as in the survey, and its spread.

        The sign of it is how far sales follow the `worth` [D] that the survey gives to attributes. The `others`
        [D, columns] may explain sales too. The first is the price, which is free, since it also signals quality.
        """
        scale, others = 1.0, (others - others.mean(0)).double()
        price, attributes, worth = others[:, 0], others[:, 1:], (worth - worth.mean()).double()
        known = 25 * (1 + price[:, None] * price) + (self.counts + PSEUDO_PURCHASES).reciprocal().diag()
        alike = attributes @ attributes.T / attributes.square().sum(1).mean().clamp(min=1e-9)
        for _ in range(constants.SCALE_ROUNDS):
            # This is what the survey leaves unexplained at a scale of one, were tastes as varied as at this scale.
            left = self.constants(scale * utilities + offsets) + (scale - 1) * worth
            covariance = _likeliest(left, known + constants.SCALE_SPREAD**2 * worth[:, None] * worth, alike)
            solved = constants.SCALE_SPREAD**2 * torch.linalg.solve(covariance, worth)
            scale = float((1 + solved @ left).clamp(0.5, 2))
        return scale, constants.SCALE_SPREAD * float((1 - solved @ worth).clamp(min=0).sqrt())

    def purchasers(self, people: People, encoder: BuyerEncoder, designs: Tensor) -> People:
        """Return people whose attributes are the purchasers', and tell as much of their tastes as purchases show.

        Over all purchasers the tastes stay as varied as the survey found: what attributes explain, the draws give up.
        """
        market, device = self.market, designs.device
        rows = thinned(self.rows[market.purchase_weights(self.rows) > 0], constants.SHIFT_ROWS)
        weight = designs.new_tensor(market.weights(rows))
        dense = dense_inputs(encoder.encode(market.buyers, market.choices.buyer[rows]), device)
        inputs, draws = Inputs.of(dense, encoder.layout.numbers, weight), people.respondents.sample()[1]
        draws = draws[torch.randperm(len(draws), generator=torch.Generator().manual_seed(0))]
        mean, varying = draws.mean(0), people.respondents.varying
        covariance = draws[:, varying].T.cov().reshape(len(varying), len(varying))
        root = torch.linalg.cholesky(covariance + 1e-4 * torch.eye(len(varying)).to(mean))
        whitened = torch.linalg.solve_triangular(root, (draws - mean)[:, varying].T, upper=False).T
        root = root.new_zeros(len(mean), len(varying)).index_copy(0, varying, root)
        of_inputs = (inputs.values.T * weight) @ inputs.values / weight.sum()

        def shrunk(slopes: Tensor) -> Tensor:
            whole = torch.eye(len(varying)).to(mean) + slopes.T @ of_inputs @ slopes
            return torch.linalg.solve_triangular(torch.linalg.cholesky(whole).T, root, upper=True, left=False)

        choice_set, offered = (
            torch.as_tensor(each, device=device) for each in market.choice_sets(rows, self.existing)[:2]
        )
        bought = torch.as_tensor(
            market.designs.places_among(self.existing)[market.choices.design[rows]], device=device
        )
        slopes = mean.new_zeros(inputs.values.shape[1], len(varying), requires_grad=True)
        own = self.constants(draws @ designs.T).add(designs @ mean).requires_grad_()
        decay = 1 / (constants.EFFECT_SPREAD**2 * len(rows))
        optimizer = adam([group([slopes], constants.SHIFT_RATE, decay), group([own], constants.SHIFT_RATE)])
        scheduler = warm_cosine(optimizer, constants.SHIFT_STEPS)
        for _ in range(constants.SHIFT_STEPS):
            batch = torch.randint(len(rows), (constants.SHIFT_BATCH,), device=device)
            felt = (designs @ shrunk(slopes)).T
            some = whitened[torch.randint(len(draws), (constants.SHIFT_DRAWS,), device=device)]
            hidden = (some @ felt + own).softmax(1)
            observed = (inputs.values[batch] @ slopes @ felt).softmax(1) * offered[choice_set[batch]]
            picks = bought[batch].long()
            chances = (hidden.T[picks] / (observed @ hidden.T + 1e-20)).mean(1) * observed.gather(
                1, picks[:, None]
            )[:, 0]
            descend(optimizer, -(weight[batch] @ (chances + 1e-12).log()) / weight[batch].sum(), scheduler)
        slopes = slopes.detach()
        to_tastes = shrunk(slopes).T
        strangers = Strangers(
            inputs.centre, inputs.projection @ slopes @ to_tastes, mean + whitened @ to_tastes
        )
        return People(people.respondents, strangers, people.signs)


def _likeliest(values: Tensor, known: Tensor, alike: Tensor) -> Tensor:
    """Return the covariance, of `known` plus some of `alike` and some luck, under which the values are likeliest."""
    best, identity = (torch.inf, known), torch.eye(len(values)).to(known)
    for of_attributes in _VARIANCES:
        sizes, directions = torch.linalg.eigh(known + of_attributes * alike)
        for luck in _VARIANCES:
            cost = float(((directions.T @ values) ** 2 / (sizes + luck) + (sizes + luck).log()).sum())
            if cost < best[0]:
                best = cost, known + of_attributes * alike + luck * identity
    return best[1]
