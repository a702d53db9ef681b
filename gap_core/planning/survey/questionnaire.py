"""A whole survey, as the long table that `choices` reads once its picks are filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch

from gap_core.config.settings import Value
from gap_core.data.tables import Table
from gap_core.demand.tasks.constants import COLUMN_SPREAD
from gap_core.encoding.designs import DesignEncoder
from gap_core.errors import InputError
from gap_core.ingest.conform import to_frame
from gap_core.ingest.segments import find_attribute
from gap_core.io.text import fold, listed
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning import constants
from gap_core.planning.prose import spelled
from gap_core.planning.reasons import leverage, main_attributes
from gap_core.planning.survey.candidates import Candidates
from gap_core.planning.survey.efficiency import Information, efficient_tasks
from gap_core.planning.survey.new_levels import NewLevels, new_levels

_KEYS = ("respondent", "task", "alternative", "chosen")
_LIMITS = {"respondents": (1, 20_000), "tasks": (1, 50), "alternatives": (2, 10)}


@dataclass(frozen=True)
class Survey:
    tasks: pl.DataFrame  # a row for each alternative, with `chosen` left empty
    d_error: float
    random_d_error: float  # of as many tasks drawn at random from the same candidates
    keys: dict[str, str]  # what the market file needs beside `choices`; none where it has tasks already
    notes: list[str]


def design_survey(
    fitted: FittedMarket,
    gaps: Table,
    levels: Mapping[str, Value | Sequence[Value]],
    attributes: Sequence[str],
    respondents: int,
    tasks: int,
    alternatives: int,
    seed: int,
) -> Survey:
    for (name, (least, most)), count in zip(_LIMITS.items(), (respondents, tasks, alternatives), strict=True):
        if not least <= count <= most:
            raise InputError(f"A survey takes {least} to {most:,} {name}, not {count:,}.")
    new, rng = new_levels(fitted.model.encoders.designs.table_attributes, levels), np.random.default_rng(seed)
    candidates = Candidates.of(fitted, gaps, new, rng)
    names = _shown(fitted, gaps, new, attributes)
    table = candidates.table.take(
        np.arange(candidates.table.rows), (each for each in candidates.table.attributes if each.name in names)
    )
    if taken := [name for name in table.columns if fold(name) in _KEYS]:
        raise InputError(
            f"A survey has a column '{taken[0]}' of its own. Rename that attribute, or leave it out."
        )
    encoder = DesignEncoder.fit(table)
    columns = torch.as_tensor(encoder.encode(table))
    columns[:, : len(encoder.reals)] *= COLUMN_SPREAD
    kinds = columns.unique(dim=0, return_inverse=True)[1].numpy()
    if kinds.max() + 1 < alternatives:
        raise InputError(
            f"These attributes make only {kinds.max() + 1} different designs. Show more, or fewer alternatives."
        )
    information, shape = (
        Information(columns, candidates.utilities),
        (min(respondents, constants.QUESTIONNAIRES), tasks, alternatives),
    )
    versions = efficient_tasks(information, candidates.is_gap, kinds, shape, rng)
    rows = versions.numpy()[np.arange(respondents) % len(versions)]
    numbers = (
        pl.Series(name, each.ravel() + 1) for name, each in zip(_KEYS, np.indices(rows.shape), strict=False)
    )
    frame = _with_none(fitted, pl.DataFrame([*numbers, *to_frame(table.take(rows.ravel()))]))
    return Survey(
        _as_the_study_has_them(fitted, frame.with_columns(pl.lit(None, pl.Int8).alias(_KEYS[-1])), seed),
        information.d_error(versions),
        information.d_error(torch.as_tensor(rng.integers(table.rows, size=shape))),
        {} if fitted.roles.tasks else {"respondent_id": _KEYS[0], "task_id": _KEYS[1], "chosen": _KEYS[-1]},
        _notes(candidates.table, names, new),
    )


def _shown(fitted: FittedMarket, gaps: Table, new: Sequence[NewLevels], asked: Sequence[str]) -> set[str]:
    """Nobody weighs dozens of attributes. By default they are the price, the brand and those that move shares most."""
    model, named = fitted.model, [each.attribute.name for each in new]
    if asked:
        known = [*model.encoders.designs.attributes, *(each.attribute for each in new)]
        return {*named, *(find_attribute(known, name).name for name in asked)}
    slopes = leverage(fitted, model.encode(gaps if gaps.rows else fitted.designs))
    encoder, implied = model.encoders.designs, fitted.branded_columns
    ranked = [
        name
        for name in main_attributes(fitted, slopes, len(encoder.attributes))
        if name == fitted.roles.brand
        or not (encoder.attribute(name).subjective or implied[encoder.blocks[name].start])
    ]
    return set(list(dict.fromkeys([*named, *ranked]))[: max(constants.MOST_SURVEYED, len(named) + 2)])


def _as_the_study_has_them(fitted: FittedMarket, frame: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Name the keys as in the study's own tasks. The new respondents must not be taken for the old ones."""
    if not (roles := fitted.roles.tasks):
        return frame
    respondent = pl.format(f"survey-{seed}-{{}}", pl.col(_KEYS[0]))
    return (
        frame.select(
            *(respondent.alias(name) for name in roles.buyer_id),
            *(pl.col(_KEYS[1]).alias(name) for name in roles.task_id),
            pl.exclude(*_KEYS[:2], _KEYS[-1]),
            pl.col(_KEYS[-1]).alias(roles.chosen),
        )
        if roles.buyer_id and roles.task_id
        else frame
    )


def _with_none(fitted: FittedMarket, frame: pl.DataFrame) -> pl.DataFrame:
    """Where the study's own tasks had a row for choosing nothing, so do these."""
    if not (fitted.roles.tasks and (none := fitted.roles.tasks.none)):
        return frame
    last = frame[_KEYS[2]].max()
    rows = frame.filter(pl.col(_KEYS[2]) == last).select(*_KEYS[:2], pl.col(_KEYS[2]) + 1)
    rows = rows.with_columns(
        pl.lit(values[0]).alias(name) for name, values in none.items() if fold(name) not in _KEYS
    )
    return pl.concat([frame, rows], how="diagonal_relaxed").sort(_KEYS[:2], maintain_order=True)


def _notes(table: Table, shown: set[str], new: Sequence[NewLevels]) -> list[str]:
    notes = []
    if left_out := [name for name in table.columns if name not in shown]:
        notes.append(
            f"Not shown: {listed(left_out)}. Tell respondents that the alternatives are alike in those."
        )
    for each in new:
        if each.today is not None:
            name = each.attribute.name
            today = spelled(Table((each.attribute,), {name: np.array([each.today])}, 1).label(name, 0))
            notes.append(
                f"'{name}' is a new attribute, and today's designs are taken to have '{today}'. If they have another "
                "value, name that first."
            )
    return notes
