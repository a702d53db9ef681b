"""One line of a verdict: a tone, and plain words."""

from collections.abc import Iterable

from gap_core.evaluation.constants import LEAST_GAIN

Finding = dict[str, str]
_WORST_FIRST = ("bad", "warn", "good")


def finding(tone: str, *sentences: str) -> Finding:
    return {"tone": tone, "text": " ".join(filter(None, sentences))}


def needed_gain(error: float) -> float:
    """Return the least gain in log-loss that is neither noise nor trivial."""
    return max(LEAST_GAIN, 2 * error)


def worst_tone(findings: Iterable[Finding]) -> str:
    return min((each["tone"] for each in findings), key=_WORST_FIRST.index)


def launches_text(count: int) -> str:
    return f"{count:,} launch{'' if count == 1 else 'es'}"
