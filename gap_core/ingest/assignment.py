"""The market file's names, found in the tables: which column plays which part."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from gap_core.config.market_file import Layout
from gap_core.data.tables import Kind
from gap_core.errors import InputError
from gap_core.ingest.keys import Keys
from gap_core.ingest.source import Source
from gap_core.io.text import find_name, fold, spell

COLUMN_LISTS = ("ignore", "keep", "subjective", "types", "missing")  # They may name any table's columns.


@dataclass(frozen=True)
class Assignment:
    """Names as the tables spell them. Sets and the keys of `types` are folded names."""

    purchase_key: list[str] = field(default_factory=list)
    design_key: list[str] = field(default_factory=list)
    second_choice: list[str] = field(default_factory=list)
    buyer_id: list[str] = field(default_factory=list)
    weight: str | None = None
    period: str | None = None
    available_from: str | None = None
    available_until: str | None = None
    price: str | None = None
    brand: str | None = None
    quantity: str | None = None
    region: str | None = None
    conditions: list[str] = field(default_factory=list)
    instruments: list[str] = field(default_factory=list)
    cost: str | None = None
    potential_buyers: str | None = None
    # Those of the price and the four above that are read from the purchases.
    in_purchases: set[str] = field(default_factory=set)
    listed_period: str | None = None  # of a designs table with a row for each design and period
    listed_region: str | None = None
    buyer_attributes: list[str] = field(default_factory=list)
    design_attributes: list[str] = field(default_factory=list)
    types: dict[str, Kind] = field(default_factory=dict)
    ignore: set[str] = field(default_factory=set)
    keep: set[str] = field(default_factory=set)
    subjective: set[str] = field(default_factory=set)


def _lists_designs_by(designs: Source, key: Sequence[str], name: str | None) -> str | None:
    """Return the designs' column of this name, if it tells a design's rows apart. If not, it is an attribute."""
    if not name or not (found := designs.find(name)) or found in key:
        return None
    *ids, column = designs.read([*key, found])
    return found if len(Keys.read([*ids, column]).values) > len(Keys.read(ids).values) else None


def require_somewhere(setting: str, names: Iterable[str], sources: Sequence[Source]) -> None:
    for name in names:
        if not any(source.find(name) for source in sources):
            tables = " or ".join(source.label for source in sources)
            known = [each for source in sources for each in source.names]
            find_name(name, known, f"`{setting}` names '{name}', which is no column of {tables}.")


def apply_lists(layout: Layout, sources: Sequence[Source]) -> tuple[set[str], set[str], set[str]]:
    """Tell each table its [missing] values. Return the folded names under `ignore`, `keep` and `subjective`."""
    for setting in COLUMN_LISTS:
        require_somewhere(setting, getattr(layout, setting), sources)
    for source in sources:
        found = {source.find(name): values for name, values in layout.missing.items()}
        source.unknown = {name: list(map(spell, values)) for name, values in found.items() if name}
    return set(map(fold, layout.ignore)), set(map(fold, layout.keep)), set(map(fold, layout.subjective))


def declared_types(layout: Layout, price: str | None, brand: str | None) -> dict[str, Kind]:
    """Return [types] by folded name, with the types that follow from a column's role."""
    types: dict[str, Kind] = {fold(name): kind for name, kind in layout.types.items()}
    if price and types.setdefault(fold(price), "real") != "real":
        raise InputError(f"'{price}' is the price, so it must be real. Take it out of [types].")
    if brand and types.get(fold(brand)) == "real":
        raise InputError(f"'{brand}' is the brand, so it must be categorical. Take it out of [types].")
    for name in filter(None, (price, brand, *layout.design_columns)):
        if fold(name) in map(fold, layout.ignore):
            raise InputError(
                f"'{name}' describes the design, but is also under `ignore`. Take it out of one."
            )
    for name in layout.design_id:
        types.setdefault(fold(name), "categorical")
    if brand:
        types[fold(brand)] = "categorical"
    return types


