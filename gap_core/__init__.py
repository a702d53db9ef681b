"""The method behind designgap, usable from a notebook. Names load on first use, so importing is instant."""

from importlib import import_module
from typing import Any

_HOMES = {
    "DesignGapError": "errors",
    "InputError": "errors",
    "Market": "market",
    "ModelSettings": "settings",
    "Results": "results",
    "SearchSettings": "settings",
    "SplitRule": "settings",
    "Study": "study",
    "ingest": "tables.ingest",
    "make_split": "tables.segments",
    "market_from_tables": "tables.ingest",
    "read_market_file": "tables.spec",
    "run_study": "pipeline",
    "simulate_market": "simulator.cars",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gap_core' has no attribute '{name}'")
    return getattr(import_module(f"gap_core.{_HOMES[name]}"), name)
