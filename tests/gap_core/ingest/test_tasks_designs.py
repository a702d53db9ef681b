"""Tasks beside a table of today's designs, and beside purchases."""

import numpy as np
import polars as pl
import pytest

from gap_core import InputError, ingest, market_from_tables, read_market_file
from gap_core.data.choices import NO_DESIGN
from gap_core.ingest.conform import to_frame
from gap_core.storage.market import load_market, save_market
from tests.pinned import assert_pinned
from tests.surveys import KEYS, assert_same, offers, read, survey

TABLE, ROW = survey(), pl.int_range(pl.len())
TODAY = pl.DataFrame(
    {
        "model": ["a", "b"],
        "Brand": [" ACME", "Dyna"],
        "zoom": ["yes", "no"],
        "years": [2, 0],
        "price": [99, 349],
    }
)
PANEL = TABLE.select("respondent", "task", "chosen", "price", sku=pl.format("p{}", "alternative"))
PRODUCTS = pl.DataFrame(
    {"sku": ["P3", "p2", "p1", "p4"], "fat": [3.5, 1.5, 0.1, 9], "made": [30, 20, 10, 40]}
)
DESIGNS = pl.DataFrame(
    {
        "model": list("abcdef"),
        "brand": ["Bolt", "Core", "Zed"] * 2,
        "zoom": [0, 1] * 3,
        "size": [1, 2, 3, 4, 5, 7],
        "price": [100, 120, 140, 160, 180, 200],
    }
)
DRAWS = np.random.default_rng(0).integers(6, size=(2, 300))
PURCHASES = pl.DataFrame(
    {"household": range(300), "model": DESIGNS["model"].gather(DRAWS[0]), "age": 30 + DRAWS[1]}
)


def joint(choices=TABLE, purchases=PURCHASES, designs=DESIGNS, **keys):
    return market_from_tables(purchases, designs, choices=choices, design_id="model", **KEYS | keys)


def drawn(*levels):
    return pl.Series(levels).gather(np.random.default_rng(2).integers(len(levels), size=TABLE.height))


def test_todays_designs_share_the_attributes_that_were_shown():
    market = read(TABLE, designs=TODAY.with_columns(colour=pl.Series(["red", "blue"])), design_id="model")
    assert market.designs.attributes == market.tasks.shown.attributes
    assert to_frame(market.designs).rows() == [("Acme", True, 2, 99), ("Dyna", False, 0, 349)]
    assert market.designs.ids == ["a", "b"] and (market.tasks.design == NO_DESIGN).all()
    assert "did not show them: 'colour'" in " ".join(market.notes)
    assert_same(market, read(TABLE))
    assert read(TABLE, designs=TODAY[:1], design_id="model").designs.rows == 1


def test_todays_designs_need_every_attribute():
    with pytest.raises(InputError, match="lacks 'zoom', 'price', which the tasks showed"):
        read(TABLE, designs=TODAY.drop("zoom", "price"), design_id="model")
    with pytest.raises(InputError, match=r"designs table, row 2, column 'price': 'ask'"):
        read(TABLE, designs=TODAY.with_columns(price=pl.Series(["99", "ask"])), design_id="model")


def test_a_panel_takes_its_attributes_from_the_designs():
    market = read(PANEL, designs=PRODUCTS, design_id="sku", brand=None, cost="made")
    tasks = market.tasks
    assert tasks.design.tolist() == [0, 1, 2] * 72 and tasks.cost.tolist() == [10, 20, 30] * 72
    assert offers(tasks)["fat"].to_list() == [0.1, 1.5, 3.5] * 72 and "sku" not in tasks.shown.columns
    usual = PANEL.filter(pl.col("task") > 4).group_by("sku").agg(pl.col("price").mean().round()).sort("sku")
    assert market.designs.columns["price"][:3].tolist() == usual["price"].to_list()
    with pytest.raises(InputError, match=r"row 2, column 'sku': 'p2' is not in"):
        read(PANEL, designs=PRODUCTS.filter(pl.col("sku") != "p2"), design_id="sku", brand=None)


def test_a_panels_id_is_an_attribute_only_if_nothing_else_describes_the_products():
    market = read(PANEL, design_id="sku", brand=None)
    assert list(market.tasks.shown.columns) == ["sku", "price"] and market.roles.tasks.rivals == "panel"
    described = read(PANEL.with_columns(fat=ROW % 3 * 1.5), design_id="sku", brand=None)
    assert list(described.tasks.shown.columns) == ["price", "fat"] and described.designs.ids == [
        "p1",
        "p2",
        "p3",
    ]


