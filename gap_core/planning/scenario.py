"""What-if: shares before and after designs are added, edited or dropped."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gap_core.config.scenario_file import Scenario
from gap_core.data.tables import Table
from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.demand.lineup import Lineup
from gap_core.errors import InputError
from gap_core.io.text import listed
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.changes import Changes
from gap_core.planning.constants import INTERVAL_BUYERS, INTERVAL_DRAWS, SLIGHTLY_ODDER
from gap_core.planning.request import within_segment
from gap_core.planning.sales import sales
from gap_core.planning.volume import SourceOfVolume, brands_of


@dataclass(frozen=True)
class Simulation:
    shares: pl.DataFrame  # a row for each design, existing ones first
    volume: dict[str, SourceOfVolume]  # for each design that was added
    notes: list[str]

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
    after = ChoiceSimulator(fitted.simulator.population, _lineup(fitted, vectors, changes.dropped))
    if not after.inclusive_values.isfinite().all():
        raise InputError("The scenario leaves some buyers with no design to choose. Drop fewer designs.")

    brands = brands_of(fitted.designs, fitted.roles.brand) + [None] * len(scenario.add)
    for index, design in changes.designs.items():
        brands[index] = brands_of(design, fitted.roles.brand)[0]
    feasible = {index: _is_feasible(fitted, index, vector) for index, vector in vectors.items()}
    table = pl.DataFrame({"design": ids, "change": [changes.kind(index) for index in places]})
    if fitted.roles.brand:
        table = table.with_columns(pl.Series("brand", brands, pl.String))
    size = scenario.market_size or market_size
    table = table.with_columns(
        *_figures("before", fitted, fitted.simulator, {}, len(ids), size),
        *_figures("after", fitted, after, changes.designs, len(ids), size),
        pl.Series("feasible", [feasible.get(index) for index in places], pl.Boolean),
    )
    volume = {ids[index]: _source_of_volume(after, index, ids, brands) for index in places[count:]}
    notes = [
        note
        for index, design in changes.designs.items()
        for note in _notes(fitted, ids[index], design, vectors[index], feasible[index], index >= count)
    ]
    return Simulation(table, volume, notes)


def _is_feasible(fitted: FittedMarket, index: int, vector: Tensor) -> bool:
    """An existing design has been built, however odd it looks. An edit only has to make it no odder."""
    judge = fitted.model.feasibility.judge
    nll, feasible = judge(vector)
    if feasible or index >= len(fitted.designs.ids):
        return bool(feasible)
    old_nll, was_feasible = judge(fitted.model.designs[index : index + 1])
    return bool(~was_feasible & (nll <= old_nll + SLIGHTLY_ODDER))


def _figures(
    moment: str,
    fitted: FittedMarket,
    simulator: ChoiceSimulator,
    altered: Mapping[int, Table],
    rows: int,
    size: float | None,
) -> Iterator[pl.Series]:
    shares, low, high = (np.pad(each.cpu().numpy(), (0, rows - len(each))) for each in _shares(simulator))
    for suffix, values in (("", shares), ("_low", low), ("_high", high)):
        yield pl.Series(f"share_{moment}{suffix}", values)
    prices = None
    if price := fitted.roles.price:
        prices = np.pad(fitted.designs.columns[price], (0, rows - fitted.designs.rows))
        prices[list(altered)] = [design.columns[price][0] for design in altered.values()]
    for name, values in sales(fitted, shares, prices, size).items():
        yield pl.Series(f"{name}_{moment}", values, nan_to_null=True)


def _lineup(fitted: FittedMarket, vectors: Mapping[int, Tensor], dropped: list[int]) -> Lineup:
    """Line up the existing designs in their places, with the dropped ones off sale, and then the newcomers."""
    demand, lineup, count = fitted.model.demand, fitted.simulator.lineup, len(fitted.designs.ids)
    places = torch.arange(count, device=fitted.model.device)
    if edited := [index for index in vectors if index < count]:
        versions = demand.value_edits(places[edited], torch.cat([vectors[index] for index in edited]))
        places[edited] = count + torch.arange(len(edited), device=places.device)
        lineup = replace(lineup, designs=lineup.designs.join(versions).take(places))
    lineup = lineup.without(dropped)
    if added := [vector for index, vector in vectors.items() if index >= count]:
        lineup = lineup.join(lineup.newcomers(demand.value(torch.cat(added))))
    return lineup


def _shares(simulator: ChoiceSimulator) -> tuple[Tensor, Tensor, Tensor]:
    """Return shares, and the ends of their 80% intervals from joint draws of every design's uncertain appeal."""
    lineup, shares, sample = simulator.lineup, simulator.current_shares, simulator.sample(INTERVAL_BUYERS)
    population = sample.population
    probabilities = torch.cat([utility.softmax(1) for _, utility in sample.utilities()])
    order = np.random.default_rng(0).permuted(np.tile(np.arange(INTERVAL_DRAWS), (len(shares), 1)), axis=1)
    normal = torch.special.ndtri(torch.as_tensor((order + 0.5) / INTERVAL_DRAWS)).to(probabilities)
    boosts = (lineup.designs.spread[:, None] * normal).exp()
    drawn = boosts * (probabilities.T @ (population.weight[:, None] / (probabilities @ boosts)))
    ratios = (drawn / (population.weight @ probabilities)[:, None]).nan_to_num(1.0)
    return (
        shares,
        shares * ratios.quantile(0.1, 1).clamp(max=1),
        (shares * ratios.quantile(0.9, 1).clamp(min=1)).clamp(max=1),
    )


def _source_of_volume(
    after: ChoiceSimulator, index: int, ids: Sequence[str], brands: Sequence[str | None]
) -> SourceOfVolume:
    without = ChoiceSimulator(after.population, after.lineup.without([index]))
    losses = np.delete(without.diversion(after).cpu().numpy(), index)
    return SourceOfVolume(
        [*ids[:index], *ids[index + 1 :]], [*brands[:index], *brands[index + 1 :]], losses, brands[index]
    )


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
