"""From a user's tables to a typed, checked `Market`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gap_core.config.market_file import TABLES, Layout, MarketSpec, check_name
from gap_core.data.buyers import Buyers
from gap_core.data.choices import NO_DESIGN
from gap_core.data.designs import Designs
from gap_core.data.hashing import mix
from gap_core.data.market import Market
from gap_core.data.tables import Attribute, Table
from gap_core.errors import InputError
from gap_core.ingest.assignment import Assignment, assign_roles
from gap_core.ingest.attributes import design_attributes, unit_costs
from gap_core.ingest.buyers import BuyerColumns, Store, read_weights
from gap_core.ingest.column import all_at_once
from gap_core.ingest.copies import RowHasher, renumbered_copies
from gap_core.ingest.designs import Catalogue
from gap_core.ingest.history import read_history
from gap_core.ingest.inferred_lineups import changes_over_time, infer_lineups
from gap_core.ingest.leaks import LeakFinder
from gap_core.ingest.lineups import only_offered
from gap_core.ingest.notes import Notes
from gap_core.ingest.other_kinds import refuse_other_kinds
from gap_core.ingest.periods import read_periods
from gap_core.ingest.roles import market_roles
from gap_core.ingest.second_choices import find_second_choices, on_offer, read_second_choices, without_absent
from gap_core.ingest.source import Source, Sources
from gap_core.ingest.tasks.joint import purchases_layout, with_survey
from gap_core.ingest.tasks.market import tasks_market
from gap_core.ingest.tasks.wide import as_long
from gap_core.ingest.totals import totals_market
from gap_core.io.text import counted, fold, listed
from gap_core.storage.market import StoredColumns, check_market_folder, load_market, move_market, save_market


def ingest(spec: MarketSpec, folder: Path) -> Market:
    """Read, type and check a market, and save it in `folder`. A refusal leaves the folder as it was."""
    folder = Path(folder).absolute()
    check_market_folder(folder)
    with _staging(folder) as scratch:
        files = {table: spec.table_files(table) for table in TABLES if getattr(spec, table)}
        sources = _open(files, spec, scratch)
        staged = scratch / "market"
        market = build_market(spec.name, spec, sources, StoredColumns(staged / "buyers"), Notes())
        save_market(market, staged)
        move_market(staged, folder)
    return load_market(folder)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder on the same disk as `folder`, which need not exist yet."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".reading-", dir=folder if folder.is_dir() else folder.parent) as scratch:
        yield Path(scratch)


def market_from_tables(
    purchases: Any = None,
    designs: Any = None,
    *,
    choices: Any = None,
    buyers: Any = None,
    design_id: str | list[str] | None = None,
    name: str = "market",
    **keys: Any,
) -> Market:
    """Build a market in memory, from Polars or pandas tables or from paths.

    `keys` are those of the market file that say what columns mean, such as `weight` or `types`.
    """
    check_name(name, "market name")
    layout = Layout.checked({"design_id": design_id or (), **keys}, "market_from_tables")
    tables = {"purchases": purchases, "designs": designs, "choices": choices, "buyers": buyers}
    given = {key: [table] for key, table in tables.items() if table is not None}
    layout.check_tables(given)
    with TemporaryDirectory() as scratch:
        return build_market(name, layout, _open(given, layout, Path(scratch)), {}, Notes())


def _open(tables: Mapping[str, Sequence[Any]], layout: Layout, scratch: Path) -> Sources:
    people = layout.respondent_id or layout.buyer_id
    shared = [] if "choices" in tables else [*layout.buyer_id, layout.weight, layout.period]
    # The columns by which to know each table's sheet in a workbook.
    needed: dict[str, Sequence[str | None]] = {
        "purchases": [*layout.design_id, *shared, layout.quantity, layout.region],
        "designs": [*layout.design_id, layout.price, layout.brand, layout.available_from],
        "choices": [*people, *layout.task_id, layout.chosen],
        "buyers": people,
    }
    return Sources(
        **{
            key: Source.open(each, f"The {key} table", scratch, list(filter(None, needed[key])))
            for key, each in tables.items()
        }
    )


def build_market(name: str, layout: Layout, sources: Sources, store: Store, notes: Notes) -> Market:
    """Type and check every table. Each of the buyers' columns goes to `store` as soon as it is typed."""
    if sources.purchases and layout.quantity and layout.period:
        sources = replace(sources, purchases=sources.purchases.unpivoted(layout.quantity, layout.period))
    if sources.choices:
        long, layout = as_long(sources.choices, layout)
        sources = replace(sources, choices=long)
    notes.add(*(note for source in sources.given() for note in source.notes))
    if not (purchases := sources.purchases):
        return tasks_market(name, layout, sources, store, notes)
    own = purchases_layout(layout, sources) if sources.choices else layout
    roles = assign_roles(own, purchases, sources.designs or purchases)
    build = totals_market if roles.quantity else _purchases_market
    market = build(name, own, roles, purchases, sources.designs, store, notes)
    if sources.choices:
        return with_survey(market, layout, sources, notes)
    if not (market.buyers.attributes or roles.quantity):
        raise InputError(
            f"No column of {purchases.label} describes the buyers. Add some, such as age or income. "
            f"{' '.join(notes.sentences())}".strip()
        )
    return market


