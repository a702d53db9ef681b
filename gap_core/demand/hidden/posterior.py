"""The posterior of hidden tastes, for several members at once.

A member says how likely each design's buyers are to be of each type. The types' sizes then follow from the sales,
so every design keeps its share whatever the parameters are, and no inversion of shares is needed.
"""

import math

import torch
from torch import Tensor, nn

from gap_core.demand.hidden import constants, likelihood
from gap_core.demand.hidden.clusters import Clusters, first_clusters
from gap_core.demand.hidden.evidence import Evidence
from gap_core.demand.hidden.likelihood import Implied
from gap_core.demand.hidden.space import TasteSpace
from gap_core.demand.hidden.tastes import HiddenTastes, nest_shifts, trend_terms, type_chances
from gap_core.encoding.geometry import squared_distances
from gap_core.networks.optimization import ParameterGroup, group

_FIRST_PULL = -1.0  # as a logit


class Posterior(nn.Module):
    """Calling it returns the sum of the members' negative log posteriors."""

    def __init__(
        self,
        space: TasteSpace,
        evidence: Evidence,
        brands: Tensor,
        premiums: Tensor,
        members: int,
        scouted_weights: Tensor | None = None,
    ) -> None:
        """Without `scouted_weights` [A] it is a first look, with no vacant clusters and no random priors."""
        super().__init__()
        self.space, self.evidence = space, evidence
        places, is_scout = space.places, scouted_weights is None
        self.spread = places - evidence.shares @ places
        self.variances = (evidence.shares @ self.spread.square() @ space.membership).clamp(min=1e-9)
        observed = (
            (evidence.observed_chances @ self.spread).square().mean(0) @ space.membership / self.variances
        )
        self.prior_weights, self.observed = space.first_weights(observed), observed
        weights = (
            constants.FIRST_FUSSINESS * self.prior_weights if scouted_weights is None else scouted_weights
        )
        fussiness = weights @ space.variances
        self.scale = space.by_column(weights / fussiness).sqrt()

        scores = torch.linalg.svd(places * self.scale, full_matrices=False)
        scores, sizes = scores.U[:, : constants.DIRECTIONS], scores.S[: constants.DIRECTIONS]
        self.directions = scores.T @ places / len(places) ** 0.5
        self.profile_terms = torch.cat(
            [constants.TREND_PROFILE * (scores * sizes), constants.BRAND_PROFILE * brands], 1
        )
        drawn = [first_clusters(places, self.scale, evidence.shares, not is_scout) for _ in range(members)]
        self.clusters = Clusters(*map(torch.stack, zip(*drawn, strict=True)))
        terms = trend_terms(places, self.scale)
        self.trend_effects = places.new_tensor(
            [constants.TREND_EFFECT] * places.shape[1] + [constants.STEP_EFFECT] * len(constants.STEP_RADII)
        )
        level = torch.full_like(premiums, constants.LEVEL_EFFECT)
        others = level, constants.BRAND_EFFECT * brands, constants.PRICE_EFFECT * premiums
        self.appeal_terms = torch.column_stack([terms * self.trend_effects, *others])

        # Each member draws its priors' centres, so that members differ wherever the data leaves room.
        order = torch.arange(members, device=places.device)
        self.sees_appeal = ((evidence.designs % members != order[:, None]) | is_scout).float()
        self.aims = constants.CORRELATION_SPREAD * torch.special.ndtri((order + 0.5) / members)
        self.size_draws = torch.randn(self.clusters.log_sizes.shape).to(places) * (not is_scout)

        def parameter(*shape: int, start: Tensor | float = 0.0) -> nn.Parameter:
            return nn.Parameter(places.new_zeros(shape) + start)

        clusters, attributes = self.clusters.log_sizes.shape[1], len(weights)
        self.moves = parameter(members, clusters, len(self.directions))
        self.offsets = parameter(members, clusters, start=self.clusters.log_sizes)
        self.log_weights = parameter(
            members, attributes, start=(weights / fussiness / self.prior_weights).log()
        )
        self.log_fussiness = parameter(members, 1, start=fussiness.log())
        self.log_scatter, self.pull_logit = parameter(members), parameter(members, start=_FIRST_PULL)
        self.log_nest_weights, self.log_nest_reach = parameter(attributes), parameter()
        self.log_steepening = parameter(members)
        self.log_luck = parameter(members, 1, start=math.log(constants.FIRST_LUCK))
        self.log_profile_noise = parameter(members, 1, start=math.log(constants.FIRST_PROFILE_NOISE))

    def parameter_groups(self) -> list[ParameterGroup]:
        others = [each for each in self.parameters() if each is not self.moves]
        return [group([self.moves], constants.RATE / 2), group(others, constants.RATE)]

    @property
    def weights(self) -> Tensor:
        """[F, A]: the utility lost for each squared unit of distance in an attribute."""
        return self.prior_weights * (self.log_weights + self.log_fussiness).exp()

    def forward(self) -> Tensor:
        implied, evidence = self.implied(), self.evidence
        correlations = self.correlations(implied)
        loss = self._priors(implied) + self._substitution_prior(correlations) + self._sales(implied)[1]
        if evidence.profiles.shape[1]:
            hidden_part, noise = self.hidden_part(correlations.detach()), (2 * self.log_profile_noise).exp()
            loss = loss + likelihood.of_profiles(implied, evidence, self.profile_terms, hidden_part, noise)
        if evidence.second_choices is not None:
            loss = loss + likelihood.of_second_choices(implied, evidence.second_choices)
        if evidence.line_ups is not None:
            loss = loss + likelihood.of_line_ups(implied, evidence.line_ups, self.log_steepening.exp())
        return loss

    def implied(self) -> Implied:
        places = self.space.places
        pulled = places + self._pull()[:, None, None] * nest_shifts(places, places, self._nest_scale())
        log_chances, openings = type_chances(pulled, self._ideals(), *self._weights_and_offsets())
        chances = log_chances.exp()
        sizes = chances @ self.evidence.shares
        choices = chances * (self.evidence.shares / sizes[:, :, None])
        diversion = (chances / (1 - choices).clamp(min=0.02)).mT @ choices * self.evidence.affinity + 1e-12
        return Implied(chances, openings, sizes, choices, diversion / diversion.sum(2, keepdim=True))

    def correlations(self, implied: Implied) -> Tensor:
        """Return each attribute's correlation [F, A] between a buyer's first and second choice."""
        products = self.evidence.shares @ (self.spread * (implied.diversion @ self.spread))
        return products @ self.space.membership / self.variances

    def hidden_part(self, correlations: Tensor) -> Tensor:
        """Return how much of all tastes is hidden [F]. The two kinds add up in the odds of a correlation."""
        both, observed = (
            self._main(each).clamp(0.01, 0.99).logit().exp() for each in (correlations, self.observed)
        )
        return (1 - observed / both).clamp(min=constants.LEAST_HIDDEN_PART)

    @torch.no_grad()
    def hidden_tastes(self) -> HiddenTastes:
        implied, (weights, offsets) = self.implied(), self._weights_and_offsets()
        trends = self._sales(implied)[0][:, : len(self.trend_effects), 0] * self.trend_effects
        levels = (implied.openings + trends @ trend_terms(self.space.places, self.scale).T).mean(
            1, keepdim=True
        )
        return HiddenTastes(
            self.space.axes,
            self._ideals(),
            weights,
            offsets - levels,
            self.space.places,
            self._nest_scale(),
            self._pull(),
            self.scale,
            trends,
        )

    def _ideals(self) -> Tensor:
        centres = self.clusters.centres + self.moves @ self.directions
        scatter = self.log_scatter.exp()[:, None, None, None] * self.clusters.scatter
        return (centres[:, :, None] + scatter).flatten(1, 2)

    def _weights_and_offsets(self) -> tuple[Tensor, Tensor]:
        offsets = self.offsets[:, :, None].expand(-1, -1, constants.CLUSTER_DRAWS).flatten(1)
        return self.space.by_column(self.weights), offsets

    def _pull(self) -> Tensor:
        return constants.MOST_PULL * self.pull_logit.sigmoid()

    def _nest_scale(self) -> Tensor:
        scale = self.scale * self.space.by_column(self.log_nest_weights / 2).exp()
        # The reach follows the designs' spacing along the axes as they now are. Its gradient would add little.
        with torch.no_grad():
            spacing = squared_distances(self.space.places * scale, self.space.places * scale)
            near = math.ceil(constants.NEST_PART * len(spacing)) + 1
            usual = spacing.topk(near, largest=False).values[:, -1].median().clamp(min=1e-3)
        return scale * (usual / 2 * self.log_nest_reach.exp()).rsqrt()

    def _priors(self, implied: Implied) -> Tensor:
        members, clusters = len(self.offsets), self.clusters
        sizes = likelihood.by_cluster(implied.sizes).log() - clusters.log_sizes
        sizes = sizes - sizes.mean(1, keepdim=True)
        deviations = (
            sizes / clusters.size_spreads - self.size_draws,
            self.log_weights / constants.WEIGHT_SPREAD,
            self.log_scatter / constants.SCATTER_SPREAD,
            self.log_steepening / constants.STEEPENING_SPREAD,
            (self.pull_logit - _FIRST_PULL) / constants.PULL_SPREAD,
            self.log_nest_weights.expand(members, -1) / constants.WEIGHT_SPREAD,
            self.log_nest_reach.expand(members) / constants.REACH_SPREAD,
        )
        moves = self.moves.square().sum(2) / (constants.MOVE_SPREAD**2 * constants.MOVE_DEGREES)
        of_moves = (constants.MOVE_DEGREES + self.moves.shape[2]) * moves.log1p().sum()
        return (torch.cat([each.flatten() for each in deviations]).square().sum() + of_moves) / 2

    def _main(self, correlations: Tensor) -> Tensor:
        """Average correlations over the attributes, by how much each member minds them [F]."""
        importance = (self.weights * self.space.variances).detach()
        return (correlations * importance).sum(1) / importance.sum(1)

    def _substitution_prior(self, correlations: Tensor) -> Tensor:
        """Ask that second choices resemble first ones as much as they do in published surveys."""
        misses = (self._main(correlations) - constants.MAIN_CORRELATION - self.aims).square()
        of_brands = (
            correlations[:, self.space.is_branded] - constants.BRANDED_CORRELATION - self.aims[:, None]
        )
        misses = misses + of_brands.relu().square().sum(1)
        if self.space.kind is not None:
            of_kind = constants.KIND_CORRELATION + self.aims - correlations[:, self.space.kind]
            misses = misses + of_kind.relu() ** 2
        return misses.sum() / (2 * self.evidence.prior_tolerance**2)

    def _sales(self, implied: Implied) -> tuple[Tensor, Tensor]:
        luck = (2 * self.log_luck).exp()
        return likelihood.of_sales(implied, self.evidence, self.appeal_terms, self.sees_appeal, luck)
