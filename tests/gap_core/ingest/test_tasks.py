"""A long table of choice tasks, however it is written, gives the right offers, picks and people."""

import numpy as np
import polars as pl
import pytest

from gap_core import InputError, ingest, market_from_tables, read_market_file
from gap_core.data.tasks import NOTHING
from gap_core.ingest.conform import to_frame
from gap_core.io import limits
from tests.surveys import ATTRIBUTES, KEYS, assert_same, offers, pick_numbers, read, survey, with_none_rows

TABLE = survey()
CHOSEN, ROW = pl.col("chosen") == 1, pl.int_range(pl.len())
FIRST_TASK = ROW < 3
NONE = {"brand": "none"}


def notes(market):
    return " ".join(market.notes)


def marked(yes, no):
    return TABLE.with_columns(chosen=pl.when(CHOSEN).then(pl.lit(yes)).otherwise(pl.lit(no)))


def test_a_long_table_gives_its_offers_and_picks():
    market = read(TABLE)
    tasks, found = market.tasks, offers(market.tasks)
    assert found.select(ATTRIBUTES).cast({"zoom": pl.Int64}).equals(TABLE.select(ATTRIBUTES))
    assert found["picked"].to_list() == (TABLE["chosen"] == 1).to_list()
    assert [each.kind for each in tasks.shown.attributes] == ["categorical", "binary", "real", "real"]
    assert tasks.buyer_ids == [str(number) for number in range(1, 13)]
    assert tasks.buyers is market.buyers and not tasks.offers_nothing.any()
    assert (market.roles.design_id, market.roles.tasks.rivals) == ((), "shown")
    assert "numbers of alternatives, tasks or versions: 'alternative'" in notes(market)


