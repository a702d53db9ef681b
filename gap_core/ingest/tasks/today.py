"""A table of today's designs beside the tasks. Both are typed as one, so that their levels and units agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gap_core.data.choices import NO_DESIGN
from gap_core.data.constants import USUAL_PRICE_PART
from gap_core.data.designs import Designs
from gap_core.data.groups import group_means
from gap_core.data.restating import as_round_as
from gap_core.data.tables import MISSING_CODE
from gap_core.data.tasks import Tasks
from gap_core.errors import InputError, suggestion
from gap_core.ingest.attributes import as_floats
from gap_core.ingest.column import Column
from gap_core.ingest.designs import Catalogue
from gap_core.ingest.keys import Keys
from gap_core.ingest.kinds import Typed
from gap_core.ingest.notes import Notes
from gap_core.ingest.source import Source
from gap_core.ingest.tasks.answers import Answers
from gap_core.ingest.tasks.assignment import TaskAssignment
from gap_core.ingest.tasks.shown import at_rows, read_costs, table_of, type_shown
from gap_core.io.text import fold, listed


@dataclass(frozen=True)
class Today:
    catalogue: Catalogue
    roles: TaskAssignment
    design: np.ndarray  # [M]: each offer's, or `NO_DESIGN`
    lent: list[str]  # the columns that describe the offers too, since the choices lack them
    columns: dict[str, Typed]  # those typed so far, with a value for each design

    @classmethod
    def read(
        cls, source: Source, answers: Answers, shown: Sequence[str], roles: TaskAssignment, notes: Notes
    ) -> Today:
        """`shown` names the columns of the choices that describe the alternatives."""
        catalogue = Catalogue.read(source, roles, False, notes, least=1)
        design = np.full(len(answers.task), NO_DESIGN, np.int32)
        if roles.purchase_key:
            columns = answers.source.read(roles.purchase_key)
            offered = Keys.read(columns)
            found = catalogue.keys.find(offered.values)[offered.codes]
            design = found[answers.order]
            if found.min() < 0 and set(shown) <= {roles.price, *roles.purchase_key}:
                row = int(found.argmin())
                hint = suggestion(offered.ids()[offered.codes[row]], catalogue.keys.ids())
                columns[0].refuse(
                    row, f"is not in {source.label}. {hint}", "Correct the id, or add the design."
                )
        taken = {*roles.ignore, *map(fold, filter(None, [*roles.design_key, roles.cost]))} - roles.of_designs
        others = [name for name in source.names if fold(name) not in taken and not answers.source.find(name)]
        if design.min() < 0 and others:
            notes.add(f"Left out of the designs, since the tasks did not show them: {listed(others, 20)}.")
        return cls(catalogue, roles, design, others if design.min() >= 0 else [], {})

    def typed_with(self, column: Column) -> Iterator[Typed]:
        """Type a column of the choices together with the designs' own, if they have it. Its rows come first."""
        source = self.catalogue.source
        if not (name := source.find(column.name)):
            yield from type_shown(column, self.roles)
            return
        own = source.column(name)
        for typed in type_shown(column.followed_by(own), self.roles):
            if not typed.set_aside:
                self._keep(own, replace(typed, values=typed.values[-source.rows :]))
            yield typed

    def looked_up(self) -> Iterator[Typed]:
        """Type the columns that the offers take from their designs."""
        for column in self.catalogue.source.read(self.lent):
            for typed in type_shown(column, self.roles):
                yield typed if typed.set_aside else at_rows(self._keep(column, typed), self.design)

    def _keep(self, column: Column, typed: Typed) -> Typed:
        values = self.catalogue.per_design(column, as_floats(typed), "mode")
        if typed.attribute.kind != "real":
            values = np.nan_to_num(values, nan=MISSING_CODE).astype(typed.values.dtype)
        self.columns[typed.attribute.name] = replace(typed, values=values)
        return self.columns[typed.attribute.name]

    def costs(self) -> np.ndarray:
        source = self.catalogue.source
        if not (name := self.roles.cost and source.find(self.roles.cost)):
            return np.full(len(self.catalogue.keys.values), np.nan)
        return self.catalogue.per_design(source.column(name), read_costs(source.column(name)), "mode")

    def designs(self, tasks: Tasks) -> Designs:
        """Return today's market. A price or a cost that it does not state is the usual one in the tasks."""
        ids, columns = self.catalogue.keys.ids(), []
        for attribute in tasks.shown.attributes:
            values = self.columns[attribute.name].values if attribute.name in self.columns else None
            if attribute.name == self.roles.price and self.design.max() >= 0:
                stated = np.full(len(ids), np.nan) if values is None else values
                values = _or_usual(stated, tasks.shown.columns[attribute.name], tasks)
            if values is None:
                source = self.catalogue.source
                absent = [each.column for each in tasks.shown.attributes if not source.find(each.column)]
                raise InputError(
                    f"{source.label} lacks {listed(dict.fromkeys(absent), 20)}, which the tasks showed. Add a column "
                    "for each, with the values of today's designs."
                )
            columns.append(Typed(attribute, values))
        return Designs.of(table_of(columns, len(ids)), ids, cost=_or_usual(self.costs(), tasks.cost, tasks))


def _or_usual(stated: np.ndarray, offered: np.ndarray, tasks: Tasks) -> np.ndarray:
    """Fill each blank with its design's average in the last part of people's trips, or else in all."""
    known = (tasks.design != NO_DESIGN) & ~np.isnan(offered)
    lately = (tasks.later / tasks.counts[tasks.buyer])[tasks.task] <= USUAL_PRICE_PART
    for rows in (known & lately, known):
        if rows.any():
            usual = group_means(tasks.design[rows], offered[rows], count=len(stated))
            stated = np.where(np.isnan(stated), as_round_as(usual, offered[rows]), stated)
    return stated
