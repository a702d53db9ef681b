"""What past launches say about the next: how a newcomer's appeal in a region follows from the market that it enters."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from gap_core.demand.history import constants
from gap_core.demand.history.record import Standing
from gap_core.encoding.geometry import squared_distances
from gap_core.networks.buffers import number_buffer


class Rivals(NamedTuple):
    """The market before a launch. Each is [R, D], or [n, 1, D] where each newcomer enters one region of its own."""

    sales: Tensor  # in average shares
    past_sales: Tensor
    past_presence: Tensor
    elsewhere: Tensor  # [D]: each design's part of its brand's sales, in the regions where it is on sale
    places: Tensor  # [D, k]: of the designs as they were then

    def in_regions(self, regions: Tensor) -> Self:
        return self._replace(
            sales=self.sales[regions],
            past_sales=self.past_sales[regions],
            past_presence=self.past_presence[regions],
        )


class Neighbourhood(nn.Module):
    """Describes a newcomer by the sales of its brand, of the designs near it, and of those that are both."""

    def __init__(self, axes: Tensor, brand_axes: Tensor, brands: Tensor, scales: Tensor) -> None:
        super().__init__()
        self.axes = nn.Buffer(axes)  # [W, k]: from centred attributes to a place
        # [W + 1, brands]: from centred attributes and a one to one-hot
        self.brand_axes = nn.Buffer(brand_axes)
        self.brands = nn.Buffer(brands)  # [D, brands]
        self.scales = nn.Buffer(scales)  # [D]: what turns a design's share into its appeal, over the average

    def rivals(self, standing: Standing, attributes: Tensor) -> Rivals:
        _, sales, past_sales, presence = map(self.scales.new_tensor, standing)
        sales, on_sale = sales * self.scales, sales > 0
        parts = sales / (sales @ self.brands @ self.brands.T).clamp(min=1e-12) * self.brands.any(1)
        elsewhere = parts.sum(0) / on_sale.sum(0).clamp(min=1)
        return Rivals(sales, past_sales * self.scales, presence, elsewhere, attributes @ self.axes)

    def forward(
        self, attributes: Tensor, appeal: Tensor, rivals: Rivals, leaving: Tensor | None, own: Tensor | None
    ) -> Tensor:
        """Return [n, R, features].

        `appeal` [n] is by attributes alone. `leaving` [n, D] is one for the designs that go off sale as a newcomer
        comes, and `own` [n] is its own place among the designs, or -1.
        """
        places, appeal = attributes @ self.axes, (appeal + self.scales.log().mean())[:, None]
        is_own = (own if own is not None else places.new_full([1], -1))[:, None] == torch.arange(
            len(self.scales), device=places.device
        )
        apart = squared_distances(places, rivals.places)
        near, wide = (
            (-reach * apart).clamp(min=-30).exp() * ~is_own for reach in (constants.NEAR, constants.WIDE)
        )
        brand = (
            (attributes @ self.brand_axes[:-1] + self.brand_axes[-1]).clamp(0, 1) @ self.brands.T * ~is_own
        )
        ours = near * brand
        replaced = ours * (0 if leaving is None else leaving)

        def total(weights: Tensor, values: Tensor) -> Tensor:
            return (weights[:, None] @ values.mT)[:, 0]

        def mean(weights: Tensor, values: Tensor, presence: Tensor, prior: Tensor, count: float) -> Tensor:
            return (total(weights, values) + count * prior) / (total(weights, presence) + count)

        def log_sales(weights: Tensor, sales: Tensor, least: float = constants.LEAST_BRAND_SALES) -> Tensor:
            return (total(weights, sales) + least).log()

        def growth(weights: Tensor, least: float = constants.LEAST_BRAND_SALES) -> Tensor:
            return log_sales(weights, rivals.sales, least) - log_sales(weights, rivals.past_sales, least)

        on_sale = (rivals.sales > 0).float()
        logs = torch.where(rivals.sales > 0, rivals.sales, 1).log()
        typical = logs.sum(-1) / on_sale.sum(-1).clamp(min=1)
        of_brand = mean(brand, logs, on_sale, typical, constants.BRAND_DESIGNS)
        record = mean(
            ours, rivals.past_sales, rivals.past_presence, of_brand.exp(), constants.NEAR_DESIGNS
        ).log()
        brand_sales, part = log_sales(brand, rivals.sales), (is_own * rivals.elsewhere).sum(1, keepdim=True)
        designs_now, designs_lately = (
            total(brand, each) + constants.BRAND_DESIGNS for each in (on_sale, rivals.past_presence)
        )
        features = (
            record - appeal,  # It comes first, as the regression starts from it.
            of_brand - appeal,
            mean(near, logs, on_sale, appeal, constants.NEAR_DESIGNS) - appeal,
            appeal,
            record**2,
            brand_sales,
            constants.BRAND_DESIGNS / designs_now,
            log_sales(wide * brand, rivals.sales),
            log_sales(near, rivals.sales, constants.LEAST_NEAR_SALES),
            # Whether the brand, its range, this kind of design, and the brand's own of that kind are on the rise.
            growth(brand),
            (designs_now / designs_lately).log(),
            growth(near, constants.LEAST_NEAR_SALES),
            growth(ours),
            # Its predecessors, which have often faded by the time that they go.
            total(replaced, on_sale),
            log_sales(replaced, rivals.sales),
            log_sales(replaced, rivals.past_sales),
            # How it sells in other regions.
            (part > 0).float(),
            (part > 0) * (part.clamp(min=1e-9).log() + brand_sales - record),
        )
        return torch.stack(torch.broadcast_tensors(*features), 2)


class Launches(nn.Module):
    """A regression of past launches' appeal, less what attributes alone gave them, on their features and places."""

    def __init__(
        self,
        neighbourhood: Neighbourhood,
        low: Tensor,
        high: Tensor,
        coefficients: Tensor,
        foreseen: Tensor,
        intercept: float,
        widening: float,
        shared_error: float,
    ) -> None:
        super().__init__()
        self.neighbourhood = neighbourhood
        # No term is carried on beyond the launches seen.
        self.low, self.high = nn.Buffer(low), nn.Buffer(high)
        self.coefficients, self.intercept = nn.Buffer(coefficients), number_buffer(intercept)
        self.foreseen = nn.Buffer(foreseen)  # [D]: each design's appeal by attributes, before its own sales
        # the spread of its errors in a region, over that by attributes alone
        self.widening = number_buffer(widening)
        # the correlation of one design's errors in two regions
        self.shared_error = number_buffer(shared_error)

    def forward(
        self,
        attributes: Tensor,
        appeal: Tensor,
        rivals: Rivals,
        leaving: Tensor | None,
        own: Tensor | None = None,
    ) -> Tensor:
        """Return what each region adds [n, R] to the newcomers' `appeal`."""
        # A known design's own sales have shaped its appeal, and would count twice beside its record elsewhere.
        unseen = appeal if own is None else torch.where(own < 0, appeal, self.foreseen[own])
        features = self.neighbourhood(attributes, unseen, rivals, leaving, own)
        places, count = attributes @ self.neighbourhood.axes, features.shape[2]
        of_places = places.clamp(self.low[count:], self.high[count:]) @ self.coefficients[count:]
        of_features = features.clamp(self.low[:count], self.high[:count]) @ self.coefficients[:count]
        return of_features + (of_places + unseen - appeal)[:, None] + self.intercept

    def spread_factor(self, region_weights: np.ndarray) -> float:
        """Errors in several regions partly cancel."""
        shared = float(self.shared_error)
        return float(self.widening) * (shared + (1 - shared) * float(region_weights @ region_weights)) ** 0.5
