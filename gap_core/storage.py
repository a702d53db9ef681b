"""The stored form of every artefact: `NAME.json` and `NAME.safetensors`, versioned and checksummed."""

import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gap_core.errors import InputError

FORMAT_VERSION = 1


def _checksum(fields: Mapping[str, Any], tensors: bytes) -> int:
    return zlib.crc32(tensors, zlib.crc32(json.dumps(fields).encode()))


def save_bundle(folder: Path, name: str, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    from safetensors.numpy import save

    tensors = save({key: np.asarray(array, order="C") for key, array in arrays.items()})
    header = {"format_version": FORMAT_VERSION, "checksum": _checksum(fields, tensors), "fields": fields}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.safetensors").write_bytes(tensors)
    (folder / f"{name}.json").write_text(json.dumps(header), encoding="utf-8")


def is_bundle(folder: Path, name: str) -> bool:
    """Whether `save_bundle` wrote this, in any version, so that a newer one may take its place."""
    path = folder / f"{name}.json"
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(rb'\{"format_version": \d+, "checksum"', file.read(64)) is not None


def load_bundle(folder: Path, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    from safetensors.numpy import load

    header_path, tensor_path = folder / f"{name}.json", folder / f"{name}.safetensors"
    cure = "Run the study again to rebuild it."
    try:
        header = json.loads(header_path.read_text(encoding="utf-8"))
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{header_path} has format version {header['format_version']}, and this designgap reads "
                f"up to {FORMAT_VERSION}. Upgrade designgap."
            )
        tensors = tensor_path.read_bytes()
        intact = header["checksum"] == _checksum(header["fields"], tensors)
    except FileNotFoundError as error:
        raise InputError(f"{error.filename} is missing. {cure}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{header_path} is damaged. {cure}") from error
    if not intact:
        raise InputError(f"{tensor_path} is damaged: it does not match {header_path.name}. {cure}")
    return header["fields"], load(tensors)
