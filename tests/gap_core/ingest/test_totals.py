"""Sales totals: a row is an offer, and each kind of odd row has a rule or a refusal."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from gap_core import SplitRule, make_split
from gap_core.errors import InputError
from gap_core.ingest import lineups
from gap_core.ingest.periods import show_period
from gap_core.io.dates import days
from tests.samples import SALES_KEYS, market_of, names, noted, offers_of, sample_sales, with_cell

SALES = sample_sales()
A, ROW, UNITS = SALES["model"][0], pl.int_range(pl.len()), pl.col("units")


def totals(sales=SALES, designs=None, **keys):
    keys = SALES_KEYS | ({} if designs is None else {"design_columns": []}) | keys
    return market_of(sales, designs, **keys)


def stacked(*tables):
    return pl.concat(tables, how="diagonal_relaxed")


def same_offers(market, expected=SALES):
    return offers_of(market).select(expected.columns).rows() == expected.rows()


def test_each_row_is_an_offer_whatever_the_order():
    sales = SALES.with_columns(units=UNITS * (ROW != 7) / 2, litres=pl.col("litres") + (ROW >= 42))[1:]
    market = totals(sales.sample(fraction=1, shuffle=True, seed=0))
    assert same_offers(market, sales) and names(market.history.specifications) == ["litres"]
    assert (market.choices.period == market.history.period[market.choices.choice_set]).all()
    assert market.buyers.attribute("country").levels == tuple(market.history.regions) == ("Italy", "Spain")
    assert market.buyers.people() == len(sales) and (market.buyers.weight == 1).all()
    assert set(totals(sales.filter(country="Spain")[6:]).buyers.key) < set(market.buyers.key)


def test_a_design_is_its_latest_version():
    sales = SALES.with_columns(
        units=pl.when(country="Spain").then(300).otherwise(100),
        litres=pl.col("litres") + (pl.col("country") == "Spain"),
        cost=pl.col("price") / 2,
    ).filter((pl.col("model") != A) | pl.col("year").is_in([2022, 2023]))
    designs = totals(sales, cost="cost").designs
    assert (designs.available_from[0], designs.available_until[0]) == (2022, 2023)
    assert designs.columns["price"][0] == SALES["price"][0] + 207.5 == 2 * designs.cost[0]
    assert designs.columns["litres"][0] == SALES["litres"][0] + 1


def test_one_period_and_no_region():
    market = totals(SALES[:6].drop("year", "country"), period=None, region=None, potential_buyers=9000)
    history = market.history
    assert (list(history.period), history.regions, list(history.potential_buyers)) == ([0], [""], [9000])
    assert names(market.buyers) == [] and list(market.sales()) == SALES["units"][:6].to_list()


def test_blanks_take_the_nearest_period_of_their_own_region():
    sales = SALES.with_columns(
        price=pl.when(~ROW.is_in([12, 24]) & ((ROW % 12) != 7)).then("price"), rate=pl.when(ROW > 0).then(ROW)
    )
    offers = offers_of(totals(sales, instruments="rate"))
    assert offers["price"][[12, 24, 19]].to_list() == SALES["price"][[0, 36, 13]].to_list()
    assert offers["rate"][:2].to_list() == [None, 1]


def test_roles_in_a_designs_table_with_a_row_for_each_period():
    designs = SALES.filter(country="Italy").select(
        "model", "year", "make", "litres", cost=ROW + 1, shelf=pl.Series(["top", "low", "mid"] * 8)
    )
    designs = stacked(designs, designs[:1].with_columns(model=pl.lit("Never sold")))
    market = totals(
        SALES.drop("make", "litres"), designs, cost="cost", conditions="shelf", instruments="cost"
    )
    assert same_offers(market) and names(market.designs) == ["make", "litres", "price"]
    assert market.history.cost[[0, 6, 12]].tolist() == [1, 1, 7] and "'Never sold'" in noted(market)
    assert offers_of(market)["shelf"][:3].to_list() == ["top", "low", "mid"]
    with pytest.raises(InputError, match=r"row 26, column 'litres'.* differs from row 1"):
        totals(SALES, stacked(designs, designs[:1].with_columns(litres=9)))


def test_returns_are_netted_within_the_offer():
    market = totals(stacked(SALES, SALES[:2].with_columns(units=pl.Series([-10, -9000]), price=0)))
    expected = SALES.with_columns(SALES["units"].scatter([0, 1], [SALES["units"][0] - 10, 0]))
    assert same_offers(market, expected) and "1 offer below zero" in noted(market)


def test_blank_quantities_and_periods_without_sales_are_no_offers():
    market = totals(SALES.with_columns(units=pl.when(ROW > 0).then(UNITS * (ROW < 42))))
    assert same_offers(market, SALES[1:42]) and len(market.history.period) == 7
    assert "blank quantity: 1 row" in noted(market) and "nothing at all was sold" in noted(market)


def test_a_design_listed_twice_is_added_up_at_its_mean_price():
    market = totals(stacked(SALES, SALES[:1].with_columns(units=3 * UNITS, price=pl.col("price") + 400)))
    assert offers_of(market).select("units", "price").row(0) == (
        4 * SALES["units"][0],
        SALES["price"][0] + 300,
    )
    assert market.buyers.rows == len(SALES) and "added up" in noted(market)


@pytest.mark.parametrize("copies", [1, 20, 48])
def test_copies_of_rows_count_once(copies):
    market = totals(stacked(SALES, SALES[:copies]).with_row_index())
    assert same_offers(market) and f"repeat another row exactly: {copies} row" in noted(market)


def test_small_orders_that_are_alike_all_count():
    orders = SALES.sample(500, with_replacement=True, seed=0).with_columns(units=1 + (ROW % 5 == 0))
    market = totals(orders)
    assert market.purchase_count() == 600 and "separate orders" in noted(market)


@pytest.mark.parametrize(
    ("column", "label", "by"),
    [
        ("model", pl.lit("Total"), ["year", "country"]),
        ("model", pl.col("make") + " Total", ["year", "country", "make"]),
        ("country", pl.lit("All countries"), ["year", "model"]),
        ("year", pl.lit("Grand Total"), ["model"]),
    ],
)
def test_subtotals_are_left_out(column, label, by):
    market = totals(stacked(SALES.group_by(by).agg(UNITS.sum()).with_columns(label.alias(column)), SALES))
    assert same_offers(market) and "Left out as totals" in noted(market)


def test_a_subtotal_of_one_brand_is_left_out():
    fiat = SALES.filter(make="Fiat").group_by("year", "country", "make").agg(UNITS.sum())
    assert same_offers(totals(stacked(SALES, fiat.with_columns(model=pl.lit("Subtotal"))), brand="make"))


def test_a_design_named_total_stays():
    market = totals(SALES.with_columns(pl.col("model").replace(A, "Colgate Total")))
    assert market.purchase_count() == SALES["units"].sum() and "'Colgate Total'" in noted(market)


def test_only_columns_that_part_an_offer_describe_buyers():
    channels = pl.DataFrame({"channel": ["fleet", "private", "Total"], "part": [1, 3, 4]})
    sales = SALES.join(channels, how="cross").with_columns(
        units=UNITS * pl.col("part"), revenue=UNITS * pl.col("part") * pl.col("price"), stock=ROW % 7
    )
    market = totals(sales.drop("part"))
    assert names(market.buyers) == ["country", "channel"] and market.buyers.people() == 96
    assert same_offers(market, SALES.with_columns(UNITS * 4)) and "'revenue', 'stock'" in noted(market)
    assert names(totals(sales.drop("part"), keep="stock").buyers) == ["country", "channel", "stock"]


def test_zeros_before_a_launch_are_pointed_out_or_dated():
    early = (pl.col("model") == A) & (pl.col("year") < 2023)
    sales = SALES.with_columns(units=UNITS * ~early, launch=pl.when(model=A).then(2023))
    assert same_offers(market := totals(sales), sales.drop("launch")) and "4 zeros" in noted(market)
    assert same_offers(totals(sales, available_from="launch"), SALES.filter(~early))


@pytest.mark.parametrize(
    ("periods", "last"),
    [
        (["2023-11", "2023-12", "2024-01", "2024-03"], date(2024, 3, 1)),
        (["Nov 2023", "Dec 2023", "Jan 2024", "Mar 2024"], date(2024, 3, 1)),
        (["Nov-23", "Dec-23", "Jan-24", "Mar-24"], date(2024, 3, 1)),
        ([202311, 202312, 202401, 202403], date(2024, 3, 1)),
        (["2023Q3", "Q4 2023", "2024-Q1", "2024 Q2"], date(2024, 4, 1)),
        (["2020-W53", "2024W5", "Week 9 2024", "2025-W01"], date(2024, 12, 30)),
        ([45231, 45261, 45292, 45352], date(2024, 3, 1)),
        ([202351, 202352, 202401, 202405], date(2024, 1, 29)),
    ],
)
def test_periods_as_people_write_them(periods, last):
    market = totals(sample_sales(periods))
    assert same_offers(market, SALES.drop("year")) and market.history.period[-1] == days(last)
    assert show_period(market.history.period[-1], market.roles.period_is_date) == str(last)


@pytest.mark.parametrize("form", ["01/{:02}/{}", "{}/1/{}"])
def test_over_a_year_of_first_days_are_months(form):
    periods = [form.format(each % 12 + 1, 2023 + each // 12) for each in range(14)]
    assert totals(sample_sales(periods)).history.period[-1] == days(date(2024, 2, 1))
    with pytest.raises(InputError, match="could mean"):
        totals(sample_sales(periods[:12]))


HOMES = SALES.with_columns(homes=5000 + pl.col("year"))
REFUSALS = {
    "year 2022, country 'Italy' come to .* only 9 potential": (
        HOMES.with_columns(homes=pl.when(year=2022, country="Italy").then(9).otherwise("homes")),
        {"potential_buyers": "homes"},
    ),
    "both 7,021 and 8,000 in year 2021": (
        with_cell(HOMES, "homes", 3, "8000"),
        {"potential_buyers": "homes"},
    ),
    "row 3, column 'price': '0' is no price": (SALES.with_columns(pl.col("price") * (ROW % 6 != 2)), {}),
    "'-5' is a negative price": (with_cell(SALES, "price", 2, "-5"), {}),
    "'-5' is a negative cost": (with_cell(HOMES, "homes", 2, "-5"), {"cost": "homes"}),
    "row 3, column 'country': the empty cell is no region": (with_cell(SALES, "country", 2, ""), {}),
    "'2024Q1' spans other periods": (sample_sales(["2024-01", "2024-02", "2024-03", "2024Q1"]), {}),
    "holds no sales": (SALES.with_columns(units=0), {}),
    "'price' has two roles": (SALES, {"conditions": "price"}),
    "`weight` belongs to one buyer's": (HOMES, {"weight": "homes"}),
    "`buyer_id` belongs to one buyer's": (HOMES, {"buyer_id": "homes"}),
    "`second_choice` belongs to one buyer's": (HOMES, {"second_choice": "homes"}),
    "such as 0.25 for 25%": (SALES, {"margin": 25}),
    "`margin` stands in for `cost`": (HOMES, {"margin": 0.2, "cost": "homes"}),
    "`instruments` needs `price`": (HOMES, {"instruments": "homes", "price": None}),
    "`potential_buyers` cannot be -1": (SALES, {"potential_buyers": -1}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(InputError, match=message):
        totals(REFUSALS[message][0], **REFUSALS[message][1])


@pytest.mark.parametrize("limit", ["OFFERS", "PERIODS", "REGIONS"])
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(lineups, f"MAX_{limit}", 1)
    with pytest.raises(InputError, match=f"more than 1 {limit.lower()}"):
        totals()


def test_a_blank_number_of_potential_buyers_is_the_regions_last():
    sales = HOMES.with_columns(homes=pl.when((ROW % 2 == 0) & (pl.col("year") != 2023)).then("homes"))
    potential = totals(sales, potential_buyers="homes").history.potential_buyers
    assert np.array_equal(potential, np.repeat([7021, 7022, 7022, 7024], 2))


def by_month(first):
    """The sample's first year again for each of 18 months, with the year and the month apart."""
    once = SALES.filter(pl.col("year") == SALES["year"].min())
    months = range(first - 1, first + 17)
    return pl.concat(
        once.with_columns(year=2023 + each // 12, month=each % 12 + 1, units=UNITS + each) for each in months
    )


@pytest.mark.parametrize("rows", [pl.lit(True), pl.col("year") * 100 + pl.col("month") < 2024_07])
def test_months_without_their_year_are_refused(rows):
    sales = by_month(7).filter(rows)
    with pytest.raises(InputError, match=r"'month' starts again in each year of 'year'.*2024-03"):
        totals(sales, period="month")
    assert totals(sales, period="month", ignore=["year"]).history


def test_a_sum_over_months_is_named():
    market = totals(by_month(1))
    assert market.offer_sales().sum() == by_month(1)["units"].sum()
    assert "added up over 'month', so a period is a whole 'year'" in noted(market)
    assert "Left out" not in noted(market)
    assert "added up" not in noted(totals(by_month(1).filter(year=2023), period="month"))


@pytest.mark.parametrize(("name", "day"), [("month", date(2024, 3, 1)), ("week", date(2024, 1, 15))])
def test_launched_from_is_written_as_the_periods_are(name, day):
    sales = by_month(1).with_columns((pl.col("year") * 100 + pl.col("month")).alias("code"))
    market = totals(sales.drop("year", "month").rename({"code": name}), period=name)
    assert make_split(market, "later", SplitRule(launched_from=2024_03)).launched_from == days(day)
