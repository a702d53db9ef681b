"""What each materialization shows. Users' text goes into tables and plain text, never into markdown."""

import base64
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import dagster as dg

from gap_assets.plan import Plan
from gap_core.evaluation.backtest_findings import of_summary
from gap_core.evaluation.launches import LAUNCH_FIGURES, launch_rows
from gap_core.report.framing import Framing

Metadata = dict[str, Any]
MOST_COLUMNS_SHOWN = 300


def table(rows: Iterable[Mapping[str, Any]]) -> dg.MetadataValue:
    records = [dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in rows]
    return dg.MetadataValue.table(records) if records else dg.MetadataValue.text("None")


def scalars(facts: Mapping[str, Any]) -> Metadata:
    """Keep the facts that are numbers, which Dagster plots over time, or words."""
    return {name: value for name, value in facts.items() if isinstance(value, int | float | str)}


def describe(step: str, facts: Mapping[str, Any]) -> Metadata:
    return _DESCRIBERS.get(step, scalars)(facts)


def describe_plan(plan: Plan) -> Metadata:
    rule = plan.spec.split_rule(plan.split)
    settings = {
        "split": rule and asdict(rule),
        "model": asdict(plan.spec.model),
        "search": asdict(plan.spec.search),
    }
    return {
        "market_file": dg.MetadataValue.path(plan.spec.path),
        "settings": dg.MetadataValue.json(settings),
        "code_version": plan.snapshot.code,
    }


def describe_results(metrics: Mapping[str, Any], folder: Path) -> Metadata:
    columns = {
        "gap": "rank",
        "share": "predicted_share",
        "low": "predicted_share_low",
        "high": "predicted_share_high",
        "nearest": "nearest_design",
        "summary": "summary",
    }
    if not Framing.of(metrics["data"]).has_products:
        del columns["nearest"]
    return {
        "report": dg.MetadataValue.path(folder / "report.html"),
        "verdict": table(metrics["verdict"]),
        "top_gaps": table(
            {head: gap[name] for head, name in columns.items()} for gap in metrics["gaps"][:10]
        ),
        **(_tastes(metrics) if metrics.get("tastes") else {}),
        **scalars(metrics["headline"]),
    }


def _tastes(metrics: Mapping[str, Any]) -> Metadata:
    attributes = metrics["tastes"]["attributes"][:MOST_COLUMNS_SHOWN]
    return {
        "shares_against": Framing.of(metrics["data"]).against,
        "importance": table(
            {name: each[name] for name in ("attribute", "importance")} for each in attributes
        ),
        "segments": len(metrics["tastes"]["segments"]),
    }


def backtest_findings(summaries: Mapping[str, Mapping[str, Any]]) -> list[dict[str, str]]:
    return [
        {"market": market, **each} for market, summary in summaries.items() for each in of_summary(summary)
    ]


def describe_summaries(summaries: Mapping[str, Mapping[str, Any]]) -> Metadata:
    return {
        "splits": sum(len(summary["splits"]) for summary in summaries.values()),
        "launches": table(
            {"market": market} | {name: each[name] for name in ("split", *LAUNCH_FIGURES)}
            for market, summary in summaries.items()
            for each in launch_rows(summary["launches"])
        ),
        "backtests": table(backtest_findings(summaries)),
        "figures": table(
            {
                "market": market,
                "figure": each["label"],
                "mean": each["mean"],
                "sd": each["sd"],
                "splits": each["n"],
            }
            for market, summary in summaries.items()
            for each in summary["figures"].values()
        ),
    }


def _purchases(facts: Mapping[str, Any]) -> Metadata:
    columns = [
        dg.TableColumn(name, kind, tags={"describes": side})
        for side in ("buyer", "design")
        for name, kind in list(facts[f"{side}_attributes"].items())[:MOST_COLUMNS_SHOWN]
    ]
    history, tasks = facts["history"], facts.get("tasks")
    return {
        "dagster/column_schema": dg.TableSchema(columns),
        **_counts(facts),
        **(_history(history) if history else {}),
        **(_tasks(tasks) if tasks else {}),
        "buyer_attributes": len(facts["buyer_attributes"]),
        "design_attributes": len(facts["design_attributes"]),
        "source_files": len(facts["files"]),
        "notes": table({"note": note} for note in facts["notes"]),
    }


