"""An artefact without arrays is one JSON document: its version, and then its record."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gap_core.storage.schema import Record
from gap_core.storage.versions import VERSIONS, migrated, reading, require_known

# The keys that each document must have, with their types. The report's templates read the rest of the metrics.
REQUIRED: dict[str, dict[str, type]] = {
    "metrics": {
        "market": str,
        "split": str,
        "fingerprints": dict,
        "gaps": list,
        "checks": dict,
        "verdict": list,
    },
    "stamp": {"fingerprint": str, "files": dict, "facts": dict},
    "registration": {"market_file": str},
    "summary": {"fingerprint": str, "splits": list, "figures": dict, "lost_to_guess": list, "declared": list},
    "hashes": {"files": dict},
}


def versioned(artefact: str, record: Mapping[str, Any]) -> Record:
    return {"format_version": VERSIONS[artefact], **record}


def read_document(path: Path, artefact: str) -> Record:
    """Return the document in the current version's form, or raise an `InputError` that says what is wrong."""
    with reading(path):
        record = json.loads(path.read_text(encoding="utf-8"))
        version = record.pop("format_version")
        require_known(artefact, version, path)
        record = migrated(artefact, version, record)
        if not all(isinstance(record[key], kind) for key, kind in REQUIRED[artefact].items()):
            raise TypeError("A value has the wrong type.")
        return versioned(artefact, record)
