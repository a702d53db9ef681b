"""At what price? The prices that earn a brand the most while its rivals keep theirs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gap_core.data.tables import Table
from gap_core.demand.constants import INTERVAL_Z
from gap_core.errors import InputError
from gap_core.io.text import listed
from gap_core.model.costs import UnitCosts
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.cautions import effect_note, how_to_let_it_grow
from gap_core.planning.changes import design_or_gap
from gap_core.planning.constants import (
    AGREEING_MARGIN,
    CURVE_POINTS,
    NEARLY_AS_GOOD,
    PRICING_CELLS,
    PRICING_INTERVAL_CELLS,
)
from gap_core.planning.intervals import Outcomes
from gap_core.planning.portfolio import Portfolio, require_sold, sold, sold_by
from gap_core.planning.price_effect import PriceEffect, band_about, supported_prices
from gap_core.planning.repricing import Doubts, Repricing
from gap_core.planning.sales import Scale, required_costs
from gap_core.planning.volume import brands_of

AT_LEAST, AT_MOST = "at least", "at most"


@dataclass(frozen=True)
class Pricing:
    prices: pl.DataFrame  # a row for each design that was priced
    # a row for each of those at each of some prices, with the others at their supported prices
    curve: pl.DataFrame
    totals: dict[str, float]  # the brand's profit today and at the supported prices, and the gain
    brand: str | None
    notes: list[str]


def best_prices(
    fitted: FittedMarket, brand: str | None, design: str | None, gaps: Table, market_size: float | None
) -> Pricing:
    if (brand is None) == (design is None):
        raise InputError("Name either a brand, to price all its designs together, or one design.")
    firm, scale = _Firm.of(fitted, brand, design, gaps), Scale.of(fitted, market_size)
    free, today = firm.free, firm.exact.prices

    def units(prices: Tensor) -> Outcomes:
        return firm.outcomes(lambda each, doubts: each.volumes(prices, doubts)[free], scale)

    def profit(prices: Tensor) -> Outcomes:
        return firm.outcomes(lambda each, doubts: each.profits(prices, doubts)[free], scale)

    def total(prices: Tensor) -> Outcomes:
        return firm.outcomes(lambda each, doubts: each.profits(prices, doubts).sum(0, keepdim=True), scale)

    curve = _curve(firm, scale)
    price, best, low, high = (each[free].cpu().numpy() for each in (today, firm.best, firm.low, firm.high))
    limit = np.select([best >= high, best <= low], [AT_LEAST, AT_MOST], "")
    near_low, near_high = _near_best(firm, profit(firm.best).values / scale.purchases)
    columns = {
        "price": price,
        "best_price": np.where(limit == "", best, np.nan),
        "supported_price": best,
        "limit": pl.Series(limit).replace("", None),
        "near_best_low": near_low,
        "near_best_high": near_high,
        "supported_low": low,
        "supported_high": high,
        "cost": firm.exact.costs.cost[free].cpu().numpy(),
    }
    for figure, of in (("units", units), ("profit", profit)):
        columns[scale.name(figure) + "_before"] = of(today).values
        columns |= of(firm.best).columns(scale.name(figure) + "_after")
    prices = pl.DataFrame({"design": [firm.ids[place] for place in free]} | columns, nan_to_null=True)
    was, now, name = total(today), total(firm.best), scale.name("profit")
    totals = (
        {f"{name}_before": was.values} | now.columns(f"{name}_after") | (now - was).columns(f"{name}_change")
    )
    notes = [*firm.notes, *_notes(fitted, firm, prices)]
    return Pricing(prices, curve, {key: float(each[0]) for key, each in totals.items()}, firm.brand, notes)


@dataclass(frozen=True)
class _Firm:
    """A brand's designs on sale. Those at the places `free` are to be priced, from `low` to `high`."""

    brand: str | None
    ids: list[str]
    free: list[int]
    low: Tensor
    high: Tensor
    exact: Repricing
    sampled: Repricing  # the same before few buyers, for intervals
    notes: list[str]

    @classmethod
    def of(cls, fitted: FittedMarket, brand: str | None, design: str | None, gaps: Table) -> Self:
        effect, costs = PriceEffect.of(fitted, "Pricing"), required_costs(fitted, "Pricing")
        simulator, ids, slopes = fitted.simulator, list(fitted.designs.ids), effect.slopes
        prices, unit_costs, own, bounds = (
            costs.implied.prices,
            costs.existing,
            slopes.own,
            supported_prices(fitted),
        )
        if design is None:
            brand, chosen = sold_by(fitted, brand or "")
        else:
            table, existing = design_or_gap(design, fitted, gaps)
            brand = brands_of(table, fitted.roles.brand)[0]
            chosen = np.array([len(ids) if existing is None else require_sold(fitted, design)])
            if existing is None:
                vector, price = fitted.model.encode(table), table.columns[fitted.roles.price or ""]
                valued, prices = (
                    fitted.model.demand.value(vector),
                    torch.cat([prices, prices.new_tensor(price)]),
                )
                pairs = zip(unit_costs, costs.of_new(vector, prices[-1:], valued), strict=True)
                unit_costs, ids = UnitCosts(*map(torch.cat, pairs)), [*ids, design.strip().lower()]
                own = torch.cat([own, slopes.usual + valued.likeness * (own[valued.original] - slopes.usual)])
                simulator, bounds = (
                    simulator.joined_by(valued),
                    np.vstack([bounds, band_about(fitted, price)]),
                )

        is_sibling = [
            fitted.rivals != "shown" and brand is not None and each == brand
            for each in brands_of(fitted.designs, fitted.roles.brand)
        ]
        places, is_priced = (
            np.union1d(np.flatnonzero(is_sibling & sold(fitted)), chosen),
            (prices > 0).cpu().numpy(),
        )
        unpriced, places = (
            listed(ids[place] for place in places[~is_priced[places]]),
            places[is_priced[places]],
        )
        if not (is_free := np.isin(places, chosen)).any():
            raise InputError(
                f"There is no price to start from for {unpriced}. Give one in the market's files."
            )
        today = prices[places]
        low, high = today.new_tensor(bounds[places].T).where(torch.as_tensor(is_free).to(today.device), today)
        exact = Repricing(
            Portfolio.of(simulator, places, PRICING_CELLS),
            effect,
            today,
            UnitCosts(*(each[places] for each in unit_costs)),
            (own[places] - slopes.between).double(),
            simulator.lineup.designs.spread[places].double(),
        )
        sampled = replace(exact, portfolio=Portfolio.of(simulator, places, PRICING_INTERVAL_CELLS))
        notes = [f"Left out for having no price: {unpriced}."] if unpriced else []
        free = np.flatnonzero(is_free).tolist()
        return cls(brand, [ids[place] for place in places], free, low, high, exact, sampled, notes)

    @cached_property
    def best(self) -> Tensor:
        return self.exact.best(self.low, self.high)

    @cached_property
    def trials(self) -> dict[int, Tensor]:
        """For each design that is priced: even steps across its range, today's price and the best."""
        steps = torch.linspace(0, 1, CURVE_POINTS).to(self.low)[1:-1]
        marks = torch.column_stack([self.low, self.high, self.exact.prices, self.best])
        even = self.low[:, None].lerp(self.high[:, None], steps)
        is_apart = ((even[:, :, None] - marks[:, None]).abs() > 1e-4 * even[:, :, None]).all(2)
        return {
            place: torch.cat([even[place, is_apart[place]], marks[place]]).unique() for place in self.free
        }

    @cached_property
    def curves(self) -> tuple[Tensor, Tensor]:
        return self.exact.curves(self.best, self.trials, self.exact.expected)

    def outcomes(self, figure: Callable[[Repricing, Doubts], Tensor], scale: Scale) -> Outcomes:
        exact, sampled = self.exact, self.sampled
        figures = (
            figure(exact, exact.expected),
            figure(sampled, sampled.expected),
            figure(sampled, sampled.drawn),
        )
        return _about(*figures) * scale.purchases


