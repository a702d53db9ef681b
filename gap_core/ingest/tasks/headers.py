"""Headers that join an attribute to an alternative: price1, price.dannon, A_price, 'Price (option B)'."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from gap_core.ingest.tasks.names import bare
from gap_core.io.text import fold, spoken

_BOUNDARY = re.compile(r"[\s_.:,()\[\]/#-]+|(?<=[^\W\d_])(?=\d)|(?<=\d)(?=[^\W\d_])|(?<=[a-z])(?=[A-Z])")
_EDGES = " _.:,/#-"
_MONEY = re.compile(r"(\w+ )?(price|cost|co|fare|fee)")


@dataclass(frozen=True, eq=False)
class Alternative:
    label: str
    number: int
    is_numbered: bool  # Its label is only a number or a letter.
    columns: Mapping[str, str]  # the header of each of its attributes


def find_alternatives(headers: Sequence[str], answers: Sequence[str]) -> list[Alternative]:
    """Return the alternatives that these headers describe. `answers` are the values that name a pick."""
    found: dict[str, dict[str, str]] = {}  # each header, by its label's key and its attribute's
    labels, stems = dict[str, str](), dict[str, str]()
    for header in headers:
        # 'Price (option B)' is the price of B, and not its 'Price (option'.
        splits = {
            bare(label): (stem, label)
            for stem, label in sorted(_splits(header), key=lambda each: -len(each[0]))
        }
        for key, (stem, label) in splits.items():
            found.setdefault(key, {})[fold(stem)] = header
            labels.setdefault(key, label)
            stems.setdefault(fold(stem), stem)
    family = _family(found, set(map(bare, answers)))
    if are_numbered := all(map(str.isdecimal, family)):
        family.sort(key=int)
    # The answers to questions q1 to q9 belong to no alternative.
    serial = {
        stem for key in found if are_numbered and key.isdecimal() and key not in family for stem in found[key]
    }
    serial = serial if _common(found, family) - serial else set()
    return [
        Alternative(
            labels[key],
            int(key) if are_numbered else place + 1,
            are_numbered,
            {stems[stem]: header for stem, header in found[key].items() if stem not in serial},
        )
        for place, key in enumerate(family)
    ]


def _splits(header: str) -> Iterator[tuple[str, str]]:
    """List the ways to part a header into an attribute and a label."""
    for match in _BOUNDARY.finditer(header):
        before, after = header[: match.start()], header[match.end() :]
        closing = ")" * (before.count("(") > before.count(")") and ")" in match[0])
        before, after = (before + closing).strip(_EDGES), after.strip(_EDGES)
        if before and after:
            yield before, after.rstrip(")]")
            yield after, before.lstrip("([").rstrip(")")


def _common(found: Mapping[str, Mapping[str, str]], keys: Sequence[str]) -> set[str]:
    """Return the attributes that at least two of these labels have."""
    return {stem for stem, count in Counter(stem for key in keys for stem in found[key]).items() if count > 1}


def _family(found: Mapping[str, Mapping[str, str]], answers: set[str]) -> list[str]:
    """Return the keys of the labels that are alternatives, in the order of their columns."""
    numbered = [key for key in found if key.isdecimal()]
    priced = [
        key
        for key in found
        if not key.isdecimal() and any(_MONEY.fullmatch(spoken(stem)) for stem in found[key])
    ]
    # Picks may be numbers though the columns have labels, or be marked in a column for each alternative.
    counted = any(map(str.isdecimal, answers)) or not answers
    for seeds in ([key for key in found if key in answers], *([numbered, priced] if counted else [])):
        if common := _common(found, seeds):
            seeds = [key for key in seeds if common & found[key].keys()]
            # One that was never picked is known by its columns. 'price_paid' alone makes no alternative.
            alike = [key for key in found if key.isdecimal() == seeds[0].isdecimal()]
            least = max(len(common) // 2 + 1, 1 if seeds[0].isdecimal() or not answers & set(seeds) else 2)
            named = answers.intersection(seeds)
            return [key for key in alike if key in named or len(common & found[key].keys()) >= least]
    return []
