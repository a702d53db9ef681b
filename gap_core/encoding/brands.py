"""Which attributes come with the brand. A gap is judged without them, or a strong brand would make any design one."""

import torch
from torch import Tensor

from gap_core.encoding.layout import DesignLayout


def branded_columns(layout: DesignLayout, designs: Tensor, brand: int | None) -> Tensor:
    """Return bool [W]: the columns of the `brand` attribute, and of what is fixed for a brand, such as its country."""
    if brand is None:
        return torch.zeros_like(layout.owner, dtype=torch.bool)
    is_branded = torch.arange(len(layout.subjective), device=designs.device) == brand
    member, known = designs[:, layout.owner == brand].nan_to_num(), (~designs.isnan()).float()
    # Where most brands have one design, every attribute would seem to come with the brand.
    if member.sum() >= 2 * member.shape[1]:
        means = member.T @ designs.nan_to_num() / (member.T @ known).clamp(min=1)
        within = (designs - member @ means).nan_to_num().abs() * member.sum(1, keepdim=True)
        overall = (designs - designs.nanmean(0)).nan_to_num().abs()
        is_branded |= (layout.by_attribute(within.amax(0)) < 1e-3) & (
            layout.by_attribute(overall.amax(0)) > 1e-3
        )
    return is_branded[layout.owner]
