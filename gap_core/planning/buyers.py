"""Who buys it: the attributes that most set a design's buyers apart from the market."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from torch import Tensor

from gap_core.data.tables import BOOLEAN_LEVELS, Attribute
from gap_core.ingest.personal import is_personal
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.constants import CHANCE_ERRORS, FEWEST_PEOPLE, LEAST_DIFFERENCE, LEAST_LEVEL_SHARE


def buyer_profiles(fitted: FittedMarket, probabilities: Tensor, most: int = 5) -> list[list[dict[str, Any]]]:
    """For each column of `probabilities` [buyers, designs], list how its buyers differ the most from the market."""
    table, population = fitted.buyers.attributes, fitted.simulator.population
    weight, buyer = population.weight.double().cpu().numpy(), population.buyer.cpu().numpy()
    # With hidden tastes, one buyer may stand in the population several times, as several types.
    drawn, buyer = np.unique(buyer, return_inverse=True)
    weights = np.stack([np.bincount(buyer, weight * each) for each in (1, *probabilities.T.cpu().numpy())])
    # A few hundred respondents differ in something by chance.
    by_chance = CHANCE_ERRORS / fitted.buyers.people(fitted.facing) ** 0.5 if fitted.roles.tasks else 0
    least = max(LEAST_DIFFERENCE, by_chance)
    found: list[list[dict[str, Any]]] = [[] for _ in weights[1:]]
    for attribute in table.attributes:
        values = table.columns[attribute.name][fitted.facing[drawn]]
        compare = _compare_reals if attribute.kind == "real" else _compare_levels
        for traits, trait in zip(found, compare(attribute, values, weights), strict=False):
            if abs(trait["difference"]) >= least:
                traits.append({"attribute": attribute.name} | trait)

    @cache
    def describes_many(name: str, level: str | None) -> bool:
        attribute, values = table.attribute(name), table.columns[name][fitted.facing]
        has_it = values == values if level is None else values == attribute.levels.index(level)
        return fitted.buyers.people(fitted.facing[has_it]) >= FEWEST_PEOPLE and not is_personal(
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
        differences = (mix - market) / np.sqrt(market * (1 - market) + 1e-9) * (market >= LEAST_LEVEL_SHARE)
        code = 1 if attribute.levels == BOOLEAN_LEVELS else int(differences.argmax())
        figures = {"buyers": mix[code], "market": market[code], "difference": differences[code]}
        yield {"level": attribute.levels[code]} | {name: float(figure) for name, figure in figures.items()}
