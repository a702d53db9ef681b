"""Replacing a file without loosening it, losing it, or leaving half of it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft that takes the place of `path` if the block succeeds. A link is followed, not replaced."""
    path = path.resolve()
    draft = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        draft.touch(0o600 if path.exists() else 0o666, exist_ok=False)
        yield draft
        if path.exists():
            copy_access(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def copy_access(old: Path, new: Path) -> None:
    """Let the same people read and write `new` as could `old`."""
    status = old.stat()
    for owner in (-1, status.st_uid):
        with suppress(OSError):  # Only root may give a file away, and only a member may give it to a group.
            os.chown(new, owner, status.st_gid)
    with suppress(OSError):  # Some file systems have no modes.
        shutil.copymode(old, new)


def is_same_file(one: Path, other: Path) -> bool:
    """Return whether two paths name one file, also through links and on a disk that ignores letter case."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return str(one.resolve()).casefold() == str(other.resolve()).casefold()
