"""The tables that come with a question, typed as the study's own were."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from gap_core.data.tables import Attribute
from gap_core.errors import InputError
from gap_core.ingest.conform import Conformed, conform, refuse_slipped_prices
from gap_core.ingest.source import Source
from gap_core.model.fitted_market import FittedMarket
from gap_core.planning.sales import cost_attribute, cost_names

_log = logging.getLogger(__name__)


def read_buyers(fitted: FittedMarket, source: Any) -> Conformed:
    return _read(fitted, source, fitted.buyers.attributes.attributes, "buyers")


def read_designs(fitted: FittedMarket, source: Any, *more: Attribute) -> Conformed:
    typed = _read(fitted, source, (*fitted.model.encoders.designs.table_attributes, *more), "designs")
    refuse_slipped_prices(typed.table, fitted.designs, fitted.roles.price)
    return typed


def read_costed_designs(fitted: FittedMarket, source: Any) -> tuple[Conformed, np.ndarray | None]:
    """Also return the unit costs that the table states, with NaN for a blank."""
    if not fitted.costs or not (name := _cost_column(fitted, source)):
        return read_designs(fitted, source), None
    typed = read_designs(fitted, source, cost_attribute(fitted, name))
    table, costs = typed.table, typed.table.columns[name]
    if len(negative := np.flatnonzero(costs < 0)):
        raise InputError(f"'{name}' is negative in design {negative[0] + 1}. Correct it, or empty the cell.")
    return replace(typed, table=table.take(np.arange(table.rows), table.attributes[:-1])), costs


def _cost_column(fitted: FittedMarket, source: Any) -> str | None:
    with TemporaryDirectory() as scratch:
        needed = fitted.model.encoders.designs.order
        table = Source.open([_opened(source)], "The table of designs", Path(scratch), needed)
        return next(filter(table.find, cost_names(fitted)), None)


def _read(
    fitted: FittedMarket,
    source: Any,
    attributes: tuple[Attribute, ...],
    rows_are: Literal["buyers", "designs"],
) -> Conformed:
    typed = conform(_opened(source), attributes, fitted.roles, rows_are)
    for note in typed.notes:
        _log.warning(note)
    return typed


def _opened(source: Any) -> Any:
    return Path(source) if isinstance(source, str) else source
