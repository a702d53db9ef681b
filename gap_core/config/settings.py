"""A study's settings: the `[model]` and `[search]` tables of the market file."""

from dataclasses import dataclass, field
from math import inf
from typing import Literal

from gap_core.errors import InputError

Value = bool | int | float | str
Part = Literal["buyer_tower", "encoder", "decoder"]
ObjectiveName = Literal["share", "revenue", "brand_gain", "profit"]


def _require_within(settings: object, table: str, **bounds: tuple[float, float]) -> None:
    for name, (low, high) in bounds.items():
        value = getattr(settings, name)
        if value is not None and not low <= value <= high:
            raise InputError(f"[{table}] {name} is {value}. Give a value from {low:g} to {high:g}.")


@dataclass(frozen=True)
class ModelSettings:
    """How the model is fitted. `None` leaves a setting to be chosen from the data."""

    method: Literal["best", "paper"] = "best"
    seed: int = 0
    hidden: tuple[int, ...] | None = None
    features: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rates: dict[Part, float] = field(default_factory=dict)
    freeze: tuple[Part, ...] = ()
    kl_weight: float = 1.0
    price_elasticity: float | None = None
    hidden_tastes: bool = True

    def __post_init__(self) -> None:
        _require_within(
            self,
            "model",
            seed=(0, 2**31),
            features=(1, 512),
            epochs=(1, 100_000),
            batch_size=(1, 2**20),
            kl_weight=(0, 1000),
        )
        if self.price_elasticity is not None and not -50 <= self.price_elasticity < 0:
            raise InputError(
                f"[model] price_elasticity is {self.price_elasticity:g}. Give a number from -50 to below 0, "
                "such as -3 where 1% on a design's price costs it 3% of its sales."
            )
        if self.hidden and not all(1 <= width <= 4096 for width in self.hidden):
            raise InputError(f"[model] hidden is {list(self.hidden)}. Give layer widths from 1 to 4096.")
        for part, rate in self.learning_rates.items():
            if not 0 < rate < inf:
                raise InputError(f"[model] learning_rates.{part} is {rate}. Give a number above 0.")


@dataclass(frozen=True)
class SearchSettings:
    """What the search looks for. Changing these never refits the model."""

    gaps: int = 10
    samples: int | None = None
    objective: ObjectiveName = "share"
    brand: str | None = None
    lineup: bool = False
    fix: dict[str, Value] = field(default_factory=dict)
    range: dict[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _require_within(self, "search", gaps=(1, 100), samples=(100, 1_000_000))
        for name, (low, high) in self.range.items():
            if not low <= high:
                raise InputError(f"The range of '{name}' is {low:g} to {high:g}. Put the lower end first.")
        if self.objective == "brand_gain" and self.brand is None:
            raise InputError("The objective 'brand_gain' needs a brand. Name the one whose gain counts.")


def usual_objective(has_tasks_alone: bool, has_costs: bool) -> ObjectiveName:
    """A survey's respondents want everything at the lowest price, so where costs are known the aim is profit."""
    return "profit" if has_tasks_alone and has_costs else "share"


@dataclass(frozen=True)
class SplitRule:
    """A declared split: a segment of designs, or those launched from a period on."""

    hold_out: dict[str, Value | list[Value]] | None = None
    launched_from: float | None = None