def assign_roles(layout: Layout, purchases: Source, designs: Source) -> Assignment:
    """Find the column that plays each role. In a flat table, `designs` is `purchases`."""

    def many(source: Source, setting: str) -> list[str]:
        return list(
            dict.fromkeys(source.require(name, f"`{setting}` names") for name in getattr(layout, setting))
        )

    def one(source: Source, setting: str) -> str | None:
        name = getattr(layout, setting)
        return source.require(name, f"`{setting}` names") if name else None

    def either(setting: str, names: Iterable[str | None], first: Source = purchases) -> list[str]:
        """Find columns that may stand in either table."""
        found = []
        for name in filter(None, names):
            source = next((each for each in (first, designs, purchases) if each.find(name)), first)
            found.append(source.require(name, f"`{setting}` names"))
            in_purchases.update(found[-1:] if source is purchases else ())
        return list(dict.fromkeys(found))

    purchase_key, design_key = many(purchases, "design_id"), many(designs, "design_id")
    buyer_id, weight, period = many(purchases, "buyer_id"), one(purchases, "weight"), one(purchases, "period")
    second_choice = many(purchases, "second_choice")
    available = one(designs, "available_from"), one(designs, "available_until")
    brand, quantity, region = one(designs, "brand"), one(purchases, "quantity"), one(purchases, "region")
    in_purchases: set[str] = set()
    # Beside a total stands the price of that offer, but beside a purchase only what one buyer paid.
    price = next(iter(either("price", [layout.price], purchases if quantity else designs)), None)
    cost = next(iter(either("cost", [layout.cost], purchases if quantity else designs)), None)
    size = layout.potential_buyers if isinstance(layout.potential_buyers, str) else None
    potential_buyers = next(iter(either("potential_buyers", [size])), None)
    conditions, instruments = (
        either("conditions", layout.conditions),
        either("instruments", layout.instruments),
    )
    listed_period, listed_region = (
        None if designs is purchases else _lists_designs_by(designs, design_key, name)
        for name in (period, region)
    )
    ignore, keep, subjective = apply_lists(layout, list(dict.fromkeys([purchases, designs])))
    types = declared_types(layout, price, brand)
    for name in filter(None, [*buyer_id, weight]):
        if name in purchase_key or name == period or (name == weight and name in buyer_id):
            raise InputError(f"The column '{name}' has two roles in the market file. Give it one.")
    # A cost may well be an instrument too.
    measures = [quantity, potential_buyers, *conditions, *dict.fromkeys([cost, *instruments])]
    of_offers = [fold(name) for name in (*measures, region) if name]
    taken = [*purchase_key, *buyer_id, *second_choice, weight, period, price, brand]
    for name in filter(None, (*measures, region)):
        if of_offers.count(fold(name)) > 1 or fold(name) in map(fold, filter(None, taken)):
            raise InputError(f"The column '{name}' has two roles in the market file. Give it one.")

    if designs is purchases:
        described = [*many(designs, "design_columns"), *filter(None, (price, brand))]
        if len(design_key) == 1:
            described = [name for name in described if name not in design_key or name == brand]
    else:
        described = [name for name in designs.names if name not in design_key or name == brand]
        if price in in_purchases:
            described = [*(name for name in described if name != designs.find(price)), price]
    unseen = {fold(name) for name in (*measures, listed_period, listed_region) if name}
    unseen |= {fold(region)} if region and designs is purchases else set()
    described = [name for name in described if fold(name) not in unseen]
    not_buyers = {*purchase_key, *buyer_id, weight, period, *in_purchases}
    not_buyers |= {purchases.find(name) for name in (*measures, region) if name}
    if designs is purchases:
        not_buyers |= {*described, *available}
    for name in second_choice:
        if name in not_buyers:
            raise InputError(f"The column '{name}' has two roles in the market file. Give it one.")
    not_buyers.update(second_choice)
    return Assignment(
        purchase_key,
        design_key,
        second_choice,
        buyer_id,
        weight,
        period,
        *available,
        price,
        brand,
        quantity,
        region,
        conditions,
        instruments,
        cost,
        potential_buyers,
        in_purchases,
        listed_period,
        listed_region,
        sorted((n for n in purchases.names if n not in not_buyers and fold(n) not in ignore), key=fold),
        [name for name in dict.fromkeys(described) if name not in available and fold(name) not in ignore],
        types,
        ignore,
        keep,
        subjective,
    )
