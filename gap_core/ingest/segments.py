"""Designs picked out by their attributes, and the splits that hold such designs out."""

from collections.abc import Mapping, Sequence

import numpy as np

from gap_core.config.market_file import DatedSplitRule
from gap_core.config.settings import SplitRule, Value
from gap_core.data.constants import HELD_OUT_FRACTION, LEAST_ROWS
from gap_core.data.market import Market
from gap_core.data.splits import Side, Split, is_launch_split, random_designs, random_seed, split_choices
from gap_core.data.tables import BOOLEAN_LEVELS, Attribute, Table
from gap_core.errors import InputError, suggestion
from gap_core.ingest.amounts import fits_name
from gap_core.ingest.launches import first_offered, period_of_split
from gap_core.ingest.periods import coded_days, is_year, show_period
from gap_core.io.dates import are_dates, in_years, parse_dates, year_start
from gap_core.io.limits import MIN_FITTED_DESIGNS
from gap_core.io.numerals import CellError, NumberStyle, parse_numbers
from gap_core.io.text import TRUTHS, Lookup, clean, counted, find_name, fold, spell
from gap_core.io.units import in_one_unit


def find_attribute(attributes: Sequence[Attribute], name: str) -> Attribute:
    by_name = {each.name: each for each in attributes}
    return by_name[find_name(name, list(by_name), f"'{name}' is not one of the market's attributes.")]


def parse_value(attribute: Attribute, value: Value) -> float:
    """Return a real attribute's number, or the code of a known level, from a value as a user would type it."""
    text = spell(value)
    key = fold(text)
    if attribute.kind == "real":
        try:
            if are_dates([key])[0]:
                return float(in_years(parse_dates([key]))[0])
            numbers, units = parse_numbers([clean(text)], NumberStyle())
            converted, unit = in_one_unit(np.array(numbers), units, attribute.unit)
            number = float(converted[0]) if attribute.unit or fits_name(unit, attribute.name) else np.nan
        except CellError:
            number = np.nan
        if not np.isfinite(number):
            raise InputError(f"'{attribute.name}' is a number, and '{text}' is not. Give one such as 1234.5.")
        return number
    code = Lookup(attribute.levels).find(text)
    if code is None and key in TRUTHS and (attribute.levels == BOOLEAN_LEVELS or isinstance(value, bool)):
        alike = (
            code for code, level in enumerate(attribute.levels) if TRUTHS.get(fold(level)) == TRUTHS[key]
        )
        code = next(alike, None)
    if code is None:
        raise InputError(f"'{attribute.name}' has no level '{text}'. {suggestion(text, attribute.levels)}")
    return float(code)


def matching_rows(table: Table, conditions: Mapping[str, Value | list[Value]]) -> np.ndarray:
    """Return the rows that meet every condition. A list is any of its values, and "LOW:HIGH" a range of a real."""
    matches = np.ones(table.rows, bool)
    for name, wanted in conditions.items():
        attribute = find_attribute(table.attributes, name)
        column = table.columns[attribute.name]
        meets = np.zeros(table.rows, bool)
        for value in wanted if isinstance(wanted, list | tuple) else [wanted]:
            if attribute.kind == "real" and isinstance(value, str) and ":" in value:
                ends = zip(value.split(":", 1), (-np.inf, np.inf), strict=True)
                low, high = (
                    parse_value(attribute, end) if end.strip() else open_end for end, open_end in ends
                )
                if low > high:
                    raise InputError(
                        f"The range of '{attribute.name}' is '{value}'. Put the lower end first."
                    )
                meets |= (column >= low) & (column <= high)
            else:
                meets |= column == parse_value(attribute, value)
        matches &= meets
    return matches


