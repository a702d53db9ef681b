"""Follows each design's appeal in each region through the periods, apart from its prices and conditions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gap_core.data.groups import group_parts
from gap_core.demand.constants import PSEUDO_PURCHASES
from gap_core.demand.history import constants
from gap_core.demand.history.offers import OfferData, by_period


class Drift(NamedTuple):
    """Of M offers."""

    steady_sales: np.ndarray  # what each would have sold if appeal never drifted
    usual_shares: np.ndarray  # at usual prices and conditions, by the sales up to and in its period
    shares: np.ndarray  # its actual share, drawn towards the expected one where purchases are few
    half_life: float


def follow(offers: OfferData, response: np.ndarray) -> Drift:
    """Smooth each spell's sales over what was expected of it, forgetting at the rate that forecasts best."""
    odds = _steady_odds(offers, np.exp(response))
    steady = _expected(offers, odds)
    prior = prior_purchases(offers.sales, steady)
    half_life, lasting = _best_memory(offers, odds, prior)
    followed = _ratios(offers, odds, prior, np.array([half_life, constants.HALF_LIVES[-1]]))
    odds = odds * np.concatenate([_faded(each[:, offers.spell[rows]], lasting)[0] for rows, each in followed])
    expected = _expected(offers, odds)
    return Drift(
        steady,
        group_parts(offers.choice_set, odds / np.exp(response)),
        group_parts(offers.choice_set, expected * (offers.sales + prior) / (expected + prior) + 1e-12),
        half_life,
    )


def prior_purchases(sales: np.ndarray, expected: np.ndarray) -> float:
    """Return the shape of the gamma by which sales stray beyond chance. It is one over their relative variance."""
    excess = (((sales - expected) ** 2 - sales) / expected.clip(1e-9))[expected > 0].sum()
    return float(np.clip(expected.sum() / max(excess, 1e-9), *constants.PRIOR_PURCHASES))


def _best_memory(offers: OfferData, odds: np.ndarray, prior: float) -> tuple[float, float]:
    """Return the half-life, and the part of a drift that lasts, that would have forecast the past best."""
    half_lives, parts = np.array(constants.HALF_LIVES), constants.LASTING_PARTS
    horizon, scores = (
        max(1, round(constants.HORIZON_PART * offers.period.max())),
        np.zeros((len(parts), len(half_lives))),
    )
    known = np.ones((len(half_lives), offers.spell.max() + 1))
    for period, (rows, ratios) in enumerate(_ratios(offers, odds, prior, half_lives)):
        for score, lasting in zip(scores, parts, strict=True):
            forecasts = _shares(
                offers.region[rows], odds[rows] * _faded(known[:, offers.spell[rows]], lasting)
            )
            score += np.log(forecasts) @ offers.sales[rows]
        known = ratios if period % horizon == 0 else known
    # Where the periods cannot tell, as with only one, nothing is forgotten.
    part, longest = np.unravel_index(scores[:, ::-1].argmax(), scores.shape)
    return float(half_lives[::-1][longest]), parts[part]


def _faded(ratios: np.ndarray, lasting: float) -> np.ndarray:
    """Draw each half-life's ratios back towards those of the last, which forgets nothing."""
    return ratios[-1] * (ratios / ratios[-1]) ** lasting


def _steady_odds(offers: OfferData, odds: np.ndarray) -> np.ndarray:
    """Multiply in a constant for each design, and then one for each spell, as far as regions differ beyond chance."""
    for groups in (offers.design, offers.spell):
        sold, factors = np.bincount(groups, offers.sales), np.ones(groups.max() + 1)
        prior = PSEUDO_PURCHASES
        if groups is offers.spell:
            prior = prior_purchases(sold, np.bincount(groups, _expected(offers, odds)))
        for _ in range(constants.CONSTANT_ROUNDS):
            expected = np.bincount(groups, _expected(offers, odds * factors[groups]))
            factors = (sold + prior) / (expected / factors + prior)
        odds = odds * factors[groups]
    return odds


def _expected(offers: OfferData, odds: np.ndarray) -> np.ndarray:
    return offers.set_sales * group_parts(offers.choice_set, odds)


def _shares(region: np.ndarray, odds: np.ndarray) -> np.ndarray:
    return np.stack([group_parts(region, each) for each in odds])


def _ratios(
    offers: OfferData, odds: np.ndarray, prior: float, half_lives: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield each period's rows, and then every spell's sales over its steady sales [half-lives, spells]."""
    sold, expected = np.zeros((2, len(half_lives), offers.spell.max() + 1))
    kept, ratios = 0.5 ** (1 / half_lives[:, None]), np.ones_like(sold)
    for rows in by_period(offers.period):
        spell = offers.spell[rows]
        shares = _shares(offers.region[rows], odds[rows] * ratios[:, spell])
        sold[:, spell] = kept * sold[:, spell] + offers.sales[rows]
        expected[:, spell] = kept * expected[:, spell] + offers.set_sales[rows] * shares / ratios[:, spell]
        ratios = (sold + prior) / (expected + prior)
        yield rows, ratios
