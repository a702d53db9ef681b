"""A market's `launches-PERIOD` splits. They depend on its data, so they are found in its typed copy."""

from gap_assets import markets, store
from gap_assets.home import Home, study_key


def offered(home: Home, market: str) -> list[str]:
    """Return those of the latest launches, or none before the market has been read."""
    stamp = store.read_stamp(store.standing(home.work(market) / "raw_purchases"))
    return stamp.facts.get("launch_splits", []) if stamp else []


def between(home: Home, market: str, first: str, last: str) -> list[str]:
    """Return those from one period to another. The market is read if its typed copy is missing or stale."""
    from gap_assets.build import Builder
    from gap_core.ingest.launches import launch_splits_between
    from gap_core.networks.device import pick_device
    from gap_core.storage.market import load_market

    builder = Builder(
        home,
        study_key(market, "all"),
        lambda: markets.snapshot(home, market).plan("all"),
        lambda: pick_device("cpu"),
        lambda _step, _stamp: None,
    )
    builder.bring_up_to_date("raw_purchases")
    with home.lock(f"{market}.typed", shared=True):
        return launch_splits_between(load_market(home.work(market) / "raw_purchases"), first, last)
