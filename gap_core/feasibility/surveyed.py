"""Feasibility where a survey has tried new traits on a real market's designs."""

from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from gap_core.encoding.designs import DesignEncoder
from gap_core.encoding.geometry import span
from gap_core.encoding.layout import DesignLayout
from gap_core.encoding.untried import Untried
from gap_core.feasibility.constants import FROM_EXISTING, WITH_NEW_TRAITS
from gap_core.feasibility.fit_shown import distinct_rows, filled_examples, fit_prohibitions, levels_in
from gap_core.feasibility.protocol import Judgement
from gap_core.feasibility.relations import RelationsTest
from gap_core.feasibility.shown import Prohibitions, confined
from gap_core.feasibility.vae import DesignVae


class SurveyedRelations(nn.Module):
    """A `FeasibilityModel` that takes a surveyed trait as buildable, and judges the rest by the market's relations."""

    def __init__(
        self,
        relations: RelationsTest,
        untried: Untried,
        prohibitions: Prohibitions,
        examples: Tensor,
        ends: Tensor,
    ) -> None:
        super().__init__()
        self.relations, self.untried, self.prohibitions = relations, untried, prohibitions
        self.examples = nn.Buffer(examples)  # [n, W]: some offers that had a new trait
        self.ends = nn.Buffer(ends)  # [2, W]: the least and the greatest of the designs and the offers

    @classmethod
    def of(
        cls,
        relations: RelationsTest,
        untried: Untried,
        encoder: DesignEncoder,
        offers: Tensor,
        designs: Tensor,
    ) -> Self:
        distinct, both = distinct_rows(offers), torch.cat([offers, designs])
        examples = filled_examples(untried.layout, distinct[untried(distinct).any(1)])
        return cls(
            relations,
            untried,
            fit_prohibitions(levels_in(encoder, untried.layout), offers, designs),
            examples,
            span(both),
        )

    @property
    def layout(self) -> DesignLayout:
        return self.relations.layout

    @property
    def vae(self) -> DesignVae:
        return self.relations.vae

    @property
    def threshold(self) -> Tensor:
        return self.relations.threshold

    def judge(self, designs: Tensor) -> Judgement:
        nll, feasible = self.relations.judge(self._tried(designs))
        return Judgement(nll, feasible & ~self._prohibited(designs).any(1))

    def complete(self, designs: Tensor) -> Tensor:
        return torch.where(designs.isnan(), self.relations.complete(self._tried(designs)), designs)

    def misfit(self, designs: Tensor) -> Tensor:
        return self.relations.misfit(self._tried(designs)).masked_fill(self._prohibited(designs), 1e6)

    def draw(self, count: int, existing: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
        """Start from a new concept or from an existing design, and give most of them the traits of some offer."""
        layout, device = self.layout, existing.device
        designs, chances = (
            self.relations.draw(count, existing, confine),
            torch.rand(2, count, 1, device=device),
        )
        copied = self.relations.complete(existing)[torch.randint(len(existing), (count,), device=device)]
        designs = torch.where(chances[0] < FROM_EXISTING, copied, designs)
        if len(self.examples):
            offers = self.examples[torch.randint(len(self.examples), (count,), device=device)]
            designs = torch.where(
                (chances[1] < WITH_NEW_TRAITS) & self.untried(offers)[:, layout.owner], offers, designs
            )
        return confined(layout, designs, confine)

    def is_safe(self, designs: Tensor, fixed: Sequence[int]) -> Tensor:
        return self.relations.is_safe(self._tried(designs), fixed)

    def _tried(self, designs: Tensor) -> Tensor:
        """A number beyond even the survey's range is left as it is, for the relations to judge."""
        is_beyond = (designs < self.ends[0] - 1e-3) | (designs > self.ends[1] + 1e-3)
        return torch.where(is_beyond, designs, self.untried.left_out(designs))

    def _prohibited(self, designs: Tensor) -> Tensor:
        """The survey's rules hold for its new traits. The market speaks for the rest."""
        return (self.prohibitions(designs) > 0) & self.untried(designs)
