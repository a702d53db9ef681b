"""The method behind designgap, usable from a notebook. Names load on first use, so importing is instant."""

from importlib import import_module
from typing import Any

_HOMES = {
    "DesignGapError": "errors",
    "InputError": "errors",
    "Market": "data.market",
    "ModelSettings": "config.settings",
    "Results": "results",
    "SearchSettings": "config.settings",
    "SplitRule": "config.settings",
    "Study": "study",
    "ingest": "ingest.purchases",
    "load_market": "storage.market",
    "make_split": "ingest.segments",
    "market_from_tables": "ingest.purchases",
    "read_market_file": "config.market_file",
    "run_study": "pipeline",
    "simulate_lifelike_market": "simulator.lifelike",
    "simulate_lifelike_totals": "simulator.lifelike_totals",
    "simulate_market": "simulator.cars",
    "simulate_priced_market": "simulator.priced",
    "simulate_survey": "simulator.conjoint",
}
__all__ = list(_HOMES)

# `gap_core.ingest` is a function to users. Python binds a package's name only when it first loads it, so
# loading the empty package now keeps it from ever hiding the function.
import_module("gap_core.ingest")
del globals()["ingest"]
# Users reach it as an attribute, perhaps before anything else has loaded it.
import_module("gap_core.progress")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gap_core' has no attribute '{name}'")
    return getattr(import_module(f"gap_core.{_HOMES[name]}"), name)
