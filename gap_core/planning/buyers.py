"""Who buys it: the attributes that most set a design's buyers apart from the market."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from gap_core.ingest.personal import is_personal
from gap_core.schema import BOOLEAN_LEVELS, Attribute
from gap_core.search.arena import Arena

_LEAST_DIFFERENCE = 0.03  # standard deviations
_LEAST_LEVEL_SHARE = 0.01
_FEWEST_PEOPLE = 10  # behind a trait that is reported


def buyer_profiles(arena: Arena, probabilities: np.ndarray, most: int = 5) -> list[list[dict[str, Any]]]:
    """For each column of `probabilities` [buyers, designs], the largest standardized differences from the market."""
    weight = arena.panel.weight[arena.rows].astype(np.float64)
    weights = np.vstack([weight, probabilities.T * weight])
    found: list[list[dict[str, Any]]] = [[] for _ in weights[1:]]
    for attribute in arena.panel.buyers.attributes:
        values = arena.panel.buyers.columns[attribute.name][arena.rows]
        compare = _compare_reals if attribute.kind == "real" else _compare_levels
        for traits, trait in zip(found, compare(attribute, values, weights), strict=False):
            if abs(trait["difference"]) >= _LEAST_DIFFERENCE:
                traits.append({"attribute": attribute.name} | trait)

    @cache
    def describes_many(name: str, level: str | None) -> bool:
        attribute, values = arena.panel.buyers.attribute(name), arena.panel.buyers.columns[name][arena.rows]
        has_it = values == values if level is None else values == attribute.levels.index(level)
        return arena.panel.people(arena.rows[has_it]) >= _FEWEST_PEOPLE and not is_personal(
            name, attribute.levels
        )

    ranked = (sorted(traits, key=lambda trait: -abs(trait["difference"])) for traits in found)
    return [
        list(islice((each for each in traits if describes_many(each["attribute"], each["level"])), most))
        for traits in ranked
    ]


def _compare_reals(attribute: Attribute, values: np.ndarray, weights: np.ndarray) -> Iterator[dict[str, Any]]:
    known = ~np.isnan(values)
    if not known.any() or not (deviation := float(values[known].std())):
        return
    market, *means = (weights @ np.where(known, values, 0) / (weights @ known)).tolist()
    # An attribute that few buyers have says little about them all.
    reach = float(known.mean()) ** 0.5
    for mean in means:
        yield {
            "level": None,
            "buyers": mean,
            "market": market,
            "difference": reach * (mean - market) / deviation,
        }


def _compare_levels(attribute: Attribute, codes: np.ndarray, weights: np.ndarray) -> Iterator[dict[str, Any]]:
    bins, size = codes.astype(np.intp) + 1, len(attribute.levels) + 1
    market, *mixes = (np.bincount(bins, weight, size)[1:] / weight.sum() for weight in weights)
    for mix in mixes if attribute.levels else ():
        differences = (mix - market) / np.sqrt(market * (1 - market) + 1e-9) * (market >= _LEAST_LEVEL_SHARE)
        code = 1 if attribute.levels == BOOLEAN_LEVELS else int(differences.argmax())
        figures = {"buyers": mix[code], "market": market[code], "difference": differences[code]}
        yield {"level": attribute.levels[code]} | {name: float(figure) for name, figure in figures.items()}
