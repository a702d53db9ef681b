import numpy as np
import pytest

from gap_core.encoding import buyers as module
from gap_core.encoding.buyers import STEPS_PER_UNIT, BuyerEncoder
from gap_core.schema import Attribute, Table
from tests.markets import table


def test_numbers_are_standardized_by_training_rows_with_a_flag_for_missing():
    buyers = table(age=[20, 40, None, 1000])
    encoded = BuyerEncoder.fit(buyers, np.arange(3)).encode(buyers)
    assert (encoded.numbers[:3] / STEPS_PER_UNIT).tolist() == [[-1, 0], [1, 0], [0, 1]]
    assert encoded.numbers[3, 0] == 127


def test_one_huge_value_does_not_flatten_the_rest():
    incomes = [*np.linspace(20_000, 90_000, 999), 1e12]
    buyers = table(income=incomes)
    assert len(np.unique(BuyerEncoder.fit(buyers, np.arange(1000)).encode(buyers).numbers)) > 30


def test_levels_are_matched_by_label_and_unseen_ones_share_a_spare_slot():
    encoder = BuyerEncoder.fit(table(area=["city", "suburb", None, "farm"]), np.arange(3))
    slots = encoder.encode(table(area=["suburb", "a moor", None, "farm"])).slots[:, 0]
    assert slots.tolist() == [1, 3, 2, 3]
    assert encoder.layout.one_hot_slots == 4


def test_a_postcode_takes_a_few_columns():
    codes = np.concatenate([np.arange(50_000), np.repeat(np.arange(300), 20)])
    buyers = Table(
        (Attribute("postcode", "categorical", tuple(map(str, range(50_000)))),),
        {"postcode": codes},
        len(codes),
    )
    encoder = BuyerEncoder.fit(buyers, np.arange(len(codes)))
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
