"""A market's source files: whether their writers have finished, and what they hold."""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from gap_assets import store
from gap_assets.home import Home
from gap_core.config.market_file import MarketSpec
from gap_core.errors import DesignGapError, InputError
from gap_core.progress import track

# Timestamps can be as coarse as a second, so a younger file could change again without a trace.
MINIMUM_QUIET_SECONDS = 1.0

Signatures = dict[Path, list[int]]


class StillBeingWrittenError(DesignGapError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is still being written. Let its writer finish or close it, and run again.")


def quiet_seconds(*, unattended: bool) -> float:
    """Return how long files must lie unchanged. Whoever starts a run by hand knows that they are complete."""
    wanted = os.environ.get("DESIGNGAP_QUIET_SECONDS", "30") if unattended else "0"
    if not wanted.isdecimal():
        raise InputError(f"DESIGNGAP_QUIET_SECONDS is '{wanted}'. Give a whole number of seconds.")
    return max(MINIMUM_QUIET_SECONDS, int(wanted))


def signatures(spec: MarketSpec) -> Signatures:
    """Return the size, mtime and ctime of each source. No program can write to a file and keep all three."""
    statuses = {path: path.stat() for path in spec.source_files()}
    return {path: [each.st_size, each.st_mtime_ns, each.st_ctime_ns] for path, each in statuses.items()}


def content_hashes(home: Home, spec: MarketSpec, files: Signatures, quiet: float) -> dict[str, str]:
    """Return each source's SHA-256, by its path from the market file. Only changed files are read."""
    for path, (_size, _mtime, ctime) in files.items():
        if path.is_relative_to(home.root / "studies"):
            raise InputError(f"{spec.path}: a pattern matches {path}, which is a result. Narrow the pattern.")
        if abs(time.time() - ctime / 1e9) < quiet:
            raise StillBeingWrittenError(path)

    known = _remembered(home, spec, files)
    if changed := [path for path in files if _name(spec, path) not in known]:
        for path in _open_for_writing(changed):
            raise StillBeingWrittenError(path)
        known |= {_name(spec, path): [*files[path], _sha256(path)] for path in track(changed, "Hashing")}
        require_unchanged(spec, files)
        store.write_record(_memo(home, spec), "hashes", {"files": known})
    return {name: known[name][-1] for name in (_name(spec, path) for path in files)}


def hashes_now(home: Home, spec: MarketSpec, files: Signatures) -> dict[str, str]:
    """Return each source's SHA-256 for a reader, which waits for no writer and so remembers nothing."""
    known, names = _remembered(home, spec, files), {_name(spec, path): path for path in files}
    return {name: known[name][-1] if name in known else _sha256(path) for name, path in names.items()}


def _name(spec: MarketSpec, path: Path) -> str:
    return os.path.relpath(path, spec.path.parent)


def _memo(home: Home, spec: MarketSpec) -> Path:
    return home.work(spec.name) / "hashes.json"


def _remembered(home: Home, spec: MarketSpec, files: Signatures) -> dict[str, list[Any]]:
    """Return the signature and hash of each file that has not changed since it was hashed."""
    hashed = (store.read_record(_memo(home, spec), "hashes") or {}).get("files", {})
    now = {_name(spec, path): signature for path, signature in files.items()}
    return {name: entry for name, entry in hashed.items() if entry[:-1] == now.get(name)}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_unchanged(spec: MarketSpec, before: Signatures) -> None:
    after = signatures(spec)
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            raise StillBeingWrittenError(path)


def _open_for_writing(paths: Collection[Path]) -> Iterable[Path]:
    """Yield the paths that a writer on this machine holds open, however long it has stalled. Only Linux can tell."""
    by_target = {path.resolve(): path for path in paths}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended, or is another user's.
            for descriptor in (process / "fd").iterdir():
                with suppress(FileNotFoundError):
                    path = by_target.get(descriptor.readlink())
                    if path and descriptor.lstat().st_mode & stat.S_IWUSR:
                        yield path
