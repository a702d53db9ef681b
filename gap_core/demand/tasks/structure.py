"""What a model of these tasks is made of: its columns, which of them differ between people, and their priors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gap_core.data.market import Market
from gap_core.data.tables import thinned
from gap_core.data.tasks import Tasks
from gap_core.demand.price_curve import PriceCurve
from gap_core.demand.tasks import constants
from gap_core.demand.tasks.coding import fit_coding
from gap_core.demand.tasks.columns import Columns, EncodedOffers, straight_curve
from gap_core.encoding import Encoders

HABITS = ("last_label", "usual_label", "usual_attributes")


@dataclass(frozen=True)
class Form:
    """Which parts the model has. With none of them, it is the textbook logit."""

    tastes_differ: bool = True
    correlated: bool = True
    bends: bool = True
    habits: bool = True
    signs: bool = True  # whether everyone dislikes a higher price, and likes what is under `[better]`
    prior_people: float = constants.PRIOR_PEOPLE


PLAIN_LOGIT = Form(tastes_differ=False, bends=False, habits=False, signs=False)


@dataclass(frozen=True)
class Structure:
    columns: Columns  # Its price curve is still straight.
    prices: Tensor  # a sample of those that were shown
    varying: Tensor  # [K]
    mean_spreads: Tensor  # [F]
    groups: Tensor  # [F]: the attribute that each shared bend belongs to, and otherwise -1
    signs: Tensor  # [F]
    memories: Tensor  # [H]: of each habit
    masks: Tensor  # [H, F]: the columns that each heeds

    @classmethod
    def of(cls, market: Market, tasks: Tasks, encoders: Encoders, offers: EncodedOffers, form: Form) -> Self:
        device, encoder, roles = offers.designs.device, encoders.designs, market.roles
        offers = offers.take(
            torch.as_tensor(thinned(np.arange(len(tasks.task)), constants.STATISTICS_OFFERS), device=device)
        )
        straight = roles.better if form.bends else encoder.order
        attributes, variety = fit_coding(encoder, offers.designs, straight, roles.price)
        conditions, of_conditions = None, variety[:0]
        if encoders.conditions:
            conditions, of_conditions = fit_coding(
                encoders.conditions, offers.conditions, encoders.conditions.order
            )
        of_products = _product_frequencies(attributes(offers.designs), offers.product, market.designs.rows)

        price, curve = encoder.positions.get(roles.price or ""), PriceCurve.straight(False, 1.0, device)
        prices = offers.designs.new_zeros(0).double()
        if price is not None:
            prices = attributes.units(offers.designs)[~offers.designs[:, price].isnan(), price]
        if is_priced := len(prices.unique()) > 1:
            # A whole market's prices reach far beyond a survey's, where a straight line would be too steep.
            curve = straight_curve(prices, form.bends, in_ratios=len(market.choices) > 0)
        columns = Columns(attributes, conditions, len(of_products), price if is_priced else None, curve)

        of_buying, of_price = variety.new_tensor([[tasks.offers_nothing.any()], [is_priced]])
        variety = torch.cat([variety, 2 * of_buying, of_conditions, of_products, 2 * of_price])
        varying = variety.argsort(descending=True, stable=True)[: constants.MOST_VARYING * form.tastes_differ]
        is_product, is_label, is_minor = torch.zeros(3, columns.width, dtype=torch.bool, device=device)
        is_product[-1 - columns.products : -1] = True
        is_label[: columns.buying] = attributes.owner >= attributes.layout.reals + attributes.layout.binaries
        is_label[: columns.buying] |= attributes.owner == encoder.positions.get(roles.brand or "", -1)
        is_label[columns.buying] = True
        is_minor[: columns.buying] = attributes.is_bend & (variety[: columns.buying] == 0)
        signs = torch.zeros_like(variety)
        signs[-1] = -1
        for name, direction in roles.better.items():
            signs[: columns.buying][attributes.owner == encoder.positions[name]] = direction
        habits = len(HABITS) * form.habits
        return cls(
            columns,
            prices,
            varying[variety[varying] > 0].sort().values,
            torch.where(is_minor | is_product, constants.SHARED_SPREAD, constants.MEAN_SPREAD),
            functional.pad(attributes.owner, (0, columns.width - columns.buying)).masked_fill(~is_minor, -1),
            signs * form.signs,
            variety.new_tensor([constants.SHORT_MEMORY, constants.LONG_MEMORY, constants.LONG_MEMORY])[
                :habits
            ],
            torch.stack([is_label | is_product, is_label | is_product, ~(is_label | is_product)]).float()[
                :habits
            ],
        )


def _product_frequencies(columns: Tensor, product: Tensor, count: int) -> Tensor:
    """Return how often each product is offered, or nothing where products need no constants of their own."""
    if product.min() < 0 or count > constants.MOST_PRODUCTS:
        return columns.new_zeros(0)
    member = (product[:, None] == torch.arange(count, device=product.device)).float()
    usual = (member.T @ columns / member.sum(0)[:, None])[member.any(0)]
    rank = int(torch.linalg.matrix_rank(usual - usual.mean(0), atol=1e-3)) if usual.shape[1] else 0
    return member.mean(0) if rank < len(usual) - 1 else columns.new_zeros(0)