def _purchases_market(
    name: str,
    layout: Layout,
    roles: Assignment,
    purchases: Source,
    designs: Source | None,
    store: Store,
    notes: Notes,
) -> Market:
    vouched = {*roles.keep, *map(fold, [*roles.second_choice, *roles.in_purchases])}
    refuse_other_kinds(purchases, roles.purchase_key, roles.weight, vouched)
    catalogue = Catalogue.read(designs or purchases, roles, designs is None, notes)
    choice = catalogue.choices(purchases, roles, notes)
    if choice.min() == choice.max():
        raise InputError(
            f"Every row of {purchases.label} is of the design '{catalogue.keys.ids()[choice[0]]}', so there is no "
            "choice to learn from. Add the purchases of its rivals."
        )
    weight = read_weights(purchases, roles.weight)
    has_history = layout.asks_for_history() or changes_over_time(catalogue, purchases, choice, roles)
    period, is_date = np.zeros(purchases.rows), False
    if roles.period:
        period, is_date = read_periods(purchases.column(roles.period), coded=has_history)
    first, last = catalogue.availability(roles, is_date)
    _check_availability(purchases, roles, (period < first[choice]) | (period > last[choice]), notes)
    lineups = None
    if has_history:
        lineups = infer_lineups(catalogue, purchases, choice, period, is_date, roles, notes)
        catalogue, lineups = only_offered(catalogue, lineups, roles, notes)
        choice = lineups.design[lineups.taken]
    design_ids, second = catalogue.keys.ids(), None
    if roles.second_choice:
        second = read_second_choices(purchases, roles.second_choice, catalogue.keys, choice, notes)
        if lineups:
            second = without_absent(second, (second != NO_DESIGN) & ~lineups.offers(second), notes)
        else:
            second = on_offer(second, choice, period, (first, last), notes)
    roles = _without_other_choices(purchases, roles, catalogue, notes)
    buyers = BuyerColumns.identify(purchases, roles, notes)
    with _naming_every_fault(buyers):
        if lineups:
            products, offers, history = read_history(
                lineups, catalogue, purchases, weight, layout, roles, notes
            )
        else:
            products = _unchanging_designs(catalogue, purchases, choice, (first, last), roles, notes)
    named = market_roles(layout, roles, purchases, catalogue.source, products, is_date, notes)
    if unsold := len(design_ids) - int(np.count_nonzero(np.bincount(choice))):
        notes.add(f"Still in the market, though nobody bought them: {counted(unsold, 'design')}.")

    hasher = RowHasher(buyers.anonymous)
    hasher.add(Attribute("(period)", "real"), period)
    hasher.add(Attribute("(weight)", "real"), weight)
    design_names, known_ids = [*roles.design_key, *roles.design_attributes], ~buyers.anonymous
    finder = LeakFinder(choice, products, design_names, roles.brand, (buyers.keys, known_ids))
    region = lineups.sets.attribute(roles.region) if lineups and roles.region else None
    buyer_table = buyers.attributes(finder, hasher, store, notes, region)
    design = Attribute("(design)", "categorical", tuple(design_ids))
    people = Buyers.of(buyer_table, weight, _keys(buyers, buyer_table, hasher, design, choice, period, notes))
    if not lineups:
        return Market.of_purchases(name, named, products, people, choice, period, notes.sentences(), second)
    choices = lineups.choices(lineups.taken, np.broadcast_to(np.float32(1), people.rows))
    choices = choices if second is None else choices.followed_by(second)
    return Market(name, named, products, offers, people, choices, notes.sentences(), history)


