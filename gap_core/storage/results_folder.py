"""The files of a results folder, and when they may be written."""

from pathlib import Path

from gap_core.errors import InputError
from gap_core.storage.bundle import is_bundle
from gap_core.storage.documents import read_document
from gap_core.storage.schema import Record

MODEL_FOLDER, STAMP_FILE = "model", "stamp.json"
RESULT_FILES = ("report.html", "metrics.json", "gaps.csv", "gaps.xlsx", "concepts.parquet")
_MODEL_FILES = [
    f"{MODEL_FOLDER}/{name}.{kind}" for name in ("model", "study") for kind in ("json", "safetensors")
]


def read_metrics(folder: Path) -> Record:
    return read_document(folder / "metrics.json", "metrics")


def holds_results(folder: Path) -> bool:
    return is_bundle(folder / MODEL_FOLDER, "model")


def check_results_folder(folder: Path) -> None:
    """Earlier results that were written from Python may be replaced. Nothing else may."""
    if holds_results(folder):
        if (folder / STAMP_FILE).exists():
            raise InputError(
                f"{folder} is a published study, which only a run replaces. Give another folder."
            )
    elif taken := [name for name in (*RESULT_FILES, *_MODEL_FILES) if (folder / name).exists()]:
        raise InputError(
            f"{folder / taken[0]} is already there, and designgap did not make it. Give the results a folder "
            "of their own."
        )
