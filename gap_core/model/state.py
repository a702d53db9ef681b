"""Models are dataclasses of tensors. This takes them apart into JSON and arrays, and puts them together."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor


def tensors(part: Any) -> Iterator[Tensor]:
    if isinstance(part, Tensor):
        yield part
    elif isinstance(part, list | tuple):
        for item in part:
            yield from tensors(item)
    elif is_dataclass(part):
        yield from tensors([getattr(part, field.name) for field in fields(part)])


def parameters(*parts: Any) -> list[Tensor]:
    return [tensor for tensor in tensors(parts) if tensor.requires_grad]


def freeze(*parts: Any) -> None:
    for tensor in parameters(*parts):
        tensor.requires_grad_(False).grad = None


def flatten(part: Any, arrays: dict[str, np.ndarray], path: str, seen: dict[int, str] | None = None) -> Any:
    """A JSON description of `part`. Its tensors and arrays go into `arrays`, each once, under its path."""
    seen = {} if seen is None else seen
    if isinstance(part, Tensor):
        path = seen.setdefault(id(part), path)
        arrays[path] = part.detach().cpu().numpy()
        return {"tensor": path}
    if isinstance(part, np.ndarray):
        arrays[path] = part
        return {"array": path}
    if isinstance(part, list | tuple):
        return [flatten(item, arrays, f"{path}.{index}", seen) for index, item in enumerate(part)]
    if isinstance(part, Mapping):
        return {"items": {key: flatten(item, arrays, f"{path}.{key}", seen) for key, item in part.items()}}
    if is_dataclass(part):
        members = {field.name: getattr(part, field.name) for field in fields(part)}
        return {"type": type(part).__name__} | flatten(members, arrays, path, seen)
    return part


def rebuild(
    description: Any, arrays: Mapping[str, np.ndarray], types: Iterable[type], device: torch.device
) -> Any:
    """The inverse of `flatten`. Only the listed types are ever constructed."""
    by_name = {each.__name__: each for each in types}

    def build(node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(build, node))
        if not isinstance(node, dict):
            return node
        if "tensor" in node:
            return torch.tensor(arrays[node["tensor"]], device=device)
        if "array" in node:
            return arrays[node["array"]]
        members = {key: build(item) for key, item in node["items"].items()}
        return by_name[node["type"]](**members) if "type" in node else members

    return build(description)
