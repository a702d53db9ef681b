import io
import json
import os
import shutil
import subprocess
import sys
import tokenize
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import gap_core
from gap_core import InputError, Study
from gap_core.data.designs import Designs
from gap_core.data.tables import Attribute
from gap_core.storage import versions
from gap_core.storage.concepts import load_concepts
from gap_core.storage.encoders import load_encoders
from gap_core.storage.feasibility import load_feasibility_scores
from gap_core.storage.market import load_market, load_split, save_market
from gap_core.storage.model import load_model
from gap_core.storage.results_folder import read_metrics
from tests.markets import QUICK, changed
from tests.pinned import PINNED, assert_pinned
from tests.samples import contents

LOADERS = {
    "market": load_market,
    "split": load_split,
    "statistics": load_encoders,
    "model": lambda folder: load_model(folder, "cpu"),
    "feasibility": load_feasibility_scores,
    "concepts": load_concepts,
    "study": lambda folder: Study.load(folder.parent, "cpu"),
}
# Classes, submodules, parameters, buffers and plain fields, from each kind of thing that is stored.
RENAMED = """
    GapModel DefaultDemand PaperDemand RelationsTest DensityTest Tower Kernel Valuations FittedMarket BuyerSample
    Attribute
    hold_out_demand buyer_tower valuer calibration direct layers gate log_relevance inverse_factor price_premiums
    residual_limit heavy_tails gamma_s flags_missing listed_in segment_share hold_out_tastes gap_shares
"""


@pytest.fixture
def folder(stored, tmp_path):
    return shutil.copytree(stored["best"], tmp_path / "results") / "model"


@pytest.mark.parametrize("artefact", LOADERS)
def test_the_stored_keys_are_pinned(stored, artefact):
    assert_pinned(artefact, stored["best"] / "model" / f"{artefact}.json")


def test_the_keys_of_the_papers_model_and_of_the_metrics_are_pinned(stored):
    assert_pinned("model-paper", stored["paper"] / "model" / "model.json")
    assert_pinned("metrics", stored["best"] / "metrics.json", depth=3)


def test_no_artefact_goes_unpinned():
    assert versions.VERSIONS.keys() <= {path.stem for path in PINNED.iterdir()}


def test_code_with_other_names_for_its_classes_and_fields_opens_the_same_files(stored, tmp_path):
    package = shutil.copytree(
        Path(gap_core.__file__).parent, tmp_path / "gap_core", ignore=lambda *_: ["__pycache__"]
    )
    found = set()
    for path in package.rglob("*.py"):
        tokens = list(tokenize.generate_tokens(io.StringIO(path.read_text()).readline))
        lines = path.read_text().splitlines(keepends=True)
        for token in reversed(tokens):
            (row, end), is_module = (
                token.end,
                token.line.startswith("from ") and token.line[token.start[1] - 1] == ".",
            )
            if token.type == tokenize.NAME and token.string in RENAMED.split() and not is_module:
                lines[row - 1] = f"{lines[row - 1][:end]}_renamed{lines[row - 1][end:]}"
                found.add(token.string)
        path.write_text("".join(lines))
    assert found == set(RENAMED.split())

    program = """
import sys
from gap_core.study import Study
for folder in sys.argv[1:]:
    study = Study.load(folder, "cpu")
    assert any("direct_renamed" in key for key in study.fitted.model.state_dict())
    print(study.score(f"{folder}/gaps.csv").write_json())
"""
    command, environment = (
        [sys.executable, "-c", program, *stored.values()],
        os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for method, line in zip(QUICK, done.stdout.splitlines(), strict=True):
        published = pl.read_csv(stored[method] / "gaps.csv")
        assert_frame_equal(pl.read_json(io.StringIO(line)), published, check_dtypes=False, rel_tol=1e-4)


@pytest.mark.parametrize("artefact", LOADERS)
@pytest.mark.parametrize("damage", ["cut", "not an object", "edit", "version", "flip", "remove"])
def test_a_damaged_artefact_is_refused_by_name(folder, artefact, damage):
    header, arrays = folder / f"{artefact}.json", folder / f"{artefact}.safetensors"
    text = header.read_text()
    if damage == "flip":
        arrays.write_bytes(arrays.read_bytes()[:-3] + b"\xfe" * 3)
    elif damage == "remove":
        arrays.unlink()
    else:
        edited, unversioned = (
            text.replace('"fields": {', '"fields": {"x": 1, '),
            text.replace(": 2,", ": null,", 1),
        )
        header.write_text(
            {"cut": text[:60], "not an object": "[]", "edit": edited, "version": unversioned}[damage]
        )
    with pytest.raises(
        InputError, match=rf"{artefact}\.(json|safetensors) is (damaged|missing).*Run the study again"
    ):
        LOADERS[artefact](folder)


@pytest.mark.parametrize("artefact", [*LOADERS, "metrics"])
def test_an_artefact_from_a_later_version_asks_for_an_upgrade(folder, artefact):
    path = (folder.parent if artefact == "metrics" else folder) / f"{artefact}.json"
    path.write_text(
        json.dumps({"format_version": versions.VERSIONS[artefact] + 1, "all else": "is different"})
    )
    with pytest.raises(InputError, match=rf"{artefact}\.json has format version 3.*Upgrade designgap"):
        LOADERS.get(artefact, lambda _: read_metrics(folder.parent))(folder)


def test_one_artefact_moves_to_a_new_version_without_the_others(folder, monkeypatch):
    monkeypatch.setitem(versions.VERSIONS, "split", 3)
    monkeypatch.setitem(versions.MIGRATIONS, ("split", 2), lambda old: old | {"name": old["name"].upper()})
    assert load_split(folder).name == "ALL"
    assert load_market(folder).name == "simulated"


def test_a_damaged_column_of_buyers_is_refused_by_name(folder):
    (folder / "buyers" / "0.npy").write_bytes(b"")
    with pytest.raises(InputError, match=r"0\.npy is damaged"):
        dict(load_market(folder).buyers.columns)


def test_a_users_names_are_never_taken_for_keys(small_market, tmp_path):
    names = ["columns", "a.b", "0", "kind"]
    attributes = tuple(Attribute(name, "real") for name in names)
    columns = {name: np.arange(50.0) + place for place, name in enumerate(names)}
    market = changed(small_market, designs=Designs(attributes, columns, 50, (), None, None, None))
    save_market(market, tmp_path)
    assert contents(load_market(str(tmp_path))) == contents(market)


def test_loading_leaves_the_callers_random_state_alone(stored):
    state = torch.random.get_rng_state()
    Study.load(stored["best"], "cpu")
    assert torch.equal(state, torch.random.get_rng_state())