def _about(exact: Tensor, expected: Tensor, drawn: Tensor) -> Outcomes:
    """Set a sample's draws about the exact figures, as they lie about the sample's own."""
    return Outcomes.of(exact[:, 0], exact + drawn - expected)


def _curve(firm: _Firm, scale: Scale) -> pl.DataFrame:
    sampled, places = firm.sampled, [place for place, tried in firm.trials.items() for _ in tried]
    prices = torch.cat(list(firm.trials.values()))[:, None]
    expected, drawn = (
        sampled.curves(firm.best, firm.trials, each) for each in (sampled.expected, sampled.drawn)
    )
    volume, brand_profit = firm.curves
    units = Outcomes.of(volume[:, 0], volume * (drawn[0] / expected[0]).nan_to_num(1.0))
    total, rows = (
        _about(brand_profit, expected[1], drawn[1]),
        (prices[:, 0] == sampled.prices[places]).nonzero(),
    )
    today = rows[:, 0].cpu().numpy().repeat([len(each) for each in firm.trials.values()])
    figures = {
        "units": units,
        "revenue": units * Outcomes.of(prices[:, 0], prices),
        "profit": units
        * Outcomes.of(prices[:, 0] - sampled.costs.cost[places], prices - sampled.drawn.cost[places]),
        "brand_profit": total,
        "brand_gain": total - Outcomes(total.values[today], total.draws[today]),
    }
    columns = {"design": [firm.ids[place] for place in places], "price": prices[:, 0].cpu().numpy()}
    for name, each in figures.items():
        columns |= (each * scale.purchases).columns(scale.name(name))
    return pl.DataFrame(columns)


