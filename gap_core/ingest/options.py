"""Answers to "tick all that apply": a list in one cell, or a column for each box that is blank unless ticked."""

import re
from collections import Counter

import numpy as np

from gap_core.data.tables import BOOLEAN_LEVELS, MISSING_CODE, Attribute
from gap_core.ingest.column import Column, recode
from gap_core.io.text import BLANKS, TRUTHS, clean, fold

MOST_OPTIONS = 50
_FEWEST_MENTIONS = 3  # an answer that is rarer was written in by hand
_MOST_LISTS = 100_000
TICKS = frozenset(["x", "✓", "✔", "checked", "ticked", "selected"])
_SEPARATOR = re.compile(r"[,;|](?![^(]*\))")  # but not inside brackets


def _answers(text: str) -> list[str]:
    return list(filter(None, map(clean, _SEPARATOR.split(text))))


def tick_box(column: Column) -> Attribute | None:
    """Return the column as a yes or no, if all that it ever holds is a tick or the end of its own name."""
    filled = set(column.texts.keys) - BLANKS
    if len(filled) != 1:
        return None
    key = filled.pop()
    is_box = key in TICKS or f" {fold(column.name)}".endswith(f" {key}")
    return Attribute(column.name, "binary", BOOLEAN_LEVELS, option=key) if is_box else None


def listed_options(column: Column) -> list[Attribute]:
    """Return a yes or no for each option, if the cells list a few options in many combinations."""
    texts = column.texts
    if len(texts.keys) > _MOST_LISTS or not any(map(_SEPARATOR.search, texts.keys)):
        return []
    mentions, spellings, lists = Counter[str](), dict[str, str](), set()
    for key, text, count in zip(texts.keys, texts.spellings, texts.counts.tolist(), strict=True):
        if key not in BLANKS:
            answers = {fold(answer): answer for answer in _answers(text)}
            mentions.update(dict.fromkeys(answers, count))
            spellings = answers | spellings if answers.keys() - spellings.keys() else spellings
            lists.add(frozenset(answers))
    options = sorted(key for key, count in mentions.items() if count >= _FEWEST_MENTIONS)
    covered = sum(mentions[key] for key in options) >= 0.9 * mentions.total()
    # 'Portland, Oregon' is one label: its parts do not turn up in other combinations.
    combined = len({each for each in lists if each <= set(options)}) > len(options)
    if not (covered and combined and 2 <= len(options) <= MOST_OPTIONS):
        return []
    return [
        Attribute(
            f"{column.name}: {spellings[key]}", "binary", BOOLEAN_LEVELS, option=key, listed_in=column.name
        )
        for key in options
    ]


def read_option(column: Column, attribute: Attribute) -> np.ndarray:
    """Return codes into `BOOLEAN_LEVELS`. An empty box is a no, but an empty list is no answer."""
    keys = column.texts.keys
    if attribute.listed_in:
        codes = [
            MISSING_CODE if key in BLANKS else attribute.option in map(fold, _answers(key)) for key in keys
        ]
        return recode(column.texts.codes, list(map(int, codes)))
    meanings = dict.fromkeys(BLANKS, False) | TRUTHS | dict.fromkeys([attribute.option, *TICKS], True)
    unclear = np.array([key not in meanings for key in keys])
    column.refuse_any(
        unclear[column.texts.codes], "is neither yes nor no. Write one of them, or empty the cell."
    )
    return recode(column.texts.codes, [int(meanings[key]) for key in keys])
