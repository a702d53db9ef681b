"""Values new designs by part-worths, and says how sure that is."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from gap_core.demand.novelty import Novelty
from gap_core.demand.tasks.columns import Columns
from gap_core.demand.tasks.constants import COPY_DISTANCE, LEAST_SPREAD, WIDENING
from gap_core.demand.tasks.sold import Inherited, Sold
from gap_core.demand.utility import Valuations
from gap_core.networks.buffers import number_buffer


class PartWorthValuer(nn.Module):
    def __init__(
        self,
        columns: Columns,
        covariance: Tensor,
        rivals: Tensor,
        average: Tensor,
        novelty: Novelty,
        luck: float,
        has_copies: bool,
        sold: Sold | None,
    ) -> None:
        super().__init__()
        self.columns, self.novelty, self.sold = columns, novelty, sold
        self.covariance = nn.Buffer(covariance)  # [F, F]: the doubt about the average part-worths
        self.rivals = nn.Buffer(rivals)  # [F]: the columns of what buyers choose today, on average
        self.average = nn.Buffer(average)  # [W]: the average design on sale
        self.luck = number_buffer(luck)  # the spread of what a panel's products have beyond their attributes
        self.has_copies = has_copies  # A design that was only shown is not there to be copied.

    def forward(
        self, designs: Tensor, averaged: Tensor | None = None, inherited: Inherited | None = None
    ) -> Valuations:
        """The `averaged` columns, given as bool [W], count as the market's average."""
        designs = designs if averaged is None else torch.where(averaged, self.average, designs)
        columns, is_missing = self.columns(designs), self.novelty.layout.by_attribute(designs).isnan()
        variance = self.novelty(designs) + is_missing.float() @ self.novelty.variances + LEAST_SPREAD**2
        valued, luck = Valuations.plain(columns[:, :-1]), torch.full_like(variance, float(self.luck))
        signature = valued.vectors[:, : self.columns.buying]
        if sold := self.sold:
            tried = sold.tried(designs, self.columns)
            constants, spread, luck, _ = sold(designs, tried, inherited)
            valued, signature = (
                replace(valued, constants=constants),
                torch.cat([signature, sold.attributes(designs) / 2], 1),
            )
            variance = (
                variance + spread**2 + self._doubt(columns - tried) + sold.stated_variance(columns - tried)
            )
        else:
            variance = variance + self._doubt(columns - self.rivals) + luck**2
        # With no attribute but the price, every design is still a copy of the others.
        signature = torch.column_stack([signature, torch.zeros_like(luck)]) / COPY_DISTANCE
        return replace(
            valued,
            price_premiums=columns[:, -1],
            spread=variance.sqrt(),
            luck=luck,
            signature=signature if self.has_copies else valued.signature,
        )

    def change_variance(self, designs: Tensor, new: Valuations, old: Valuations, originals: Tensor) -> Tensor:
        """Return the variance [n] of the change in utility from the existing designs at `originals` to these."""
        variance = self._doubt(new.factor[:, :-1] - old.factor[:, :-1]) + self.novelty(designs)
        if not (sold := self.sold):
            return variance
        tried = sold.tried(designs, self.columns)
        of_appeal = sold.appeal.change_spread(sold.attributes(designs), tried[:, :-1], originals)
        return variance + of_appeal**2 + sold.stated_variance(new.factor[:, :-1] - tried)

    def _doubt(self, differences: Tensor) -> Tensor:
        return WIDENING**2 * (differences @ self.covariance * differences).sum(1).clamp(min=0)
