"""Between Dagster and the builder: one step of one run, with its events and its errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from gap_assets import markets, metadata, runs, store
from gap_assets.build import Builder
from gap_assets.home import Home
from gap_assets.plan import Plan
from gap_assets.resources import ComputeResource
from gap_core.errors import DesignGapError


@contextmanager
def plain_failures() -> Iterator[None]:
    """Put a foreseen error's own message at the head of the step's failure."""
    try:
        yield
    except (DesignGapError, OSError) as error:
        raise dg.Failure(str(error), allow_retries=False) from error


def current_plan(context: dg.AssetExecutionContext, home: Home) -> Plan:
    market, split = markets.parse_key(context.partition_key)
    unattended = runs.UNATTENDED_TAG in context.run.tags
    plan = markets.snapshot(home, market, unattended=unattended).plan(split)
    runs.pin(context.instance, context.run.run_id, plan)
    return plan


def materialize(
    context: dg.AssetExecutionContext, home: Home, compute: ComputeResource | None = None
) -> dg.MaterializeResult:
    """Bring the context's asset up to date."""
    target, key = context.asset_key.to_user_string(), context.partition_key
    built = set()

    def on_built(step: str, stamp: store.Stamp) -> None:
        built.add(step)
        if step != target:
            context.log.info(f"{step} was missing or out of date, so it was built first.")
            shown, tags = metadata.describe(step, stamp.facts), {"dagster/data_version": stamp.fingerprint}
            context.log_event(dg.AssetMaterialization(step, partition=key, metadata=shown, tags=tags))

    device = (compute or ComputeResource()).pick
    with plain_failures():
        stamp = Builder(home, key, lambda: current_plan(context, home), device, on_built).bring_up_to_date(
            target
        )
    return dg.MaterializeResult(
        data_version=dg.DataVersion(stamp.fingerprint),
        metadata={**metadata.describe(target, stamp.facts), "reused": target not in built},
    )
