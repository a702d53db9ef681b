"""Sales totals and choice tasks are never read as purchases, and purchases are never taken for them."""

import numpy as np
import polars as pl
import pytest

from gap_core.errors import InputError
from gap_core.ingest.draft import draft_market
from tests.samples import market_of, sample_tables

PURCHASES, DESIGNS = sample_tables(1200, 24)
RNG = np.random.default_rng(0)
ROW = pl.int_range(pl.len())


def crossed(**columns):
    table = DESIGNS.select("model")
    for name, values in columns.items():
        table = table.join(pl.DataFrame({name: values}), how="cross")
    return table.with_columns(amount=RNG.integers(0, 900, len(table)))


SALES = crossed(week=range(20), shop=["North", "South", "West"])
SHOWN = np.concatenate([RNG.permutation(24)[:4] for _ in range(300)])
TASKS = PURCHASES.with_columns(
    model=DESIGNS["model"].gather(SHOWN),
    a=ROW // 40,
    b=ROW // 4 % 10,
    y=np.eye(4)[RNG.integers(0, 4, 300)].ravel(),
)
WIDE = pl.DataFrame(
    {"model": RNG.integers(1, 7, 500), "age": RNG.integers(18, 80, 500)}
    | {f"price{number}": RNG.random(500) for number in range(1, 7)}
)
TOTALS = {
    "named units": SALES.rename({"amount": "Units Sold"}),
    "with no telling name": SALES.rename({"week": "a", "shop": "b"}),
    "unbalanced and shuffled": SALES.sample(fraction=0.3, shuffle=True, seed=0).rename({"amount": "volume"}),
    "shares": SALES.with_columns(share=pl.col("amount") / 9000).drop("amount"),
    "by kind of buyer": crossed(band=["young", "old"], sex=["f", "m"], area=["a", "b", "c"]).rename(
        {"amount": "n"}
    ),
    "one row each": crossed(),
    "a column for each year": crossed().with_columns(**{"2023": ROW * 7, "2024": ROW * 9}),
}
QUANTITIES = {
    "named units": "Units Sold",
    "unbalanced and shuffled": "volume",
    "shares": "share",
    "by kind of buyer": "n",
    "a column for each year": "units",
}
CHOICES = {
    "named": TASKS.rename({"y": "Chosen"}),
    "with no telling name": TASKS,
    "ratings": TASKS.rename({"b": "task"}).with_columns(concept=ROW % 4, y=RNG.integers(1, 8, 1200)),
    "sets of several sizes": TASKS.rename({"b": "task"}).filter((pl.col("y") == 1) | (ROW % 7 > 1)),
}


@pytest.mark.parametrize("case", [*TOTALS, *(f"tasks, {name}" for name in CHOICES)])
@pytest.mark.parametrize("flat", [False, True])
def test_never_read_as_purchases(tmp_path, case, flat):
    table, kind = (TOTALS[case], "sales totals") if case in TOTALS else (CHOICES[case[7:]], "choice tasks")
    table = table.join(DESIGNS, on="model", maintain_order="left") if flat else table
    with pytest.raises(InputError, match=f"holds {kind}"):
        market_of(table, design_columns="litres") if flat else market_of(table, DESIGNS)
    table.write_csv(tmp_path / "rows.csv")
    DESIGNS.write_csv(tmp_path / "designs.csv")
    try:
        draft = draft_market("m", str(tmp_path / "rows.csv"), None if flat else str(tmp_path / "designs.csv"))
        problem = draft.problem
    except InputError as error:
        problem = str(error)
    if case in QUANTITIES:
        assert (problem, draft.keys["quantity"]) == (None, QUANTITIES[case])
    elif case in TOTALS:
        assert "holds sales totals" in problem and "`quantity = " in problem
    elif "ratings" in case:
        assert "seems to hold choice tasks" in problem
    else:
        assert "choices" in draft.tables and draft.keys["buyer_id"] == "a"


def test_tasks_with_a_column_for_each_alternative():
    with pytest.raises(InputError, match=r"choice tasks.*'price1', 'price2'"):
        market_of(WIDE, DESIGNS.head(6).with_columns(model=1 + ROW))


HOUSEHOLD = np.sort(RNG.integers(0, 600, 1200))
STILL_PURCHASES = {
    "orders with a quantity": PURCHASES.with_columns(quantity=RNG.integers(1, 3, 1200), order=ROW // 2),
    "a household's main car": PURCHASES.with_columns(home=HOUSEHOLD).with_columns(
        main=pl.col("home").is_first_distinct()
    ),
    "nobody buys a book twice": PURCHASES.with_columns(model=DESIGNS["model"].gather(SHOWN), reader=ROW // 4),
    "a balanced panel with a flag for one wave": PURCHASES.with_columns(home=ROW // 4, third=ROW % 4 == 2),
    "a quota for each design": PURCHASES.with_columns(model=DESIGNS["model"].gather(np.arange(1200) % 24)),
    "a firm's own sales": PURCHASES.rename({"income": "annual_sales"}),
    "the year it was sold": PURCHASES.with_columns(sold=RNG.integers(2015, 2025, 1200)),
}


@pytest.mark.parametrize("case", STILL_PURCHASES)
def test_purchases_that_resemble_them(case):
    assert market_of(STILL_PURCHASES[case], DESIGNS).buyers.rows == 1200


def test_a_weight_or_keep_says_that_the_user_knows():
    weighted = market_of(TOTALS["named units"], DESIGNS, weight="Units Sold")
    assert weighted.buyers.weight.sum() == SALES["amount"].sum()
    assert market_of(PURCHASES.rename({"age": "units"}), DESIGNS, keep="units").buyers.rows == 1200
