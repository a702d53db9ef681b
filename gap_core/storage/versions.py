"""The current version of each artefact, and the way from an earlier version to it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from gap_core.errors import InputError
from gap_core.storage import version_1
from gap_core.storage.schema import Migration, Record

# To change what an artefact stores after a release, raise its version alone, and add a migration below.
VERSIONS = {
    "market": 2,
    "split": 2,
    "statistics": 2,
    "model": 2,
    "feasibility": 2,
    "concepts": 2,
    "study": 2,
    "metrics": 2,
    "stamp": 2,
    "registration": 2,
    "summary": 2,
    "hashes": 2,
}
# By artefact and version, the function that turns its record into that of the next version.
MIGRATIONS: dict[tuple[str, int], Migration] = {**version_1.MIGRATIONS}

REBUILD = "Run the study again to rebuild it."


def require_known(artefact: str, version: int, path: Path) -> None:
    if version > VERSIONS[artefact]:
        raise InputError(
            f"{path} has format version {version}, and this designgap reads up to {VERSIONS[artefact]}. "
            "Upgrade designgap."
        )


def migrated(artefact: str, version: int, record: Mapping[str, object]) -> Record:
    """Bring a record of any known version up to the current one. Nothing on the disk changes."""
    for step in range(version, VERSIONS[artefact]):
        record = MIGRATIONS[artefact, step](dict(record))
    return dict(record)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a missing or malformed file causes in the block into a message that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{error.filename} is missing. {REBUILD}") from error
    except (
        ArithmeticError,
        AttributeError,
        EOFError,
        IsADirectoryError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is damaged. {REBUILD}") from error
