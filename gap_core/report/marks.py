"""The arithmetic behind the bars, tints and badges of the report's tables. Any figure may be None."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from gap_core.evaluation.summary import figures_of, has_too_few
from gap_core.evaluation.verdict import needed_gain

_FULL_TINT = math.log(2)  # a share that doubles or halves
_MOST_LEVELS, _LEADING_ATTRIBUTES = 12, 3


def largest(values: Iterable[float | None]) -> float:
    return max((value for value in values if value is not None), default=0.0)


def along(value: float | None, whole: float | None) -> float:
    """Return how far along a bar of length `whole` the value lies, in percent."""
    return round(100 * min(max(value / whole, 0), 1), 1) if value and whole else 0.0


def scaled(total: float | None, part: float | None, whole: float | None) -> float | None:
    return None if total is None or part is None or not whole else total * part / whole


def remainder(whole: float | None, parts: Sequence[float | None]) -> float | None:
    """Return what the listed parts leave over, or None where that is only rounding."""
    if whole is None or None in parts:
        return None
    left = whole - sum(filter(None, parts))
    return left if left > 0.001 * whole else None


def tint(share: float | None, own: float | None) -> float:
    """Return a tint from -1, for half the gap's own share or less, to 1, for twice or more."""
    return round(min(max(math.log(share / own) / _FULL_TINT, -1), 1), 2) if share and own else 0.0


@dataclass(frozen=True)
class WorthScale:
    """One axis for every attribute's part-worths, so that their ranges can be compared by eye."""

    low: float
    high: float

    @classmethod
    def of(cls, attributes: Iterable[Mapping[str, Any]]) -> Self:
        levels = [level for each in attributes for level in each["levels"]]
        ends = [0, *(level[end] or 0 for level in levels for end in ("low", "high"))]
        return cls(min(ends), max(ends))

    def place(self, worth: float | None) -> float:
        return along((worth or 0) - self.low, self.high - self.low)


def holds_zero(low: float | None, high: float | None) -> bool:
    return low is None or high is None or low <= 0 <= high


def telling_levels(levels: Sequence[Mapping[str, Any]]) -> Sequence[Mapping[str, Any]]:
    """Return the levels in their own order, or of too many, the most and the least liked."""
    if len(levels) <= _MOST_LEVELS:
        return levels
    ranked = sorted(levels, key=lambda level: -(level["worth"] or 0))
    return ranked[: _MOST_LEVELS // 2] + ranked[-_MOST_LEVELS // 2 :]


def leading(importance: Mapping[str, float | None]) -> list[tuple[str, float | None]]:
    return sorted(importance.items(), key=lambda item: -(item[1] or 0))[:_LEADING_ATTRIBUTES]


def gain_tone(baseline: Mapping[str, Any]) -> str:
    """Return whether the model's log-loss clearly beats this baseline's, by the verdict's own rule."""
    gain, error = baseline["gain"], baseline["gain_error"]
    if gain is None or error is None or abs(gain) < needed_gain(error):
        return "warn"
    return "good" if gain > 0 else "bad"


def lower_tone(ours: float | None, theirs: float | None) -> str:
    """Compare two figures of which less is better. Within 1% is a draw."""
    if ours is None or theirs is None or math.isclose(ours, theirs, rel_tol=0.01):
        return "warn"
    return "good" if ours < theirs else "bad"


def factor_tone(ours: float | None, guess: float | None) -> str:
    """Compare the shares' error with the plain guess's. As in the verdict, any loss is a failure."""
    return "bad" if ours and guess and ours > guess else lower_tone(ours, guess)


def shares_tone(shares: Mapping[str, Any]) -> str:
    if has_too_few(figures_of({"backtest": {"shares": shares}})):
        return "warn"
    return factor_tone(shares["median_factor"], shares["ordinary_median_factor"])


def summary_tone(name: str, figures: Mapping[str, Mapping[str, Any]]) -> str | None:
    """Return how a mean across splits compares with its baseline, or None where that cannot be said."""
    figure = figures[name]
    if name.startswith("gain_over_"):
        tone = gain_tone({"gain": figure["mean"], "gain_error": (figure["sd"] or 0) / figure["n"] ** 0.5})
        return None if tone == "good" and figure["sd"] is None else tone  # one split gives no spread
    if name.endswith("_people_gain"):
        return gain_tone({"gain": figure["mean"], "gain_error": figures[f"{name}_error"]["mean"]})
    if name == "k_means_nearest_ratio" and "nearest_ratio" in figures:
        return lower_tone(figures["nearest_ratio"]["mean"], figure["mean"])
    if name in ("msqe_ratio", "nearest_ratio"):
        return lower_tone(figure["mean"], 1)
    if name == "median_factor" and "ordinary_median_factor" in figures:
        return factor_tone(figure["mean"], figures["ordinary_median_factor"]["mean"])
    return None