def _counts(facts: Mapping[str, Any]) -> Metadata:
    rows, designs, tasks = "dagster/partition_row_count", {"designs": facts["designs"]}, facts.get("tasks")
    if tasks and tasks["rivals"] != "purchases":
        return {rows: tasks["tasks"]} | ({} if tasks["rivals"] == "shown" else designs)
    if facts["totals"]:  # With tasks, only the latest period's totals are kept, and no history.
        units = facts["history"]["sales"] if facts["history"] else facts["purchases"]
        return {rows: facts["rows"], "units": units} | designs
    return {rows: facts["purchases"], "purchases": facts["purchases"]} | designs


def _tasks(tasks: Mapping[str, Any]) -> Metadata:
    return scalars({name: tasks[name] for name in ("tasks", "people", "chose_nothing", "rivals")})


def _history(history: Mapping[str, Any]) -> Metadata:
    return {"regions": len(history["regions"]) or 1} | {
        name: history[name] for name in ("periods", "launches")
    }


def _split(facts: Mapping[str, Any]) -> Metadata:
    tasks = {f"{side}_tasks": n for side, n in (facts.get("tasks") or {}).items()}
    if tasks and not any(facts["rows"].values()):
        return tasks
    counts = {f"{side}_{what}": n for what in ("rows", "designs") for side, n in facts[what].items()}
    return {**counts, **tasks, "held_out": ", ".join(facts["held_out"]) or "None"}


def _training(facts: Mapping[str, Any]) -> Metadata:
    if "validation_tasks" in facts:  # A fit to tasks has rounds, and no curve.
        return scalars(facts)
    if not (curve := facts["curve"]):  # Plain totals have no buyers to train on, or to validate on.
        shown = {name: value for name, value in facts.items() if name == "device" or "price" in name}
        return scalars(shown | facts.get("history", {}))
    stride = max(1, len(curve) // 50)
    return {
        **scalars(facts),
        "training_curve": dg.MetadataValue.md(_curve_image(curve)),
        "losses_by_epoch": table(curve[::-stride][::-1]),
    }


def _curve_image(curve: list[Mapping[str, float]]) -> str:
    """Draw both losses by epoch, as an inline image."""
    colours = {"fit_loss": "#4f43dd", "validation_loss": "#d9730d"}
    losses = [point[name] for point in curve for name in colours]
    low, high, step = min(losses), max(losses), 450 / max(1, len(curve) - 1)
    parts = [
        '<rect width="520" height="240" fill="white"/><path d="M60 20V210H510" fill="none" stroke="#999"/>'
    ]
    for row, (name, colour) in enumerate(colours.items()):
        heights = [20 + 185 * (high - point[name]) / (high - low or 1) for point in curve]
        points = " ".join(f"{60 + step * index:.1f},{y:.1f}" for index, y in enumerate(heights))
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<text x="505" y="{30 + 18 * row}" fill="{colour}">{name.replace("_", " ")}</text>')
    parts.append(f'<text x="55" y="25">{high:.4g}</text><text x="55" y="208">{low:.4g}</text>')
    parts.append(f'<text x="510" y="228">epoch {curve[-1]["epoch"]}</text>')
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="520" height="240" text-anchor="end" '
        f'font-family="sans-serif" font-size="13">{"".join(parts)}</svg>'
    )
    return f"![Loss by epoch](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.4g}") if math.isfinite(value) else None
    return value


_DESCRIBERS: dict[str, Callable[[Mapping[str, Any]], Metadata]] = {
    "raw_purchases": _purchases,
    "typed_splits": _split,
    "trained_model": _training,
    "msqe_report": lambda _facts: {},  # Its facts are for the store; `describe_results` shows its metrics.
}
