"""The fitted hidden tastes: an ensemble of F members, each with M types of buyer.

A type has an ideal design, and loses utility with a weighted squared distance from it. That also covers tastes that
are linear in the attributes, since the square's other terms are constants. Nests are covered by pulling each design
towards the middle of the designs around it.
"""

import torch
from torch import Tensor, nn

from gap_core.demand.hidden.constants import LEAST_LOG_CHANCE, OWN_PLACE, STEP_RADII, STEP_WIDTH
from gap_core.encoding.geometry import squared_distances


def nest_shifts(places: Tensor, anchors: Tensor, scale: Tensor) -> Tensor:
    """Return how far two steps of mean shift among the `anchors` move each of these places [n, columns]."""
    moved = places
    for _ in range(2):
        nearness = (-squared_distances(moved * scale, anchors * scale)).clamp(min=LEAST_LOG_CHANCE).exp()
        moved = (nearness @ anchors + OWN_PLACE * places) / (nearness.sum(1, keepdim=True) + OWN_PLACE)
    return moved - places


def type_chances(places: Tensor, ideals: Tensor, weights: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    """Return the log chance [F, M, n] that a buyer of each design is of each type, and each design's opening [F, n].

    The opening is the log of the demand that waits at a design's place: high where ideals are many and rivals few.
    `places` are [F, n, columns], `ideals` [F, M, columns], `weights` [F, columns] and `offsets` [F, M].
    """
    weighted = ideals * weights[:, None]
    of_types = (offsets - (weighted * ideals).sum(2))[:, :, None]
    utilities = torch.baddbmm(of_types, weighted, places.mT, alpha=2)
    totals = utilities.logsumexp(1)
    opening = totals - (places.square() * weights[:, None]).sum(2)
    return (utilities - totals[:, None]).clamp(min=LEAST_LOG_CHANCE), opening


def trend_terms(places: Tensor, scale: Tensor) -> Tensor:
    """Return the terms of a trend in appeal: the attributes, then steps in the distance from their centre.

    Steps level off, so that a rise towards the market's edge is not carried on beyond it.
    """
    scaled = places * scale
    radii = (scaled.square().sum(1, keepdim=True) + 1e-6).sqrt()
    return torch.cat([scaled, ((radii - scaled.new_tensor(STEP_RADII)) / STEP_WIDTH).sigmoid() - 0.5], 1)


class HiddenTastes(nn.Module):
    """Gives a design its opening, and its utility to each type of each member."""

    def __init__(
        self,
        axes: Tensor,
        ideals: Tensor,
        weights: Tensor,
        offsets: Tensor,
        anchors: Tensor,
        nest_scale: Tensor,
        pull: Tensor,
        trend_scale: Tensor,
        trends: Tensor,
    ) -> None:
        super().__init__()
        self.axes = nn.Buffer(axes)  # [W, columns]: from a design's centred attributes to its place
        self.ideals, self.weights = nn.Buffer(ideals), nn.Buffer(weights)
        self.offsets = nn.Buffer(offsets)  # a type's log size, less what today's designs are worth to it
        self.anchors, self.nest_scale = nn.Buffer(anchors), nn.Buffer(nest_scale)
        self.pull = nn.Buffer(pull)  # [F]: 0 leaves designs where they are, and about 1 makes nests
        # A smooth slope in sales may be read as ideals or as appeal. Only the sum is known, so openings include it.
        # `trends` is [F, terms]
        self.trend_scale, self.trends = nn.Buffer(trend_scale), nn.Buffer(trends)

    def forward(self, attributes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the log chances of the types [n, F, M], and the openings [n, F]."""
        places = attributes @ self.axes
        pulled = places + self.pull[:, None, None] * nest_shifts(places, self.anchors, self.nest_scale)
        chances, openings = type_chances(pulled, self.ideals, self.weights, self.offsets)
        return chances.permute(2, 0, 1), openings.T + trend_terms(places, self.trend_scale) @ self.trends.T

    @property
    def taste_axes(self) -> Tensor:
        """[W, columns]: along these, a squared distance is the utility that a buyer loses by it."""
        return self.axes * self.weights.log().mean(0).mul(0.5).exp()
