"""A simulated conjoint survey, from its files to the commands' answers."""

import numpy as np
import polars as pl
import pytest

from gap_assets import metadata, summary
from gap_core import simulate_survey
from gap_core.ingest.conform import to_frame
from tests.gap_assets.project import Project
from tests.gap_assets.test_assets import shown
from tests.gap_assets.test_automation import requested

PEOPLE, TASKS, ALTERNATIVES = 100, 10, 4
STUDY = "coffee--all"
MARKET_FILE = """
name = "coffee"
choices = "choices.csv"
buyers = "buyers.csv"
buyer_id = "respondent"
task_id = "task"
chosen = "chosen"
price = "price"
brand = "brand"

[search]
samples = 300
gaps = 3
"""


@pytest.fixture(scope="module")
def truth():
    return simulate_survey(PEOPLE, TASKS, ALTERNATIVES, none=False)


@pytest.fixture(scope="module")
def ran(truth, tmp_path_factory):
    """The project, and what `run` and then `backfill` printed."""
    project, tasks = Project(tmp_path_factory.mktemp("survey"), "coffee"), truth.market.tasks
    project.folder.mkdir()
    to_frame(tasks.shown).with_columns(
        respondent=tasks.buyer[tasks.task],
        task=tasks.task % TASKS,
        chosen=(np.arange(len(tasks.task)) % ALTERNATIVES == tasks.chosen[tasks.task]).astype(int),
    ).write_csv(project.folder / "choices.csv")
    to_frame(tasks.buyers).with_row_index("respondent").write_csv(project.folder / "buyers.csv")
    project.market_file.write_text(MARKET_FILE)
    printed = project.run("all").stdout, project.command("backfill", project.market_file, "--random=1").stdout
    return project, *(" ".join(each.split()) for each in printed)


@pytest.fixture
def project(ran):
    return ran[0]


def written(project, path, *words):
    result = project.command(*words, "--out", path)
    assert result.exit_code == 0, result.stderr
    return pl.read_csv(path)


def test_run_lists_concepts_and_counts_tasks(ran):
    project, printed, _ = ran
    assert "Best concepts" in printed and "shown-" not in printed
    assert f"1. {project.metrics('all')['gaps'][0]['predicted_share']:.2%}" in printed
    assert "What matters most, in 1,000 choice tasks by 100 people: price" in printed


def test_a_backfill_holds_out_tasks_and_refuses_launches(ran):
    project, _, printed = ran
    stored = summary.stored(project.home, project.name)
    assert stored["figures"]["known_people_gain"]["mean"] > 0.1
    assert "Picks foretold, new people" in printed and "better than a plain logit" in printed
    assert project.metrics("all")["across_splits"]["figures"] == stored["figures"]
    refused = project.command("backfill", project.market_file, "--launches", "2020:2021")
    assert refused.exit_code == 2 and "Use --random N" in refused.stderr


def test_materializations_count_tasks_and_not_purchases(project):
    read = shown(project, "raw_purchases", "all")
    assert (read["tasks"], read["people"], read["rivals"]) == (PEOPLE * TASKS, PEOPLE, "shown")
    assert not {"purchases", "designs"} & read.keys()
    split = shown(project, "typed_splits", "random-0")
    assert sum(count for name, count in split.items() if name.endswith("_tasks")) == PEOPLE * TASKS
    assert "fit_rows" not in split
    assert shown(project, "trained_model", "all")["gain"] == project.metrics("all")["training"]["gain"]
    report = shown(project, "msqe_report", "all")
    assert report["importance"].records[0].data["attribute"] == "price"
    assert "nearest" not in report["top_gaps"].records[0].data


def test_totals_with_a_survey_and_facts_that_name_no_tasks_are_described():
    facts = {"purchases": 900, "rows": 30, "designs": 30, "totals": False, "history": None}
    facts |= {"buyer_attributes": {}, "design_attributes": {}, "files": [], "notes": []}
    assert metadata.describe("raw_purchases", facts)["purchases"] == 900
    tasks = {"tasks": 80, "people": 10, "chose_nothing": None, "rivals": "purchases"}
    joint = metadata.describe("raw_purchases", facts | {"totals": True, "tasks": tasks})
    assert (joint["units"], joint["designs"], joint["tasks"]) == (900, 30, 80)


def test_predict_gives_each_task_its_chances(project, tmp_path):
    asked = project.folder / "choices.csv"
    answer = written(project, tmp_path / "p.csv", "predict", STUDY, asked)
    assert answer.drop("probability").equals(pl.read_csv(asked))
    assert answer["probability"].to_numpy().reshape(-1, ALTERNATIVES).sum(1) == pytest.approx(1, abs=1e-4)
    assert answer.filter(chosen=1)["probability"].mean() > 0.45


def test_score_takes_designs_that_have_no_ids(project, tmp_path):
    design = pl.read_csv(project.folder / "choices.csv", n_rows=1).drop(
        "respondent", "task", "chosen", "price"
    )
    design.join(pl.DataFrame({"price": [60, 140, 220]}), how="cross").write_csv(tmp_path / "designs.csv")
    cheap, middle, dear = written(project, tmp_path / "s.csv", "score", STUDY, tmp_path / "designs.csv")[
        "predicted_share"
    ]
    assert cheap > middle > dear


def test_tastes_tell_those_who_want_a_grinder(project, truth, tmp_path):
    worths = written(project, tmp_path / "t.csv", "tastes", STUDY).sort("respondent")
    assert worths["respondent"].to_list() == list(range(PEOPLE))
    assert np.corrcoef(worths["grinder = yes"], truth.camp)[0, 1] > 0.5


def test_survey_writes_unanswered_tasks_that_keep_the_prohibition(project, tmp_path):
    tasks = written(project, tmp_path / "q.csv", "survey", STUDY, "--respondents=5", "--tasks=6")
    assert tasks.height == tasks["chosen"].null_count() == 5 * 6 * ALTERNATIVES
    assert tasks["grinder"].any() and not (tasks["grinder"] & tasks["pods"]).any()


@pytest.mark.parametrize("name", ["choices.csv", "buyers.csv"])
def test_the_sensor_reruns_the_studies_when_a_file_changes(project, tmp_path, short_quiet_time, name):
    copy = project.copy_to(tmp_path / "home")
    assert requested(copy) == []
    pl.read_csv(copy.folder / name).filter(pl.col("respondent") > 0).write_csv(copy.folder / name)
    assert requested(copy) == ["coffee--random-0", STUDY]
