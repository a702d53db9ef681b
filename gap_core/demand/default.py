"""The default demand: tastes from two towers, appeal from a Gaussian process, and a price slope for each buyer."""

from dataclasses import replace

from torch import Tensor, nn
from torch.nn import functional

from gap_core.demand.appeal import Appeal
from gap_core.demand.buyer_inputs import BuyerInputs
from gap_core.demand.buyer_tower import BuyerTower
from gap_core.demand.price import HedonicPrice
from gap_core.demand.utility import KeptValuations, Tastes, Valuations
from gap_core.encoding.layout import DesignLayout
from gap_core.networks.buffers import number_buffer
from gap_core.networks.tower import Tower


class TasteCalibration(nn.Module):
    """Centres the buyers' taste vectors, moves their price slopes to the estimated mean, and keeps those negative."""

    def __init__(self, vector_shift: Tensor, price_shift: float) -> None:
        super().__init__()
        self.vector_shift, self.price_shift = nn.Buffer(vector_shift), number_buffer(price_shift)

    def forward(self, tastes: Tastes) -> Tastes:
        return Tastes(
            tastes.vectors + self.vector_shift, (tastes.price_slopes + self.price_shift).clamp(max=0)
        )


class DesignValuer(nn.Module):
    """Values designs by their attributes alone."""

    def __init__(
        self,
        layout: DesignLayout,
        price: HedonicPrice,
        tower: Tower,
        appeal: Appeal,
        unknown_variance: Tensor,
        copy_distance: float,
    ) -> None:
        super().__init__()
        self.layout, self.price, self.tower, self.appeal = layout, price, tower, appeal
        self.unknown_variance = nn.Buffer(unknown_variance)  # [A]: the doubt that not knowing each adds
        self.copy_distance = number_buffer(copy_distance)

    def forward(self, designs: Tensor) -> Valuations:
        attributes, premiums = self.price(designs)
        vectors = self.tower(attributes)
        constants, spread = self.appeal(attributes, vectors)
        variance = spread**2 + (~self.layout.known(designs)).float() @ self.unknown_variance
        return Valuations(vectors, premiums, constants, variance.sqrt(), attributes / self.copy_distance)


class DefaultDemand(nn.Module):
    """A `DemandModel` in which an existing design also has what its attributes leave unexplained.

    A copy or an edit of that design inherits this.
    """

    def __init__(
        self,
        buyer_tower: BuyerTower,
        calibration: TasteCalibration,
        valuer: DesignValuer,
        fitted: KeptValuations,
        explained: KeptValuations,
        price_elasticity: float,
        elasticity_spread: float,
    ) -> None:
        super().__init__()
        self.buyer_tower, self.calibration, self.valuer = buyer_tower, calibration, valuer
        self.fitted = fitted  # the existing designs as their sales show them
        self.explained = explained  # the same designs as their attributes alone would have them
        self.price_elasticity = number_buffer(price_elasticity)  # the average buyer's price slope
        self.elasticity_spread = number_buffer(elasticity_spread)

    def tastes(self, buyers: BuyerInputs) -> Tastes:
        return self.calibration(self.buyer_tower(buyers))

    def existing(self) -> Valuations:
        return self.fitted()

    def value(self, designs: Tensor) -> Valuations:
        new = self.valuer(designs)
        return self._inheriting(new, new.inheritance(self.fitted()))

    def value_by_attributes(self, designs: Tensor) -> Valuations:
        return self.valuer(designs)

    def value_edits(self, originals: Tensor, designs: Tensor) -> Valuations:
        new = self.valuer(designs)
        change = self.valuer.appeal.change_spread(
            self.valuer.price(designs).attributes, new.vectors, originals
        )
        return self._inheriting(new, functional.one_hot(originals, len(self.fitted())).float(), change**2)

    def _inheriting(self, new: Valuations, inherited: Tensor, variance: Tensor | float = 0.0) -> Valuations:
        """Give new designs these parts [n, D] of what attributes leave unexplained in the existing ones."""
        fitted, explained = self.fitted(), self.explained()
        price_change = new.price_premiums - inherited @ fitted.price_premiums
        variance = variance + new.spread**2 * (1 - inherited.sum(1) ** 2).clamp(min=0)
        variance = variance + (inherited @ fitted.spread) ** 2 + (price_change * self.elasticity_spread) ** 2
        return replace(
            new,
            vectors=new.vectors + inherited @ (fitted.vectors - explained.vectors),
            constants=new.constants + inherited @ (fitted.constants - explained.constants),
            spread=variance.sqrt(),
        )
