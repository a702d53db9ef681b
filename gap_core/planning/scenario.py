"""What-if: shares before and after designs are added, edited or dropped."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gap_core.config.scenario_file import Scenario
from gap_core.data.tables import Table
from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.lineup import Lineup
from gap_core.errors import InputError
from gap_core.ingest.periods import show_period
from gap_core.io.text import listed
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.changes import Changes
from gap_core.planning.constants import SLIGHTLY_ODDER
from gap_core.planning.intervals import Outcomes, outcomes
from gap_core.planning.request import within_segment
from gap_core.planning.sales import sales
from gap_core.planning.volume import SourceOfVolume, brands_of


@dataclass(frozen=True)
class Simulation:
    shares: pl.DataFrame  # a row for each design, existing ones first
    volume: dict[str, SourceOfVolume]  # for each design that was added
    notes: list[str]
    brands: pl.DataFrame  # a row for each brand, with its total before and after

    @property
    def sources(self) -> pl.DataFrame:
        """A row for each newcomer and each other design: the share that the one takes from the other."""
        schema = {"newcomer": pl.String, "design": pl.String, "brand": pl.String, "loss": pl.Float64}
        rows = [
            (name, *row)
            for name, each in self.volume.items()
            for row in zip(each.design_ids, each.brands, each.losses.tolist(), strict=True)
        ]
        return pl.DataFrame(rows, schema, orient="row")


def simulate(fitted: FittedMarket, scenario: Scenario, gaps: Table, market_size: float | None) -> Simulation:
    fitted = within_segment(fitted, scenario.segment)
    changes, count = Changes.of(scenario, fitted, gaps), len(fitted.designs.ids)
    ids, places = changes.ids, range(len(changes.ids))
    vectors = {index: fitted.model.encode(design) for index, design in changes.designs.items()}
    lineup = _lineup(fitted, changes, vectors)
    after = ChoiceSimulator(fitted.simulator.population, lineup)
    if not after.inclusive_values.isfinite().all():
        raise InputError("The scenario leaves some buyers with no design to choose. Drop fewer designs.")
    # An edited design stands twice in the line-up: off sale as it was, and after the others as it is now.
    rows, slots = [*range(count), *vectors], {index: count + slot for slot, index in enumerate(vectors)}
    was = outcomes(fitted.simulator, {}).summed(rows[:count], len(ids))
    now = outcomes(after, {slots[index]: each for index, each in changes.originals.items()}).summed(
        rows, len(ids)
    )

    old_brands = brands_of(fitted.designs, fitted.roles.brand) + [None] * len(scenario.add)
    brands = list(old_brands)
    for index, design in changes.designs.items():
        brands[index] = brands_of(design, fitted.roles.brand)[0]
    feasible = {
        index: _is_feasible(fitted, changes.originals.get(index), vector) for index, vector in vectors.items()
    }
    table = pl.DataFrame({"design": ids, "change": [changes.kind(index) for index in places]})
    if fitted.roles.brand:
        table = table.with_columns(pl.Series("brand", brands, pl.String))
    size = scenario.market_size or market_size
    table = table.with_columns(
        *_figures("before", fitted, was, {}, size),
        *_figures("after", fitted, now, changes.designs, size),
        pl.Series("feasible", [feasible.get(index) for index in places], pl.Boolean),
        *_change(now - was),
    )
    volume = {
        ids[index]: _source_of_volume(after, slots[index], rows, ids, brands) for index in places[count:]
    }
    notes = [
        note
        for index, design in changes.designs.items()
        for note in _notes(fitted, ids[index], design, vectors[index], feasible[index], index >= count)
    ]
    notes += _off_sale_notes(fitted, changes)
    return Simulation(table, volume, notes, _brand_totals(was, old_brands, now, brands))


def _is_feasible(fitted: FittedMarket, original: int | None, vector: Tensor) -> bool:
    """An existing design has been built, however odd it looks. A version of it only has to be no odder."""
    judge = fitted.model.feasibility.judge
    nll, feasible = judge(vector)
    if feasible or original is None:
        return bool(feasible)
    old_nll, was_feasible = judge(fitted.model.designs[original : original + 1])
    return bool(~was_feasible & (nll <= old_nll + SLIGHTLY_ODDER))


def _lineup(fitted: FittedMarket, changes: Changes, vectors: Mapping[int, Tensor]) -> Lineup:
    """An edit is a drop, and a newcomer that is based on the dropped design. The two therefore always agree."""
    demand, today = fitted.model.demand, fitted.simulator.lineup
    lineup = today.without([*changes.dropped, *(index for index in vectors if index < changes.existing)])
    for is_version, group in groupby(vectors, changes.originals.__contains__):
        indices = list(group)
        designs = torch.cat([vectors[index] for index in indices])
        if is_version:
            originals = torch.tensor([changes.originals[index] for index in indices], device=designs.device)
            # A version is on sale where its original is. That of a design which is off sale brings it back.
            offered = torch.where(fitted.on_sale[originals], today.offered[:, originals], 1.0)
            lineup = lineup.joined_by(demand.value_edits(originals, designs), offered, inherited=1.0)
        else:
            lineup = lineup.joined_by(demand.value(designs))
    return lineup


def _figures(
    moment: str, fitted: FittedMarket, outcome: Outcomes, altered: Mapping[int, Table], size: float | None
) -> Iterator[pl.Series]:
    for suffix, values in zip(("", "_low", "_high"), (outcome.shares, *outcome.interval()), strict=True):
        yield pl.Series(f"share_{moment}{suffix}", values)
    prices = None
    if price := fitted.roles.price:
        prices = np.pad(fitted.designs.columns[price], (0, len(outcome.shares) - fitted.designs.rows))
        prices[list(altered)] = [design.columns[price][0] for design in altered.values()]
    for name, values in sales(fitted, outcome.shares, prices, size).items():
        yield pl.Series(f"{name}_{moment}", values, nan_to_null=True)


def _change(change: Outcomes) -> Iterator[pl.Series]:
    return map(pl.Series, ("share_change", "change_low", "change_high"), (change.shares, *change.interval()))


def _brand_totals(
    was: Outcomes, old_brands: Sequence[str | None], now: Outcomes, brands: Sequence[str | None]
) -> pl.DataFrame:
    """List the brands, the most moved first. Designs with no brand are in no row."""
    places = {name: place for place, name in enumerate(dict.fromkeys([*old_brands, *brands]))}
    was, now = (
        outcome.summed([places[name] for name in names], len(places))
        for outcome, names in ((was, old_brands), (now, brands))
    )
    columns = [pl.Series("brand", list(places), pl.String), pl.Series("share_before", was.shares)]
    totals = pl.DataFrame([*columns, pl.Series("share_after", now.shares), *_change(now - was)])
    return totals.drop_nulls("brand").sort(-pl.col("share_change").abs(), maintain_order=True)


def _source_of_volume(
    after: ChoiceSimulator, slot: int, rows: list[int], ids: Sequence[str], brands: Sequence[str | None]
) -> SourceOfVolume:
    without, index = ChoiceSimulator(after.population, after.lineup.without([slot])), rows[slot]
    losses = np.delete(np.bincount(rows, without.diversion(after).cpu().numpy()), index)
    return SourceOfVolume(
        [*ids[:index], *ids[index + 1 :]], [*brands[:index], *brands[index + 1 :]], losses, brands[index]
    )


def _off_sale_notes(fitted: FittedMarket, changes: Changes) -> list[str]:
    named = sorted({*changes.dropped, *changes.originals.values()})
    names = [changes.ids[index] for index in named if not fitted.on_sale[index]]
    if not names or fitted.period is None:
        return []
    period = show_period(fitted.period, fitted.roles.period_is_date)
    return [
        f"Not on sale in {period}: {listed(names)}. Dropping one changes nothing, and editing one brings it back."
    ]


def _notes(
    fitted: FittedMarket, name: str, design: Table, vector: Tensor, feasible: bool, is_new: bool
) -> list[str]:
    model, notes = fitted.model, []
    attributes = model.encoders.designs.attributes
    unknown = [
        each.name
        for each, known in zip(attributes, model.layout.known(vector)[0].tolist(), strict=True)
        if not known
    ]
    if is_new and (blank := [each for each in unknown if design.label(each, 0) is None]):
        notes.append(
            f"'{name}' gives no {listed(blank)}, so the model infers what is missing from its other attributes."
        )
    notes += [
        f"'{name}' has the {each} '{label}', which the model has never seen."
        for each in unknown
        if (label := design.label(each, 0))
    ]
    if not feasible:
        worst = attributes[int(model.feasibility.misfit(vector).argmax())]
        notes.append(
            f"'{name}' does not look buildable: its {worst.name} does not fit the rest. Its share is an extrapolation."
        )
    return notes
