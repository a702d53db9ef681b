"""The result columns of a new design in units and money."""

import numpy as np
import torch
from torch import Tensor

from gap_core.data.tables import Table
from gap_core.demand.choice_simulator import EntryVolumes
from gap_core.demand.constants import INTERVAL_Z
from gap_core.demand.utility import Valuations
from gap_core.model.costs import Costs
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.intervals import ENDS, Outcomes, normal_draws
from gap_core.planning.sales import Scale
from gap_core.planning.volume import brands_of

_AT_ONCE = 4096


def earnings_of(
    fitted: FittedMarket, designs: Table, scale: Scale, stated_costs: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Each design enters the market alone. It has units where totals or growth give them, and profit given costs."""
    if not (fitted.outside_share or fitted.units or fitted.costs):
        return {}
    stated = np.full(designs.rows, np.nan) if stated_costs is None else stated_costs
    blocks = np.array_split(np.arange(designs.rows), max(1, -(-designs.rows // _AT_ONCE)))
    parts = [_earnings(fitted, designs.take(rows), scale, stated[rows]) for rows in blocks]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _earnings(
    fitted: FittedMarket, designs: Table, scale: Scale, stated: np.ndarray
) -> dict[str, np.ndarray]:
    vectors = fitted.model.encode(designs)
    valued = fitted.model.demand.value(vectors)
    entries, columns = EntryVolumes(*(each.double() for each in fitted.simulator.entries(valued))), {}
    if fitted.outside_share or fitted.units:
        for end, each in zip(ENDS, entries, strict=False):
            columns[scale.name("units") + end] = scale.purchases * each.cpu().numpy()
    if not (costs := fitted.costs):
        return columns
    prices = entries.volume.new_tensor(designs.columns[fitted.roles.price or ""])
    cost, spread = costs.of_new(vectors, prices, valued).unless(prices.new_tensor(stated))
    for end, side in zip(ENDS, (0, -1, 1), strict=True):
        columns[f"predicted_cost{end}"] = (cost * (side * INTERVAL_Z * spread).exp()).cpu().numpy()

    of_appeal, of_cost = normal_draws(2).to(prices)
    volume = entries.volume.clamp(min=1e-30)[:, None]
    ends = torch.where(of_appeal < 0, entries.low[:, None], entries.high[:, None])
    volumes = Outcomes.of(entries.volume, volume * (ends / volume) ** (of_appeal.abs() / INTERVAL_Z))
    margins = Outcomes.of(prices - cost, prices[:, None] - cost[:, None] * (spread[:, None] * of_cost).exp())
    columns |= (volumes * margins * scale.purchases).columns(scale.name("profit"))
    if fitted.roles.brand and fitted.rivals != "shown":
        lost = _own_losses(fitted, costs, designs, valued)[:, None] / volume
        net = volumes * (margins - Outcomes.of(lost[:, 0], lost))
        columns |= (net * scale.purchases).columns(scale.name("net_profit"))
    return columns


def _own_losses(fitted: FittedMarket, costs: Costs, designs: Table, valued: Valuations) -> Tensor:
    """Return the profit that each newcomer takes from its own brand's designs."""
    if not designs.rows:
        return costs.margins[:0]
    own = brands_of(designs, fitted.roles.brand)
    places = {name: place for place, name in enumerate(dict.fromkeys(own))}
    theirs = [
        -1 if name is None else places.get(name, -1) for name in brands_of(fitted.designs, fitted.roles.brand)
    ]
    belongs = costs.margins.new_tensor(np.equal.outer(theirs, np.arange(len(places))))
    losses = fitted.simulator.losses(valued, (belongs * costs.margins[:, None]).float())
    return losses[range(designs.rows), [places[name] for name in own]].double()
