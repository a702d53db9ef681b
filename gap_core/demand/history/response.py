"""How an offer's share moves with its price and its conditions. This predicts; `price_effect` finds the cause."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from gap_core.data.groups import group_means, numbered
from gap_core.demand.constants import PSEUDO_PURCHASES
from gap_core.demand.history import constants
from gap_core.demand.history.offers import OfferData
from gap_core.networks.optimization import adam, descend, group, require_finite, warm_cosine


class Response(nn.Module):
    """With `x` as an offer's log price and conditions, less its design's usual ones, its log odds gain

        x . (shared + by_design) + x[0] * by_region + x' pairs x

    and a step where the design was on sale for only a part of the period.
    """

    def __init__(
        self,
        usual: Tensor,
        shared: Tensor,
        by_design: Tensor,
        by_region: Tensor,
        pairs: Tensor,
        part_periods: Tensor,
    ) -> None:
        super().__init__()
        # The last row of `usual` and `by_design` serves designs that have no record.
        self.usual = nn.Buffer(usual)  # [D + 1, terms]
        self.shared, self.by_design = nn.Parameter(shared), nn.Parameter(by_design)
        self.by_region, self.pairs = nn.Parameter(by_region), nn.Parameter(pairs)
        self.part_periods = nn.Parameter(part_periods)  # [2]: for a first period, and for a last one

    @classmethod
    def fit(cls, offers: OfferData, designs: int, regions: int, device: torch.device) -> Self:
        """Maximize the logit likelihood, with a constant for each design in each region."""
        values = np.column_stack([offers.log_price, offers.conditions])
        usual = np.column_stack([group_means(offers.design, each, count=designs + 1) for each in values.T])
        usual[-1, 1:] = np.nanmean(offers.conditions, 0)
        terms, paired = values.shape[1], min(values.shape[1], constants.PAIRED_TERMS)
        shapes = (terms,), (designs + 1, terms), (regions,), (paired, paired), (2,)
        zeros = (torch.zeros(shape, device=device) for shape in shapes)
        response = cls(torch.tensor(usual, dtype=torch.float32, device=device), *zeros)
        first_set = offers.choice_set[max(0, len(offers) - constants.RESPONSE_OFFERS)]
        response._train(offers.take(offers.choice_set >= first_set))
        return response.requires_grad_(False)

    def utilities(self, offers: OfferData) -> np.ndarray:
        return self(*self._inputs(offers)).double().cpu().numpy()

    def price_slopes(self, offers: OfferData) -> np.ndarray:
        """Return the slope in log price [M] of each offer's design and region, at the usual price and conditions."""
        slopes = (self.shared + self.by_design)[:, 0].cpu().numpy()
        return slopes[offers.design] + self.by_region.cpu().numpy()[offers.region]

    def forward(
        self, terms: Tensor, products: Tensor, design: Tensor, region: Tensor, ends: Tensor
    ) -> Tensor:
        slopes = (self.shared + self.by_design).index_select(0, design)
        of_region = terms[:, 0] * self.by_region.index_select(0, region)
        return (
            (terms * slopes).sum(1) + of_region + products @ self.pairs.flatten() + ends @ self.part_periods
        )

    def _inputs(self, offers: OfferData) -> tuple[Tensor, ...]:
        design = torch.as_tensor(offers.design % len(self.usual), device=self.usual.device).long()
        values = self.usual.new_tensor(np.column_stack([offers.log_price, offers.conditions]))
        terms = (values - self.usual[design]).nan_to_num()
        paired = terms[:, : len(self.pairs)]
        return (
            terms,
            (paired[:, :, None] * paired[:, None]).triu().flatten(1),
            design,
            design.new_tensor(offers.region),
            terms.new_tensor(np.column_stack([offers.is_first, offers.is_last])),
        )

    def _train(self, offers: OfferData) -> None:
        inputs, regions = self._inputs(offers), len(np.unique(offers.region))
        most = constants.PURCHASES_PER_OFFER * offers.set_offers / regions**0.5
        counted = np.minimum(1, most / offers.set_sales.clip(1e-9))
        sales, set_sales = (
            self.usual.new_tensor(each * counted) for each in (offers.sales, offers.set_sales)
        )
        sets, spell = (inputs[2].new_tensor(each) for each in (numbered(offers.choice_set), offers.spell))
        design_spreads = torch.full_like(self.shared, constants.CONDITION_SPREAD)
        design_spreads[0] = constants.DESIGN_SLOPE_SPREAD
        priors: dict[Tensor, Tensor | float] = {
            self.shared: constants.SHARED_SPREAD,
            self.by_design: design_spreads,
            self.by_region: constants.REGION_SLOPE_SPREAD,
            self.pairs: constants.PAIR_SPREAD,
            self.part_periods: constants.SHARED_SPREAD,
        }
        optimizer = adam([group(priors, constants.RESPONSE_RATE)])
        scheduler = warm_cosine(optimizer, constants.RESPONSE_STEPS)
        odds, sold = sales.new_ones(int(spell.max()) + 1), _sums(sales, spell) + PSEUDO_PURCHASES / regions
        for _ in range(constants.RESPONSE_STEPS):
            weights = odds.index_select(0, spell) * self(*inputs).clamp(-30, 30).exp()
            shares = weights / _sums(weights, sets).index_select(0, sets)
            penalty = (
                torch.cat([(values / spread).flatten() for values, spread in priors.items()]).square().sum()
                / 2
            )
            descend(optimizer, loss := penalty - sales @ shares.clamp(min=1e-30).log(), scheduler)
            # The constants have a closed form given the slopes, so they need no gradient.
            odds = odds * sold / (_sums(shares.detach() * set_sales, spell) + PSEUDO_PURCHASES / regions)
        require_finite(float(loss.detach()), "while fitting the response to prices")


def _sums(values: Tensor, groups: Tensor) -> Tensor:
    return values.new_zeros(int(groups.max()) + 1).index_add(0, groups, values)
