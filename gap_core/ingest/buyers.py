"""The buyers' side of the purchases: who each buyer is, and the attributes that may describe them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from gap_core.data.tables import Table
from gap_core.errors import InputError
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.column import Column
from gap_core.ingest.copies import RowHasher
from gap_core.ingest.keys import hash_ids
from gap_core.ingest.kinds import Typed, named_as_place, type_attributes
from gap_core.ingest.leaks import LeakFinder, Tie, is_suspect
from gap_core.ingest.notes import BOOKKEEPING, PERSONAL, Notes
from gap_core.ingest.personal import find_buyer_id, is_personal, named_as_personal
from gap_core.ingest.source import PREVIEW_ROWS, Source
from gap_core.io.text import counted, fold, spoken
from gap_core.storage.market import StoredColumns

Store = StoredColumns | dict[str, np.ndarray]
_MOST_PREVIEWED = 40
_SURVEY_TOOL_MARKS = ("response id", "collector id")
_SURVEY_RECORDS = re.compile(
    "(start|end|recorded) date|status|progress|duration|finished|distribution channel|collector id"
)


def guess_buyer_id(purchases: Source, names: Sequence[str], design_key: Sequence[str]) -> str | None:
    likeliest = sorted(names, key=lambda name: not named_as_personal(name))[:_MOST_PREVIEWED]
    designs = purchases.preview(list(filter(None, map(purchases.find, design_key))))
    return find_buyer_id(purchases.preview(likeliest), list(designs.values()))


def read_weights(source: Source, name: str | None) -> np.ndarray:
    if not name:
        return np.ones(source.rows, np.float32)
    column = source.column(name)
    weight = column.numbers().astype(np.float32)
    column.refuse_any(weight < 0, "is a negative weight. Give 0 or more.")
    column.refuse_any(np.isnan(weight), "is no weight. Give one, or 0 for a row that should not count.")
    if not weight.any():
        raise InputError(f"{source.label}, column '{column.name}': every weight is 0. Give some above 0.")
    return weight


@dataclass(frozen=True)
class BuyerColumns:
    purchases: Source
    roles: Assignment
    id_columns: list[str]
    keys: np.ndarray  # the hash of each row's id
    anonymous: np.ndarray  # the rows that have none

    @classmethod
    def identify(cls, purchases: Source, roles: Assignment, notes: Notes) -> BuyerColumns:
        id_columns = roles.buyer_id
        unvouched = [name for name in roles.buyer_attributes if fold(name) not in roles.keep]
        if not id_columns and (found := guess_buyer_id(purchases, unvouched, roles.purchase_key)):
            id_columns = [found]
            notes.add(
                f"Rows with the same '{found}' were taken as one buyer's. Name `buyer_id` to change that."
            )
        if not id_columns:
            return cls(
                purchases, roles, [], np.zeros(purchases.rows, np.uint64), np.ones(purchases.rows, bool)
            )
        keys, anonymous = hash_ids(purchases.read(id_columns))
        if anonymous.any():
            notes.add(
                f"Counted as separate buyers for lack of an id: {counted(int(anonymous.sum()), 'row')}."
            )
        return cls(purchases, roles, id_columns, keys, anonymous)

    @cached_property
    def _count(self) -> int:
        return len(np.unique(self.keys[~self.anonymous])) + int(self.anonymous.sum())

    @cached_property
    def _is_survey_export(self) -> bool:
        return any(spoken(name) in _SURVEY_TOOL_MARKS for name in self.purchases.names)

    def type_column(self, column: Column) -> list[Typed]:
        """Type one of the buyers' columns.

        One that singles buyers out is let in only by `keep`, not by a declared type.
        """
        name, declared = column.name, self.roles.types.get(fold(column.name))
        if fold(name) in self.roles.keep:
            return type_attributes(column, declared)
        if name in self.id_columns or (
            named_as_personal(name) and is_personal(name, column.head(10 * PREVIEW_ROWS).texts.spellings)
        ):
            return [Typed.aside(name, PERSONAL)]
        if not declared and self._is_survey_export and _SURVEY_RECORDS.fullmatch(spoken(name)):
            return [Typed.aside(name, BOOKKEEPING)]
        found = type_attributes(column, declared)
        # The answers of a list end up in attributes' names, as levels do in their values.
        labels = [each.attribute.option for each in found if each.attribute.listed_in] or found[
            0
        ].attribute.levels
        one_each = self.id_columns and len(labels) >= 10 and len(labels) > 0.8 * self._count
        if not found[0].set_aside and (is_personal(name, labels) or (one_each and not named_as_place(name))):
            return [Typed.aside(name, PERSONAL)]
        return found

    def attributes(
        self, finder: LeakFinder, hasher: RowHasher, store: Store, notes: Notes, region: Typed | None = None
    ) -> Table:
        """Type the buyers' columns. Each goes to `store` as soon as it is typed, and so does their `region`."""
        roles = self.roles

        def examine(column: Column) -> list[tuple[Typed, Tie | None]]:
            examined = []
            for typed in self.type_column(column):
                if typed.attribute.kind == "real":
                    typed = replace(typed, values=typed.values.astype(np.float32, copy=False))
                trusted = typed.set_aside or fold(column.name) in roles.keep
                examined.append((typed, None if trusted else finder.measure(typed.attribute, typed.values)))
            return examined

        attributes, ties = [], []
        given: list[tuple[Typed, Tie | None]] = [(region, None)] if region else []
        for examined in chain([given], self.purchases.each(roles.buyer_attributes, examine)):
            for typed, tie in examined:
                if attribute := typed.admitted(notes, "purchases", roles.subjective):
                    attributes.append(attribute)
                    store[attribute.name] = typed.values
                    hasher.add(attribute, typed.values)
                    ties += [tie] if tie else []
        notes.leaks = finder.leaks(ties)
        notes.suspects = [tie.name for tie in ties if is_suspect(tie) and tie.name not in notes.leaks]
        for leak in (each for each in attributes if each.name in notes.leaks):
            hasher.add(leak, store[leak.name], undo=True)
        kept = tuple(each for each in attributes if each.name not in notes.leaks)
        if isinstance(store, dict):
            store = {each.name: store[each.name] for each in kept}
        return Table(kept, store, self.purchases.rows)
