"""What a survey may show: the gaps, their rivals and a cross-section of the market, each in many versions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gap_core.data.tables import Table
from gap_core.demand.population import spaced_draws
from gap_core.encoding.levels import match_levels
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning import constants
from gap_core.planning.survey.new_levels import NewLevels
from gap_core.search.space import Constraints, DesignSpace


@dataclass(frozen=True)
class Candidates:
    table: Table
    is_gap: np.ndarray  # bool [n]: whether each is a version of a gap
    utilities: Tensor  # [n, buyers]: as the study has them, with a new level worth what the old one was

    @classmethod
    def of(
        cls, fitted: FittedMarket, gaps: Table, levels: Sequence[NewLevels], rng: np.random.Generator
    ) -> Self:
        model, rivals = fitted.model, _rivals(fitted, gaps)
        bases = torch.cat([model.encode_complete(gaps), model.feasibility.complete(model.designs[rivals])])
        origin = np.arange(len(bases)).repeat(constants.SURVEY_VERSIONS)
        table = _repriced(fitted, _varied(fitted, bases, origin, rng), rng)
        population, slopes = (
            fitted.simulator.sample(constants.SURVEY_BUYERS).population,
            model.demand.price_slopes(),
        )
        valued = model.demand.value_by_attributes(model.encode(table))
        if slopes:  # Here a price is changed alone, so it is no sign of quality.
            change = valued.price_premiums - model.demand.value_by_attributes(bases).price_premiums[origin]
            valued = replace(valued, constants=valued.constants + (slopes.usual - slopes.between) * change)
        utilities = population.with_hidden_(population.tastes.factor @ valued.factor.T, slice(None), valued)
        for each in levels:
            table = _with_levels(table, each, rng)
        return cls(table, origin < gaps.rows, utilities.T.cpu())


def _rivals(fitted: FittedMarket, gaps: Table) -> np.ndarray:
    """Return the designs that each gap would take most from, and others in proportion to their sales."""
    simulator, valued = fitted.simulator.sample(constants.MAP_BUYERS), fitted.model.value(gaps)
    rivals = [spaced_draws(fitted.simulator.current_shares.cpu().numpy(), constants.SURVEY_RIVALS)]
    for row in range(gaps.rows):
        losses = simulator.diversion(simulator.joined_by(valued.take(slice(row, row + 1)))).cpu().numpy()
        rivals.append(
            np.argsort(-losses, kind="stable")[: min(constants.RIVALS_OF_A_GAP, int(fitted.on_sale.sum()))]
        )
    return np.unique(np.concatenate(rivals))


def _varied(fitted: FittedMarket, bases: Tensor, origin: np.ndarray, rng: np.random.Generator) -> Table:
    """Change each attribute now and then, so that none only follows another. The design must look no odder for it."""
    model, encoder, branded = fitted.model, fitted.model.encoders.designs, fitted.branded_columns
    designs, feasibility, space = bases[origin], model.feasibility, DesignSpace(model, Constraints())
    most_odd = feasibility.judge(bases).nll[origin] + constants.SLIGHTLY_ODDER
    is_price = model.layout.owner == encoder.positions.get(fitted.roles.price or "", -1)
    groups = [model.layout.owner == place for place in range(len(encoder.attributes))]
    groups = [branded, *(each for each in groups if not (each & (branded | is_price)).any())]
    for place in rng.permutation(len(groups))[: constants.MOST_SURVEYED * 2]:
        changed = torch.where(groups[place], bases[rng.integers(len(bases), size=len(designs))], designs)
        is_taken = torch.as_tensor(rng.random(len(designs)) < constants.SURVEY_CHANGE, device=designs.device)
        nll, feasible = feasibility.judge(changed)
        is_taken &= feasible & (nll <= most_odd) & feasibility.is_safe(changed, ())
        designs = torch.where(is_taken[:, None], changed, designs)
    return space.realize(designs)[0]


def _repriced(fitted: FittedMarket, table: Table, rng: np.random.Generator) -> Table:
    if not (name := fitted.roles.price):
        return table
    real, prices = fitted.model.encoders.designs.real(name), table.columns[name]
    if real.allowed and fitted.rivals in ("designs", "shown"):
        # An earlier survey's price levels are kept, and so is any rule that tied them to the other attributes.
        changed = replace(table, columns={**table.columns, name: rng.choice(real.allowed, table.rows)})
        is_allowed = fitted.model.feasibility.judge(fitted.model.encode(changed)).feasible.cpu().numpy()
        prices = np.where(is_allowed, changed.columns[name], prices)
    else:
        prices = prices * rng.choice(constants.SURVEY_PRICES, table.rows)
        prices = np.array([float(f"{each:.3g}") for each in prices])
    return replace(table, columns={**table.columns, name: prices})


def _with_levels(table: Table, levels: NewLevels, rng: np.random.Generator) -> Table:
    attribute, name = levels.attribute, levels.attribute.name
    if levels.today is not None:
        own = np.full(table.rows, levels.today)
    else:
        own = table.columns[name] if attribute.kind == "real" else match_levels(table, attribute)
    is_new = rng.random(table.rows) < len(levels.values) / (len(levels.values) + 1)
    column = np.where(is_new, rng.choice(levels.values, table.rows), own).astype(
        float if attribute.kind == "real" else int
    )
    attributes = {each.name: each for each in table.attributes} | {name: attribute}
    return Table(tuple(attributes.values()), {**table.columns, name: column}, table.rows)
