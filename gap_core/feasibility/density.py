"""The paper's feasibility: a design can be built if the VAE finds it likely enough."""

from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.constants import DENSITY_PASS_RATE
from gap_core.feasibility.protocol import Judgement
from gap_core.feasibility.vae import DesignVae
from gap_core.networks.buffers import number_buffer


class DensityTest(nn.Module):
    """A `FeasibilityModel` that accepts a design if `-log p(x_d)` is at most `gamma_1`."""

    def __init__(self, vae: DesignVae, threshold: float) -> None:
        super().__init__()
        self.vae, self.threshold = vae, number_buffer(threshold)

    @classmethod
    def calibrated(cls, vae: DesignVae, unseen: Tensor) -> Self:
        """Set the threshold on real designs that the VAE has not learned from."""
        return cls(vae, float(vae.nll(unseen).quantile(DENSITY_PASS_RATE)))

    @property
    def layout(self) -> DesignLayout:
        return self.vae.layout

    def judge(self, designs: Tensor) -> Judgement:
        nll = self.vae.nll(designs)
        return Judgement(nll, nll <= self.threshold)

    def complete(self, designs: Tensor) -> Tensor:
        return self.vae.filled(designs)

    def misfit(self, designs: Tensor) -> Tensor:
        return self.vae.layout.by_attribute((designs - self.vae.reconstruct(designs)).nan_to_num() ** 2)

    def draw(self, count: int, existing: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
        return self.vae.sample(torch.randn(count, self.vae.latent, device=existing.device), confine)

    def repair(self, designs: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
        """The paper rejects a concept as it was drawn, and mends none."""
        return designs

    def is_safe(self, designs: Tensor, fixed: Sequence[int]) -> Tensor:
        """The paper proposes whatever is feasible."""
        return torch.ones_like(designs[:, 0], dtype=torch.bool)

    def strain(self, designs: Tensor, fixed: Sequence[int]) -> Tensor:
        return (self.vae.nll(designs) - self.threshold).relu()
