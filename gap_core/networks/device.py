"""Where tensors live, at what precision, and in what size of block."""

import re
from collections.abc import Iterator

import torch

from gap_core.errors import InputError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """CUDA where there is a card and otherwise the CPU, or the device that is named."""
    name = str(name).strip().lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", name):
        raise InputError(f"'{name}' is not a device. Choose from: auto, cpu, cuda, cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"The device '{name}' was asked for, but torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA devices here. Use 'cpu' or 'auto', or install a CUDA build of torch."
        )
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself: emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def blocks(rows: int, columns: int, device: torch.device, least: int = 64) -> Iterator[slice]:
    """Cut the rows of a matrix into blocks that fit the processor's cache, or that keep a card busy."""
    step = max(least, (1 << 18 if device.type == "cpu" else 1 << 26) // max(1, columns))
    return (slice(top, top + step) for top in range(0, rows or 1, step))  # No rows make one empty block.
