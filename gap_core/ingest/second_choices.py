"""The design that each buyer would otherwise have bought: reading that column, and knowing one on sight."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product

import numpy as np

from gap_core.data.choices import NO_DESIGN
from gap_core.errors import InputError, suggestion
from gap_core.ingest.column import Column
from gap_core.ingest.keys import Keys
from gap_core.ingest.leaks import about_the_buyer
from gap_core.ingest.notes import Notes
from gap_core.ingest.source import Source
from gap_core.io.text import NON_ANSWER, PLACEHOLDERS, counted, fold, listed, spoken

_NOTHING = re.compile(
    r"none( of (these|them|the above))?|nothing( else)?|nil|no( (other|alternative|second choice))?|aucune?|keine?"
)
_NAMED = re.compile(
    r"\b(second|2 nd|runner up|alternat(e|ive)|next best|otherwise|instead|considered|backup|fallback)\b"
    r"|\b(choice|pick|preference) 2\b|\b(deuxième|zweitwahl|zweite wahl)\b"
)
_ALSO_OWNED = re.compile(r"(second|2 nd) (car|vehicle|hand)\b(?!.*\b(choice|considered)\b)")
_MOST_EXAMINED, _MOST_NAMED, _GLANCE_ROWS = 200, 6, 1000
_LEAST_EXPECTED = 10  # rows in which chance would repeat the purchase, for their absence to mean anything


def read_second_choices(
    purchases: Source, names: Sequence[str], designs: Keys, bought: np.ndarray, notes: Notes
) -> np.ndarray:
    """Return each purchase's second choice, or `NO_DESIGN`."""
    answers = Keys.read(purchases.read(names))
    second, unknown = _matched(answers, designs)
    if unknown.any():
        commonest = int(np.bincount(answers.codes[unknown]).argmax())
        example, count = answers.ids()[commonest], int(unknown.sum())
        if count > (known := np.count_nonzero(second != NO_DESIGN)):
            raise InputError(
                f"{purchases.locate(int((answers.codes == commonest).argmax()))}, column {listed(names)}: the "
                f"second choice '{example}' is no design of this market, and that is so for {count:,} of "
                f"the {count + known:,} given. {suggestion(example, designs.ids())} Write them as under "
                "`design_id`, or list the values that mean no second choice under [missing]."
            )
        notes.add(
            f"Left out for naming a design that is not in the market, such as '{example}': "
            f"{counted(count, 'second choice')}. Their purchases still count."
        )
    if repeats := int((second == bought).sum()):
        notes.add(f"Left out for naming the design that was bought: {counted(repeats, 'second choice')}.")
    if (second == NO_DESIGN).all():
        notes.add(f"No row has a second choice under {listed(names)}.")
    return np.where(second == bought, NO_DESIGN, second)


def on_offer(
    second: np.ndarray,
    bought: np.ndarray,
    period: np.ndarray,
    dates: tuple[np.ndarray, np.ndarray],
    notes: Notes,
) -> np.ndarray:
    """Leave out the second choices that were not on sale. Only a purchase proves a design's dates wrong."""
    first, last = dates
    absent = (second != NO_DESIGN) & ((period < first[second]) | (period > last[second]))
    if absent.any():
        start = np.unique(period, return_inverse=True)[1] * len(first)
        absent &= ~np.isin(start + second, start + bought)
    return without_absent(second, absent, notes)


def without_absent(second: np.ndarray, absent: np.ndarray, notes: Notes) -> np.ndarray:
    if count := int(absent.sum()):
        notes.add(
            f"Left out for naming a design that was not on offer in that period: {counted(count, 'second choice')}."
        )
    return np.where(absent, NO_DESIGN, second)


def named_as_second_choice(name: str) -> bool:
    return bool(_NAMED.search(spoken(name))) and not _ALSO_OWNED.match(spoken(name))


def find_second_choices(
    purchases: Source, names: Sequence[str], key: Sequence[str], designs: Keys
) -> list[list[str]]:
    """Return each of these columns, or each set that spells a composite key, that seems to hold second choices.

    Its values must be designs. A previous car's are too, so its name must say what it is, or else it must avoid
    the design that was bought far more than chance would. The likeliest comes first.
    """
    named = [name for name in names if named_as_second_choice(name)][:_MOST_NAMED]
    others = [name for name in names[:_MOST_EXAMINED] if name not in named and not about_the_buyer(name)]
    columns = purchases.preview([*key, *named, *others])
    if any(name not in columns for name in key):
        return []
    bought = _matched(Keys.read([columns[name] for name in key]), designs)[0]
    found: list[list[str]] = []
    for candidate in _candidates(columns, named, others, designs):
        with suppress(InputError):  # Reading the column as an attribute will say what is wrong with it.
            second, unknown = _matched(Keys.read([columns[name] for name in candidate]), designs)
            given = (second != NO_DESIGN) & (bought != NO_DESIGN)
            if given.sum() > unknown.sum() and _fits(second[given], bought[given], candidate[0] in named):
                found.append(candidate)
    return found


def _candidates(
    columns: Mapping[str, Column], named: Sequence[str], others: Sequence[str], designs: Keys
) -> Iterator[list[str]]:
    named = [name for name in named if name in columns]
    parts = [{fold(label) for label in part} - {""} for part in zip(*designs.values, strict=True)]
    if len(parts) > 1:
        fitting = [[name for name in named if part.intersection(columns[name].texts.keys)] for part in parts]
        yield from (list(each) for each in product(*fitting) if len(set(each)) == len(parts))
    yield from ([name] for name in named)
    ids = set(map(fold, designs.ids()))
    for name in others:
        # Numbers that happen to be ids are too common to mean anything without a name.
        start = columns[name].head(_GLANCE_ROWS) if name in columns else None
        if start and start.plain_numbers is None and ids.intersection(start.texts.keys):
            yield [name]


def _fits(second: np.ndarray, bought: np.ndarray, is_named: bool) -> bool:
    # Where ids are numbers, a count of the models considered also names a few of them.
    is_spread = 3 * len(np.unique(second)) > len(np.unique(bought)) > 3
    size = max(second.max(), bought.max()) + 1
    by_chance = np.bincount(second, minlength=size) @ np.bincount(bought, minlength=size) / len(second)
    repeats = np.count_nonzero(second == bought)
    if is_named:
        return bool(is_spread and repeats < len(second) / 2)
    return bool(is_spread and by_chance >= _LEAST_EXPECTED and repeats <= by_chance / 5)


def _matched(answers: Keys, designs: Keys) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's design or `NO_DESIGN`, and which rows name one that the market lacks."""
    found = designs.find(answers.values)
    unknown = (found == NO_DESIGN) & [not any(map(_is_no_answer, value)) for value in answers.values]
    return found[answers.codes], unknown[answers.codes]


def _is_no_answer(text: str) -> bool:
    key = fold(text)
    return key in PLACEHOLDERS or bool(NON_ANSWER.fullmatch(key) or _NOTHING.fullmatch(key))
