import numpy as np
import pytest

from gap_core.data.tables import Attribute, Table
from gap_core.encoding import buyers as module
from gap_core.encoding.buyers import BuyerEncoder
from gap_core.encoding.constants import STEPS_PER_UNIT
from tests.markets import table


def fit(buyers, rows, buyer_key=None):
    keys = np.arange(buyers.rows) if buyer_key is None else np.array(buyer_key)
    return BuyerEncoder.fit(buyers, rows, keys.astype(np.uint64))


def test_numbers_are_standardized_by_training_rows_with_a_flag_for_missing():
    buyers = table(age=[20, 40, None, 1000])
    encoded = fit(buyers, np.arange(3)).encode(buyers)
    assert (encoded.numbers[:3] / STEPS_PER_UNIT).tolist() == [[-1, 0], [1, 0], [0, 1]]
    assert encoded.numbers[3, 0] == 127


def test_one_huge_value_does_not_flatten_the_rest():
    incomes = [*np.linspace(20_000, 90_000, 999), 1e12]
    buyers = table(income=incomes)
    assert len(np.unique(fit(buyers, np.arange(1000)).encode(buyers).numbers)) > 30


def test_levels_are_matched_by_label_and_unseen_ones_share_a_spare_slot():
    encoder = fit(table(area=["city", "suburb", None] * 5 + ["farm"] * 5), np.arange(15))
    slots = encoder.encode(table(area=["suburb", "a moor", None, "farm"])).slots[:, 0]
    assert slots.tolist() == [1, 3, 2, 3]
    assert encoder.layout.one_hot_slots == 4


def test_a_level_that_few_buyers_have_is_pooled_however_many_rows_they_have():
    buyers = table(club=["Ann's"] * 40 + ["Rowing"] * 5 + ["Chess"] * 5)
    encoder = fit(buyers, np.arange(50), [0, 1] * 20 + [0, 1, 2, 3, 4] + [5, 6, 7, 8, 8])
    stored = encoder.without_rare_levels(buyers)
    assert encoder.one_hot[0].levels == stored.attribute("club").levels == ("Rowing",)
    assert [stored.label("club", row) for row in (0, 40, 45)] == [None, "Rowing", None]


def test_a_postcode_takes_a_few_columns():
    codes = np.concatenate([np.arange(50_000), np.repeat(np.arange(300), 20)])
    buyers = Table(
        (Attribute("postcode", "categorical", tuple(map(str, range(50_000)))),),
        {"postcode": codes},
        len(codes),
    )
    encoder = fit(buyers, np.arange(len(codes)))
    assert encoder.layout.width < 10
    assert len(np.unique(encoder.encode(buyers).slots)) == 301


@pytest.mark.parametrize("resident_bytes", [1 << 30, 0])
def test_the_tiled_transpose_matches_a_plain_stack(monkeypatch, resident_bytes):
    monkeypatch.setattr(module, "_GROUP_BYTES", 1)
    monkeypatch.setattr(module, "RESIDENT_BYTES", resident_bytes)
    columns = np.random.default_rng(0).integers(-127, 128, (21, 5000))
    matrix = module._by_row(iter(columns), (5000, 21), np.int8)
    assert np.array_equal(matrix, columns.T)
    assert isinstance(matrix, np.memmap) == (not resident_bytes)
