"""Lists what an artefact stores, in the form in which `tests/stored_keys/` pins it."""

import json
import re
from pathlib import Path

from safetensors.numpy import load_file

PINNED = Path(__file__).with_name("stored_keys")
# These are keyed by the user's own names, or hold figures that are only shown.
OPEN = {"missing", "better", "none", "files", "facts", "training", "figures"}


def _paths(node, path, depth):
    if isinstance(node, dict) and node and depth and path.rpartition(".")[2] not in OPEN:
        return {each for key, value in node.items() for each in _paths(value, f"{path}.{key}", depth - 1)}
    if isinstance(node, list) and node and isinstance(node[0], dict) and depth:
        return _paths(node[0], f"{path}[]", depth)
    return set() if node == {} and path.rpartition(".")[2] not in OPEN else {path[1:]}


def stored_keys(path, depth=99):
    """Return a line for the version, for each key, and for each array with its type and dimensions."""
    document = json.loads(path.read_text())
    version, lines = document.pop("format_version"), _paths(document.get("fields", document), "", depth)
    if path.with_suffix(".safetensors").exists():
        for name, array in load_file(path.with_suffix(".safetensors")).items():
            is_user_column = re.search(r"columns\.\d+$", name)
            lines.add(
                re.sub(r"\.\d+", ".N", name) + ("" if is_user_column else f" {array.dtype}[{array.ndim}]")
            )
    return [f"format_version {version}", *sorted(lines)]


def assert_pinned(name, path, depth=99):
    assert stored_keys(path, depth) == (PINNED / f"{name}.txt").read_text().splitlines(), (
        f"The stored keys of '{name}' have changed. If its version has been released, raise it and add a migration."
    )
