"""What the search and the planner ask of a feasibility model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.vae import DesignVae


class Judgement(NamedTuple):
    nll: Tensor  # [n]: lower is more plausible
    feasible: Tensor  # bool [n]


class FeasibilityModel(Protocol):
    """An `nn.Module` that knows which designs could be built.

    `designs` are encoded [n, W], and may have missing values. `fixed` lists the attributes that the user has
    held at a level or within a range: they may go together, however unusual that is.
    """

    @property
    def layout(self) -> DesignLayout: ...

    @property
    def threshold(self) -> Tensor:
        """The paper's `gamma_1`, which is the highest `nll` of a feasible design."""

    def judge(self, designs: Tensor) -> Judgement: ...

    def complete(self, designs: Tensor) -> Tensor:
        """Return the designs with their missing values filled in."""

    def misfit(self, designs: Tensor) -> Tensor:
        """Return how badly each attribute fits the rest of its design [n, A]."""

    def draw(self, count: int, existing: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
        """Return concepts [count, W] for a market. `confine` puts reals and logits within the user's bounds."""

    def is_safe(self, designs: Tensor, fixed: Sequence[int]) -> Tensor:
        """Return which feasible designs lie far enough from the limits to be proposed, as bool [n]."""


class GenerativeFeasibility(FeasibilityModel, Protocol):
    """One that has learned from real designs, and has a latent space in which a search can climb."""

    @property
    def vae(self) -> DesignVae:
        """The generator that concepts are drawn from."""

    def repair(self, designs: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
        """Return drawn concepts made more plausible."""

    def strain(self, designs: Tensor, fixed: Sequence[int]) -> Tensor:
        """Return a differentiable penalty [n] for nearing the limits, in units of log share."""
