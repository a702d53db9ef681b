"""The doubt about a kind of product that the market has never had. No existing design's sales can speak for it."""

from typing import Self

import torch
from torch import Tensor, nn

from gap_core.demand.constants import DECISIVE_IMPORTANCE
from gap_core.demand.hidden.tastes import HiddenTastes
from gap_core.demand.training_data import TrainingData
from gap_core.encoding.layout import DesignLayout


class Novelty(nn.Module):
    """A design with a new level, or with a trait that all designs lack, may sell as any design does."""

    def __init__(self, layout: DesignLayout, only_values: Tensor, variances: Tensor) -> None:
        super().__init__()
        self.layout = layout
        self.only_values = nn.Buffer(
            only_values
        )  # [W]: the value that all designs share, or NaN where they differ
        self.variances = nn.Buffer(
            variances
        )  # [A]: what a new value of each attribute adds to appeal's variance

    @classmethod
    def of(cls, data: TrainingData, attributes: Tensor, appeal: Tensor, hidden: HiddenTastes | None) -> Self:
        layout, usual = data.layout, data.designs.nanmean(0)
        is_fixed = ((data.designs - usual).nan_to_num().abs().amax(0) < 1e-6) & ~usual.isnan()
        # Nothing shows whether buyers mind an attribute that never varies, so it is taken that they do.
        matters = (layout.by_attribute((~is_fixed).float()) == 0).float()
        if hidden:
            importance = layout.by_attribute(hidden.taste_axes.square().sum(1) * attributes.var(0))
            matters = matters.maximum((importance / importance.sum() / DECISIVE_IMPORTANCE).clamp(max=1))
        is_single = torch.arange(layout.width, device=usual.device) < layout.reals + layout.binaries
        return cls(layout, torch.where(is_fixed & is_single, usual, torch.nan), matters * appeal.var())

    def forward(self, designs: Tensor) -> Tensor:
        """Return the variance [n] that each design's newest attribute adds. A missing value is not a new one."""
        is_unseen = ~self.layout.known(designs) & ~self.layout.by_attribute(designs).isnan()
        differs = self.layout.by_attribute(((designs - self.only_values).abs() > 1e-3).float()) > 0
        return ((is_unseen | differs) * self.variances).amax(1)