@pytest.mark.parametrize(
    "table",
    [
        marked("yes", "no"),
        marked("TRUE", "FALSE"),
        marked(True, False),
        marked("x", None),
        marked(1, None),
        pick_numbers(TABLE),
        pick_numbers(TABLE).drop("alternative"),
        pick_numbers(TABLE).with_columns(pl.col("chosen", "alternative") - 1),
        pick_numbers(TABLE).with_columns(chosen=pl.when(pl.col("alternative") == 1).then("chosen")),
        pick_numbers(TABLE).with_columns(pl.col("chosen").replace_strict({1: "A", 2: "B", 3: "C"})),
        TABLE.sample(fraction=1, shuffle=True, seed=0),
        TABLE.with_columns(task=pl.format("T{}", pl.col("task") * 3)).reverse(),
        TABLE.with_columns(task=pl.date(2024, "task", 15)).reverse(),
        TABLE.with_columns(task=pl.col("task").replace_strict(range(1, 7), list("zebras"))),
        TABLE.with_columns(row=ROW, version=pl.col("respondent") % 3, chid=ROW // 3, country=pl.lit("UK")),
        TABLE.rename({"alternative": "k"}),
    ],
)
def test_other_ways_to_write_it_give_the_same_tasks(table):
    market = read(table)
    assert_same(market, read(TABLE))
    assert not market.buyers.attributes


def test_two_alternatives_numbered_0_and_1_are_not_marks():
    table = survey(alternatives=2)
    assert_same(read(pick_numbers(table).with_columns(pl.col("chosen", "alternative") - 1)), read(table))


def test_marks_never_order_the_offers():
    table = survey(alternatives=2)
    assert_same(read(table.drop("alternative").rename({"chosen": "option"}), chosen="option"), read(table))


def test_a_period_only_orders_the_tasks():
    market = read(TABLE.with_columns(week=10 - pl.col("task")), period="week")
    assert_same(market, read(TABLE.with_columns(task=10 - pl.col("task"))))
    assert market.roles.period is None


@pytest.mark.parametrize("blank", [0, None])
def test_a_none_row_is_no_offer(blank):
    market = read(with_none_rows(TABLE, blank), none=NONE)
    tasks = market.tasks
    assert tasks.shown.attribute("brand").levels == ("Acme", "Bolt", "Core")
    assert set(tasks.shown.columns["price"]) == {79, 129, 179, 229}
    assert ((tasks.chosen == NOTHING) == (tasks.earlier == 1)).all()
    assert tasks.offers_nothing.all() and not market.roles.tasks.allows_no_pick
    assert_same(market, read(with_none_rows(TABLE, blank), none={"alternative": 4}))
    assert_same(market, read(pick_numbers(with_none_rows(TABLE, blank)), none=NONE))


def test_a_task_with_no_pick_chose_nothing():
    with_rows = with_none_rows(TABLE)
    without = with_rows.filter(pl.col("brand") != "none")
    for table in (without, pick_numbers(without)):
        assert_same(read(table), read(with_rows, none=NONE))
        assert read(table).roles.tasks.allows_no_pick


@pytest.mark.parametrize(
    ("table", "keys", "note"),
    [
        (TABLE.with_columns(chosen=pl.when(~FIRST_TASK).then("chosen")), {}, "having no answer: 1 task"),
        (
            with_none_rows(TABLE).with_columns(chosen=CHOSEN & (ROW > 3)),
            {"none": NONE},
            "having no answer: 1 task",
        ),
        (TABLE.filter(~FIRST_TASK | CHOSEN), {}, "offering no choice: 1 task, the first at row 1"),
    ],
)
def test_tasks_that_say_nothing_are_left_out(table, keys, note):
    market = read(table, **keys)
    assert market.tasks.counts.tolist() == [5] + [6] * 11
    assert note in notes(market) and not market.roles.tasks.allows_no_pick


def test_offers_to_take_or_leave_are_tasks():
    tasks = read(TABLE.filter(alternative=1).drop("alternative")).tasks
    assert (tasks.chosen == 0).tolist() == (TABLE.filter(alternative=1)["chosen"] == 1).to_list()
    assert [each.name for each in tasks.shown.attributes] == ATTRIBUTES


def test_an_alternative_that_was_not_available_is_no_offer():
    available = CHOSEN | (ROW % 6 > 0)
    assert_same(read(TABLE.with_columns(available=available)), read(TABLE.filter(available)))


def test_labelled_alternatives_are_an_attribute_and_may_name_the_pick():
    modes = {1: "car", 2: "bus", 3: "train"}
    table = pick_numbers(TABLE).with_columns(pl.col("alternative", "chosen").replace_strict(modes))
    found = offers(read(table).tasks)
    assert found["alternative"].to_list() == table["alternative"].to_list()
    assert found["picked"].to_list() == (TABLE["chosen"] == 1).to_list()


@pytest.mark.parametrize(
    ("levels", "kind", "values"),
    [
        (["16 GB", "32 GB", "1 TB"], "real", [16, 32, 1000]),
        (["$5", "$10", "$15"], "real", [5, 10, 15]),
        (["Free", "$5", "$10"], "categorical", ["Free", "$5", "$10"]),
        (["1-2 days", "3 days", "4 days", "5 days", "7 days"], "categorical", None),
        (["Included", None], "binary", [True, False]),
        (["yes", None], "binary", [True, False]),
        (["red", "blue", "green", None], "categorical", None),
    ],
)
def test_every_level_is_kept(levels, kind, values):
    drawn = np.random.default_rng(1).integers(len(levels), size=TABLE.height)
    shown = read(TABLE.with_columns(extra=pl.Series(levels).gather(drawn))).tasks.shown
    assert shown.attribute("extra").kind == kind
    assert to_frame(shown)["extra"].to_list() == [(values or levels)[each] for each in drawn]


@pytest.mark.parametrize(
    "leak",
    [
        {"rank": pl.when(CHOSEN).then(1).otherwise(2 + ROW % 2)},
        {"rating": pl.when(CHOSEN).then(5).otherwise(3 + ROW % 3)},
        {"flag": pl.when(CHOSEN).then(pl.lit("best")).otherwise(pl.col("brand"))},
        {"amount": pl.when(CHOSEN).then("price")},
    ],
)
def test_a_column_that_gives_the_pick_away_is_left_out(leak):
    table, name = TABLE.with_columns(**leak), next(iter(leak))
    assert_same(read(table), read(TABLE))
    assert f"giving away the design that was bought: '{name}'" in notes(read(table))
    assert name in read(table, keep=[name]).tasks.shown.columns


def test_what_is_fixed_for_a_person_describes_them():
    person = pl.col("respondent")
    table = TABLE.with_columns(
        age=pl.when(ROW % 18 == 1).then(20 + person * 3),
        region=person % 3,
        w=person / 2,
        email=pl.format("p{}@example.com", person),
    )
    market = read(table.reverse(), weight="w", region="region")
    assert to_frame(market.buyers).to_dict(as_series=False) == {
        "age": [20 + 3 * each for each in range(1, 13)],
        "region": [str(each % 3) for each in range(1, 13)],
    }
    assert market.buyers.weight.tolist() == [each / 2 for each in range(1, 13)]
    assert market.roles.region is None and "personal details: 'email'" in notes(market)


def test_a_table_of_buyers_is_joined_by_id():
    ids = [99, *range(12, 1, -1)]
    people = pl.DataFrame(
        {"Respondent": [f"{each}.0" for each in ids], "age": [30 + each for each in ids], "w": 2}
    )
    market = read(TABLE, buyers=people, weight="w")
    assert to_frame(market.buyers)["age"].to_list() == [None, *range(32, 43)]
    assert set(market.buyers.weight) == {2} and "unknown attributes: 1 buyer" in notes(market)
    with pytest.raises(InputError, match=r"row 13.*listed twice"):
        read(TABLE, buyers=pl.concat([people, people[3]]))


def test_without_buyer_ids_each_task_is_a_person():
    market = read(
        TABLE.with_columns(task=ROW // 3, income=ROW // 3 % 7 * 1000).drop("respondent"), buyer_id=None
    )
    assert market.tasks.buyer.tolist() == list(range(72)) and market.buyers.people() == 72
    assert market.buyers.columns["income"].tolist() == [each % 7 * 1000 for each in range(72)]
    assert "each task counts as a person" in notes(market)


def write_market(folder, table, extra=""):
    table.write_csv(folder / "choices.csv")
    keys = "".join(f'{key} = "{value}"\n' for key, value in KEYS.items())
    (folder / "market.toml").write_text(f'name = "m"\nchoices = "choices*.csv"\n{keys}{extra}')
    return read_market_file(folder / "market.toml")


def test_personal_ids_reach_no_stored_file(tmp_path):
    table = TABLE.with_columns(respondent=pl.format("{}@example.com", 50 - pl.col("respondent")))
    market = ingest(write_market(tmp_path, table), tmp_path / "typed")
    first = market.tasks.buyer_ids.index("buyer-1")
    assert offers(market.tasks).filter(buyer="buyer-1")["price"].equals(TABLE["price"][:18])
    assert sorted(market.tasks.buyer_ids) == sorted(f"buyer-{each}" for each in range(1, 13)) and first == 11
    assert not any(b"example" in path.read_bytes() for path in (tmp_path / "typed").rglob("*.*"))


def test_a_messy_file_reads_as_a_clean_one(tmp_path):
    spec, table = write_market(tmp_path, TABLE), with_none_rows(TABLE).drop("alternative")
    messy = table.with_columns(pl.col("brand").str.to_uppercase() + " ", price=pl.format("{},00 €", "price"))
    lines = messy.rename(str.title).write_csv(separator=";").splitlines()
    (tmp_path / "choices.csv").write_text("\r\n".join(["Wave 1", "", *lines[:9], "", *lines[9:]]), "cp1252")
    found = offers(ingest(spec.model_copy(update={"none": {"brand": ["none"]}}), tmp_path / "typed").tasks)
    assert (
        found.rename(str.lower)
        .with_columns(pl.col("brand").str.to_titlecase())
        .equals(offers(read(table, none=NONE).tasks))
    )


def test_every_table_is_a_source_and_other_markets_keep_their_settings(tmp_path):
    (tmp_path / "choices-people.csv").write_text("respondent,age\n1,30\n2,40\n")
    spec = write_market(tmp_path, TABLE, 'buyers = "choices-people.csv"')
    assert [path.name for path in spec.source_files()] == ["choices-people.csv", "choices.csv"]
    assert ingest(spec, tmp_path / "typed").buyers.columns["age"][:2].tolist() == [30, 40]
    assert {"choices", "buyers", "task_id", "chosen"} <= spec.data_settings().keys()
    spec.path.write_text('name = "m"\npurchases = "p.csv"\ndesigns = "d.csv"\ndesign_id = "id"')
    new = {"choices", "buyers", "task_id", "chosen", "none", "respondent_id"}
    assert new.isdisjoint(read_market_file(spec.path).data_settings())


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (
            TABLE.with_columns(chosen=CHOSEN | (ROW < 2)),
            {},
            r"row 2, column 'chosen'.*second pick in the task of row 1",
        ),
        (TABLE, {"buyer_id": None}, "second pick.*name `buyer_id`"),
        (TABLE.with_columns(rain=ROW // 3 % 5), {}, "never differ in 'rain'.*`ignore`"),
        (marked(0, 0), {}, "no alternative is ever picked"),
        (marked(None, None), {}, "no alternative is ever picked"),
        (marked("maybe", "no"), {}, "'maybe' is no yes or no"),
        (TABLE[:27], {}, "9 tasks to learn from"),
        (TABLE, {"none": {"brand": "nothing"}}, "`none` matches no row.*'Acme'"),
        (TABLE.with_columns(w=ROW), {"weight": "w"}, "row 2.*one weight"),
        (TABLE.with_columns(task=pl.when(ROW != 4).then("task")), {}, "row 5.*names no task"),
        (TABLE.with_columns(respondent=pl.when(ROW != 4).then("respondent")), {}, "row 5.*names no buyer"),
        (
            TABLE.with_columns(price=pl.when(ROW == 4).then(-1).otherwise("price")),
            {},
            "row 5.*negative price",
        ),
        (
            TABLE.with_columns(years=pl.when(ROW == 4).then(pl.lit("S")).otherwise("years")),
            {},
            "row 5.*'years'",
        ),
        (
            pick_numbers(TABLE).filter(~(FIRST_TASK & (pl.col("alternative") == pl.col("chosen")))),
            {},
            "did not show",
        ),
        (pick_numbers(TABLE).with_columns(pl.col("chosen") - 1), {}, "may be the first alternative or none"),
        (TABLE, {"task_id": None}, "`task_id` is missing"),
        (TABLE, {"chosen": None}, "`choices` needs `chosen`"),
        (TABLE, {"quantity": "years"}, "`quantity` describes purchases"),
        (TABLE, {"available_from": "years"}, "`available_from` describes purchases"),
        (TABLE, {"conditions": ["price"]}, "two roles"),
        (TABLE, {"better": {"brand": "higher"}}, "no higher or lower"),
        (survey(1, 10, limits.MAX_ALTERNATIVES + 1), {}, "more than 200 alternatives"),
        (
            survey(60).with_columns(shade=pl.format("s{}", ROW % 301)),
            {},
            "more than 300.*301 levels of 'shade'",
        ),
    ],
)
def test_a_fault_is_named(table, keys, message):
    with pytest.raises(InputError, match=message):
        read(table, **keys)


def test_keys_of_another_kind_of_market_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"\[splits\] hold out designs"):
        write_market(tmp_path, TABLE, '[splits.a]\nhold_out = { brand = "Acme" }')
    with pytest.raises(InputError, match="`chosen` belongs to choice tasks"):
        market_from_tables(TABLE, design_id="brand", design_columns=["price"], chosen="chosen")
    with pytest.raises(InputError, match="Name it as `choices`"):
        market_from_tables(TABLE, design_id="brand", design_columns=["price"])


def test_conditions_costs_and_directions_are_read():
    table = TABLE.with_columns(
        ad=ROW % 5 == 0, made=pl.col("price") / 2, years=pl.col("years").replace(1, -9)
    )
    market = read(table, conditions=["ad"], cost="made", better={"zoom": "higher"}, missing={"years": [-9]})
    tasks = market.tasks
    assert (
        to_frame(tasks.conditions).equals(table.select("ad"))
        and tasks.cost.tolist() == table["made"].to_list()
    )
    assert np.isnan(tasks.shown.columns["years"]).tolist() == (TABLE["years"] == 1).to_list()
    assert (market.roles.better, market.roles.missing) == ({"zoom": 1}, {"years": ["-9"]})
