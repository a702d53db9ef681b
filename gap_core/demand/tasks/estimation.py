"""Fits a hierarchical logit by variational Bayes, with Newton steps where MCMC would take thousands of draws.

Person i has the part-worths `mean + deviation_i`, where `deviation_i ~ N(effects' inputs_i, covariance)` in the first
K of F columns and is zero in the rest. Each person's posterior is taken to be a normal with a full covariance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from gap_core.demand.tasks import constants
from gap_core.demand.tasks.batches import Batch, even_normals
from gap_core.demand.tasks.constants import STEP
from gap_core.demand.tasks.effects import Effects
from gap_core.errors import FitError
from gap_core.progress import track

_FIRST_SPREAD = 0.5


@dataclass(frozen=True)
class Priors:
    mean_spreads: Tensor  # [F]
    groups: Tensor  # [F]: the columns of a group find their own spread together. One in no group has -1.
    varying: int  # K
    people: float = constants.PRIOR_PEOPLE  # the weight of the prior on the covariance
    correlated: bool = True


class Curvature(NamedTuple):
    """What one person's tasks say near their present tastes, averaged over their posterior."""

    log_likelihood: Tensor  # [n]
    gradient: Tensor  # [n, F]
    information: Tensor  # [n, F, F]


def draw_count(varying: int) -> int:
    return max(constants.LEAST_DRAWS, 2 * varying + 8) if varying else 2


