"""What-if: shares before and after designs are added, edited or dropped."""

from collections.abc import Mapping, Sequence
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
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.accounts import Accounts
from gap_core.planning.cautions import design_notes, off_sale_notes, price_notes
from gap_core.planning.changes import Changes
from gap_core.planning.constants import SLIGHTLY_ODDER
from gap_core.planning.intervals import Outcomes, outcomes
from gap_core.planning.request import within_segment
from gap_core.planning.sales import Scale
from gap_core.planning.volume import NOTHING, SourceOfVolume, brands_of, new_to_market


@dataclass(frozen=True)
class Simulation:
    shares: pl.DataFrame  # a row for each design, existing ones first
    volume: dict[str, SourceOfVolume]  # for each design that was added
    notes: list[str]
    brands: pl.DataFrame  # a row for each brand, with its total before and after
    market: dict[str, float]  # its `growth`, and the totals of all designs under the names of their columns

    @property
    def sources(self) -> pl.DataFrame:
        """A row for each newcomer and each other design: the share that the one takes from the other."""
        schema = {"newcomer": pl.String, "design": pl.String, "brand": pl.String, "loss": pl.Float64}
        rows = [
            (name, *row)
            for name, each in self.volume.items()
            for row in zip(each.design_ids, each.brands, each.losses.tolist(), strict=True)
        ]
        rows += [
            (name, NOTHING, None, each.new_to_market)
            for name, each in self.volume.items()
            if each.new_to_market is not None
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
    today, slopes = fitted.simulator.lineup, fitted.model.demand.price_slopes()
    # All repriced designs share the error of the price slope.
    slope_spread = slopes.spread if slopes else 0.0
    inherited = {slots[index]: each for index, each in changes.originals.items()}
    volumes = (
        outcomes(fitted.simulator, today, {}).summed(rows[:count], len(ids)),
        outcomes(after, today, inherited, slope_spread).summed(rows, len(ids)),
    )
    was, now = (each.as_shares() if fitted.outside_share else each for each in volumes)
    accounts = Accounts.of(
        fitted, changes, vectors, volumes, Scale.of(fitted, scenario.market_size or market_size)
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
    money = accounts.columns()
    table = table.with_columns(
        *_series(was.columns("share_before", 1) | _sold(money, "before")),
        *_series(now.columns("share_after", 1) | _sold(money, "after")),
        pl.Series("feasible", [feasible.get(index) for index in places], pl.Boolean),
        *_series(_change(now - was)),
    ).with_columns(_series(money))
    volume = {
        ids[index]: _source_of_volume(after, slots[index], rows, ids, brands) for index in places[count:]
    }
    notes = [
        note
        for index, design in changes.designs.items()
        for note in design_notes(fitted, ids[index], design, vectors[index], feasible[index], index >= count)
    ]
    notes += off_sale_notes(fitted, changes) + price_notes(fitted, changes, was.values)
    totals = _brand_totals(was, old_brands, now, brands, accounts)
    return Simulation(table, volume, notes, totals, _market_totals(fitted, volumes, accounts))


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
    leaving = torch.zeros_like(fitted.on_sale)
    leaving[changes.dropped] = True
    for is_version, group in groupby(vectors, changes.originals.__contains__):
        indices = list(group)
        designs = torch.cat([vectors[index] for index in indices])
        if is_version:
            originals = torch.tensor([changes.originals[index] for index in indices], device=designs.device)
            # A version is on sale where its original is. That of a design which is off sale brings it back.
            offered = torch.where(fitted.on_sale[originals], today.offered[:, originals], 1.0)
            lineup = lineup.joined_by(demand.value_edits(originals, designs), offered, inherited=1.0)
        else:
            lineup = lineup.joined_by(demand.succeeding(leaving).value(designs))
    return lineup


def _series(columns: Mapping[str, np.ndarray]) -> list[pl.Series]:
    return [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]


def _sold(money: Mapping[str, np.ndarray], moment: str) -> dict[str, np.ndarray]:
    """Return the columns that stand beside the shares."""
    return {name: money[name] for name in (f"units_{moment}", f"revenue_{moment}") if name in money}


def _change(change: Outcomes) -> dict[str, np.ndarray]:
    return dict(
        zip(("share_change", "change_low", "change_high"), (change.values, *change.interval(1)), strict=True)
    )


def _market_totals(
    fitted: FittedMarket, volumes: tuple[Outcomes, Outcomes], accounts: Accounts
) -> dict[str, float]:
    everyone = [0] * len(volumes[0].values)
    was, now = (each.summed(everyone, 1) for each in volumes)
    # With a fixed size, the totals differ only by the noise of their draws.
    growth = (now - was if fitted.outside_share else was - was).columns("growth")
    totals = accounts.summed(everyone, everyone, 1).columns()
    kept = {name: values for name, values in totals.items() if name.endswith(("_before", "_after"))}
    return {name: float(values[0]) for name, values in (growth | kept).items()}


def _brand_totals(
    was: Outcomes,
    old_brands: Sequence[str | None],
    now: Outcomes,
    brands: Sequence[str | None],
    accounts: Accounts,
) -> pl.DataFrame:
    """List the brands, the most moved first. Designs with no brand are in no row."""
    places = {name: place for place, name in enumerate(dict.fromkeys([*old_brands, *brands]))}
    old_groups, groups = ([places[name] for name in names] for names in (old_brands, brands))
    was, now = was.summed(old_groups, len(places)), now.summed(groups, len(places))
    columns = {"share_before": was.values, "share_after": now.values} | _change(now - was)
    columns |= accounts.summed(old_groups, groups, len(places)).columns()
    totals = pl.DataFrame([pl.Series("brand", list(places), pl.String), *_series(columns)])
    return totals.drop_nulls("brand").sort(-pl.col("share_change").abs(), maintain_order=True)


def _source_of_volume(
    after: ChoiceSimulator, slot: int, rows: list[int], ids: Sequence[str], brands: Sequence[str | None]
) -> SourceOfVolume:
    without, index = ChoiceSimulator(after.population, after.lineup.without([slot])), rows[slot]
    losses = np.delete(np.bincount(rows, without.diversion(after).cpu().numpy()), index)
    return SourceOfVolume(
        [*ids[:index], *ids[index + 1 :]],
        [*brands[:index], *brands[index + 1 :]],
        losses,
        brands[index],
        new_to_market(without, after),
    )
