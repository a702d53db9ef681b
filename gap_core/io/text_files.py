"""Text files in the encodings that editors and spreadsheets save."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from gap_core.errors import InputError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_GARBLED = re.compile(rb"[\xc0-\xff]{4}")  # no Western word has four accented letters in a row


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
    import chardet

    with open_bytes(path) as stream:  # Lines of plain ASCII say nothing about the encoding.
        telling = b"".join(islice((line for line in stream if not line.isascii()), 200))
    encoding = chardet.detect(telling, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if encoding is None or (encoding == "cp1252" and _GARBLED.search(telling)):
        raise UnicodeError
    return encoding


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    with refusing_unreadable(path), io.TextIOWrapper(open_bytes(path), encoding or encoding_of(path)) as text:
        yield text
