"""Text files in the encodings that editors and spreadsheets save."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from gap_core.errors import InputError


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

    # The padding completes a UTF-16 line end.
    padded = sample + b"\0" * (len(sample) % 2)
    match = from_bytes(padded, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False).best()
    if match is None:
        raise UnicodeError
    return "utf_8_sig" if match.encoding == "utf_8" and match.bom else match.encoding


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    with refusing_unreadable(path), io.TextIOWrapper(open_bytes(path), encoding or encoding_of(path)) as text:
        yield text