def test_a_survey_adds_its_levels_and_attributes_to_the_designs():
    table = TABLE.with_columns(model=pl.lit("a"), gps=drawn("yes", "no"), case=drawn("Hard", "Soft", "None"))
    market = joint(table.with_columns(zoom=drawn("yes", "no", "optical")), better={"gps": "higher"})
    designs, shown = market.designs, market.tasks.shown
    assert (
        all(each is designs.attribute(each.name) for each in shown.attributes) and "size" not in shown.columns
    )
    assert designs.attribute("brand").levels == ("Bolt", "Core", "Zed", "Acme")
    assert designs.attribute("zoom").kind == "categorical" and designs.columns["zoom"].tolist() == [0, 1] * 3
    assert to_frame(designs).select("years", "gps", "case").unique().rows() == [(0, False, "None")]
    assert to_frame(shown).select("brand", "price", "case").equals(table.select("brand", "price", "case"))
    assert to_frame(shown)["zoom"].to_list() == drawn("true", "false", "optical").to_list()
    assert (market.roles.tasks.rivals, market.roles.better) == ("purchases", {"gps": 1})
    assert (market.buyers.rows, market.tasks.buyers.rows) == (300, 12) and (
        market.tasks.design == NO_DESIGN
    ).all()


def test_what_todays_designs_have_is_their_constant_or_is_asked_for():
    table = TABLE.with_columns(fuel=drawn("electric", "hybrid"))
    market = joint(table, designs=DESIGNS.with_columns(fuel=pl.lit("Petrol"), years=1))
    assert to_frame(market.designs).select("years", "fuel").unique().rows() == [(1, "Petrol")]
    assert "as constant" not in " ".join(market.notes)
    with pytest.raises(InputError, match="showed 'fuel', and nothing says what today's designs have"):
        joint(table)


def test_each_table_may_have_its_own_buyer_id():
    purchases = PURCHASES.with_columns(pl.col("household") // 2)
    market = joint(purchases=purchases, buyer_id="household", respondent_id="respondent")
    assert (market.buyers.people(), market.roles.tasks.buyer_id) == (150, ("respondent",))
    assert market.tasks.buyers.key.tolist() == market.buyers.key[2:26:2].tolist()


def test_only_the_latest_sales_stand_beside_a_survey():
    periods = pl.DataFrame({"year": [2023, 2024, 2024], "country": ["UK", "UK", "FR"]})
    sales = DESIGNS.select("model").join(periods, how="cross").with_columns(units=10 + ROW, ad=ROW % 2)
    keys = {"quantity": "units", "period": "year", "region": "country", "conditions": ["ad"], "weight": "w"}
    market = joint(TABLE.with_columns(w=2), sales, **keys)
    assert market.history is None and not market.tasks.conditions.attributes
    assert market.sales().tolist() == [23, 29, 35, 41, 47, 53] and set(market.tasks.buyers.weight) == {2}
    assert "latest period's sales" in " ".join(market.notes)


@pytest.mark.parametrize("make", [read, joint])
def test_tasks_are_stored(make, tmp_path):
    table = TABLE.with_columns(age=20 + pl.col("respondent") * 2, ad=ROW % 4 == 0)
    market = make(table, conditions=["ad"])
    save_market(market, tmp_path)
    loaded = load_market(tmp_path)
    assert_same(loaded, market)
    assert loaded.roles.tasks == market.roles.tasks and (loaded.tasks.buyers is loaded.buyers) == (
        make is read
    )
    assert to_frame(loaded.tasks.buyers).equals(to_frame(market.tasks.buyers))
    assert to_frame(loaded.tasks.conditions).equals(table.select("ad"))
    if make is joint:
        assert_pinned("market-tasks", tmp_path / "market.json")


def test_a_flat_table_and_a_survey_from_files(tmp_path):
    PURCHASES.join(DESIGNS, "model").with_columns(years=2).write_csv(tmp_path / "sales.csv")
    TABLE.with_columns(chosen=pl.when(chosen=1).then(pl.lit("x"))).write_excel(tmp_path / "survey.xlsx")
    keys = KEYS | {"name": "m", "purchases": "sales.csv", "choices": "survey.xlsx", "design_id": "model"}
    lines = [f'{key} = "{value}"' for key, value in keys.items()]
    (tmp_path / "market.toml").write_text("\n".join([*lines, 'design_columns = ["zoom", "size"]']))
    market = ingest(read_market_file(tmp_path / "market.toml"), tmp_path / "typed")
    assert_same(market, read(TABLE))
    assert market.purchase_count() == 300 and set(market.designs.columns["years"]) == {2}
