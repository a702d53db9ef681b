"""The asset graph: one chain for each study, and a summary across a market's studies."""

import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg

from gap_assets import markets, metadata, summary
from gap_assets.execution import current_plan, materialize, plain_failures
from gap_assets.home import published_study
from gap_assets.plan import running_code
from gap_assets.resources import ComputeResource, HomeResource
from gap_assets.runs import MARKET_TAG, PARTITION_TAG
from gap_assets.steps import LeakError
from gap_core.errors import DesignGapError
from gap_core.storage.results_folder import read_metrics

PARTITIONS_NAME = "studies"
studies = dg.DynamicPartitionsDefinition(name=PARTITIONS_NAME)

PER_STUDY: dict[str, Any] = {"partitions_def": studies, "code_version": running_code()}
ON_DEVICE: dict[str, Any] = {**PER_STUDY, "pool": "gpu", "op_tags": {"dagster-celery/queue": "gpu"}}

LEAK_CHECK = "no_leak_between_splits"
BACKTEST_CHECK = "no_backtest_failed"
QUALITY_CHECKS = {
    "fit_converged": "More training would not predict unseen buyers' choices any better.",
    "beats_popularity": "The model predicts unseen buyers' choices better than a count of sales, or in tasks chance.",
    "feasibility_beats_independent": "Unseen designs are likelier than with independent attributes.",
    "gaps_are_feasible": "By a measure that the search never saw, no gap is odder than nearly all real designs.",
    "gaps_are_distinct": "By a distance that the search never saw, no gap nearly copies a design or a better gap.",
}

Events = Iterator[dg.MaterializeResult | dg.AssetCheckResult]


def _check(name: str, asset: str, description: str, *, blocking: bool = False) -> dg.AssetCheckSpec:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # Checks by partition.
        return dg.AssetCheckSpec(
            name, asset=asset, description=description, blocking=blocking, partitions_def=studies
        )


def _leak_result(rows: int) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=LEAK_CHECK, passed=rows == 0, metadata={"value": rows, "threshold": 0}
    )


@dg.asset(group_name="data", kinds={"toml"}, **PER_STUDY)
def study_spec(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult:
    """The study's settings, read from its market file."""
    with plain_failures():
        plan = current_plan(context, home.layout)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(plan.fingerprints["study_spec"]), metadata=metadata.describe_plan(plan)
    )


@dg.asset(group_name="data", kinds={"polars"}, deps=[study_spec], **PER_STUDY)
def raw_purchases(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult:
    """Purchases or tasks, and designs, checked and typed. All of a market's splits share one copy."""
    return materialize(context, home.layout)


@dg.asset(
    group_name="data",
    kinds={"numpy"},
    deps=[study_spec, raw_purchases],
    check_specs=[
        _check(LEAK_CHECK, "typed_splits", "No buyer or design is both fitted and tested on.", blocking=True)
    ],
    **PER_STUDY,
)
def typed_splits(context: dg.AssetExecutionContext, home: HomeResource) -> Events:
    """Which designs are held out, and which side each purchase or task is on."""
    try:
        yield materialize(context, home.layout)
    except dg.Failure as failure:
        if isinstance(failure.__cause__, LeakError):
            yield _leak_result(failure.__cause__.rows)
        raise
    yield _leak_result(0)  # A split that leaks is never stored.


@dg.asset(group_name="data", kinds={"numpy"}, deps=[typed_splits], **PER_STUDY)
def normalization_stats(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult:
    """Means, scales and category levels, from the training rows alone."""
    return materialize(context, home.layout)


@dg.asset(group_name="model", kinds={"pytorch"}, deps=[normalization_stats], **ON_DEVICE)
def trained_model(
    context: dg.AssetExecutionContext, home: HomeResource, compute: ComputeResource
) -> dg.MaterializeResult:
    """Who buys what, and which designs can be built: the choice model and the design VAE."""
    return materialize(context, home.layout, compute)


@dg.asset(group_name="model", kinds={"pytorch"}, deps=[trained_model], **ON_DEVICE)
def feasibility_scores(
    context: dg.AssetExecutionContext, home: HomeResource, compute: ComputeResource
) -> dg.MaterializeResult:
    """How likely the existing and the held-out designs are under the model."""
    return materialize(context, home.layout, compute)


@dg.asset(group_name="gaps", kinds={"pytorch"}, deps=[feasibility_scores], **ON_DEVICE)
def sampled_concepts(
    context: dg.AssetExecutionContext, home: HomeResource, compute: ComputeResource
) -> dg.MaterializeResult:
    """Feasible, wanted concepts, clustered into gaps."""
    return materialize(context, home.layout, compute)


# A check that means nothing for a market is left out, which Dagster allows only of an asset that can be subset.
@dg.multi_asset(
    specs=[
        dg.AssetSpec(
            "msqe_report",
            description="The published results: the report, the ranked gaps and the backtest.",
            group_name="gaps",
            kinds={"pytorch", "plotly"},
            deps=[sampled_concepts],
        )
    ],
    check_specs=[_check(name, "msqe_report", description) for name, description in QUALITY_CHECKS.items()],
    can_subset=True,
    **ON_DEVICE,
)
def msqe_report(context: dg.AssetExecutionContext, home: HomeResource, compute: ComputeResource) -> Events:
    result = materialize(context, home.layout, compute) if context.selected_asset_keys else None
    with plain_failures(), published_study(home.layout.root, context.partition_key) as folder:
        metrics = read_metrics(folder)
    if result:
        yield result._replace(
            metadata={**metadata.describe_results(metrics, folder), **(result.metadata or {})}
        )
    for name in sorted({key.name for key in context.selected_asset_check_keys} & metrics["checks"].keys()):
        check = metrics["checks"][name]
        shown = {"value": check["value"], "threshold": check["threshold"], "meaning": check["description"]}
        yield dg.AssetCheckResult(
            check_name=name, passed=check["passed"], severity=dg.AssetCheckSeverity.WARN, metadata=shown
        )


@dg.asset(
    group_name="gaps",
    kinds={"json"},
    deps=[msqe_report],
    code_version=running_code(),
    check_specs=[
        dg.AssetCheckSpec(
            BACKTEST_CHECK, asset="backtest_summary", description="No market has a backtest that failed."
        )
    ],
)
def backtest_summary(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult:
    """A market's launches and random splits, each pooled, and its declared splits. Its `all` report cites them."""
    layout, tags = home.layout, context.run.tags
    if market := tags.get(MARKET_TAG) or (
        PARTITION_TAG in tags and markets.parse_key(tags[PARTITION_TAG])[0]
    ):
        with plain_failures():
            summary.refresh(layout, markets.snapshot(layout, market))
    else:
        for name in markets.names(layout):
            try:
                summary.refresh(layout, markets.snapshot(layout, name, wait=False))
            except DesignGapError as error:
                context.log.warning(f"Market '{name}' keeps its last summary. {error}")
    stored = {name: each for name in markets.names(layout) if (each := summary.stored(layout, name))}
    failed = [each for each in metadata.backtest_findings(stored) if each["tone"] == "bad"]
    check = dg.AssetCheckResult(
        check_name=BACKTEST_CHECK,
        passed=not failed,
        severity=dg.AssetCheckSeverity.WARN,
        metadata={"failed": metadata.table(failed)},
    )
    return dg.MaterializeResult(metadata=metadata.describe_summaries(stored), check_results=[check])


CHAIN = [
    study_spec,
    raw_purchases,
    typed_splits,
    normalization_stats,
    trained_model,
    feasibility_scores,
    sampled_concepts,
    msqe_report,
]
