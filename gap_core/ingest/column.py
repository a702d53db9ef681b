"""One column of a user's table, read as numbers, dates or labels whichever way it was stored."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
import polars as pl

from gap_core.data.tables import MISSING_CODE
from gap_core.errors import InputError
from gap_core.ingest.piece import Piece
from gap_core.io.dates import are_dates, days_from_numbers, parse_dates
from gap_core.io.numerals import CellError, is_currency, parse_numbers
from gap_core.io.text import BLANKS, PLACEHOLDERS, clean, fold, natural_order, words
from gap_core.io.units import in_one_unit

_DATE_CURE = 'Write dates as 2024-01-31; or, if these are labels, make the type "categorical".'
_NAMED_AS_DATE = re.compile(r"\b(date|datum|dob)\b|(ed|bought|sold|born) on$")
_LARGEST = np.finfo(np.float32).max
_NUMBER_CURE = "Write a plain number there, such as 1234.5."


class ColumnError(InputError):
    """A fault in one column. The cure stands apart, so that a message about many columns gives it once."""

    def __init__(self, finding: str, cure: str = "") -> None:
        super().__init__(f"{finding} {cure}".replace(" \n", "\n").strip())
        self.finding, self.cure = finding, cure


def all_at_once(errors: Sequence[InputError]) -> InputError:
    """Join these errors into one refusal that names every column at fault."""
    if len(errors) == 1:
        return errors[0]
    faults = [each if isinstance(each, ColumnError) else ColumnError(str(each)) for each in errors]
    cures = dict.fromkeys(each.cure for each in faults if each.cure)
    return ColumnError("\n".join(each.finding for each in faults), "\n".join(["", *cures]))


@dataclass(frozen=True)
class Texts:
    """A column as codes into its distinct texts, so that each text is interpreted once."""

    codes: np.ndarray
    spellings: list[str]
    keys: list[str]
    counts: np.ndarray
    spans: list[slice]  # of the texts, one for each piece


@dataclass(frozen=True)
class Column:
    name: str
    pieces: Sequence[Piece]
    locate: Callable[[int], str]  # a row's file and number
    unknown: Sequence[str] = ()  # values that the market file says stand for "unknown"

    def refuse(self, row: int, problem: str, cure: str = "") -> NoReturn:
        shown = self.texts.spellings[self.texts.codes[row]]
        cell = f"'{shown[:60]}'" if shown else "the empty cell"
        raise ColumnError(f"{self.locate(row)}, column '{self.name}': {cell} {problem}", cure)

    def refuse_any(self, faulty: np.ndarray, problem: str) -> None:
        if faulty.any():
            others = int(faulty.sum()) - 1
            self.refuse(
                int(faulty.argmax()), problem + (f" {others:,} more like it follow." if others else "")
            )

    def _refuse_cell(self, error: CellError, cure: str, offset: int = 0) -> NoReturn:
        self.refuse(int((self.texts.codes == offset + error.position).argmax()), f"{error.problem}.", cure)

    def head(self, rows: int) -> Column:
        return replace(self, pieces=[replace(self.pieces[0], array=self.pieces[0].array[:rows])])

    def followed_by(self, other: Column) -> Column:
        """Return both columns as one, so that they are typed alike."""
        rows = sum(len(piece.array) for piece in self.pieces)
        return replace(
            self,
            pieces=[*self.pieces, *other.pieces],
            locate=lambda row: self.locate(row) if row < rows else other.locate(row - rows),
        )

    @cached_property
    def comparable(self) -> np.ndarray:
        """Floats that are equal where the cells mean the same, with NaN for a blank."""
        if self.plain_numbers is not None:
            return self.plain_numbers.astype(np.float64)
        codes = self.labels()[0]
        return np.where(codes < 0, np.nan, codes.astype(np.float64))

    @cached_property
    def codes(self) -> np.ndarray:
        """Whole numbers from 0 that are equal where the cells mean the same. All blanks share one."""
        values = self.labels()[0] if self.plain_numbers is None else self.plain_numbers
        return np.unique(values, return_inverse=True)[1]

    @cached_property
    def texts(self) -> Texts:
        codes, spellings, spans = [], list[str](), []
        for piece in self.pieces:
            piece_codes, texts = piece.distinct()
            codes.append(piece_codes + len(spellings) if spellings else piece_codes)
            spans.append(slice(len(spellings), len(spellings) + len(texts)))
            spellings.extend(map(clean, texts))
        joined = _joined(codes)
        counts = np.bincount(joined, minlength=len(spellings))
        unknown = set(map(fold, self.unknown))
        keys = [key if key not in unknown else "" for key in map(fold, spellings)]
        for unused in np.flatnonzero(counts == 0):
            keys[unused] = ""
        return Texts(joined, spellings, keys, counts, spans)

    @cached_property
    def plain_numbers(self) -> np.ndarray | None:
        found = []
        for piece in self.pieces:
            if (values := piece.plain_numbers()) is None:
                return None
            found.append(values)
        return self._without_unknown(_joined(found))

    def _without_unknown(self, values: np.ndarray) -> np.ndarray:
        if not self.unknown:
            return values
        codes = pl.Series(self.unknown).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
        return np.where(np.isin(values, codes.astype(np.result_type(values, np.float32))), np.nan, values)

    def numbers(self, cure: str = _NUMBER_CURE) -> np.ndarray:
        """Read numbers that count something, such as weights or years, and so have no unit of measure."""
        values, unit = self.amounts(cure)
        if unit not in ("", "%") and not is_currency(unit):
            self.refuse(int((values == values).argmax()), "is not a number.", cure)
        return values

    def amounts(
        self, cure: str = _NUMBER_CURE, unit: str = "", respelled: Mapping[int, str] | None = None
    ) -> tuple[np.ndarray, str]:
        """Return finite numbers in one unit, and that unit. They have NaN for a blank, and the smallest type that fits.

        `respelled` gives other texts to read in place of some of the column's own, by their position.
        """
        values = self.plain_numbers
        if values is None:
            values, unit = self._parsed(cure, unit, respelled or {})
        if values.dtype.kind == "f" and max(np.fmax.reduce(values), -np.fmin.reduce(values)) > _LARGEST:
            problem = "is infinite or too large. Give a finite number, or empty the cell."
            self.refuse_any(np.abs(values) > _LARGEST, problem)
        return values, unit

    def _parsed(self, cure: str, unit: str, respelled: Mapping[int, str]) -> tuple[np.ndarray, str]:
        pairs = enumerate(zip(self.texts.spellings, self.texts.keys, strict=True))
        texts = [respelled.get(position, text) if key else "" for position, (text, key) in pairs]
        values, units = list[float](), list[str]()
        for piece, span in zip(self.pieces, self.texts.spans, strict=True):
            try:
                found = parse_numbers(texts[span], piece.style)
            except CellError as error:
                self._refuse_cell(error, cure, span.start)
            values += found[0]
            units += found[1]
        try:
            converted, unit = in_one_unit(self._without_unknown(np.array(values)), units, unit)
        except CellError as error:
            self._refuse_cell(error, cure)
        return converted[self.texts.codes], unit

    def looks_like(self, test: Callable[[list[str]], Iterable[object]]) -> bool:
        """Return whether at least half of the filled cells pass a test of their texts, judged on up to 1,000 of
        those.
        """
        filled = [at for at, key in enumerate(self.texts.keys) if key not in PLACEHOLDERS]
        sample = filled[:: len(filled) // 1000 + 1]
        passed = np.array([bool(each) for each in test([self.texts.spellings[at] for at in sample])], bool)
        counts = self.texts.counts[sample]
        return bool(sample and 2 * counts[passed].sum() >= counts.sum())

    @cached_property
    def _numbered_days(self) -> np.ndarray | None:
        """Dates that lost their format, which only the column's name can tell from amounts."""
        if self.plain_numbers is None or not _NAMED_AS_DATE.search(" ".join(words(self.name))):
            return None
        return days_from_numbers(self.plain_numbers)

    @cached_property
    def holds_dates(self) -> bool:
        if self.plain_numbers is not None:
            return self._numbered_days is not None
        return self.looks_like(lambda texts: are_dates(list(map(fold, texts))))

    def days(self, end: bool = False) -> np.ndarray:
        """Read days since 1970. One file may not show its order of day and month, so all are read together."""
        if self._numbered_days is not None:
            return self._numbered_days
        try:
            return parse_dates(self.texts.keys, end)[self.texts.codes]
        except CellError as error:
            self._refuse_cell(error, _DATE_CURE)

    def labels(self, blanks: Iterable[str] = BLANKS) -> tuple[np.ndarray, list[str]]:
        """Return codes into the sorted labels, and those labels, each in its commonest spelling."""
        texts, blanks = self.texts, frozenset(blanks)
        uses: dict[str, dict[str, int]] = {}
        for key, spelling, count in zip(texts.keys, texts.spellings, texts.counts.tolist(), strict=True):
            if key not in blanks:
                spellings = uses.setdefault(key, {})
                spellings[spelling] = spellings.get(spelling, 0) + count
        keys = sorted(uses, key=natural_order)
        if all(key.lstrip("-").isdigit() for key in keys):
            labels = keys  # whole numbers, less the '.0' that an export may have added
        else:
            labels = [max(sorted(uses[key]), key=uses[key].__getitem__) for key in keys]
        code_of = {key: code for code, key in enumerate(keys)}
        return recode(texts.codes, [code_of.get(key, MISSING_CODE) for key in texts.keys]), labels


def recode(codes: np.ndarray, new_codes: Sequence[int]) -> np.ndarray:
    """Return `new_codes[codes]` in the smallest signed type. A missing code stays missing."""
    smallest = np.min_scalar_type(-max(new_codes, default=0) - 2)
    return np.array([*new_codes, MISSING_CODE], smallest).take(codes)


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
