"""Which attributes come with the brand. A gap is judged without them, or a strong brand would make any design one."""

import torch
from torch import Tensor

from gap_core.model.gap_model import GapModel


def branded_columns(model: GapModel, brand: str | None) -> Tensor:
    """Return bool [W]: the brand's columns, and those of what each brand has one value of, such as its country."""
    layout, designs = model.layout, model.feasibility.complete(model.designs)
    if brand is None:
        return torch.zeros_like(layout.owner, dtype=torch.bool)
    member = model.designs[:, model.encoders.designs.blocks[brand]].nan_to_num()
    is_branded = (
        torch.arange(len(layout.subjective), device=designs.device) == model.encoders.designs.positions[brand]
    )
    # Where most brands have one design, every attribute would seem to come with the brand.
    if member.sum() >= 2 * member.shape[1]:
        means = member @ (member.T @ designs / member.sum(0).clamp(min=1)[:, None])
        strays = ((model.designs - means).nan_to_num().abs() * member.sum(1, keepdim=True)).amax(0)
        is_branded |= (layout.by_attribute(strays) < 1e-3) & (layout.by_attribute(designs.var(0)) > 0)
    return is_branded[layout.owner]