def _unchanging_designs(
    catalogue: Catalogue,
    purchases: Source,
    choice: np.ndarray,
    dates: tuple[np.ndarray, np.ndarray],
    roles: Assignment,
    notes: Notes,
) -> Designs:
    sold = catalogue.of_purchases(purchases, choice)
    table = design_attributes(catalogue, sold, roles, notes)
    cost = (
        unit_costs(sold if roles.cost in roles.in_purchases else catalogue, roles.cost)
        if roles.cost
        else None
    )
    return Designs.of(table, catalogue.keys.ids(), dates, cost)


def _without_other_choices(
    purchases: Source, roles: Assignment, catalogue: Catalogue, notes: Notes
) -> Assignment:
    """Keep a runner-up out of the buyers' attributes. It is so like the purchase that it would give it away."""
    unvouched = [name for name in roles.buyer_attributes if fold(name) not in roles.keep]
    found = find_second_choices(purchases, unvouched, roles.purchase_key, catalogue.keys)
    left_out = list(dict.fromkeys(name for names in found for name in names))
    if left_out:
        cure = f"To learn who switches to what, name {listed(found[0])} as `second_choice`. "
        notes.add(
            f"Left out for naming a rival of the design that was bought, which gives it away: {listed(left_out)}. "
            f"{'' if roles.second_choice else cure}If one was known before the purchase, name it under `keep`."
        )
    return replace(roles, buyer_attributes=[name for name in roles.buyer_attributes if name not in left_out])


@contextmanager
def _naming_every_fault(buyers: BuyerColumns) -> Iterator[None]:
    """If the designs are refused, the same message names what would be refused among the buyers."""
    try:
        yield
        return
    except InputError as error:
        errors = [error]
    try:
        for _ in buyers.purchases.each(buyers.roles.buyer_attributes, buyers.type_column):
            pass
    except InputError as error:
        errors.append(error)
    raise all_at_once(errors)


def _keys(
    buyers: BuyerColumns,
    table: Table,
    hasher: RowHasher,
    design: Attribute,
    choice: np.ndarray,
    period: np.ndarray,
    notes: Notes,
) -> np.ndarray:
    """Return each row's buyer. Rows and files that repeat others are noted."""
    keys, anonymous = buyers.keys, buyers.anonymous
    if not table.attributes:  # With nothing to tell buyers apart by, alike rows are no sign of a copy.
        return np.where(anonymous, mix(np.arange(len(choice), dtype=np.uint64)), keys)
    hashes, copies = mix(mix(keys + choice.astype(np.uint64)) + period.view(np.uint64)), 0
    if anonymous.any():
        hashes[anonymous], keys[anonymous], copies = hasher.keys(design, choice)
    if not anonymous.all():
        keys, renumbered = renumbered_copies(keys, ~anonymous, table, design, choice)
        copies += renumbered
    if copies:
        notes.add(
            f"Copies of another row: {counted(copies, 'row')}. They count as purchases, but stay on their "
            "original's side of every split. If they are one purchase listed twice, remove them."
        )
    for one, other in buyers.purchases.files_alike(hashes):
        notes.add(f"{one} and {other} hold the same purchases, and both were counted. Remove one of them.")
    return keys


def _check_availability(purchases: Source, roles: Assignment, outside: np.ndarray, notes: Notes) -> None:
    if roles.period and outside.mean() > 0.5:
        purchases.column(roles.period).refuse(
            int(outside.argmax()),
            f"lies outside its design's availability, as do {outside.mean():.0%} of the purchases. "
            "Write the period and the availability in the same unit, such as years or dates.",
        )
    if outside.any():
        notes.add(
            f"Outside their design's stated availability: {counted(int(outside.sum()), 'purchase')}. "
            "Each is taken as proof that its design was on offer in that period."
        )
