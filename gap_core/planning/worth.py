"""Willingness to pay: the rise in price that would leave a design's share as it was, once an attribute changes."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gap_core.config.settings import Value
from gap_core.data.tables import Attribute
from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.population import spaced_draws
from gap_core.demand.utility import Valuations
from gap_core.errors import InputError
from gap_core.ingest.segments import find_attribute, parse_value
from gap_core.io.text import listed
from gap_core.model.costs import ImpliedPrices
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning import constants
from gap_core.planning.cautions import effect_note
from gap_core.planning.intervals import Outcomes, normal_draws
from gap_core.planning.part_worths import shown_levels
from gap_core.planning.portfolio import sold
from gap_core.planning.price_effect import PriceEffect, band_about, price_band
from gap_core.planning.prose import spelled
from gap_core.planning.reasons import leverage, main_attributes

_log = logging.getLogger(__name__)

MORE, LESS, UNCLEAR, TOO_FAR = "worth more", "worth less", "cannot tell", "beyond the data"
_ASKER = "Willingness to pay"
_SCHEMA = {
    "attribute": pl.String,
    "change": pl.String,
    "worth": pl.Float64,
    "worth_low": pl.Float64,
    "worth_high": pl.Float64,
    "reading": pl.String,
    "charged": pl.Float64,
}


class _Change(NamedTuple):
    attribute: str
    words: str
    designs: np.ndarray  # the places of those that are changed; one may be there several times
    values: dict[str, np.ndarray]  # what each then has
    signs: np.ndarray  # -1 where the change is made backwards, to stay within the market's range
    before: dict[str, np.ndarray] | None = None  # what each has first, where that is not what it has today


def willingness_to_pay(fitted: FittedMarket, steps: Mapping[str, Value]) -> pl.DataFrame:
    """Return a row for each number's step, and for each level against its category's reference."""
    table = worth_table(fitted, steps, [each.name for each in fitted.designs.attributes], _log.warning)
    _log.warning(effect_note(fitted, PriceEffect.of(fitted, _ASKER)))
    return table


def worth_table(
    fitted: FittedMarket,
    steps: Mapping[str, Value],
    shown: Collection[str],
    note: Callable[[str], None] = _log.debug,
) -> pl.DataFrame:
    valuer = (_TaskValuer if fitted.roles.tasks else _Valuer)(fitted, PriceEffect.of(fitted, _ASKER))
    attributes = fitted.designs.attributes
    given = {
        (each := find_attribute(attributes, name)).name: parse_value(each, step)
        for name, step in steps.items()
    }
    if fitted.roles.price in given:
        raise InputError(f"'{fitted.roles.price}' is what worth is measured in, so it takes no step.")
    if len(shown) > constants.SHOWN_ATTRIBUTES:
        typical = fitted.model.designs[valuer.drawn(np.ones(fitted.designs.rows, bool))]
        shown = main_attributes(fitted, leverage(fitted, typical), constants.SHOWN_ATTRIBUTES)
        note(f"Only the {len(shown)} attributes that matter most are valued, and any that is given a step.")
    if tied := [name for name in valuer.with_the_brand if name in (*shown, *given)]:
        note(f"What comes with the brand is valued as part of it: {listed(tied)}.")
    rows = [
        valuer.row(change)
        for each in attributes
        if each.name in (*shown, *given) and each.name not in (fitted.roles.price, *tied)
        for change in valuer.changes(each, given.get(each.name))
    ]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


@dataclass(frozen=True)
class _Valuer:
    fitted: FittedMarket
    effect: PriceEffect

    def drawn(self, eligible: np.ndarray) -> np.ndarray:
        """Draw some of these designs in proportion to their sales."""
        sales = self._sales * eligible
        return spaced_draws(sales, constants.WORTH_DESIGNS) if sales.any() else np.zeros(0, int)

    @cached_property
    def with_the_brand(self) -> list[str]:
        """The attributes that each brand has one value of, such as its country."""
        blocks, roles = self.fitted.model.encoders.designs.blocks, self.fitted.roles
        branded = (name for name, block in blocks.items() if self.fitted.branded_columns[block.start])
        return [name for name in branded if name not in (roles.brand, roles.price)]

    def changes(self, attribute: Attribute, given: float | None) -> Iterator[_Change]:
        name, values = attribute.name, self.fitted.designs.columns[attribute.name]
        if attribute.kind == "real":
            if given == 0:
                raise InputError(f"The step of '{name}' is 0. Give another number.")
            designs, known = self.drawn(~np.isnan(values)), values[sold(self.fitted) & ~np.isnan(values)]
            if len(designs) and np.ptp(known):
                step = given or _round_step(known, self.fitted.model.encoders.designs.real(name).decimals)
                forward, backward = (
                    (known.min() <= moved) & (moved <= known.max())
                    for moved in values[designs] + [[step], [-step]]
                )
                signs = np.where(forward | ~backward, 1, -1)
                yield _Change(name, f"{step:+,.10g}", designs, {name: values[designs] + signs * step}, signs)
            return
        sales = np.bincount(values[values >= 0], self._sales[values >= 0], len(attribute.levels))
        ranked = [code for code in np.argsort(-sales, kind="stable")[: constants.WORTH_LEVELS] if sales[code]]
        if given is not None and not sales[int(given)]:
            raise InputError(
                f"No design on sale has the {name} '{attribute.levels[int(given)]}'. Give another."
            )
        if len(ranked) < 2:
            return
        reference = int(given if given is not None else 0 if attribute.kind == "binary" else ranked[0])
        designs = self.drawn(values == reference)
        table, moved = self.fitted.designs, [name, *self.with_the_brand * (name == self.fitted.roles.brand)]
        for code in (each for each in ranked if each != reference):
            example = int((self._sales * (values == code)).argmax())
            words = f"{spelled(table.label(name, example))}, not {spelled(table.label(name, designs[0]))}"
            taken = {each: np.full(len(designs), table.columns[each][example]) for each in moved}
            yield _Change(name, words, designs, taken, np.ones(len(designs)))

    def row(self, change: _Change) -> list[Any]:
        model, effect, implied = self.fitted.model, self.effect, self._implied
        table, places = (
            self.fitted.designs.take(change.designs),
            torch.as_tensor(change.designs, device=model.device),
        )
        listed, first, vectors = (
            model.encode(replace(table, columns={**table.columns, **values}))
            for values in ({}, change.before or {}, change.values)
        )
        today, old, new = (model.demand.value_edits(places, each) for each in (listed, first, vectors))
        premiums, slopes = self._break_even(places, today, old, new)

        # At an unchanged price, the premium falls by what the market charges for the change.
        charged = (old.price_premiums - new.price_premiums).double()
        by_appeal = self._change_variance(places, vectors, old, new) - (charged * effect.slopes.spread) ** 2
        # Buyers are taken to value that charge in part, so an error in it carries over.
        by_charge = implied.ridge.variance(implied.features(vectors) - implied.existing[places])
        steeper = effect.slopes.own[places] - effect.slopes.between
        spread = (by_appeal.clamp(min=0) + steeper**2 * by_charge).sqrt()
        # One attribute's effect is the same doubt for every design, so averaging over them does not lessen it.
        of_appeal, of_slope = normal_draws(2).to(spread)
        signs, prices = spread.new_tensor(change.signs)[:, None], implied.prices[places, None]
        beyond = ((charged - premiums) * slopes)[:, None] + signs * spread[:, None] * of_appeal
        errors = effect.errors(of_slope).repeat(len(places), 1)
        if effect.source in ("prior", "margin"):
            # A steep slope turns whatever the market charges for into something that buyers want. While it is only
            # assumed, every other draw takes the mild one that sales show between designs.
            errors[:, ::2] = -steeper[:, None]
        draws = charged[:, None] - beyond / (slopes[:, None] + errors).clamp(max=-1e-3)

        def money(premium_changes: Tensor) -> Tensor:
            return self._typical(signs * effect.price_change(premium_changes.clamp(-3, 3), prices))

        worth = Outcomes.of(money(premiums[:, None])[0], money(draws))
        value, low, high = (float(each[0]) for each in (worth.values, *worth.interval()))
        reading = MORE if low > 0 else LESS if high < 0 else UNCLEAR
        is_large = abs(value) > self._most_supported(float(prices.mean()))
        if reading != UNCLEAR and (is_large or not self._is_buildable(first, vectors)):
            reading = TOO_FAR
        # A charge of nothing is computed only to within rounding.
        charge = round(float(money(charged[:, None])), 4 - int(prices.mean().log10())) + 0.0
        return [change.attribute, change.words, value, low, high, reading, charge]

    def _change_variance(self, places: Tensor, designs: Tensor, old: Valuations, new: Valuations) -> Tensor:
        return new.spread**2 - old.spread**2

    def _typical(self, of_designs: Tensor) -> Tensor:
        return of_designs.mean(0, keepdim=True)

    def _most_supported(self, price: float) -> float:
        return price_band(self.fitted) * price

    def _is_buildable(self, old: Tensor, new: Tensor) -> bool:
        """Whether the designs can mostly have this change alone, at whatever price then fits."""
        judge, is_price = self.fitted.model.feasibility.judge, self._implied.is_price
        before, after = (
            int(judge(each.masked_fill(is_price, torch.nan)).feasible.sum()) for each in (old, new)
        )
        return after >= constants.MOSTLY_BUILDABLE * before

    def _break_even(
        self, places: Tensor, today: Valuations, old: Valuations, new: Valuations
    ) -> tuple[Tensor, Tensor]:
        """Return the rise in premium at which each `new` design sells as the `old` did, and its buyers' mean slope."""
        simulator, population = self._simulator, self._simulator.population
        chances = self._chances[:, places]
        now, before, after = (
            population.with_hidden_(population.tastes.factor @ each.factor.T, slice(None), each)
            for each in (today, old, new)
        )
        logits, chances = chances.logit() + (after - now), (chances.logit() + (before - now)).sigmoid()
        slopes = (
            population.tastes.price_slopes[:, None]
            + self.effect.slopes.own[places]
            - self.effect.slopes.between
        )
        wanted, premiums = (simulator.purchase_weight @ chances).log(), torch.zeros_like(chances[0])
        for _ in range(constants.WORTH_STEPS):
            chances = (logits + slopes * premiums).sigmoid().clamp(1e-30, 1 - 1e-6)
            volumes, moving = simulator.purchase_weight @ chances, chances * (1 - chances)
            response = simulator.purchase_weight @ (moving * slopes)
            premiums = premiums - ((volumes.log() - wanted) * volumes / response).nan_to_num().clamp(-1, 1)
        return premiums.double(), (response / (simulator.purchase_weight @ moving)).double()

    @cached_property
    def _chances(self) -> Tensor:
        return torch.cat([chances for _, chances in self._simulator.chances()]).clamp(1e-30, 1 - 1e-6)

    @cached_property
    def _simulator(self) -> ChoiceSimulator:
        return self.fitted.simulator.sample(constants.WORTH_BUYERS)

    @cached_property
    def _implied(self) -> ImpliedPrices:
        return ImpliedPrices(self.fitted.model, self.fitted.roles, self.fitted.designs, self.fitted.on_sale)

    @cached_property
    def _sales(self) -> np.ndarray:
        """[D]: the shares of the designs that are on sale and have a price."""
        usable = sold(self.fitted) & (self._implied.prices > 0).cpu().numpy()
        return self.fitted.simulator.current_shares.cpu().numpy() * usable


