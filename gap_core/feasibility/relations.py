"""The default's feasibility: a design can be built if each of its attributes fits the others.

A value counts against a design only as far as the other attributes make it less likely than it is in the
market at large. A rare combination that obeys every relation is therefore unusual, but buildable.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility import constants
from gap_core.feasibility.levels import as_logits, level_owners, levels_of
from gap_core.feasibility.pairings import Pairings
from gap_core.feasibility.protocol import Judgement
from gap_core.feasibility.ranges import Ranges
from gap_core.feasibility.regressions import Regressions
from gap_core.feasibility.stacks import Stacks
from gap_core.feasibility.student import student_nll
from gap_core.feasibility.vae import DesignVae
from gap_core.networks.buffers import number_buffer


class Surprise(NamedTuple):
    by_attribute: Tensor  # [n, A], in nats
    residuals: Tensor  # [n, reals], each in units of its relation's scale


class Relations(nn.Module):
    """Measures how surprising each value of a design is, given the design's other values.

    Surprise is minus the log probability, from even odds, that the value belongs with the rest of its design
    and was not drawn from the market at random.
    """

    def __init__(
        self,
        layout: DesignLayout,
        regressions: Regressions,
        scale: Tensor,
        slope: Tensor,
        offset: Tensor,
        marginal: Tensor,
        typical: Tensor,
    ) -> None:
        super().__init__()
        self.layout, self.regressions = layout, regressions
        self.scale = nn.Buffer(scale)  # [reals]: of each relation's residual
        self.slope = nn.Buffer(slope)  # [W]: with `offset`, it turns a prediction into a logit
        self.offset = nn.Buffer(offset)
        self.marginal = nn.Buffer(marginal)  # [W]: the logits of the market at large
        self.typical = nn.Buffer(typical)  # [A]: the average surprise, which stands in for an unknown value's

    def forward(self, designs: Tensor, predictions: Tensor | None = None) -> Surprise:
        """Examine designs that may have unknown values. `predictions` take the place of the regressions' own."""
        filled, known = self.regressions.complete(designs), self.layout.known(designs)
        surprise, residuals = self.given(
            filled, self.regressions(filled) if predictions is None else predictions
        )
        return Surprise(torch.where(known, surprise, self.typical), residuals * known[:, : self.layout.reals])

    def given(self, designs: Tensor, predictions: Tensor) -> Surprise:
        """Examine complete designs, given what the regressions predict for them."""
        layout, values = self.layout, designs[:, : self.layout.reals]
        residuals = (values - predictions[:, : layout.reals]) / self.scale
        real = student_nll(residuals) + self.scale.log() - student_nll(values.clamp(-3, 3))
        discrete = layout.discrete_nll(self.implied(predictions), designs)
        discrete = discrete - layout.discrete_nll(self.marginal.expand_as(designs), designs)
        return Surprise(functional.softplus(torch.cat([real, discrete], 1)), residuals)

    def implied(self, predictions: Tensor) -> Tensor:
        """Turn predictions into expected reals and the logits of discrete values."""
        return predictions * self.slope + self.offset


