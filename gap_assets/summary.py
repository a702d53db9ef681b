"""A market's backtests taken together, and their citation in the report of its `all` study."""

import shutil
from contextlib import suppress
from typing import Any

from gap_assets import store
from gap_assets.home import Home
from gap_assets.plan import Plan, Snapshot, digest
from gap_core.errors import InputError
from gap_core.storage.results_folder import read_metrics

Summary = dict[str, Any]


def current_backtests(home: Home, snapshot: Snapshot) -> list[Plan]:
    """Return the held-out studies whose results are of this snapshot, so that no summary mixes versions."""
    plans = []
    for split in home.published_splits(snapshot.spec.name):
        with suppress(InputError):  # The market file no longer declares it.
            plans.append(snapshot.plan(split))
    return [plan for plan in plans if plan.split != "all" and plan.whole_results(home)]


def _rules(snapshot: Snapshot) -> dict[str, str]:
    return {name: split.in_words() for name, split in snapshot.spec.splits.items()}


def fingerprint(snapshot: Snapshot, backtests: list[Plan]) -> str:
    """Cover the declared splits too, since a summary lists even those that have not been run."""
    return digest([*(plan.fingerprint for plan in backtests), *sorted(_rules(snapshot).items())])


def across_splits(home: Home, snapshot: Snapshot, backtests: list[Plan]) -> Summary | None:
    from gap_core.evaluation.summary import summarize_splits

    metrics = {}
    for plan in backtests:
        with home.reading(plan.key) as folder:
            if plan.is_published(home):  # It may have been replaced since it was listed.
                metrics[plan.split] = read_metrics(folder)
    return summarize_splits(metrics, _rules(snapshot)) if metrics or snapshot.spec.splits else None


def stored(home: Home, market: str) -> Summary | None:
    return store.read_record(home.summary(market), "summary")


def is_current(home: Home, snapshot: Snapshot) -> bool:
    backtests = current_backtests(home, snapshot)
    wanted = fingerprint(snapshot, backtests)
    written = not backtests or (stored(home, snapshot.spec.name) or {}).get("fingerprint") == wanted
    return written and _stamp_to_amend(home, snapshot.plan("all"), wanted) is None


def refresh(home: Home, snapshot: Snapshot) -> None:
    """Write the market's summary, and republish the `all` study if it cites another."""
    market, acted_on = snapshot.spec.name, snapshot.plan("all")
    with home.lock(f"{acted_on.key}.study"):
        backtests = current_backtests(home, snapshot)
        summary, wanted = across_splits(home, snapshot, backtests), fingerprint(snapshot, backtests)
        if summary:
            store.write_record(home.summary(market), "summary", {"fingerprint": wanted, **summary})
        if stamp := _stamp_to_amend(home, acted_on, wanted):
            from gap_core.report import cite_summary

            with store.staged(home.results(acted_on.key)) as draft:
                for name in stamp.files:
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(home.results(acted_on.key) / name, draft / name)
                cite_summary(draft, summary)
                store.seal(draft, stamp.fingerprint, {**stamp.facts, "cites": wanted})
                home.publish(acted_on.key, draft)


def _stamp_to_amend(home: Home, acted_on: Plan, wanted: str) -> store.Stamp | None:
    stamp = home.published_stamp(acted_on.key)
    return acted_on.whole_results(home) if stamp and stamp.facts["cites"] != wanted else None
