"""How well hidden tastes explain each kind of evidence. A score is minus the members' summed log likelihoods."""

from typing import NamedTuple

import torch
from torch import Tensor

from gap_core.demand.hidden import constants
from gap_core.demand.hidden.evidence import Evidence, LineUps


class Implied(NamedTuple):
    """What the parameters imply for the existing designs."""

    chances: Tensor  # [F, M, D]: that a design's buyer is of each type
    openings: Tensor  # [F, D]
    sizes: Tensor  # [F, M]
    choices: Tensor  # [F, M, D]: each type's chance of buying each design
    diversion: Tensor  # [F, D, D]: where the row's buyers would go instead


def of_sales(
    implied: Implied, evidence: Evidence, terms: Tensor, seen: Tensor, luck: Tensor
) -> tuple[Tensor, Tensor]:
    """Score the appeal that openings and the `terms` leave over. Designs beside a gap sell more than luck explains.

    `seen` [F, D] marks the designs that each member learns from, and `luck` [F, 1] is a variance. Return the terms'
    coefficients, and the score.
    """
    variances = luck + 1 / evidence.purchases
    coefficients, score = _ridge(terms, (evidence.appeal - implied.openings)[:, :, None], seen / variances)
    return coefficients, score + (seen * variances.log()).sum() / 2


def of_profiles(
    implied: Implied, evidence: Evidence, terms: Tensor, hidden_part: Tensor, noise: Tensor
) -> Tensor:
    """Score who buys each design. Designs that the same types buy have buyers with the same attributes."""
    # Profiles show observed and hidden tastes together, and so sharper types than the hidden ones alone.
    sharpness, log_sizes = 1 / hidden_part[:, None, None], implied.sizes.log()[:, :, None]
    sharpened = (log_sizes + sharpness * (implied.chances.log() - log_sizes)).log_softmax(1)
    mixes = by_cluster(sharpened.clamp(min=constants.LEAST_LOG_CHANCE).exp()).mT
    terms = torch.cat([constants.CLUSTER_PROFILE * mixes, terms.expand(len(mixes), -1, -1)], 2)
    profiles, variances = evidence.profiles, noise + 1 / evidence.purchases
    return _ridge(terms, profiles, 1 / variances)[1] + profiles.shape[1] * variances.log().sum() / 2


def of_second_choices(implied: Implied, counts: Tensor) -> Tensor:
    return -(counts * implied.diversion.log()).sum()


def by_cluster(by_type: Tensor) -> Tensor:
    return by_type.unflatten(1, (-1, constants.CLUSTER_DRAWS)).sum(2)


def of_line_ups(implied: Implied, line_ups: LineUps, steepening: Tensor) -> Tensor:
    """Score how each design's purchases are spread over the line-ups. It gains most when its near rivals are away.

    A shift in log odds takes `steepening` [F] times as much utility, as a design's own types have less room to switch.
    """
    presence = (
        line_ups.presence.flatten(0, 1) * (steepening[:, None, None] * line_ups.shifts.flatten(0, 1)).exp()
    )
    on_offer = (implied.choices @ presence.mT).clamp(min=1e-9)
    shares = (implied.sizes[:, :, None] / on_offer).mT @ implied.choices * presence
    shares = shares / shares.sum(2, keepdim=True).clamp(min=1e-9)
    expected = (
        shares.unflatten(1, line_ups.purchases.shape[:2]) * line_ups.purchases.sum(2, keepdim=True) + 1e-12
    )
    return -(line_ups.purchases * (expected / expected.sum(2, keepdim=True)).log()).sum()


def _ridge(terms: Tensor, targets: Tensor, precisions: Tensor) -> tuple[Tensor, Tensor]:
    """Regress targets [D, T] on terms [D, P] for each member, under standard normal priors on the coefficients.

    Return the coefficients, and the negative log marginal likelihood less the noise's own normalizer.
    """
    weighted = (terms * precisions[:, :, None]).mT
    factor = torch.linalg.cholesky(weighted @ terms + torch.eye(terms.shape[-1], device=terms.device))
    # They minimize the sum below, so holding them fixed leaves its gradient right.
    coefficients = torch.cholesky_solve((weighted @ targets).detach(), factor.detach())
    errors = (targets - terms @ coefficients).square() * precisions[:, :, None]
    misfit = errors.sum() + coefficients.square().sum()
    return coefficients, misfit / 2 + targets.shape[-1] * factor.diagonal(dim1=1, dim2=2).log().sum()
