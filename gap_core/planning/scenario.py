"""What-if: shares before and after designs are added, edited or dropped."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gap_core.config.scenario_file import Scenario
from gap_core.errors import InputError
from gap_core.io.text import listed
from gap_core.model.contest import Contest
from gap_core.model.lineup import Lineup
from gap_core.model.relations import Relations
from gap_core.planning.changes import Changes
from gap_core.planning.request import within_segment
from gap_core.planning.volume import SourceOfVolume, brands_of
from gap_core.schema import Table
from gap_core.search.arena import Arena

_DRAWS, _INTERVAL_BUYERS = 400, 2048
_SLIGHTLY_ODDER = 0.5  # nats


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
    changes, count = Changes.of(scenario, arena, gaps), len(arena.design_ids)
    ids, places = changes.ids, range(len(changes.ids))
    vectors = {index: arena.model.encode(design) for index, design in changes.designs.items()}
    after = Contest(arena.contest.crowd, _lineup(arena, vectors, changes.dropped))
    if not after.log_sum_exp.isfinite().all():
        raise InputError("The scenario leaves some buyers with no design to choose. Drop fewer designs.")

    brands = brands_of(arena.designs, arena.roles.brand) + [None] * len(scenario.add)
    for index, design in changes.designs.items():
        brands[index] = brands_of(design, arena.roles.brand)[0]
    feasible = {index: _is_feasible(arena, index, vector) for index, vector in vectors.items()}
    table = pl.DataFrame({"design": ids, "change": [changes.kind(index) for index in places]})
    if arena.roles.brand:
        table = table.with_columns(pl.Series("brand", brands, pl.String))
    size = scenario.market_size or market_size
    table = table.with_columns(
        *_figures("before", arena, arena.contest, {}, len(ids), size),
        *_figures("after", arena, after, changes.designs, len(ids), size),
        pl.Series("feasible", [feasible.get(index) for index in places], pl.Boolean),
    )
    volume = {ids[index]: _source_of_volume(after, index, ids, brands) for index in places[count:]}
    notes = [
        note
        for index, design in changes.designs.items()
        for note in _notes(arena, ids[index], design, vectors[index], feasible[index], index >= count)
    ]
    return Simulation(table, volume, notes)


def _is_feasible(arena: Arena, index: int, vector: Tensor) -> bool:
    """An existing design has been built, however odd it looks. An edit only has to make it no odder."""
    judge = arena.model.feasibility.judge
    nll, feasible = judge(vector)
    if feasible or index >= len(arena.design_ids):
        return bool(feasible)
    old_nll, was_feasible = judge(arena.model.designs[index : index + 1])
    return bool(~was_feasible & (nll <= old_nll + _SLIGHTLY_ODDER))


def _figures(
    moment: str, arena: Arena, contest: Contest, altered: Mapping[int, Table], rows: int, size: float | None
) -> Iterator[pl.Series]:
    shares, low, high = (np.pad(each.cpu().numpy(), (0, rows - len(each))) for each in _shares(contest))
    for suffix, values in (("", shares), ("_low", low), ("_high", high)):
        yield pl.Series(f"share_{moment}{suffix}", values)
    if size:
        units = shares * size * arena.segment_share
        yield pl.Series(f"units_{moment}", units)
        if price := arena.roles.price:
            prices = np.pad(arena.designs.columns[price], (0, rows - arena.designs.rows))
            prices[list(altered)] = [design.columns[price][0] for design in altered.values()]
            yield pl.Series(f"revenue_{moment}", units * prices, nan_to_null=True)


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
