"""Small tables of choice tasks, and typed tasks as tables again."""

import numpy as np
import polars as pl

from gap_core import market_from_tables
from gap_core.ingest.conform import to_frame

KEYS = {"buyer_id": "respondent", "task_id": "task", "chosen": "chosen", "price": "price", "brand": "brand"}
ATTRIBUTES = ["brand", "zoom", "years", "price"]


def survey(people=12, tasks=6, alternatives=3, seed=0):
    """Return a long table in order, with one pick in each task."""
    random, rows = np.random.default_rng(seed), people * tasks * alternatives
    row = np.arange(rows)
    picks = random.integers(alternatives, size=people * tasks).repeat(alternatives)
    return pl.DataFrame(
        {
            "respondent": row // (tasks * alternatives) + 1,
            "task": row // alternatives % tasks + 1,
            "alternative": row % alternatives + 1,
            "brand": random.choice(["Acme", "Bolt", "Core"], rows),
            "zoom": random.integers(2, size=rows),
            "years": random.choice([0, 1, 5], rows),
            "price": random.choice([79, 129, 179, 229], rows),
            "chosen": (picks == row % alternatives).astype(int),
        }
    )


def with_none_rows(table, blank=0):
    """Add a last row for nothing to each task. It is the pick of everyone's second task."""
    is_second = pl.col("task") == 2
    nothing = table.filter(alternative=1).with_columns(
        *(pl.lit(blank, pl.Int64).alias(name) for name in ATTRIBUTES[1:]),
        brand=pl.lit("none"),
        alternative=pl.lit(table["alternative"].max() + 1, pl.Int64),
        chosen=is_second.cast(pl.Int64),
    )
    offers = table.with_columns(chosen=pl.col("chosen") * ~is_second)
    return pl.concat([offers, nothing]).sort("respondent", "task", "alternative")


def pick_numbers(table):
    return table.with_columns(
        chosen=(pl.col("chosen") * pl.col("alternative")).max().over("respondent", "task")
    )


def widened(table, header="{name}{number}", attributes=ATTRIBUTES):
    """Return a row for each task, with the number of its pick."""
    wide = pick_numbers(table).filter(alternative=1).select("respondent", "task", "chosen")
    for number in table["alternative"].unique().sort():
        names = {
            name: header.format(name=name, number=number, letter="ABCDE"[number - 1]) for name in attributes
        }
        columns = table.filter(alternative=number).select("respondent", "task", *attributes).rename(names)
        wide = wide.join(columns, ["respondent", "task"], "left", maintain_order="left")
    return wide


def read(table, **keys):
    return market_from_tables(choices=table, **{k: v for k, v in (KEYS | keys).items() if v is not None})


def offers(tasks):
    """Return a row for each offer, with all that is known of it and of its task."""
    task = tasks.task
    return to_frame(tasks.shown).with_columns(
        buyer=np.array(tasks.buyer_ids)[tasks.buyer[task]],
        task=task,
        picked=np.arange(len(task)) - tasks.starts[task] == tasks.chosen[task],
        offers_nothing=tasks.offers_nothing[task],
    )


def assert_same(market, other):
    assert offers(market.tasks).to_dicts() == offers(other.tasks).to_dicts()
    assert market.tasks.buyers.key.tolist() == other.tasks.buyers.key.tolist()
