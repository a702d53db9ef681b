"""An artefact with arrays is a bundle of two files: `NAME.json` and `NAME.safetensors`.

The JSON holds the version, a checksum of both files, and the record less its arrays. An array's name in the
other file is its path in the record, such as `demand.calibration.vector_shift`. Nothing is pickled.
"""

import json
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from gap_core.errors import InputError
from gap_core.storage.schema import Record, Stored
from gap_core.storage.versions import REBUILD, VERSIONS, migrated, reading, require_known


def save_bundle(folder: Path, artefact: str, stored: Stored, part: Any) -> None:
    from safetensors.numpy import save

    arrays: dict[str, np.ndarray] = {}
    fields = _without_arrays(stored.write(part), "", arrays)
    tensors = save(arrays)
    header = {"format_version": VERSIONS[artefact], "checksum": _checksum(fields, tensors), "fields": fields}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{artefact}.safetensors").write_bytes(tensors)
    (folder / f"{artefact}.json").write_text(json.dumps(header), encoding="utf-8")


def load_bundle(folder: Path, artefact: str, stored: Stored) -> Any:
    from safetensors.numpy import load

    header_path, tensor_path = folder / f"{artefact}.json", folder / f"{artefact}.safetensors"
    with reading(header_path):
        header = json.loads(header_path.read_text(encoding="utf-8"))
        version = header["format_version"]
        require_known(artefact, version, header_path)
        with reading(tensor_path):
            tensors = tensor_path.read_bytes()
        if header["checksum"] != _checksum(header["fields"], tensors):
            raise InputError(f"{tensor_path} is damaged: it does not match {header_path.name}. {REBUILD}")
        return stored.read(migrated(artefact, version, _with_arrays(header["fields"], load(tensors))))


def is_bundle(folder: Path, artefact: str) -> bool:
    """Return whether `save_bundle` wrote this, in any version, so that a new one may take its place."""
    path = folder / f"{artefact}.json"
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(rb'\{"format_version": \d+, "checksum"', file.read(64)) is not None


def _checksum(fields: Record, tensors: bytes) -> int:
    return zlib.crc32(tensors, zlib.crc32(json.dumps(fields).encode()))


def _without_arrays(record: Record, path: str, arrays: dict[str, np.ndarray]) -> Record:
    fields = {}
    for key, value in record.items():
        if isinstance(value, np.ndarray):
            arrays[path + key] = np.asarray(value, order="C")
        else:
            fields[key] = (
                _without_arrays(value, f"{path}{key}.", arrays) if isinstance(value, dict) else value
            )
    return fields


def _with_arrays(fields: Record, arrays: dict[str, np.ndarray]) -> Record:
    """Put each array in the deepest record on its path, under the rest of that path."""
    for path, array in arrays.items():
        record, key = fields, path
        while "." in key and isinstance(record.get(key.partition(".")[0]), dict):
            record, key = record[key.partition(".")[0]], key.partition(".")[2]
        record[key] = array
    return fields
