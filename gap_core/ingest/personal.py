"""Columns that say who a buyer is, and not what they are like."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from gap_core.ingest.column import Column
from gap_core.ingest.kinds import holds_labels, named_as_place
from gap_core.ingest.leaks import explained
from gap_core.io.text import PLACEHOLDERS, fold, spoken

_WHOSE = (
    "first|last|full|given|family|middle|maiden|sur|fore|nick|user|login|customer|cust|client|buyer|purchaser"
    "|contact|respondent|recipient|owner|holder|cardholder|driver|member|person|spouse|billing|shipping|your"
)
_NAME = re.compile(
    rf"(what is |what s )?(({_WHOSE}) ?)*(f|l)?name( of (the )?({_WHOSE}))?"
    r"|nom|pr[eé]nom|(vor|nach|kunden)name|nombre|apellidos?"
    r"|(.* )?(address|addr|street|adresse|stra(ss|ß)e|direcci[oó]n)( line| name)?( \d)?"
    r"|(.* )?(licen[cs]e|number) plate"
)
_NUMBER = re.compile(
    r"(.* )?((tele|cell|mobile)?phone|tel|t[eé]l[eé](phone|fono?)|mobile|cell|fax|e ?mail|ssn|iban|passport"
    r"|social security|national id|tax id)( (address|number|num|no|nr|\d))?"
    r"|(.* )?(card|account|licen[cs]e|loyalty|member|membership|customer|policy) (number|num|no|nr)"
)
_COORDINATE = re.compile(r"(.* )?(lat|latitude|lon|lng|longitude)|long")
_GIVES_ITSELF_AWAY = re.compile(
    r".*[^@\s]@[^@\s]+\.\w\w.*"  # e-mail
    r"|\+\d[\d ().-]{7,}\d|\(?\d{3}\)?[ .-]\d{3}[.-]\d{4}|0\d{1,4}([ ./-]\d{2,8}){2,4}(?<=\d\d\d)"  # telephone
    r"|\d{3}-\d\d-\d{4}|(\d{1,3}\.){3}\d{1,3}"  # social security number, IP address
    r"|\d+\w? .*\b(street|st|road|rd|avenue|ave|lane|ln|boulevard|blvd|rue)\b.*",
    re.IGNORECASE,
)
_FEWEST_NAMES = 6  # with fewer values, a column called 'address' says 'Urban' or 'Rural'
_FEWEST_BUYERS = 10
_MOST_PURCHASES_EACH = 50  # on average, if nothing but its values says that a column names buyers


def named_as_personal(name: str) -> bool:
    return any(pattern.fullmatch(spoken(name)) for pattern in (_NAME, _NUMBER, _COORDINATE))


def is_personal(name: str, values: Sequence[str]) -> bool:
    """Judge by both a column's name and its different values, since `phone` may as well hold 'iPhone'."""
    sample = [text for text in values[:: len(values) // 200 + 1] if fold(text) not in PLACEHOLDERS]

    def mostly(pattern: re.Pattern[str] | str) -> bool:
        return 2 * sum(bool(re.fullmatch(pattern, text)) for text in sample) > len(sample)

    name = spoken(name)
    return bool(
        mostly(_GIVES_ITSELF_AWAY)
        or (_NAME.fullmatch(name) and len(sample) >= _FEWEST_NAMES)
        or (_NUMBER.fullmatch(name) and mostly(r".*@.*|(?!-?\d+\.\d*[1-9]$)(\D*\d){5}.*"))
        or (_COORDINATE.fullmatch(name) and mostly(r"-?\d+[.,]\d{3,}"))
    )


def _fixes(groups: np.ndarray, codes: np.ndarray) -> bool:
    return explained(codes, groups, real=False) > 0.9


def find_buyer_id(preview: Mapping[str, Column], design_key: Sequence[Column]) -> str | None:
    """Find the column that tells repeat buyers apart. Rows that share its value agree on the buyer's other columns."""
    varied = {name: column.codes for name, column in preview.items() if column.codes.any()}
    found = {}
    # A version's code fixes the design's columns, and is no buyer for that.
    if design_key:
        design = np.unique([column.codes for column in design_key], axis=1, return_inverse=True)[1][:2000]
        varied = {name: codes for name, codes in varied.items() if not _fixes(design, codes[:2000])}
    for name, codes in varied.items():
        column, sizes = preview[name], np.bincount(codes)
        is_text = column.plain_numbers is None
        if len(sizes) < _FEWEST_BUYERS or (sizes > 1).sum() < _FEWEST_BUYERS or named_as_place(name):
            continue
        named = (is_text or named_as_personal(name)) and is_personal(name, column.texts.spellings)
        is_plausible = len(codes) <= _MOST_PURCHASES_EACH * len(sizes)
        if not named and not (is_plausible and holds_labels(column)):
            continue
        # The commonest value may be a blank or a stand-in, such as 'none@none.com'.
        rows = np.flatnonzero((sizes[codes] > 1) & (codes != sizes.argmax()))
        rows = rows[np.argsort(codes[rows], kind="stable")][:2000]
        others = [values[rows] for other, values in varied.items() if other != name]
        fixed = sum(_fixes(codes[rows], values) for values in others)
        # Two buyers may share a name, but not an e-mail address or a telephone number.
        is_unique = (
            named and is_plausible and not any(each.fullmatch(spoken(name)) for each in (_NAME, _COORDINATE))
        )
        if is_unique or fixed >= max(2, len(others) / (4 if named else 2)):
            found[name] = (named, fixed, len(sizes))
    return max(found, key=found.__getitem__, default=None)
