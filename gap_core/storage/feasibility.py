"""How each feasibility model is stored, and its scores of a market's designs."""

from pathlib import Path

from gap_core.feasibility.density import DensityTest
from gap_core.feasibility.pairings import Pairings
from gap_core.feasibility.ranges import Ranges
from gap_core.feasibility.relations import Relations, RelationsTest
from gap_core.feasibility.scores import FeasibilityScores
from gap_core.feasibility.shown import ShownLevels
from gap_core.feasibility.stacks import Stacks
from gap_core.feasibility.surveyed import SurveyedRelations
from gap_core.storage.bundle import load_bundle, save_bundle
from gap_core.storage.networks import LAYOUT, REGRESSIONS, TENSOR, VAE
from gap_core.storage.schema import ARRAY, FIGURES, NUMBER, one_of, optional, schema
from gap_core.storage.tasks import PROHIBITIONS, SHOWN_LEVELS, UNTRIED

RELATIONS = schema(
    Relations,
    layout=("layout", LAYOUT),
    regressions=("regressions", REGRESSIONS),
    scale=("residual_scales", TENSOR),
    slope=("logit_slopes", TENSOR),
    offset=("logit_offsets", TENSOR),
    marginal=("marginal_logits", TENSOR),
    typical=("typical_surprises", TENSOR),
)
PAIRINGS = schema(
    Pairings,
    layout=("layout", LAYOUT),
    forbidden=("forbidden", optional(TENSOR)),
    strict=("strict", optional(TENSOR)),
)
RANGES = schema(
    Ranges,
    layout=("layout", LAYOUT),
    level=("levels", TENSOR),
    real=("reals", TENSOR),
    side=("sides", TENSOR),
    is_label=("is_label", TENSOR),
    safe=("safe_edges", TENSOR),
    lenient=("lenient_edges", TENSOR),
    limit=("feasible_edges", TENSOR),
)
STACKS = schema(
    Stacks,
    layout=("layout", LAYOUT),
    options=("options", TENSOR),
    precedents=("precedents", TENSOR),
    allowance=("allowance", NUMBER),
)
RELATIONS_TEST = schema(
    RelationsTest,
    vae=("vae", VAE),
    relations=("relations", RELATIONS),
    pairings=("pairings", PAIRINGS),
    ranges=("ranges", RANGES),
    stacks=("stacks", STACKS),
    low=("least_values", TENSOR),
    high=("greatest_values", TENSOR),
    residual_limit=("residual_limits", TENSOR),
    threshold=("gamma_1", NUMBER),
)
DENSITY_TEST = schema(DensityTest, vae=("vae", VAE), threshold=("gamma_1", NUMBER))
SURVEYED_RELATIONS = schema(
    SurveyedRelations,
    relations=("relations", RELATIONS_TEST),
    untried=("untried", UNTRIED),
    prohibitions=("prohibitions", PROHIBITIONS),
    examples=("examples", TENSOR),
    ends=("span", TENSOR),
)
FEASIBILITY = one_of(
    default=(RelationsTest, RELATIONS_TEST),
    paper=(DensityTest, DENSITY_TEST),
    shown=(ShownLevels, SHOWN_LEVELS),
    surveyed=(SurveyedRelations, SURVEYED_RELATIONS),
)
SCORES = schema(
    FeasibilityScores, figures=("figures", FIGURES), nll=("nll", ARRAY), feasible=("feasible", ARRAY)
)


def save_feasibility_scores(scores: FeasibilityScores, folder: Path) -> None:
    save_bundle(folder, "feasibility", SCORES, scores)


def load_feasibility_scores(folder: Path) -> FeasibilityScores:
    return load_bundle(folder, "feasibility", SCORES)