class Estimation:
    """Holds the fit as it goes. `inputs` [N, P] are centred, and `weight` [N] is zero for anyone with no task."""

    def __init__(self, batches: Sequence[Batch], inputs: Tensor, weight: Tensor, priors: Priors) -> None:
        self.batches, self.priors, varying = batches, priors, priors.varying
        # Unequal weights make the sample worth fewer people.
        self.weight = weight * (weight.sum() / weight.square().sum())
        self.normals = even_normals(varying, draw_count(varying), weight.device)
        identity = torch.eye(varying, device=weight.device)
        self.mean, self.covariance = torch.zeros_like(priors.mean_spreads), identity.double()
        self.mean_variances = priors.mean_spreads.square()
        self.mean_covariance = self.mean_variances.diag()
        self.effects = Effects(inputs, self.weight, varying)
        self.deviations = weight.new_zeros(len(weight), varying)
        self.roots = (_FIRST_SPREAD * identity).repeat(len(weight), 1, 1)  # of each posterior's covariance
        self.losses: list[float] = []  # for each round, in nats for each task

    def start_from(self, other: "Estimation") -> None:
        """Take up a fit to some of these people's tasks, whose first columns are these."""
        self.mean, self.covariance = other.mean[: len(self.mean)].clone(), other.covariance
        self.mean_variances = other.mean_variances[: len(self.mean)]
        self.effects.start_from(other.effects)
        is_new = other.weight[:, None] == 0
        self.deviations, self.roots = (
            torch.where(is_new, self.effects.expected(), other.deviations),
            other.roots.clone(),
        )
        for _ in range(constants.SETTLING_ROUNDS if self.weight @ is_new.float() else 0):
            self._round(learns=False)

    def run(self, rounds: int) -> None:
        for _ in track(range(rounds), "Learning each person's tastes"):
            self.losses.append(self._round(learns=True))
            if self.last_change < constants.SETTLED_WITHIN:
                break

    @property
    def last_change(self) -> float:
        """The most that either of the last two rounds moved the loss."""
        if len(self.losses) < 3:
            return float("inf")
        first, second, third = self.losses[-3:]
        return max(abs(second - first), abs(third - second))

    def _round(self, learns: bool) -> float:
        """Take one Newton step in the mean and every deviation together. Each person is eliminated as they come."""
        varying, precision = self.priors.varying, torch.linalg.inv(self.covariance).float()
        pulls = (self.effects.expected() - self.deviations) @ precision
        information = self.mean_variances.double().reciprocal().diag()
        gradient, identity = -information @ self.mean.double(), torch.eye(varying).to(precision)
        steps, log_likelihood, tasks = [], self.mean.new_zeros(()), self.mean.new_zeros(())
        variances = torch.empty_like(self.roots).copy_(self.covariance)
        for batch in self.batches:
            people, weight, own = batch.people, self.weight[batch.people], self._curvature(batch)
            coupling = own.information[:, :varying]
            factor = torch.linalg.cholesky_ex(precision + coupling[:, :, :varying]).L
            root = torch.linalg.solve_triangular(factor, identity, upper=False).mT
            variances[people] = variance = root @ root.mT
            alone = variance @ (own.gradient[:, :varying] + pulls[people])[:, :, None]
            following = variance @ coupling
            gradient += weight @ (own.gradient - (coupling.mT @ alone)[:, :, 0])
            information += torch.tensordot(weight, own.information - coupling.mT @ following, 1)
            steps.append((people, alone[:, :, 0], following))
            self.roots[people] = (self.roots[people] + root) / 2
            log_likelihood += weight @ own.log_likelihood
            tasks += weight @ (batch.tasks >= 0).sum(1).float()
        loss = -log_likelihood / tasks
        if not (loss.isfinite() and information.isfinite().all()):
            raise FitError(
                "The part-worths stopped being finite. Look for a column that gives away the pick."
            )
        self.mean_covariance = torch.linalg.inv(information).float()
        change = _trusted(torch.linalg.solve(information, gradient).float()) * learns
        self.mean += change
        for people, alone, following in steps:
            self.deviations[people] += _trusted(alone - following @ change / STEP)
        if learns and varying:
            self._learn_population(variances, precision)
            self._learn_spreads()
        return float(loss)

    def _curvature(self, batch: Batch) -> Curvature:
        (count, tasks, alternatives), columns = batch.picked.shape, batch.columns.flatten(1, 2)
        tastes = self.deviations[batch.people, :, None] + self.roots[batch.people] @ self.normals
        shared = columns @ self.mean + batch.offsets.flatten(1)
        utilities = torch.baddbmm(shared[:, :, None], columns[:, :, : self.priors.varying], tastes)
        chances = utilities.view(count, tasks, alternatives, -1).softmax(2)
        average, together = chances.mean(3), chances @ chances.mT / chances.shape[3]
        gradient = (batch.picked - average).view(count, 1, -1) @ columns
        information = columns.mT @ ((average.diag_embed() - together) @ batch.columns).flatten(1, 2)
        of_picks = (batch.picked[:, :, None] @ chances)[:, :, 0].clamp(min=1e-30).log().mean(2)
        return Curvature((of_picks * (batch.tasks >= 0)).sum(1), gradient[:, 0], information)

    def _learn_spreads(self) -> None:
        """A number that clearly bends is let bend further, and one that does not is held straighter."""
        groups, first = self.priors.groups, self.priors.mean_spreads.square()
        together = ((groups[:, None] == groups) & (groups >= 0)).float()
        learned = 1 - self.mean_covariance.diagonal() / self.mean_variances
        self.mean_variances = (together @ self.mean.square() + first) / (together @ learned + 1)

    def _learn_population(self, variances: Tensor, precision: Tensor) -> None:
        """Seek the covariance at which people differ as much as their data could show, given how sure it leaves us.

        That is the fixed point of EM, which crawls where each person tells little. MacKay's form of it does not.
        """
        priors, weight, root = self.priors, self.weight, torch.linalg.cholesky(self.covariance)
        whitening, identity = torch.linalg.inv(root), torch.eye(len(root)).to(root)
        shown = (
            identity - whitening @ torch.tensordot(weight / weight.sum(), variances, 1).double() @ whitening.T
        )
        before = self.effects.expected()
        self.effects.learn(self.deviations, root, shown)
        moved = (self.effects.expected() - before) @ precision
        self.deviations += (variances @ moved[:, :, None])[:, :, 0]

        own = (self.deviations - self.effects.expected()).double()
        found, fitted = whitening @ (own.T * weight) @ own @ whitening.T, self.covariance.diagonal()
        # Where people differ less than the prior has it, all its variances follow the evidence down together.
        borne_out = (found.trace() / (weight.sum() * shown.trace())).clamp(0.5, 1)
        usual = (fitted.mean() * borne_out**constants.FOLLOWING).clamp(
            constants.LEAST_VARIANCE, constants.PRIOR_VARIANCE
        )
        prior = usual * (fitted / usual).pow(constants.OWN_VARIANCE).diag()
        found = found + priors.people * whitening @ prior @ whitening.T
        expected = weight.sum() * shown + priors.people * identity
        if not priors.correlated:
            found, expected = found * identity, expected * identity
        half, inverse_half = _power(expected, 0.5), _power(expected, -0.5)
        stretch = root @ inverse_half @ _power(half @ found @ half, 0.5) @ inverse_half
        self.covariance = stretch @ stretch.T


def _trusted(steps: Tensor) -> Tensor:
    """Far from the peak a logit is nearly flat, and a whole Newton step would land as far out on the other side."""
    return steps * (constants.LONGEST_STEP / steps.norm(dim=-1, keepdim=True)).clamp(max=STEP)


def _power(matrix: Tensor, exponent: float) -> Tensor:
    sizes, directions = torch.linalg.eigh(matrix)
    return directions * sizes.clamp(min=1e-12) ** exponent @ directions.T
