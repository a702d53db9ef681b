"""How the concepts that a search found are stored."""

from pathlib import Path

from gap_core.search.concepts import Concepts
from gap_core.storage.bundle import load_bundle, save_bundle
from gap_core.storage.schema import ARRAY, FIGURES, TEXT, schema
from gap_core.storage.tables import TABLE

CONCEPTS = schema(
    Concepts,
    accepted=("accepted", TABLE),
    gap=("gap", ARRAY),
    leaders=("leaders", ARRAY),
    wanted=("wanted", TABLE),
    feasible=("feasible", TABLE),
    counts=("counts", FIGURES),
    why_none=("why_none", TEXT),
)


def save_concepts(concepts: Concepts, folder: Path) -> None:
    save_bundle(folder, "concepts", CONCEPTS, concepts)


def load_concepts(folder: Path) -> Concepts:
    return load_bundle(folder, "concepts", CONCEPTS)
