"""Values new designs by part-worths, and says how sure that is."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from gap_core.demand.appeal import Appeal
from gap_core.demand.novelty import Novelty
from gap_core.demand.tasks.columns import Columns
from gap_core.demand.tasks.constants import COPY_DISTANCE, LEAST_SPREAD, STATED_DOUBT, WIDENING
from gap_core.demand.utility import Valuations
from gap_core.encoding.untried import Untried
from gap_core.networks.buffers import number_buffer


class Sold(nn.Module):
    """What purchases add to a survey: the appeal that the part-worths leave over, as attributes predict it."""

    def __init__(
        self, untried: Untried, centre: Tensor, counted: Tensor, appeal: Appeal, tastes: Tensor
    ) -> None:
        super().__init__()
        self.untried, self.appeal = untried, appeal
        self.centre, self.counted = nn.Buffer(centre), nn.Buffer(counted)  # [W]. The price does not count.
        self.tastes = nn.Buffer(tastes)  # [F, F]: the mean square of the part-worths

    def attributes(self, designs: Tensor) -> Tensor:
        return (self.untried.left_out(designs) - self.centre).nan_to_num() * self.counted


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

    def forward(self, designs: Tensor, averaged: Tensor | None = None) -> Valuations:
        """The `averaged` columns, given as bool [W], count as the market's average."""
        missing = designs.isnan() if averaged is None else designs.isnan() & ~averaged
        doubt = self.novelty(designs) + (self.novelty.layout.by_attribute(missing.float()) > 0).float() @ (
            self.novelty.variances
        )
        designs = designs if averaged is None else torch.where(averaged, self.average, designs)
        columns = self.columns(designs)
        valued, luck = Valuations.plain(columns[:, :-1]), torch.full_like(doubt, float(self.luck))
        doubt = doubt + self._doubt(columns - self.rivals) + LEAST_SPREAD**2 + luck**2
        signature = valued.vectors[:, : self.columns.buying]
        if sold := self.sold:
            attributes, tried = sold.attributes(designs), self.columns(sold.untried.left_out(designs))
            constants, spread, luck, _ = sold.appeal(attributes, tried[:, :-1])
            valued, doubt = (
                replace(valued, constants=constants),
                doubt + spread**2 + self._stated(columns - tried),
            )
            signature = torch.cat([signature, attributes / 2], 1)
        signature = torch.column_stack([signature, torch.zeros_like(luck)]) / COPY_DISTANCE
        return replace(
            valued,
            price_premiums=columns[:, -1],
            spread=doubt.sqrt(),
            luck=luck,
            signature=signature if self.has_copies else valued.signature,
        )

    def change_variance(self, designs: Tensor, new: Valuations, old: Valuations, originals: Tensor) -> Tensor:
        """Return the variance [n] of the change in utility from the existing designs at `originals` to these."""
        variance = self._doubt(new.factor[:, :-1] - old.factor[:, :-1]) + self.novelty(designs)
        if not (sold := self.sold):
            return variance
        tried = self.columns(sold.untried.left_out(designs))
        of_appeal = sold.appeal.change_spread(sold.attributes(designs), tried[:, :-1], originals)
        return variance + of_appeal**2 + self._stated(new.factor[:, :-1] - tried)

    def _doubt(self, differences: Tensor) -> Tensor:
        return WIDENING**2 * (differences @ self.covariance * differences).sum(1).clamp(min=0)

    def _stated(self, untried: Tensor) -> Tensor:
        assert self.sold is not None
        return STATED_DOUBT**2 * (untried @ self.sold.tastes * untried).sum(1).clamp(min=0)
