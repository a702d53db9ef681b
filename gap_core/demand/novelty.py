"""The doubt about a kind of product that the market has never had. No existing design's sales can speak for it."""

from typing import Self

import torch
from torch import Tensor, nn

from gap_core.demand.constants import DECISIVE_IMPORTANCE, MEASURED_REMOTENESS, PRESUMED_REMOTENESS
from gap_core.demand.hidden.fitting import HiddenFit
from gap_core.demand.training_data import TrainingData
from gap_core.encoding.geometry import neighbour_distances, squared_distances
from gap_core.encoding.layout import DesignLayout
from gap_core.networks.buffers import number_buffer


class Novelty(nn.Module):
    """A design with a new level, or with a trait that all designs lack, may sell as any design does.

    One that lies far from every design rests on tastes that were seen only from afar.
    """

    def __init__(
        self,
        layout: DesignLayout,
        only_values: Tensor,
        variances: Tensor,
        axes: Tensor,
        places: Tensor,
        near: float,
    ) -> None:
        super().__init__()
        self.layout = layout
        self.only_values = nn.Buffer(
            only_values
        )  # [W]: the value that all designs share, or NaN where they differ
        self.variances = nn.Buffer(
            variances
        )  # [A]: what a new value of each attribute adds to appeal's variance
        # Along these axes, distance is in units of appeal's standard deviation. Within `near`, it adds nothing.
        self.axes, self.places, self.near = nn.Buffer(axes), nn.Buffer(places), number_buffer(near)

    @classmethod
    def of(cls, data: TrainingData, attributes: Tensor, appeal: Tensor, hidden: HiddenFit | None) -> Self:
        layout, usual = data.layout, data.designs.nanmean(0)
        is_fixed = ((data.designs - usual).nan_to_num().abs().amax(0) < 1e-6) & ~usual.isnan()
        # Nothing shows whether buyers mind an attribute that never varies, so it is taken that they do.
        matters = (layout.by_attribute((~is_fixed).float()) == 0).float()
        axes = attributes.new_zeros(layout.width, 1)
        if hidden:
            axes = hidden.tastes.taste_axes * (
                MEASURED_REMOTENESS if hidden.is_measured else PRESUMED_REMOTENESS
            )
            importance = layout.by_attribute(axes.square().sum(1) * attributes.var(0))
            matters = matters.maximum((importance / importance.sum() / DECISIVE_IMPORTANCE).clamp(max=1))
        is_single = torch.arange(layout.width, device=usual.device) < layout.reals + layout.binaries
        only_values, places = torch.where(is_fixed & is_single, usual, torch.nan), attributes @ axes
        return cls(
            layout,
            only_values,
            matters * appeal.var(),
            axes,
            places,
            float(neighbour_distances(places).median()),
        )

    def forward(self, designs: Tensor, attributes: Tensor) -> Tensor:
        """Return the variance [n] that being new adds to these designs. A missing value is not a new one."""
        is_unseen = ~self.layout.known(designs) & ~self.layout.by_attribute(designs).isnan()
        differs = self.layout.by_attribute(((designs - self.only_values).abs() > 1e-3).float()) > 0
        nearest = (squared_distances(attributes @ self.axes, self.places).amin(1) + 1e-9).sqrt()
        return ((is_unseen | differs) * self.variances).amax(1) + (nearest - self.near).relu().square()
