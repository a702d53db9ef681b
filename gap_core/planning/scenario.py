"""What-if: shares before and after designs are added, edited or dropped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gap_core.errors import InputError
from gap_core.model.contest import Contest
from gap_core.model.lineup import Lineup
from gap_core.model.relations import Relations
from gap_core.planning.request import within_segment
from gap_core.planning.scenario_file import BASED_ON, Scenario, blank_design, changed, find_design
from gap_core.planning.volume import SourceOfVolume, brands_of
from gap_core.schema import Table
from gap_core.search.arena import Arena
from gap_core.tables.text import fold, listed, spell

_DRAWS, _INTERVAL_BUYERS = 400, 2048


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


def simulate(arena: Arena, scenario: Scenario, gaps: Table, market_size: float | None) -> Simulation:
    arena = within_segment(arena, scenario.segment)
    ids, count = [*arena.design_ids, *scenario.add], len(arena.design_ids)
    edited = [find_design(arena.design_ids, name) for name in scenario.edit]
    dropped = [find_design(arena.design_ids, name) for name in scenario.drop]
    _refuse_conflicts(ids, count, edited, dropped)
    altered = dict(
        zip([*edited, *range(count, len(ids))], _altered_designs(arena, scenario, edited, gaps), strict=True)
    )
    vectors = {index: arena.model.encode(design) for index, design in altered.items()}
    before, after = arena.contest, Contest(arena.contest.crowd, _lineup(arena, vectors, dropped))
    if not after.log_sum_exp.isfinite().all():
        raise InputError("The scenario leaves some buyers with no design to choose. Drop fewer designs.")

    brands = brands_of(arena.designs, arena.roles.brand) + [None] * len(scenario.add)
    brands = [
        brands_of(altered[index], arena.roles.brand)[0] if index in altered else brand
        for index, brand in enumerate(brands)
    ]
    feasible = {index: bool(arena.model.feasibility.judge(vector)[1]) for index, vector in vectors.items()}
    status = (
        dict.fromkeys(altered, "added") | dict.fromkeys(edited, "edited") | dict.fromkeys(dropped, "dropped")
    )
    columns: dict[str, Sequence[object] | np.ndarray] = {"design": ids}
    columns["change"] = [status.get(index, "none") for index in range(len(ids))]
    if arena.roles.brand:
        columns["brand"] = pl.Series(brands, dtype=pl.String).to_list()
    for moment, contest, designs in (("before", before, {}), ("after", after, altered)):
        shares, low, high = (
            np.pad(each.cpu().numpy(), (0, len(ids) - len(each))) for each in _shares(contest)
        )
        columns |= {f"share_{moment}": shares, f"share_{moment}_low": low, f"share_{moment}_high": high}
        if size := scenario.market_size or market_size:
            columns[f"units_{moment}"] = units = shares * size * arena.segment_share
            if price := arena.roles.price:
                prices = np.pad(arena.designs.columns[price], (0, len(ids) - count))
                prices[list(designs)] = [design.columns[price][0] for design in designs.values()]
                columns[f"revenue_{moment}"] = units * prices
    table = pl.DataFrame(columns, nan_to_null=True)
    table = table.with_columns(
        pl.Series("feasible", [feasible.get(index) for index in range(len(ids))], pl.Boolean)
    )
    volume = {ids[index]: _source_of_volume(after, index, ids, brands) for index in range(count, len(ids))}
    notes = [
        note
        for index in altered
        for note in _notes(arena, ids[index], altered[index], vectors[index], feasible[index], index >= count)
    ]
    return Simulation(table, volume, notes)


def _refuse_conflicts(ids: Sequence[str], count: int, edited: list[int], dropped: list[int]) -> None:
    for position, name in enumerate(ids[count:], count):
        if fold(name) in map(fold, ids[:position]):
            raise InputError(
                f"'{name}' is added, but a design has that id already. Give it another, or use [edit]."
            )
    for position, index in enumerate(edited):
        if index in dropped or index in edited[:position]:
            raise InputError(f"'{ids[index]}' is changed twice. Edit it once, or drop it.")


def _altered_designs(arena: Arena, scenario: Scenario, edited: list[int], gaps: Table) -> list[Table]:
    """The edited designs, then the added ones, each as a table of one row."""
    starts = [arena.designs.take(np.array([index])) for index in edited]
    for changes in scenario.add.values():
        if BASED_ON not in changes:
            starts.append(blank_design(arena.designs.attributes))
            continue
        index = find_design(
            [*arena.design_ids, *(f"gap-{rank + 1}" for rank in range(gaps.rows))], spell(changes[BASED_ON])
        )
        source, row = (
            (arena.designs, index) if index < arena.designs.rows else (gaps, index - arena.designs.rows)
        )
        starts.append(source.take(np.array([row])))
    added = [
        {key: value for key, value in changes.items() if key != BASED_ON} for changes in scenario.add.values()
    ]
    designs = []
    for name, start, changes in zip(
        [*scenario.edit, *scenario.add], starts, [*scenario.edit.values(), *added], strict=True
    ):
        try:
            designs.append(changed(start, changes, arena.roles.price))
        except InputError as error:
            raise InputError(f"'{name}': {error}") from None
    return designs


def _lineup(arena: Arena, vectors: Mapping[int, Tensor], dropped: list[int]) -> Lineup:
    """The existing designs in their places, with the dropped ones off sale, and then the newcomers."""
    demand, lineup, count = arena.model.choice.demand, arena.contest.lineup, len(arena.design_ids)
    places = torch.arange(count, device=arena.model.device)
    if edited := [index for index in vectors if index < count]:
        versions = demand.edited(places[edited], torch.cat([vectors[index] for index in edited]))
        places[edited] = count + torch.arange(len(edited), device=places.device)
        lineup = replace(lineup, offers=lineup.offers.join(versions).take(places))
    lineup = lineup.without(dropped)
    if added := [vector for index, vector in vectors.items() if index >= count]:
        lineup = lineup.join(lineup.newcomers(demand.offers(torch.cat(added))))
    return lineup


def _shares(contest: Contest) -> tuple[Tensor, Tensor, Tensor]:
    """Shares, and the ends of their 80% intervals from joint draws of every design's uncertain appeal."""
    lineup, crowd, shares = contest.lineup, contest.crowd.sample(_INTERVAL_BUYERS), contest.current_shares
    probabilities = torch.cat(
        [utility.softmax(1) for _, utility in crowd.utilities(lineup.offers.vectors, lineup.offsets)]
    )
    order = np.random.default_rng(0).permuted(np.tile(np.arange(_DRAWS), (len(shares), 1)), axis=1)
    normal = torch.special.ndtri(torch.as_tensor((order + 0.5) / _DRAWS)).to(probabilities)
    boosts = (lineup.offers.spread[:, None] * normal).exp()
    drawn = boosts * (probabilities.T @ (crowd.weight[:, None] / (probabilities @ boosts)))
    ratios = (drawn / (crowd.weight @ probabilities)[:, None]).nan_to_num(1.0)
    return (
        shares,
        shares * ratios.quantile(0.1, 1).clamp(max=1),
        (shares * ratios.quantile(0.9, 1).clamp(min=1)).clamp(max=1),
    )


def _source_of_volume(
    after: Contest, index: int, ids: Sequence[str], brands: Sequence[str | None]
) -> SourceOfVolume:
    without = Contest(after.crowd, after.lineup.without([index]))
    losses = np.delete((without.current_shares - after.current_shares).cpu().numpy(), index)
    return SourceOfVolume(
        [*ids[:index], *ids[index + 1 :]], [*brands[:index], *brands[index + 1 :]], losses, brands[index]
    )


def _notes(arena: Arena, name: str, design: Table, vector: Tensor, feasible: bool, is_new: bool) -> list[str]:
    model, notes = arena.model, []
    attributes = model.encoders.designs.attributes
    unknown = [
        each.name
        for each, known in zip(attributes, model.vae.layout.known(vector)[0].tolist(), strict=True)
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
        reason = ""
        if isinstance(model.feasibility, Relations):
            worst = attributes[int(model.feasibility.examine(vector)[0].argmax())]
            reason = f": its {worst.name} does not fit the rest"
        notes.append(f"'{name}' does not look buildable{reason}. Its share is an extrapolation.")
    return notes
