"""The sizes that designgap takes. docs/input-files.md lists them."""

from gap_core.errors import InputError

MAX_ROWS = 100_000_000
MAX_ALTERNATIVES = 200  # in a task
MAX_COLUMNS = 20_000
MAX_DESIGNS = 5000  # the Gaussian process of appeal takes cubic time
MAX_LEVELS = 1_000_000
MAX_OFFERS = 5_000_000
MAX_PERIODS = 10_000
MAX_REGIONS = 1000
MAX_SHOWN_COLUMNS = 300  # one for each number, yes or no, and level; every person has a taste for each
MIN_DESIGNS = 5
MIN_FITTED_DESIGNS = 3
MIN_TASKS = 10


def require_at_most(count: int, limit: int, things: str, where: str, cure: str) -> None:
    if count > limit:
        raise InputError(f"{where} has more than {limit:,} {things}, which is the limit. {cure}")


def check_size(where: str, rows: int, columns: int) -> None:
    require_at_most(rows, MAX_ROWS, "rows", where, "Use a random sample of them.")
    require_at_most(columns, MAX_COLUMNS, "columns", where, "Export only those that describe the market.")
