"""The choice sets of a history, one for each period and region, and the designs on offer in each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gap_core.data.choices import Choices
from gap_core.data.tables import Attribute
from gap_core.ingest.assignment import Assignment
from gap_core.ingest.column import Column, recode
from gap_core.ingest.designs import Catalogue
from gap_core.ingest.kinds import Typed, label_blanks
from gap_core.ingest.notes import Notes
from gap_core.ingest.periods import show_period
from gap_core.ingest.source import Source
from gap_core.io.limits import MAX_DESIGNS, MAX_OFFERS, MAX_PERIODS, MAX_REGIONS, require_at_most
from gap_core.io.text import listed


def region_labels(column: Column) -> tuple[np.ndarray, list[str]]:
    codes, labels = column.labels(label_blanks(column))
    column.refuse_any(codes < 0, "is no region. Fill it in, or delete the row.")
    return codes.astype(np.int32), labels


def read_regions(purchases: Source, roles: Assignment) -> tuple[np.ndarray, list[str]]:
    """Return each row's region, and the regions' names."""
    if not roles.region:
        return np.zeros(purchases.rows, np.int32), [""]
    codes, labels = region_labels(purchases.column(roles.region))
    cure = "Use a coarser `region`, such as the chain or the state."
    require_at_most(len(labels), MAX_REGIONS, "regions", purchases.label, cure)
    return codes, labels


def check_offers(count: int, where: str) -> None:
    cure = "Use longer periods, larger regions or a coarser `design_id`."
    require_at_most(count, MAX_OFFERS, "offers of a design in a period and region", where, cure)


@dataclass(frozen=True)
class ChoiceSets:
    period: np.ndarray  # [S], in order of period, then region
    region: np.ndarray  # [S]
    regions: list[str]
    is_date: bool
    of_row: np.ndarray  # the set of each row of the purchases

    @classmethod
    def read(cls, purchases: Source, period: np.ndarray, is_date: bool, roles: Assignment) -> Self:
        region, regions = read_regions(purchases, roles)
        periods, place = np.unique(period, return_inverse=True)
        require_at_most(len(periods), MAX_PERIODS, "periods", purchases.label, "Use a coarser `period`.")
        pairs, of_row = np.unique(place * len(regions) + region, return_inverse=True)
        return cls(
            periods[pairs // len(regions)], (pairs % len(regions)).astype(np.int32), regions, is_date, of_row
        )

    def attribute(self, name: str) -> Typed:
        """Return each row's region, as an attribute of its buyer."""
        codes = recode(self.region[self.of_row], range(len(self.regions)))
        return Typed(Attribute(name, "categorical", tuple(self.regions)), codes)

    def in_words(self, choice_set: int, roles: Assignment) -> str:
        period = show_period(self.period[choice_set], self.is_date)
        parts = [f"{roles.period} {period}"] if roles.period else []
        parts += [f"{roles.region} '{self.regions[self.region[choice_set]]}'"] if roles.region else []
        return ", ".join(parts) or "this market"


@dataclass(frozen=True)
class Lineups:
    sets: ChoiceSets
    choice_set: np.ndarray  # int32 [M], in order of set, then design
    design: np.ndarray  # int32 [M]
    taken: np.ndarray  # the offer of each row of the purchases

    @classmethod
    def of(cls, sets: ChoiceSets, choice: np.ndarray, *others: np.ndarray) -> Self:
        """Offer what each row bought, and the `others`, which are codes from `offer_codes`."""
        codes, places = np.unique(
            np.concatenate([offer_codes(sets.of_row, choice), *others]), return_inverse=True
        )
        choice_set, design = (each.astype(np.int32) for each in np.divmod(codes, MAX_DESIGNS))
        return cls(sets, choice_set, design, places[: len(choice)])

    def offers(self, designs: np.ndarray) -> np.ndarray:
        """Return whether each row's set offers the design that is given for that row."""
        return np.isin(offer_codes(self.sets.of_row, designs), offer_codes(self.choice_set, self.design))

    def choices(self, offers: np.ndarray, count: np.ndarray) -> Choices:
        """Return the purchases of one buyer for each of these offers."""
        choice_set, rank = self.choice_set[offers], np.broadcast_to(np.int8(1), len(offers))
        buyer = np.arange(len(offers), dtype=np.int32)
        return Choices(buyer, choice_set, self.design[offers], count, rank, self.sets.period[choice_set])


def offer_codes(choice_set: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Return a number for each pair, which sorts by set and then by design."""
    return choice_set.astype(np.int64) * MAX_DESIGNS + design


def only_offered(
    catalogue: Catalogue, lineups: Lineups, roles: Assignment, notes: Notes
) -> tuple[Catalogue, Lineups]:
    """Leave out the designs of a list that no set offers."""
    offered = np.bincount(lineups.design, minlength=len(catalogue.keys.values)) > 0
    if offered.all():
        return catalogue, lineups
    absent = np.array(catalogue.keys.ids())[~offered]
    notes.add(f"Left out for being on offer in no period or region with sales: {listed(absent)}.")
    catalogue.source.keep_rows(offered[catalogue.keys.codes])
    design = (offered.cumsum(dtype=np.int32) - 1)[lineups.design]
    return Catalogue.read(catalogue.source, roles, False, notes), replace(lineups, design=design)
