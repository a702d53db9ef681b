"""Text files in the encodings that editors and spreadsheets save."""

import gzip
import io
import zlib
from codecs import BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import IO, Any

from gap_core.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # by preference: few bytes are valid UTF-8 by chance
_GARBLED = 0.5  # as Cyrillic or Japanese looks when read as Western text


def open_bytes(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


@contextmanager
def refusing_unreadable(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Export it again.") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def encoding_of(path: Path) -> str:
    """The encoding, judged on the first stretch of the file that is not plain ASCII."""
    with open_bytes(path) as stream:
        blocks = iter(lambda: stream.read(2**18) + stream.readline(2**22), b"")
        sample = next((block for block in blocks if not block.isascii()), None)
    if sample is None:
        return "utf_8"
    from charset_normalizer import from_bytes

    whole_lines = sample + b"\0" * (sample[:2] == BOM_UTF16_LE and len(sample) % 2)
    matches = from_bytes(whole_lines, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if match is None or (match.encoding == "cp1252" and match.chaos > _GARBLED):
        raise UnicodeError
    return "utf_8_sig" if match.encoding == "utf_8" and match.bom else match.encoding


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    with refusing_unreadable(path), io.TextIOWrapper(open_bytes(path), encoding or encoding_of(path)) as text:
        yield text
