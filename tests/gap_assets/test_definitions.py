import os
import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
import yaml

import gap_assets
from gap_assets.definitions import defs

ROOT = Path(__file__).parents[2]
PARENTS = {
    "study_spec": set(),
    "raw_purchases": {"study_spec"},
    "typed_splits": {"study_spec", "raw_purchases"},
    "normalization_stats": {"typed_splits"},
    "trained_model": {"normalization_stats"},
    "feasibility_scores": {"trained_model"},
    "sampled_concepts": {"feasibility_scores"},
    "msqe_report": {"sampled_concepts"},
    "backtest_summary": {"msqe_report"},
}


def modules_after(code, **variables):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", script], env={**os.environ, **variables}, text=True
    )
    return set(output.split())


def test_the_graph():
    dg.Definitions.validate_loadable(defs)
    specs = {spec.key.to_user_string(): spec for spec in defs.resolve_all_asset_specs()}
    assert {
        name: {dep.asset_key.to_user_string() for dep in spec.deps} for name, spec in specs.items()
    } == PARENTS
    assert all(spec.description and spec.kinds and spec.group_name != "default" for spec in specs.values())
    assert [name for name, spec in specs.items() if spec.partitions_def is None] == ["backtest_summary"]


def test_the_steps_that_use_the_device_are_in_the_gpu_pool_and_queue():
    ops = [asset.op for asset in defs.assets]
    on_device = {"trained_model", "feasibility_scores", "sampled_concepts", "msqe_report"}
    assert {op.name for op in ops if "compute" in op.required_resource_keys} == on_device
    assert {op.name for op in ops if op.pool == "gpu"} == on_device
    assert {op.name for op in ops if op.tags.get("dagster-celery/queue") == "gpu"} == on_device


def test_loading_the_definitions_is_light_and_writes_nothing(tmp_path):
    load = "from gap_assets.definitions import defs; defs.get_repository_def().load_all_definitions()"
    assert not {"torch", "polars", "pandas"} & modules_after(load, DESIGNGAP_HOME=str(tmp_path / "home"))
    assert not (tmp_path / "home").exists()


def test_the_command_line_loads_no_heavy_library():
    assert not {"dagster", "torch", "polars", "numpy"} & modules_after("import gap_assets.cli")


def test_an_up_to_date_run_loads_neither_dagster_nor_torch(studied):
    words = ["run", str(studied.market_file), "--home", str(studied.root)]
    loaded = modules_after(f"from gap_assets.cli import main; main({words}, standalone_mode=False)")
    assert not {"dagster", "torch", "polars"} & loaded


def test_questions_need_neither_dagster_nor_anything_but_the_results(studied, tmp_path):
    home = tmp_path / "results only"
    shutil.copytree(studied.root / "studies", home / "studies")
    scenario = tmp_path / "scenario.toml"
    scenario.write_text(f"drop = [{studied.purchases()['model'][0]!r}]")
    questions = [
        ["predict", "tiny--all", str(studied.sales / "1.csv"), f"--out={tmp_path}/predict.csv"],
        ["score", "tiny--all", str(studied.folder / "designs.csv"), f"--out={tmp_path}/score.csv"],
        ["search", "tiny--all", f"--out={tmp_path}/search.csv"],
        ["simulate", "tiny--all", str(scenario)],
    ]
    asking = f"from gap_assets.cli import main\nfor words in {questions}: main(words, standalone_mode=False)"
    assert "dagster" not in modules_after(asking, DESIGNGAP_HOME=str(home))
    assert len(list(tmp_path.glob("*.csv"))) == 3


def test_the_checkouts_settings_are_a_homes_settings_on_the_default_home():
    checkout = yaml.safe_load((ROOT / "dagster.yaml").read_text())
    assert checkout.pop("storage") == {"sqlite": {"base_dir": "data/dagster"}}
    assert checkout == yaml.safe_load((Path(gap_assets.__file__).parent / "dagster.yaml").read_text())
    assert checkout["telemetry"] == {"enabled": False}
