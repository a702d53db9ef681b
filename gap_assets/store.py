"""Folders that are whole or absent: built aside, sealed with a stamp, then swapped into place."""

import ctypes
import errno
import fcntl
import json
import os
import shutil
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gap_core.errors import InputError
from gap_core.io.files import copy_access, replacing
from gap_core.storage.documents import read_document, versioned
from gap_core.storage.results_folder import STAMP_FILE

_AT_WORKING_DIRECTORY = -100
_EXCHANGE = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS


@dataclass(frozen=True)
class Stamp:
    """What a folder was built from, the files that belong in it, and facts about them for display."""

    fingerprint: str
    files: dict[str, list[int]]
    facts: dict[str, Any]


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Hold a lock that ends with its process. Without `wait`, a taken one raises `BlockingIOError`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_CREAT | (os.O_RDONLY if shared else os.O_RDWR), 0o666)
    except OSError as error:
        if not shared or error.errno not in (errno.EROFS, errno.EACCES, errno.EPERM):
            raise
        descriptor = None  # A reader of a read-only home has no lock to take, and can disturb nobody.
    if descriptor is None:
        yield
        return
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    """Replace a file in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
        _flush(draft)


def write_record(path: Path, artefact: str, fields: Mapping[str, Any]) -> None:
    # A file that cannot be read may be the user's own, or a newer version's, so it is kept.
    if path.exists() and read_record(path, artefact) is None:
        path.rename(path.with_name(f"{path.name}.replaced-{time.time_ns()}"))
    write_text(path, json.dumps(versioned(artefact, fields), indent=1))


def read_record(path: Path, artefact: str) -> dict[str, Any] | None:
    """Return what `write_record` wrote, or None where that is missing, damaged or from a newer version."""
    try:
        return read_document(path, artefact)
    except InputError:
        return None


def read_stamp(folder: Path) -> Stamp | None:
    record = read_record(folder / STAMP_FILE, "stamp")
    return Stamp(record["fingerprint"], record["files"], record["facts"]) if record else None


def verified_stamp(folder: Path, fingerprint: str) -> Stamp | None:
    """Return the folder's stamp, if it is for this fingerprint and every file is as it was sealed."""
    stamp = read_stamp(folder)
    if stamp is None or stamp.fingerprint != fingerprint:
        return None
    try:
        return (
            stamp if all(_measure(folder / name) == sealed for name, sealed in stamp.files.items()) else None
        )
    except OSError:
        return None


def seal(folder: Path, fingerprint: str, facts: Mapping[str, Any]) -> Stamp:
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != STAMP_FILE)
    files = {path.relative_to(folder).as_posix(): _measure(path) for path in paths}
    stamp = Stamp(fingerprint, files, dict(facts))
    record = {"fingerprint": fingerprint, "files": files, "facts": stamp.facts}
    write_record(folder / STAMP_FILE, "stamp", record)
    return stamp


def inherit(draft: Path, folder: Path, archive: Path) -> None:
    """Give a folder's next version its permissions, and the files in it that are not as they were sealed.

    Those are the user's. Where the draft has a file of the same name, the user's goes to `archive`.
    """
    sealed = stamp.files if (stamp := read_stamp(folder)) else {}
    for path in (*sorted(folder.rglob("*")), folder) if folder.exists() else ():
        name = path.relative_to(folder).as_posix()
        is_link, is_renewed = path.is_symlink(), (draft / name).exists()
        # A folder where the draft has a file, or the reverse, is in the way, and so is all that it holds.
        is_folder, holder = path.is_dir() and not is_link, (draft / name).parent
        is_blocked = not holder.is_dir() or (is_renewed and is_folder != (draft / name).is_dir())
        if is_folder:
            ((archive if is_blocked else draft) / name).mkdir(parents=True, exist_ok=True)
        elif is_link or (name != STAMP_FILE and sealed.get(name) != _measure(path)):
            kept = (archive if is_renewed or is_blocked else draft) / name
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, kept, follow_symlinks=False)
            _flush(kept.parent if is_link else kept)
        if not is_link and not is_blocked and (draft / name).exists():
            copy_access(path, draft / name)


def flush(folder: Path) -> None:
    """Put a folder's files on the disk, so that a power cut after a swap cannot empty them."""
    for path in (*folder.rglob("*"), folder):
        _flush(path)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield an empty folder in which to build `folder`'s next version. The caller holds `folder`'s lock."""
    tidy(folder)
    draft = _beside(folder, "new")
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def swap_in(draft: Path, folder: Path) -> None:
    """Make `draft` the folder. What stood there ends up at `draft`, for `staged` to remove."""
    if not folder.exists():
        draft.rename(folder)
    elif not _exchange(draft, folder):
        folder.rename(_beside(folder, "old"))
        draft.rename(folder)
        _beside(folder, "old").rename(draft)


def standing(folder: Path) -> Path:
    """Return `folder`, or its last version if a swap by two renames was cut short between them."""
    set_aside = _beside(folder, "old")
    return set_aside if set_aside.exists() and not folder.exists() else folder


def tidy(folder: Path) -> None:
    """Clear up after a process that was killed while it replaced `folder`."""
    if (last := standing(folder)) != folder:
        last.rename(folder)
    for leftover in leftovers(folder):
        shutil.rmtree(leftover, ignore_errors=True)


def leftovers(folder: Path) -> list[Path]:
    return [path for path in (_beside(folder, "new"), _beside(folder, "old")) if path.exists()]


def _beside(folder: Path, suffix: str) -> Path:
    return folder.with_name(f".{folder.name}.{suffix}")


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one system call. False on a file system that cannot, such as NFS."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "renameat2"):
        here = _AT_WORKING_DIRECTORY
        return libc.renameat2(here, bytes(one), here, bytes(other), _EXCHANGE) == 0
    return hasattr(libc, "renamex_np") and libc.renamex_np(bytes(one), bytes(other), _EXCHANGE) == 0


def _measure(path: Path) -> list[int]:
    """Return a file's size and checksum. Buyers' columns run to gigabytes, so only their size is taken."""
    checksum = 0
    if path.suffix != ".npy":
        with path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return [path.stat().st_size, checksum]


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
