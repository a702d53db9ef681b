"""Fits the default's VAE, which learns from the designs alone."""

from copy import deepcopy

import torch
from torch import Tensor

from gap_core.config.settings import ModelSettings
from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility import constants
from gap_core.feasibility.vae import DesignVae
from gap_core.networks.optimization import adam, descend, require_finite, warm_cosine
from gap_core.progress import track


def fit_vae(
    layout: DesignLayout, designs: Tensor, settings: ModelSettings
) -> tuple[DesignVae, dict[str, float]]:
    """Train until unseen designs stop gaining, measure them, then finish on all designs at a falling rate."""
    latent = min(constants.VAE_MOST_LATENT, len(layout.subjective))
    vae = DesignVae.untrained(layout, designs, constants.VAE_HIDDEN, latent, heavy_tails=True)
    optimizer = adam(
        vae.parameter_groups(settings, constants.VAE_RATE, constants.VAE_PRECISION / len(designs))
    )
    is_unseen = inner_hold_out(designs)
    seen, unseen = designs[~is_unseen], designs[is_unseen]

    def batch_loss(pool: Tensor) -> Tensor:
        batch = pool[torch.randperm(len(pool), device=pool.device)[: constants.VAE_BATCH]]
        return vae(batch, settings.kl_weight)[1].mean()

    checks: list[float] = []
    for _ in track(range(constants.VAE_MOST_STEPS // constants.VAE_CHECK_EVERY), "Learning the design space"):
        for _ in range(constants.VAE_CHECK_EVERY):
            descend(optimizer, batch_loss(seen))
        with torch.no_grad():
            checks.append(float(vae.nll(unseen[: constants.VAE_BATCH], samples=4).mean()))
        require_finite(checks[-1], "while learning the design space")
        if min(checks) == checks[-1]:
            best = deepcopy(vae.state_dict())
        elif min(checks) not in checks[-constants.VAE_PATIENCE :]:
            break
    vae.load_state_dict(best)
    figures = density_figures(vae, seen, unseen)
    scheduler = warm_cosine(optimizer, constants.VAE_FINAL_STEPS)
    for _ in range(constants.VAE_FINAL_STEPS):
        descend(optimizer, batch_loss(designs), scheduler)
    return vae.eval().requires_grad_(False), figures


def inner_hold_out(designs: Tensor) -> Tensor:
    """Pick a few of the designs at random, as bool [D]."""
    count = max(1, len(designs) // constants.HOLD_OUT_ONE_IN)
    return (torch.randperm(len(designs)) < count).to(designs.device)


@torch.no_grad()
def density_figures(vae: DesignVae, seen: Tensor, unseen: Tensor) -> dict[str, float]:
    return {
        "unseen_nll": float(vae.nll(unseen).mean()),
        "unseen_independent_nll": float(vae.independent_nll(seen, unseen).mean()),
    }
