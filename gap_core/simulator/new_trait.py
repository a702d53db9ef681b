"""A lifelike market whose gap needs a trait that no design has, and simulated respondents to a survey of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gap_core.data.tables import BOOLEAN_LEVELS, Attribute, Table
from gap_core.encoding.levels import match_levels
from gap_core.simulator import engineering, tastes
from gap_core.simulator.cars import TRUTH_ROWS, cars_of
from gap_core.simulator.lifelike import FORMS, GRILLE, SEGMENTS, LifelikeMarket, simulate_lifelike_market

# On even seeds the trait is a new attribute, and on odd ones a new level of a category that nobody has cared about.
SOLAR_ROOF = Attribute("solar_roof", "binary", BOOLEAN_LEVELS)
ACTIVE_GRILLE = replace(GRILLE, levels=(*GRILLE.levels, "Active"))
# In utility: what its fans and the others make of it on average, and how much each person differs from that.
FANS_WORTH, OTHERS_WORTH, WORTH_SPREAD = 2.5, -1.0, 0.5
# The part of the buyers who are fans, in the three segments where they gather, and elsewhere.
FANS_NEARBY, FANS_ELSEWHERE = 0.6, 0.1
# In logs: how much more or less sharply a market's people choose in a survey than in a shop.
SURVEY_SCALE_SPREAD = 0.15


@dataclass(frozen=True)
class NewTraitMarket:
    lifelike: LifelikeMarket
    trait: Attribute  # Its last level is the new one.
    worth: np.ndarray  # [N]: the trait's, to each buyer
    survey_scale: float

    @property
    def level(self) -> dict[str, str]:
        """The trait, as a planner would name it to `survey`."""
        return {self.trait.name: self.trait.levels[-1]}

    def has_trait(self, designs: Table) -> np.ndarray:
        if self.trait.name not in designs.columns:
            return np.zeros(designs.rows, bool)
        return match_levels(designs, self.trait) == len(self.trait.levels) - 1

    def with_trait(self, designs: Table) -> Table:
        attributes = {each.name: each for each in designs.attributes} | {self.trait.name: self.trait}
        column = np.full(designs.rows, len(self.trait.levels) - 1)
        return Table(tuple(attributes.values()), {**designs.columns, self.trait.name: column}, designs.rows)

    def true_shares(self, designs: Table) -> np.ndarray:
        """Return each new design's share if it entered the market alone, with average luck."""
        lifelike, rows = self.lifelike, slice(TRUTH_ROWS)
        existing = lifelike.tastes.utilities(cars_of(lifelike.market.designs), rows) + lifelike.luck
        own = lifelike.tastes.utilities(cars_of(designs), rows) + self.worth[rows, None] * self.has_trait(
            designs
        )
        return tastes.expit(np.maximum(own - np.logaddexp.reduce(existing, 1, keepdims=True), -60)).mean(0)

    def picks(
        self, shown: Mapping[str, Sequence[Any]], respondents: int, alternatives: int, seed: int = 0
    ) -> np.ndarray:
        """Return bool [offers], for a survey's columns, whose rows are in order of respondent and task.

        Respondents are buyers drawn at random. They judge a price against what the attributes shown are worth.
        """
        offers = self._typed(shown)
        rng, cars = np.random.default_rng(seed), self._as_imagined(offers)
        has_trait, felt = self.has_trait(offers), np.empty(offers.rows)
        buyers = rng.choice(len(self.worth), respondents, replace=False)
        for buyer, rows in zip(buyers, np.split(np.arange(offers.rows), respondents), strict=True):
            own = self.lifelike.tastes.utilities(
                {name: each[rows] for name, each in cars.items()}, slice(buyer, buyer + 1)
            )
            felt[rows] = own[0] + self.worth[buyer] * has_trait[rows]
        felt = (self.survey_scale * felt + rng.gumbel(size=offers.rows)).reshape(-1, alternatives)
        return (felt == felt.max(1, keepdims=True)).ravel()

    def _typed(self, shown: Mapping[str, Sequence[Any]]) -> Table:
        attributes = {
            each.name: each
            for each in (*self.lifelike.market.designs.attributes, self.trait)
            if each.name in shown
        }
        columns = {
            name: np.array(shown[name], float)
            if each.kind == "real"
            else np.array(
                [cell if isinstance(cell, bool) else each.levels.index(cell) for cell in shown[name]], int
            )
            for name, each in attributes.items()
        }
        return Table(tuple(attributes.values()), columns, len(shown["task"]))

    def _as_imagined(self, offers: Table) -> engineering.Cars:
        """Fill in what is not shown from the existing design that is most like the rest."""
        designs = self.lifelike.market.designs
        reals = [each.name for each in offers.attributes if each.kind == "real" and each.name != "price"]
        ours, theirs = (
            np.log(np.column_stack([table.columns[name] for name in reals])) for table in (offers, designs)
        )
        ours, theirs = ours / theirs.std(0), theirs / theirs.std(0)
        nearest = designs.take(((theirs**2).sum(1) - 2 * ours @ theirs.T).argmin(1))
        attributes = {each.name: each for each in (*nearest.attributes, *offers.attributes)}
        return cars_of(Table(tuple(attributes.values()), {**nearest.columns, **offers.columns}, offers.rows))


def simulate_new_trait_market(seed: int = 0, *, rows: int = 30_000, designs: int = 168) -> NewTraitMarket:
    """Draw a market in which every segment is served. The seeds take the three forms of taste in turn."""
    lifelike = simulate_lifelike_market(FORMS[seed % len(FORMS)], seed, gap=None, rows=rows, designs=designs)
    rng, wants = np.random.default_rng([seed, len(FORMS)]), lifelike.tastes
    apart = np.linalg.norm(wants.centres - wants.centres[rng.integers(SEGMENTS)], axis=1)
    is_fan = rng.random(rows) < np.where(
        np.isin(wants.segment, apart.argsort()[:3]), FANS_NEARBY, FANS_ELSEWHERE
    )
    worth = np.where(is_fan, FANS_WORTH, OTHERS_WORTH) + WORTH_SPREAD * rng.normal(size=rows)
    scale = float(np.exp(SURVEY_SCALE_SPREAD * rng.normal()))
    return NewTraitMarket(lifelike, ACTIVE_GRILLE if seed % 2 else SOLAR_ROOF, worth, scale)