class _TaskValuer(_Valuer):
    """Tasks have valued every level that they showed, whether or not a design on sale has it."""

    def changes(self, attribute: Attribute, given: float | None) -> Iterator[_Change]:
        name = attribute.name
        levels = shown_levels(self.fitted, name) if name in self.fitted.model.figures["shown"] else None
        has_steps = attribute.kind == "real" and (
            given is not None or not self.fitted.model.encoders.designs.real(name).allowed
        )
        if levels is None or has_steps:
            yield from super().changes(attribute, given)
            return
        values, designs = levels.columns[name], self.drawn(np.ones(self.fitted.designs.rows, bool))
        if given is not None and given not in values:
            raise InputError(f"No task showed the {name} '{attribute.levels[int(given)]}'. Give another.")
        sales = [self._sales[self.fitted.designs.columns[name] == each].sum() for each in values]
        reference = int(np.argmax(sales if given is None else values == given))
        reference = reference if given is not None or attribute.kind == "categorical" else 0
        for row in (each for each in range(levels.rows) if each != reference and len(designs)):
            words = f"{spelled(levels.label(name, row))}, not {spelled(levels.label(name, reference))}"
            after, before = ({name: np.full(len(designs), values[each])} for each in (row, reference))
            yield _Change(name, words, designs, after, np.ones(len(designs)), before)

    def row(self, change: _Change) -> list[Any]:
        """Nothing here says what the market charges."""
        return [*super().row(change)[:-1], None]

    def _change_variance(self, places: Tensor, designs: Tensor, old: Valuations, new: Valuations) -> Tensor:
        assert self.fitted.model.part_worths is not None
        return self.fitted.model.part_worths.valuer.change_variance(designs, new, old, places)

    def _typical(self, of_designs: Tensor) -> Tensor:
        """A dear design's buyers may hardly mind price, and what they would pay is then too large to average."""
        return of_designs.quantile(0.5, 0, keepdim=True)

    def _most_supported(self, price: float) -> float:
        low, high = band_about(self.fitted, np.array([price]))[0]
        return float(high - low)


def _round_step(values: np.ndarray, decimals: int) -> float:
    """Return 1, 2 or 5 times a power of ten: the largest within half a standard deviation, and none too fine."""
    target = max(values.std() / 2, 10.0**-decimals)
    power = 10.0 ** np.floor(np.log10(target) + 1e-9)
    return float(max(each for each in (1, 2, 5) if each * power <= target * (1 + 1e-9)) * power)