def make_split(market: Market, name: str, rule: SplitRule | None = None) -> Split:
    """Make the split `all`, `random-N`, `launches-PERIOD`, or the one that `rule` declares."""
    count, launched_from = market.designs.rows, None
    design_side = np.zeros(count, np.int8)
    if market.tasks and not len(market.choices):
        if rule is not None or not (name == "all" or random_seed(name) is not None):
            raise InputError(
                f"The split '{name}' does not apply to '{market.name}', which has tasks and no purchases. Use 'all', "
                "or 'random-N' to hold out some people and the others' last tasks."
            )
    elif rule is not None or is_launch_split(name):
        try:
            if rule is None:
                launched_from = period_of_split(market, name)
            elif rule.launched_from is not None:
                launched_from = _on_period_scale(market, rule, rule.launched_from)
            else:
                design_side[_segment(market, rule.hold_out or {})] = Side.TEST
        except InputError as error:
            raise InputError(f"The split '{name}' of '{market.name}': {error}") from None
        if launched_from is not None:
            design_side[first_offered(market) >= launched_from] = Side.TEST
    elif random_seed(name) is not None:
        held = max(2, round(count * HELD_OUT_FRACTION))
        design_side = random_designs(market, name, test=held - held // 2, validation=held // 2)
    elif name != "all":
        raise InputError(f"There is no split '{name}'. {suggestion(name, ['all', 'random-0'])}")
    split = split_choices(market, name, design_side, launched_from)
    if len(market.choices):
        _check_split(market, split, rule)
    if market.tasks:
        weight = np.bincount(split.task_side, market.tasks.buyers.weight[market.tasks.buyer] > 0, len(Side))
        if weight[[Side.FIT, Side.VALIDATION]].min() < LEAST_ROWS:
            raise InputError(
                f"The split '{name}' of '{market.name}' leaves too few tasks to fit and validate a model. "
                "Add people or tasks, or check `buyer_id`."
            )
    return split


def _segment(market: Market, conditions: Mapping[str, Value | list[Value]]) -> np.ndarray:
    """Return which designs meet the conditions, which may also name designs by a one-column id."""
    designs: Table = market.designs
    key = market.roles.design_id
    if len(key) == 1 and key[0] not in designs.columns:
        attributes = (*designs.attributes, Attribute(key[0], "categorical", tuple(market.designs.ids)))
        designs = Table(attributes, {**designs.columns, key[0]: np.arange(designs.rows)}, designs.rows)
    return matching_rows(designs, conditions)


def _on_period_scale(market: Market, rule: SplitRule, launched_from: float) -> float:
    if market.roles.period is None:
        raise InputError("`launched_from` needs `period`. Name the purchases' column that says when.")
    if isinstance(rule, DatedSplitRule):
        if not market.roles.period_is_date:
            raise InputError(
                f"`launched_from` is a date, but '{market.roles.period}' holds numbers. Give one."
            )
        return launched_from
    if not market.roles.period_is_date:
        return launched_from
    if (coded := coded_days(market.roles.period, np.array([launched_from], float))) is not None:
        return float(coded[0])
    if not is_year(np.array(launched_from)):
        raise InputError(f"'{market.roles.period}' holds dates. Give `launched_from` as a date or a year.")
    return float(year_start(np.array(launched_from, float)))


def _check_split(market: Market, split: Split, rule: SplitRule | None) -> None:
    subject = f"The split '{split.name}' of '{market.name}'"
    left = len(split.designs(Side.FIT))
    cure = "Change its `hold_out`." if rule else "Add designs."
    if split.launched_from is not None:
        span = [
            show_period(end, market.roles.period_is_date)
            for end in (market.choices.period.min(), market.choices.period.max())
        ]
        change = "change its `launched_from`" if rule else "take a later period"
        cure = f"The purchases run from {span[0]} to {span[1]}: {change}."
    # A history's later periods are a test in themselves, even where nothing is launched in them.
    tests_periods = market.history is not None and split.launched_from is not None
    if tests_periods and not len(split.rows(Side.TEST, Side.ENTRANT, Side.UNUSED)):
        raise InputError(f"{subject} leaves no later period to test on. {cure}")
    if rule and not tests_periods and left == market.designs.rows:
        raise InputError(f"{subject} holds out no design. {cure}")
    if left < MIN_FITTED_DESIGNS:
        outcome = f"leaves only {counted(left, 'design')}" if left else "holds out every design, leaving none"
        raise InputError(f"{subject} {outcome} to learn from. {cure}")
    weight = np.bincount(split.row_side, market.purchase_weights(), minlength=len(Side))
    if rule and not tests_periods and not weight[Side.ENTRANT]:
        raise InputError(f"{subject} holds out only designs that nobody bought, so it tests nothing. {cure}")
    if not (weight[Side.FIT] and weight[Side.VALIDATION]):
        cure = cure if rule or split.launched_from is not None else "Add purchases, or check `buyer_id`."
        raise InputError(
            f"{subject} leaves too few buyers to fit and validate a model: "
            f"{counted(market.purchase_count(split.training_rows), 'purchase')}. {cure}"
        )
