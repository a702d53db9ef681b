"""Fits hidden tastes to what the towers leave unexplained."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gap_core.demand.hidden import constants
from gap_core.demand.hidden.evidence import Evidence
from gap_core.demand.hidden.posterior import Posterior
from gap_core.demand.hidden.space import TasteSpace
from gap_core.demand.hidden.tastes import HiddenTastes
from gap_core.demand.price import PricedDesigns
from gap_core.demand.training_data import TrainingData
from gap_core.encoding.brands import branded_columns
from gap_core.networks.optimization import adam, descend, require_finite, warm_cosine
from gap_core.progress import track


@dataclass(frozen=True)
class HiddenFit:
    tastes: HiddenTastes
    unseen_openings: Tensor  # [D]: each design's opening, by the member that did not see its appeal
    hidden_part: float  # of all tastes
    figures: dict[str, Any]

    @property
    def is_measured(self) -> bool:
        return self.figures["source"] != "prior"


def fit_hidden_tastes(data: TrainingData, designs: PricedDesigns, evidence: Evidence) -> HiddenFit | None:
    """Return None where the designs have no attribute that tastes could differ on."""
    attributes, premiums = (each[evidence.designs] for each in designs)
    branded = branded_columns(data.layout, data.designs, data.brand)
    if (space := TasteSpace.of(attributes, data.layout.owner, data.brand_columns, branded)) is None:
        return None
    brands = attributes[:, data.brand_columns]
    commonest = (
        brands.square().sum(0).argsort(descending=True, stable=True)[: constants.MOST_BRANDS].sort().values
    )
    given = space, evidence, brands[:, commonest], premiums
    scout = _fitted(Posterior(*given, members=1), constants.SCOUTING_STEPS)
    posterior = _fitted(Posterior(*given, constants.MEMBERS, scout.weights[0]), constants.STEPS)
    tastes = posterior.hidden_tastes()
    openings = tastes(designs.attributes)[1]
    every = torch.arange(len(openings), device=openings.device)
    correlations = posterior.correlations(posterior.implied())
    hidden_part, figures = (
        float(posterior.hidden_part(correlations).mean()),
        _figures(data, space, correlations),
    )
    return HiddenFit(tastes, openings[every, every % constants.MEMBERS], hidden_part, figures)


def _fitted(posterior: Posterior, steps: int) -> Posterior:
    optimizer = adam(posterior.parameter_groups())
    scheduler = warm_cosine(optimizer, steps)
    for _ in track(range(steps), "Fitting hidden tastes"):
        descend(optimizer, loss := posterior(), scheduler)
    require_finite(float(loss.detach()), "while fitting hidden tastes")
    return posterior.requires_grad_(False)


def _figures(data: TrainingData, space: TasteSpace, correlations: Tensor) -> dict[str, Any]:
    """Say where substitution comes from, and how alike first and second choices are in each attribute."""
    choices, attributes = data.choices, data.encoders.designs.attributes
    second_choices = round(choices.observations(choices.second_choice_rows))
    return {
        "source": "second choices" if second_choices >= constants.MEASURING_SECOND_CHOICES else "prior",
        "second_choices": second_choices,
        "line_ups": len(choices.offered),
        "correlations": {
            attributes[source].name: value
            for source, value in zip(space.sources or [], correlations.mean(0).tolist(), strict=False)
        },
    }
