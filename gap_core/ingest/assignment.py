"""The market file's names, found in the tables: which column plays which part."""

from dataclasses import dataclass

from gap_core.config.market_file import Layout
from gap_core.data.tables import Kind
from gap_core.errors import InputError
from gap_core.ingest.source import Source
from gap_core.io.text import find_name, fold, spell


@dataclass(frozen=True)
class Assignment:
    """Names as the tables spell them. Sets and the keys of `types` are folded names."""

    purchase_key: list[str]
    design_key: list[str]
    second_choice: list[str]
    buyer_id: list[str]
    weight: str | None
    period: str | None
    available_from: str | None
    available_until: str | None
    price: str | None
    brand: str | None
    buyer_attributes: list[str]
    design_attributes: list[str]
    types: dict[str, Kind]
    ignore: set[str]
    keep: set[str]
    subjective: set[str]


def assign_roles(layout: Layout, purchases: Source, designs: Source) -> Assignment:
    """Find the column that plays each role. In a flat table, `designs` is `purchases`."""

    def many(source: Source, setting: str) -> list[str]:
        return list(
            dict.fromkeys(source.require(name, f"`{setting}` names") for name in getattr(layout, setting))
        )

    def one(source: Source, setting: str) -> str | None:
        name = getattr(layout, setting)
        return source.require(name, f"`{setting}` names") if name else None

    def anywhere(setting: str) -> set[str]:
        for name in getattr(layout, setting):
            if not (purchases.find(name) or designs.find(name)):
                problem = f"`{setting}` names '{name}', which is no column of {purchases.label}"
                problem += "." if designs is purchases else f" or {designs.label}."
                find_name(name, [*purchases.names, *designs.names], problem)
        return set(map(fold, getattr(layout, setting)))

    purchase_key, design_key = many(purchases, "design_id"), many(designs, "design_id")
    buyer_id, weight, period = many(purchases, "buyer_id"), one(purchases, "weight"), one(purchases, "period")
    second_choice = many(purchases, "second_choice")
    available = one(designs, "available_from"), one(designs, "available_until")
    price, brand = one(designs, "price"), one(designs, "brand")
    ignore, keep, subjective, _, _ = map(anywhere, ("ignore", "keep", "subjective", "types", "missing"))
    for source in (purchases, designs):
        found = {source.find(name): values for name, values in layout.missing.items()}
        source.unknown = {name: list(map(spell, values)) for name, values in found.items() if name}

    types: dict[str, Kind] = {fold(name): kind for name, kind in layout.types.items()}
    if price and types.setdefault(fold(price), "real") != "real":
        raise InputError(f"'{price}' is the price, so it must be real. Take it out of [types].")
    if brand and types.get(fold(brand)) == "real":
        raise InputError(f"'{brand}' is the brand, so it must be categorical. Take it out of [types].")
    for name in filter(None, (price, brand, *layout.design_columns)):
        if fold(name) in ignore:
            raise InputError(
                f"'{name}' describes the design, but is also under `ignore`. Take it out of one."
            )
    for name in design_key:
        types.setdefault(fold(name), "categorical")
    if brand:
        types[fold(brand)] = "categorical"
    for name in filter(None, [*buyer_id, weight]):
        if name in purchase_key or name == period or (name == weight and name in buyer_id):
            raise InputError(f"The column '{name}' has two roles in the market file. Give it one.")

    if designs is purchases:
        described = [*many(designs, "design_columns"), *filter(None, (price, brand))]
        if len(design_key) == 1:
            described = [name for name in described if name not in design_key or name == brand]
    else:
        described = [name for name in designs.names if name not in design_key or name == brand]
    not_buyers = {*purchase_key, *buyer_id, weight, period}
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
        sorted((n for n in purchases.names if n not in not_buyers and fold(n) not in ignore), key=fold),
        [name for name in dict.fromkeys(described) if name not in available and fold(name) not in ignore],
        types,
        ignore,
        keep,
        subjective,
    )
