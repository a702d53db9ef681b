"""The market file."""

import subprocess
import sys
from datetime import date

import pytest

from gap_core.config.market_file import check_name, read_market_file
from gap_core.config.settings import ModelSettings, SearchSettings, SplitRule
from gap_core.errors import InputError
from gap_core.io.dates import days

LEAST = 'name = "cars"\npurchases = "sales/*.csv"\ndesigns = "models.csv"\ndesign_id = "model"\n'
FULL = (
    LEAST
    + """period = "year"
description = "Simulé"
market_size = 5_000
[model]
method = "paper"
hidden = [8, 4]
learning_rates = { encoder = 0.01 }
[search]
fix = { hybrid = true, seats = 7, body = "Van" }
range = { price = [-inf, 30000] }
[splits.vans]
hold_out = { body = ["Van", "MPV"], hybrid = true }
[splits.recent]
launched_from = 2008
[splits.dated]
launched_from = 2008-07-01
[splits.quoted]
launched_from = "2008-07-01"
"""
)


def read(folder, text, encoding="utf-8"):
    (folder / "market.toml").write_bytes(text.encode(encoding))
    return read_market_file(folder / "market.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_setting_is_read(tmp_path, encoding):
    spec = read(tmp_path, FULL.replace("\n", "\r\n"), encoding)
    assert (spec.description, spec.market_size) == ("Simulé", 5000)
    assert spec.model == ModelSettings("paper", hidden=(8, 4), learning_rates={"encoder": 0.01})
    assert spec.search == SearchSettings(
        fix={"hybrid": True, "seats": 7, "body": "Van"}, range={"price": (-float("inf"), 30000)}
    )
    assert spec.split_rule("vans") == SplitRule({"body": ["Van", "MPV"], "hybrid": True})
    assert spec.split_rule("recent") == SplitRule(launched_from=2008)
    assert spec.split_rule("dated") == spec.split_rule("quoted")
    assert spec.split_rule("dated").launched_from == days(date(2008, 7, 1))
    assert [split.in_words() for split in spec.splits.values()][:3] == [
        "where body is Van or MPV and hybrid is true",
        "launched from 2008 on",
        "launched from 2008-07-01 on",
    ]
    assert spec.split_rule("all") is spec.split_rule("random-3") is None
    with pytest.raises(InputError, match="Did you mean 'vans'"):
        spec.split_rule("van")


def test_data_settings_hold_what_changes_the_tables_and_no_more(tmp_path):
    (tmp_path / "moved").mkdir()
    settings = read(tmp_path, FULL).data_settings()
    assert settings == read(tmp_path / "moved", LEAST + 'period = "year"').data_settings()
    assert settings != read(tmp_path, LEAST + 'period = "year"\nkeep = ["x"]').data_settings()


def test_later_keys_are_data_settings_only_where_they_are_given(tmp_path):
    given = read(tmp_path, LEAST + 'second_choice = "other"\n[better]\npower = "Higher"').data_settings()
    added = {"second_choice": ["other"], "better": {"power": "higher"}}
    plain = read(tmp_path, LEAST).data_settings()
    assert given == plain | added and not plain.keys() & added


def test_source_files(tmp_path):
    folder = tmp_path / "copy [2]"
    (folder / "sales").mkdir(parents=True)
    spec = read(folder, LEAST)
    with pytest.raises(InputError, match=r"market\.toml: There is no file .*sales/\*\.csv"):
        spec.source_files()
    for name in ("sales/b.csv", "sales/a.csv", "sales/.hidden.csv", "sales/c.txt", "models.csv"):
        (folder / name).touch()
    assert [path.name for path in spec.source_files()] == ["models.csv", "a.csv", "b.csv"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LEAST.replace("design_id", "desing_id"), "`desing_id` is not a setting. Did you mean 'design_id'?"),
        (LEAST + "[model]\nepoch = 3", "`model.epoch` is not a setting. Did you mean 'epochs'?"),
        (LEAST + "[serach]\ngaps = 3", "Did you mean 'search'?"),
        (LEAST + "[splits.a]\nholdout = { x = 1 }", "Did you mean 'hold_out'?"),
        (LEAST + "[model]\nlearning_rates = { encodr = 1.0 }", "Did you mean 'encoder'?"),
        (LEAST + '[model]\nmethod = "papr"', "Did you mean 'paper'?"),
        (
            LEAST + '[types]\nzip = "category"',
            "`types.zip` cannot be 'category'. Did you mean 'categorical'?",
        ),
        (LEAST + '[types]\nprice = "rael"', "Did you mean 'real'?"),
        (LEAST + '[types]\nweight = "w"', "Move it above the first [table]"),
        (LEAST + '[model]\nweight = "w"', "Move it above the first [table]"),
        (LEAST + "epochs = 3", "belongs under [model]"),
        (LEAST + "[model]\nepochs = 0", "from 1 to"),
        (LEAST + "[model]\nepochs = 2.5", "`model.epochs` cannot be 2.5"),
        (LEAST + "[search]\nrange = { price = [1] }", "search.range.price"),
        (LEAST + "market_size = -1", "`market_size` cannot be -1"),
        (LEAST + "model = 3", "`model` cannot be 3"),
        (LEAST + 'design_columns = ["x"]', "either `designs`"),
        (LEAST + 'available_from = "x"', "needs `period`"),
        (LEAST + "[splits.a]\nlaunched_from = 2008", "needs `period`"),
        (LEAST + '[splits.a]\nlaunched_from = "soon"', "`splits.a.launched_from` cannot be 'soon'"),
        (LEAST + "[splits.a]", "either `hold_out` or `launched_from`"),
        (LEAST + "[splits.random-1]\nhold_out = { x = 1 }", "built in"),
        (LEAST + '[splits."../x"]\nhold_out = { x = 1 }', "not safe"),
        (LEAST.replace("cars", "a/b"), "not safe"),
        (LEAST + "price = \u201cmsrp\u201d", "line 5"),
        ("", "is missing"),
    ],
    ids=lambda text: text[-30:],
)
def test_refusal(tmp_path, text, expected):
    with pytest.raises(InputError) as error:
        read(tmp_path, text)
    assert "market.toml" in str(error.value) and expected in str(error.value), error.value


def test_a_market_file_that_is_not_there(tmp_path):
    with pytest.raises(InputError, match=r"none\.toml cannot be read"):
        read_market_file(tmp_path / "none.toml")


@pytest.mark.parametrize(
    "name", ["", ".", "..", ".a", "-a", "a-", "a--b", "a b", "a\\b", "a\n", "NUL", "a" * 81]
)
def test_unsafe_names(name):
    with pytest.raises(InputError, match="not safe"):
        check_name(name, "market name")


def test_reading_a_market_file_imports_no_heavy_library():
    code = "import sys, gap_core.config.market_file; print({'polars', 'pandas', 'pyarrow', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_keys_of_a_history_count_in_the_fingerprint_only_where_set(tmp_path):
    path = tmp_path / "market.toml"
    plain = 'name = "m"\npurchases = "p.csv"\ndesigns = "d.csv"\ndesign_id = "model"\nprice = "price"\n'
    path.write_text(plain)
    before = read_market_file(path).data_settings()
    assert before.keys().isdisjoint(
        ["quantity", "region", "conditions", "potential_buyers", "instruments", "cost"]
    )
    path.write_text(plain + "margin = 0.25\n")
    assert "margin" not in before and read_market_file(path).data_settings() == before | {"margin": 0.25}
