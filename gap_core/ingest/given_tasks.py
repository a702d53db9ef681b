"""Tasks whose picks are to be predicted, typed as a fitted study's were."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from gap_core.data.buyers import Buyers
from gap_core.data.choices import NO_DESIGN
from gap_core.data.designs import Designs
from gap_core.data.hashing import mix
from gap_core.data.market import Roles
from gap_core.data.tables import MISSING_CODE, Attribute, Table
from gap_core.data.tasks import NOTHING, Tasks
from gap_core.errors import InputError
from gap_core.ingest.conform import refuse_slipped_prices, typed_as, unfamiliar
from gap_core.ingest.keys import Keys, hash_ids
from gap_core.ingest.kinds import Typed
from gap_core.ingest.notes import Notes
from gap_core.ingest.source import Source
from gap_core.ingest.tasks.grouping import Grouping, first_rows, group_rows
from gap_core.ingest.tasks.people import filled_rows, made_up_ids
from gap_core.ingest.tasks.shown import at_rows, table_of
from gap_core.io.formats import PARQUET, READABLE, extension, split_sheet
from gap_core.io.read import simplified
from gap_core.io.text import counted, listed

_STRANGERS = np.uint64(2**63)  # No id that is a number reaches it.


@dataclass(frozen=True)
class GivenTasks:
    frame: pl.DataFrame  # the user's rows, in their order
    tasks: Tasks  # Nothing is chosen in them. Levels never seen are appended to their attribute's.
    offer_rows: np.ndarray  # [M]: each offer's row of `frame`
    nothing_rows: np.ndarray  # [T]: each task's row for choosing nothing, or -1
    notes: list[str]


def holds_tasks(source: Any, roles: Roles) -> bool:
    """Return whether a table has the columns that told the study's tasks apart."""
    if roles.tasks is None:
        return False
    with _opened(source, roles.tasks.task_id) as table:
        return all(map(table.find, roles.tasks.task_id))


def read_given_tasks(
    source: Any,
    roles: Roles,
    shown: Sequence[Attribute],
    conditions: Sequence[Attribute],
    buyers: Sequence[Attribute],
    designs: Designs | None = None,
) -> GivenTasks:
    """Read a path, or a Polars or pandas table. An offer that names one of `designs` takes from it what it lacks."""
    assert roles.tasks
    known, notes = roles.tasks, Notes()
    with _opened(source, known.task_id) as table:
        task_id = [table.require(name, "told the study's tasks apart") for name in known.task_id]
        buyer_id = _columns(table, known.buyer_id)
        none = dict(zip(_columns(table, list(known.none)), known.none.values(), strict=False))
        rows = group_rows(table, buyer_id, task_id, known.chosen, none)
        offer_rows, nothing_rows = _rows(table, rows)
        offers, order = table.at(offer_rows)
        design = np.full(len(order), NO_DESIGN, np.int32)
        key = _columns(table, roles.design_id) if known.rivals in ("panel", "designs") else []
        lent = {}
        if designs and key:
            design = _designs_named(offers, key, designs)[order]
            lent = {
                each.name: at_rows(Typed(each, designs.columns[each.name]), design)
                for each in shown
                if not _has(table, each)
            }
        own = typed_as(offers, [each for each in shown if each.name not in lent], roles, "designs", notes)
        if designs and roles.price in own.columns:
            refuse_slipped_prices(own, designs, roles.price, "offer")
        columns = lent | {
            each.name: at_rows(Typed(each, own.columns[each.name]), order) for each in own.attributes
        }
        typed = table_of([columns[each.name] for each in shown], len(order))
        task = rows.task[offer_rows].astype(np.int32)
        person = np.empty(len(order), np.int64)
        person[order] = rows.person[task]
        tasks = Tasks(
            *_people(offers, person, buyer_id, buyers, roles, notes),
            rows.person.astype(np.int32),
            np.full(len(nothing_rows), NOTHING, np.int32),
            (nothing_rows >= 0) | known.allows_no_pick,
            task,
            design,
            typed,
            _conditions(offers, order, conditions, roles, notes),
            np.full(len(order), np.nan),
        )
        notes.add(*table.notes, *unfamiliar(shown, typed))
        if table.empty_rows:
            notes.add(f"Skipped for being empty: {counted(table.empty_rows, 'row')}.")
        if absent := [each.column for each in (*conditions, *buyers) if not _has(table, each)]:
            notes.add(f"Taken as unknown, since the table lacks them: {listed(dict.fromkeys(absent))}.")
        return GivenTasks(_frame(source, table), tasks, offer_rows, nothing_rows, notes.sentences())


