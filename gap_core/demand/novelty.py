"""The doubt about a kind of product that the market has never had. No existing design's sales can speak for it."""

from typing import Self

import torch
from torch import Tensor, nn

from gap_core.demand.constants import DECISIVE_IMPORTANCE, NEW_TRAITS
from gap_core.demand.hidden.tastes import HiddenTastes
from gap_core.demand.training_data import TrainingData
from gap_core.encoding.geometry import span
from gap_core.encoding.layout import DesignLayout


class Novelty(nn.Module):
    """A design may sell as any design does, for each new trait that it has.

    A new trait is a level that no design has, or a number that is a standard deviation outside the market's range.
    """

    def __init__(self, layout: DesignLayout, low: Tensor, high: Tensor, variances: Tensor) -> None:
        super().__init__()
        self.layout, self.low, self.high = layout, nn.Buffer(low), nn.Buffer(high)  # [W]: the market's range
        # [A]: what a new value of each attribute adds to appeal's variance
        self.variances = nn.Buffer(variances)

    @classmethod
    def of(cls, data: TrainingData, attributes: Tensor, appeal: Tensor, hidden: HiddenTastes | None) -> Self:
        layout, designs = data.layout, data.designs
        low, high = span(designs)
        # Only a category with several levels has shown whether buyers mind it. Anything else is presumed to matter.
        matters = (layout.by_attribute(torch.ones_like(low)) == 1).float()
        if hidden:
            importance = layout.by_attribute(hidden.taste_axes.square().sum(1) * attributes.var(0))
            matters = matters.maximum((importance / importance.sum() / DECISIVE_IMPORTANCE).clamp(max=1))
        return cls(layout, low, high, matters * appeal.var())

    def forward(self, designs: Tensor) -> Tensor:
        """Return the variance [n] that each design's newest traits add. A missing value is not a new one."""
        is_unseen = ~self.layout.known(designs) & ~self.layout.by_attribute(designs).isnan()
        values = designs.nan_to_num()
        outside = (self.low - values).maximum(values - self.high).clamp(0, 1) * ~designs.isnan()
        variances = (is_unseen + self.layout.by_attribute(outside.square())).clamp(max=1) * self.variances
        return variances.topk(min(NEW_TRAITS, variances.shape[1])).values.sum(1)