class RelationsTest(nn.Module):
    """A `FeasibilityModel` that accepts a design if it is no more surprising than nearly all real ones are."""

    def __init__(
        self,
        vae: DesignVae,
        relations: Relations,
        pairings: Pairings,
        ranges: Ranges,
        stacks: Stacks,
        low: Tensor,
        high: Tensor,
        residual_limit: Tensor,
        threshold: float,
    ) -> None:
        super().__init__()
        self.vae, self.relations = vae, relations
        self.pairings, self.ranges, self.stacks = pairings, ranges, stacks
        self.low, self.high = nn.Buffer(low), nn.Buffer(high)  # [reals]: the market's range
        self.residual_limit = nn.Buffer(residual_limit)  # [reals]
        self.threshold = number_buffer(threshold)  # on the total surprise

    @property
    def layout(self) -> DesignLayout:
        return self.vae.layout

    def judge(self, designs: Tensor) -> Judgement:
        surprise, residuals = self.relations(designs)
        values, margin = designs[:, : len(self.low)], constants.FAR_OUTSIDE * (self.high - self.low)
        broken = (
            (residuals.abs() > self.residual_limit)
            | (values < self.low - margin)
            | (values > self.high + margin)
        )
        sound = (
            ~broken.any(1)
            & ~self.pairings.contradictory(designs)
            & ~self.ranges.contradictions(designs).any(1)
        )
        return Judgement(surprise.sum(1), (surprise.sum(1) <= self.threshold) & sound)

    def complete(self, designs: Tensor) -> Tensor:
        return self.relations.regressions.complete(designs)

    def misfit(self, designs: Tensor) -> Tensor:
        return self.relations(designs).by_attribute + constants.DECISIVE * self.ranges.contradictions(designs)

    def draw(self, count: int, existing: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
        """So few designs do not fill the prior. Codes drawn around theirs are as varied as the market is."""
        mean, deviation = self.vae.posterior(self.complete(existing))
        noise = torch.randn(count, self.vae.latent, device=existing.device)
        origins = torch.randint(len(mean), (count,), device=existing.device)
        codes = mean[origins] + (deviation[origins] ** 2 + constants.CODE_BANDWIDTH**2).sqrt() * noise
        return self.repair(self.vae.sample(codes, confine), confine)

    def repair(self, designs: Tensor, confine: Callable[[Tensor], Tensor]) -> Tensor:
        """Move the values that do not fit the rest of their design towards what the rest implies."""
        relations, layout, tolerated = self.relations, self.relations.layout, constants.TOLERATED_RESIDUAL
        for _ in range(constants.REPAIR_ROUNDS):
            predictions = relations.regressions(designs)
            surprise, residuals = relations.given(designs, predictions)
            objected = (self._objections(designs) > 0).to(designs)
            implied = layout.sample(
                confine(relations.implied(predictions) - constants.DECISIVE * as_logits(layout, objected))
            )
            surprise = surprise.index_add(
                1, level_owners(layout), constants.DECISIVE * objected * levels_of(layout, designs)
            )
            # Only some levels change at a time, or two attributes at odds would swap sides for ever.
            step = ((surprise > constants.TOLERATED_SURPRISE) & (torch.rand_like(surprise) < 0.5)).float()
            step[:, : layout.reals] = constants.REPAIR_STEP * (
                1 - tolerated / residuals.abs().clamp(min=tolerated)
            )
            designs = self.ranges.relabel(torch.lerp(designs, implied, step[:, layout.owner]), confine)
        return designs

    def is_safe(self, designs: Tensor, fixed: Sequence[int]) -> Tensor:
        within = self.relations(designs).residuals.abs() <= constants.SAFE_MARGIN * self.residual_limit
        return within.all(1) & (self._incoherence(designs, fixed) == 0)

    def strain(self, designs: Tensor, fixed: Sequence[int]) -> Tensor:
        surprise, residuals = self.relations.given(designs, self.relations.regressions(designs))
        odd_levels = (surprise[:, len(self.low) :] - constants.TOLERATED_SURPRISE).relu().sum(1)
        return (
            (residuals.abs() - constants.TOLERATED_RESIDUAL).relu().square().sum(1)
            + constants.ODD_LEVEL_COST * odd_levels
            + (surprise.sum(1) - (1 - constants.THRESHOLD_MARGIN) * self.threshold).relu()
            + constants.CLASH_COST * self._incoherence(designs, fixed)
        )

    def _objections(self, designs: Tensor, fixed: Sequence[int] = ()) -> Tensor:
        """Return how badly each level would agree with the rest of each design [n, levels]. Zero is agreement."""
        # A pair is met from both of its levels.
        return (
            self.pairings.objections(designs, fixed) / 2
            + constants.RANGE_WEIGHT * self.ranges.objections(designs, fixed)
            + self.stacks.objections(designs, fixed)
        )

    def _incoherence(self, designs: Tensor, fixed: Sequence[int]) -> Tensor:
        return (self._objections(designs, fixed) * levels_of(self.relations.layout, designs)).sum(1)