@contextmanager
def _opened(source: Any, needed: Sequence[str]) -> Iterator[Source]:
    with TemporaryDirectory() as scratch:
        yield Source.open([source], "The table of tasks", Path(scratch), needed)


def _columns(table: Source, names: Sequence[str]) -> list[str]:
    """Return these columns as the table spells them, or none unless it has them all."""
    found = list(filter(None, map(table.find, names)))
    return found if len(found) == len(names) else []


def _has(table: Source, attribute: Attribute) -> bool:
    return bool(table.find(attribute.name) or table.find(attribute.column))


def _rows(table: Source, rows: Grouping) -> tuple[np.ndarray, np.ndarray]:
    for faulty, problem in (
        (
            rows.count(~rows.is_none) == 0,
            "has only a row for choosing nothing. Add its alternatives, or delete it.",
        ),
        (
            rows.count(rows.is_none) > 1,
            "has two rows for choosing nothing. Delete one, or tell the tasks apart.",
        ),
    ):
        if faulty.any():
            raise InputError(f"{table.locate(int(faulty[rows.task].argmax()))}: this task {problem}")
    nothing_rows = np.full(len(rows.person), -1)
    nothing_rows[rows.task[rows.is_none]] = np.flatnonzero(rows.is_none)
    return rows.in_order(~rows.is_none), nothing_rows


def _designs_named(offers: Source, key: Sequence[str], designs: Designs) -> np.ndarray:
    named = Keys.read(offers.read(key))
    listing = Keys(np.arange(designs.rows), [(each,) for each in designs.ids])
    return listing.find([(each,) for each in named.ids()])[named.codes]


def _blank(attribute: Attribute, rows: int, real: type = np.float64) -> Typed:
    return Typed(
        attribute,
        np.full(rows, np.nan, real) if attribute.kind == "real" else np.full(rows, MISSING_CODE, np.int8),
    )


def _conditions(
    offers: Source, order: np.ndarray, attributes: Sequence[Attribute], roles: Roles, notes: Notes
) -> Table:
    present = [each for each in attributes if _has(offers, each)]
    own = typed_as(offers, present, roles, "designs", notes).take(order)
    notes.add(*unfamiliar(present, own))
    columns = {each.name: Typed(each, own.columns[each.name]) for each in own.attributes}
    return table_of([columns.get(each.name) or _blank(each, own.rows) for each in attributes], own.rows)


def _people(
    offers: Source,
    person: np.ndarray,
    buyer_id: Sequence[str],
    attributes: Sequence[Attribute],
    roles: Roles,
    notes: Notes,
) -> tuple[Buyers, list[str]]:
    firsts, back = offers.at(first_rows(person))
    key, ids = mix(np.arange(len(back), dtype=np.uint64) + _STRANGERS), made_up_ids(back)
    if buyer_id:
        hashes, anonymous = hash_ids(firsts.read(buyer_id))
        key, keys = np.where(anonymous[back], key, hashes[back]), Keys.read(firsts.read(buyer_id))
        ids = np.array(keys.ids(), object)[keys.codes[back]].tolist()
    columns = []
    for attribute in attributes:
        if name := offers.find(attribute.name) or offers.find(attribute.column):
            source, rows = offers.at(filled_rows(person, offers.column(name).comparable))
            own = typed_as(source, [attribute], roles, "buyers", notes).take(rows)
            columns.append(Typed(own.attributes[0], own.columns[attribute.name]))
            notes.add(*unfamiliar([attribute], own))
        else:
            columns.append(_blank(attribute, len(back), np.float32))
    return Buyers.of(table_of(columns, len(back)), np.ones(len(back), np.float32), key), ids


def _frame(source: Any, table: Source) -> pl.DataFrame:
    """Return the user's table as it was given. The cells of a text file stay text."""
    if hasattr(source, "collect_schema"):
        return source.lazy().collect()
    if hasattr(source, "iloc"):
        is_indexed = any(name is not None and name not in source.columns for name in source.index.names)
        with suppress(pa.ArrowException, TypeError, ValueError):  # A column of mixed objects has no type.
            return pl.from_pandas(source.reset_index() if is_indexed else source)
    elif extension(path := split_sheet(Path(source))[0], READABLE) in PARQUET:
        return pl.read_parquet(path, glob=False)
    positions = table.parts[0].positions()
    arrays = table.parts[0].read(list(positions.values()))
    return pl.DataFrame(
        [pl.Series(name, simplified(each)) for name, each in zip(positions, arrays, strict=True)]
    )
