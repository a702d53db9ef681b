"""The errors that designgap raises on purpose. Their messages are written for users."""

from collections.abc import Iterable
from difflib import get_close_matches


class DesignGapError(Exception):
    """A failure that its message explains, so that no traceback is needed."""


class InputError(DesignGapError):
    """Bad input. The message names the file, the column or row, and the cure."""


class FitError(DesignGapError):
    """Training broke down numerically."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest known name, or lists a few where none is close."""
    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}."