def _near_best(firm: _Firm, profits: np.ndarray) -> np.ndarray:
    """Return the ends [2, free] of the prices that are best for some likely slope, or nearly so for the expected."""
    errors = firm.exact.effect.errors(torch.tensor([-INTERVAL_Z, INTERVAL_Z])).tolist()
    others = torch.column_stack([firm.exact.best(firm.low, firm.high, error) for error in errors])
    curves, ends = firm.curves[1][:, 0].split([len(each) for each in firm.trials.values()]), []
    for (place, tried), curve, profit in zip(firm.trials.items(), curves, profits, strict=True):
        good = torch.cat([tried[curve >= curve.max() - NEARLY_AS_GOOD * abs(profit)], others[place]])
        ends.append([float(good.min()), float(good.max())])
    return np.array(ends).T


def _notes(fitted: FittedMarket, firm: _Firm, prices: pl.DataFrame) -> list[str]:
    effect, notes = firm.exact.effect, []
    for limit, edge in ((AT_LEAST, "highest"), (AT_MOST, "lowest")):
        if names := prices.filter(limit=limit)["design"].to_list():
            notes.append(
                f"Profit still rises at the {edge} price that the data supports, so no best price is given for "
                f"{listed(names)}."
            )
    notes.append(effect_note(fitted, effect))
    if fitted.costs and fitted.costs.is_assumed:
        notes.append(f"Costs are assumed from a margin of {fitted.roles.margin:.0%} at today's prices.")
        if effect.source in ("margin", "prior"):
            notes.append(
                "So this answer follows from the assumptions, and is no evidence that today's prices are wrong. "
                "Real costs, with prices that vary or `instruments`, would make it a measurement."
            )
            if math.isclose((fitted.roles.margin or 0) * effect.slopes.usual, -1, rel_tol=AGREEING_MARGIN):
                notes.append(
                    "By those assumptions each price is about the best already, for its design alone. A rise only "
                    "reflects that the brand's other designs win back some of the buyers."
                )
    elif not effect.is_measured:
        notes.append(
            "So the level of these prices follows from that assumption. Test it before acting on them."
        )
    if not fitted.outside_share:
        notes.append(
            "The market's size is held fixed, which favours high prices for a large brand."
            + how_to_let_it_grow(fitted)
        )
    return [*notes, "Rivals keep their prices."]
