"""`metrics.json` and `report.html`, which is drawn from the metrics alone."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gap_core.evaluation.verdict import verdict
from gap_core.storage.results_folder import read_metrics


def write_report(folder: Path, metrics: Mapping[str, Any]) -> None:
    from gap_core.report.page import render

    (folder / "metrics.json").write_text(json.dumps(metrics, indent=1, allow_nan=False), encoding="utf-8")
    (folder / "report.html").write_text(render(metrics), encoding="utf-8")


def cite_summary(folder: Path, across_splits: Mapping[str, Any] | None) -> None:
    """Rewrite the folder's metrics and report, with this summary of the market's backtests."""
    metrics = read_metrics(folder) | {"across_splits": across_splits}
    write_report(folder, metrics | {"verdict": verdict(metrics)})
