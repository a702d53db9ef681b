"""The stretch of a column that one file holds, and the quick ways to read it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from gap_core.io.numerals import NumberStyle
from gap_core.io.text import PLACEHOLDERS, spell

_BARE_BLANKS = {*PLACEHOLDERS, *map(str.upper, PLACEHOLDERS)}
_BARE_BLANK_ARRAY = pl.Series(sorted(_BARE_BLANKS)).to_arrow()


@dataclass(frozen=True)
class Piece:
    array: pa.ChunkedArray
    style: NumberStyle

    @cached_property
    def _encoded(self) -> tuple[np.ndarray, pa.Array]:
        """Codes into the distinct values. One past the last is the blank."""
        encoded = self.array.dictionary_encode().combine_chunks()
        codes = pl.Series(encoded.indices).cast(pl.Int32)
        return (
            codes.fill_null(len(encoded.dictionary)) if codes.has_nulls() else codes
        ).to_numpy(), encoded.dictionary

    def distinct(self) -> tuple[np.ndarray, list[str]]:
        """Return codes into a list of texts, the last of which is the blank."""
        codes, dictionary = self._encoded
        values = pl.Series(dictionary)
        if values.dtype == pl.Float32:
            values = pl.Series(widened(values.to_numpy()))
        return codes, [*map(spell, values.to_list()), ""]

    def plain_numbers(self) -> np.ndarray | None:
        """Return the values, if they are numbers already or text that needs no interpretation."""
        kind = self.array.type
        if pa.types.is_dictionary(kind):
            codes, dictionary = self._encoded
            values = Piece(pa.chunked_array([dictionary]), self.style).plain_numbers()
            return None if values is None else np.append(values, np.nan).take(codes)
        if kind in (pa.string(), pa.large_string()):
            return self._cast(self.array)
        series = pl.Series(self.array)
        if series.dtype.is_float() or series.dtype.is_integer():
            return series.to_numpy()
        if series.dtype == pl.Duration:
            return series.to_numpy() / np.timedelta64(1, "D")
        if series.dtype == pl.Boolean:
            return series.cast(pl.Int8).to_numpy()
        return series.cast(pl.Float64).to_numpy() if series.dtype.is_numeric() else None

    def _cast(self, texts: pa.ChunkedArray) -> np.ndarray | None:
        """Convert the texts the quick way, which works for bare numbers among bare blanks."""
        start = texts[:5].to_pylist()
        if not all(text is None or text in _BARE_BLANKS or text[-1:].isdigit() for text in start):
            return None
        if self.style.decimal == "," or "." in self.style.doubtful:
            if pc.any(pc.match_substring(texts, ".")).as_py():
                return None
            texts = pc.replace_substring(texts, ",", ".") if self.style.decimal == "," else texts
        blank = pc.is_in(texts, _BARE_BLANK_ARRAY)
        if pc.any(blank).as_py():
            texts = pc.if_else(blank, pa.nulls(len(texts), texts.type), texts)
        try:
            pc.cast(texts[:50], pa.float64())  # failing on all of a long column is slow
            values = pl.Series(pc.cast(texts, pa.float64())).to_numpy()
        except pa.ArrowInvalid:
            return None
        if _may_be_thousands(texts):
            return None
        # Leading zeros mark a code, not an amount.
        from_zero = texts.filter(pc.starts_with(texts, "0"))
        whole = pc.unique(from_zero.filter(pc.ascii_is_decimal(from_zero)))
        return values if whole[:2].to_pylist() in ([], ["0"]) else None


def _may_be_thousands(texts: pa.ChunkedArray) -> bool:
    """Return whether the numbers are like '18.000' and '950', whose points need a closer look."""

    def all_fit(some: pa.ChunkedArray) -> bool:
        return pc.all(pc.match_substring_regex(some, r"^-?(\d+|[1-9]\d?\d?\.\d{3})$")).as_py() is not False

    if not all_fit(texts[:50]) or len(pc.unique(pc.match_substring(texts, ".")).drop_null()) < 2:
        return False
    return all_fit(texts)


def widened(values: np.ndarray) -> np.ndarray:
    """Convert to float64, so that a float32's 3.7 stays 3.7 and does not become 3.700000048."""
    if values.dtype == np.float32:
        return pl.Series(values).cast(pl.String).cast(pl.Float64).to_numpy(writable=True)
    return values.astype(np.float64)
