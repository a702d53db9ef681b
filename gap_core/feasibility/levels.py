"""Every level that a design can take, as one axis: the yes of each binary, the categories' levels, then each no."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gap_core.encoding.layout import DesignLayout


def levels_of(layout: DesignLayout, designs: Tensor) -> Tensor:
    """Return [n, levels], which is one at each design's levels. An unknown value is at no level."""
    _, binaries, categories = layout.split(designs)
    return torch.cat([binaries, categories, 1 - binaries], 1).nan_to_num()


def level_owners(layout: DesignLayout) -> Tensor:
    """Return each level's attribute."""
    _, binaries, categories = layout.split(layout.owner)
    return torch.cat([binaries, categories, binaries])


def is_among(attributes: Tensor, fixed: Sequence[int]) -> Tensor:
    return torch.isin(attributes, attributes.new_tensor(fixed))


def as_logits(layout: DesignLayout, scores: Tensor) -> Tensor:
    """Turn a score for each level [n, levels] into logits [n, W], with zero for the reals."""
    yes, categories, no = scores.tensor_split([layout.binaries, layout.width - layout.reals], 1)
    return torch.cat([scores.new_zeros(len(scores), layout.reals), yes - no, categories], 1)
