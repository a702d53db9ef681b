"""The variational autoencoder over designs: `q(h_d | x_d)`, `p(x_d | h_d)` and the density `p(x_d)`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from gap_core.config.settings import ModelSettings
from gap_core.model.layout import DesignLayout
from gap_core.model.logit import blocks
from gap_core.model.optimizer import Adam, Group, one_cycle
from gap_core.model.relations import student_nll
from gap_core.model.state import freeze, parameters
from gap_core.model.towers import Tower
from gap_core.model.training import require_finite
from gap_core.progress import track

OBJECTIVE_FLOOR, SUBJECTIVE_FLOOR = 0.05, 0.2  # least standard deviation of a real; ratings are noisier
IMPORTANCE_SAMPLES = 64
_STEPS, _CHECK_EVERY, _PATIENCE, _BATCH = 500, 20, 4, 256


@dataclass
class DesignVae:
    layout: DesignLayout
    encoder: Tower
    decoder: Tower
    heavy_tails: (
        bool  # Student's t for the reals, where the paper has a Gaussian: one odd design then costs little
    )

    @classmethod
    def create(
        cls,
        layout: DesignLayout,
        designs: Tensor,
        hidden: Sequence[int],
        latent: int,
        heavy_tails: bool = False,
    ) -> Self:
        centre = designs.nanmean(0).nan_to_num()
        # Adam moves every weight alike, so a wide input would otherwise throw the code far at each step.
        scale = torch.full_like(centre, min(1.0, (100 / layout.width) ** 0.5))
        encoder = Tower.create(centre, hidden, 2 * latent, scale)
        decoder = Tower.create(centre.new_zeros(latent), hidden[::-1], layout.width + layout.reals)
        return cls(layout, encoder, decoder, heavy_tails)

    @property
    def latent(self) -> int:
        return len(self.decoder.centre)

    def posterior(self, designs: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and standard deviation [n, latent]. A missing value counts as the average."""
        mean, spread = self.encoder(torch.where(designs.isnan(), self.encoder.centre, designs)).chunk(2, -1)
        return mean, functional.softplus(spread - 1) + 1e-3

    def decode(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Means and logits [..., W], and the reals' standard deviations [..., reals]."""
        outputs, spread = self.decoder(codes).split([self.layout.width, self.layout.reals], -1)
        floor = torch.where(self.layout.subjective[: self.layout.reals], SUBJECTIVE_FLOOR, OBJECTIVE_FLOOR)
        return outputs, floor + functional.softplus(spread)

    def reconstruct(self, designs: Tensor) -> Tensor:
        return self.layout.probabilities(self.decode(self.posterior(designs)[0])[0])

    def reconstruction_nll(self, designs: Tensor, codes: Tensor) -> Tensor:
        """`-log p(x_d | h_d)` over the known attributes: designs [n, W], codes [..., n, latent]."""
        return self._likelihood_nll(designs, *self.decode(codes))

    def independent_nll(self, training: Tensor, designs: Tensor) -> Tensor:
        """The baseline density: every attribute drawn alone, as it is distributed among the `training` designs."""
        outputs = self.layout.marginal_logits(training).expand_as(designs)
        return self._likelihood_nll(designs, outputs, designs.new_ones(()))

    def _likelihood_nll(self, designs: Tensor, outputs: Tensor, deviation: Tensor) -> Tensor:
        known, values, reals = self.layout.known(designs), designs.nan_to_num(), self.layout.reals
        errors = (values[:, :reals] - outputs[..., :reals]) / deviation
        real = student_nll(errors) if self.heavy_tails else 0.5 * (errors**2 + math.log(2 * math.pi))
        return (
            torch.cat([real + deviation.log(), self.layout.discrete_nll(outputs, values)], -1) * known
        ).sum(-1)

    def loss(self, designs: Tensor, kl_weight: float) -> tuple[Tensor, Tensor]:
        """One reparameterized code for each design, and its reconstruction loss plus `lambda_1` KL."""
        mean, deviation = self.posterior(designs)
        codes = mean + deviation * torch.randn_like(mean)
        divergence = (0.5 * (mean**2 + deviation**2 - 1) - deviation.log()).sum(1)
        return codes, self.reconstruction_nll(designs, codes) + kl_weight * divergence

    @torch.no_grad()
    def nll(self, designs: Tensor, samples: int = IMPORTANCE_SAMPLES) -> Tensor:
        """`-log p(x_d)` by importance sampling. All designs share their draws, so none depends on the others."""
        draws = torch.randn(samples, 1, self.latent, generator=torch.Generator().manual_seed(0)).to(
            designs.device
        )
        parts = []
        for block in blocks(len(designs), samples * self.layout.width // 4, designs.device, least=1):
            mean, deviation = self.posterior(designs[block])
            codes = mean + deviation * draws
            log_weights = (0.5 * (draws**2 - codes**2) + deviation.log()).sum(-1)
            parts.append(
                math.log(samples)
                - (log_weights - self.reconstruction_nll(designs[block], codes)).logsumexp(0)
            )
        return torch.cat(parts)

    def groups(self, settings: ModelSettings, rate: float, decay: float = 0.0) -> list[Group]:
        return [
            part_group(settings, "encoder", parameters(self.encoder), rate, decay),
            part_group(settings, "decoder", parameters(self.decoder), rate, decay),
        ]


def part_group(
    settings: ModelSettings, part: str, members: Sequence[Tensor], rate: float, decay: float = 0.0
) -> Group:
    """An optimizer group that obeys the settings' `learning_rates` and `freeze`."""
    rates: dict[str, float] = {str(name): value for name, value in settings.learning_rates.items()}
    return Group([] if part in settings.freeze else members, rates.get(part, rate), decay)


def density_figures(vae: DesignVae, seen: Tensor, unseen: Tensor) -> dict[str, float]:
    return {
        "unseen_nll": float(vae.nll(unseen).mean()),
        "unseen_independent_nll": float(vae.independent_nll(seen, unseen).mean()),
    }


def inner_hold_out(count: int, device: torch.device) -> Tensor:
    """bool [count]: a random seventh of the designs."""
    return (torch.randperm(count) < max(1, count // 7)).to(device)


def fit_vae(
    layout: DesignLayout, designs: Tensor, settings: ModelSettings
) -> tuple[DesignVae, dict[str, float]]:
    """Train until unseen designs stop gaining, measure them, then finish on all designs at a falling rate."""
    vae = DesignVae.create(layout, designs, (32,), latent=min(12, len(layout.subjective)), heavy_tails=True)
    optimizer = Adam(*vae.groups(settings, rate=0.01, decay=2 / len(designs)))
    unseen = inner_hold_out(len(designs), designs.device)

    def descend(pool: Tensor, pace: float) -> None:
        batch = pool[torch.randperm(len(pool), device=pool.device)[:_BATCH]]
        optimizer.descend(vae.loss(batch, settings.kl_weight)[1].mean(), pace)

    seen, checks = designs[~unseen], []
    for _ in track(range(_STEPS // _CHECK_EVERY), "Learning the design space"):
        for _ in range(_CHECK_EVERY):
            descend(seen, 1.0)
        checks.append(float(vae.nll(designs[unseen][:_BATCH], samples=4).mean()))
        require_finite(checks[-1], "while learning the design space")
        if min(checks) == checks[-1]:
            optimizer.keep()
        elif min(checks) not in checks[-_PATIENCE:]:
            break
    optimizer.restore()
    figures = density_figures(vae, seen, designs[unseen])
    for step in range(3 * _CHECK_EVERY):
        descend(designs, one_cycle(step, 3 * _CHECK_EVERY))
    freeze(vae)
    return vae, figures
