"""How a fitted model values designs, existing or new. Utility is `h_c . vector + constant`."""

from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from gap_core.model.appeal import Appeal
from gap_core.model.components import squared_distances
from gap_core.model.layout import DesignLayout
from gap_core.model.relations import Regressions
from gap_core.model.towers import Tower
from gap_core.model.vae import DesignVae

COPY_REACH = 0.35  # of the usual distance between neighbouring designs
_FAINT = 0.01  # likeness below this is none, so that most designs need no correction


@dataclass(frozen=True)
class Offers:
    """n designs as buyers see them."""

    vectors: Tensor  # [n, K]
    constants: Tensor  # [n]
    spread: Tensor  # [n]: the constant's standard deviation
    signature: (
        Tensor  # [n, columns]: designs much nearer than 1 to each other are copies; no columns, no copies
    )

    def __len__(self) -> int:
        return len(self.constants)

    def take(self, rows: Tensor | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def join(self, other: Self) -> Self:
        return type(self)(
            *(torch.cat([getattr(self, each.name), getattr(other, each.name)]) for each in fields(self))
        )

    def likeness(self, other: Self) -> Tensor:
        """[n, m]: 1 between copies, falling to 0 well before the usual distance between neighbours."""
        if not self.signature.shape[1]:
            return self.constants.new_zeros(len(self), len(other))
        closeness = torch.exp(-squared_distances(self.signature.double(), other.signature.double())).float()
        return ((closeness - _FAINT) / (1 - _FAINT)).clamp(min=0)

    def inheritance(self, other: Self) -> Tensor:
        """[n, m]: how much of each of the `other` designs' own appeal each of these takes on."""
        likeness = self.likeness(other)
        return likeness / likeness.sum(1, keepdim=True).clamp(min=1)


@dataclass
class PaperDemand:
    """The paper's: a design's vector is its latent code, and there are no constants."""

    vae: DesignVae
    existing: Offers
    spread: float

    def buyer_features(self, outputs: Tensor) -> Tensor:
        return outputs

    def offers(self, designs: Tensor) -> Offers:
        vectors = self.vae.posterior(designs)[0]
        zeros = vectors.new_zeros(len(vectors))
        return Offers(vectors, zeros, zeros + self.spread, vectors[:, :0])

    def edited(self, originals: Tensor, designs: Tensor) -> Offers:
        return self.offers(designs)


@dataclass
class DesignInputs:
    """Splits a design into its attributes other than price, and its price above what those imply.

    Price then reaches utility by one path alone, whose slope is kept negative.
    """

    layout: DesignLayout
    regressions: Regressions
    price: Tensor  # bool [W]
    log_price_scale: float

    def __call__(self, designs: Tensor) -> tuple[Tensor, Tensor]:
        mean = self.regressions.mean
        others = (
            self.regressions.complete(designs.masked_fill(self.price, torch.nan))
            if designs.isnan().any()
            else designs
        )
        others = torch.where(self.price, mean, others)
        premium = (designs - self.regressions.predict(others)).nan_to_num() @ self.price.float()
        return others - mean, premium * self.log_price_scale


@dataclass
class Demand:
    """The default: tastes from a design tower, mean utility from a Gaussian process, and a price slope.

    An existing design also has what its attributes leave unexplained, and a copy of it inherits that.
    """

    inputs: DesignInputs
    tower: Tower
    appeal: Appeal
    feature_shift: (
        Tensor  # [K]: centres the buyers' features, but puts the last, the price slope, at its mean
    )
    price_elasticity: float  # the average buyer's utility per unit of log price
    elasticity_spread: float
    unknown_variance: Tensor  # [A]: what not knowing an attribute, or its level, adds to the doubt
    copy_distance: float
    existing: Offers
    explained: Offers  # the existing designs as their attributes alone would have them

    def buyer_features(self, outputs: Tensor) -> Tensor:
        return shifted_features(outputs, self.feature_shift)

    def by_attributes(self, designs: Tensor) -> Offers:
        inputs, premium = self.inputs(designs)
        tastes = self.tower(inputs)
        constants, spread = self.appeal.predict(inputs, tastes)
        unknown = ~self.inputs.layout.known(designs)
        spread = (spread**2 + unknown.float() @ self.unknown_variance).sqrt()
        return Offers(
            torch.cat([tastes, premium[:, None]], 1), constants, spread, inputs / self.copy_distance
        )

    def offers(self, designs: Tensor) -> Offers:
        new = self.by_attributes(designs)
        return self._inheriting(new, new.inheritance(self.existing))

    def edited(self, originals: Tensor, designs: Tensor) -> Offers:
        """The existing designs at the indices `originals`, changed into `designs`. Each keeps its own appeal."""
        new = self.by_attributes(designs)
        change = self.appeal.change_spread(self.inputs(designs)[0], new.vectors[:, :-1], originals)
        return self._inheriting(new, functional.one_hot(originals, len(self.existing)).float(), change**2)

    def _inheriting(self, new: Offers, shares: Tensor, variance: Tensor | float = 0.0) -> Offers:
        existing, explained = self.existing, self.explained
        price_change = new.vectors[:, -1] - shares @ existing.vectors[:, -1]
        variance = (
            variance + new.spread**2 * (1 - shares.sum(1) ** 2).clamp(min=0) + (shares @ existing.spread) ** 2
        )
        return Offers(
            new.vectors + shares @ (existing.vectors - explained.vectors),
            new.constants + shares @ (existing.constants - explained.constants),
            (variance + (price_change * self.elasticity_spread) ** 2).sqrt(),
            new.signature,
        )


def shifted_features(outputs: Tensor, shift: Tensor) -> Tensor:
    features = outputs + shift
    return torch.cat([features[:, :-1], features[:, -1:].clamp(max=0)], 1)
