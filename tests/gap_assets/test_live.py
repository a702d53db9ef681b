"""`designgap ui` and `dagster dev`, as they really run."""

import os
import re
import shutil
import sys
import time
from functools import partial

import dagster as dg
import pytest

from gap_assets import summary
from gap_assets.assets import study_spec
from gap_assets.launch import open_instance
from gap_assets.runs import PARTITION_TAG
from gap_assets.serving import is_listening
from tests.gap_assets.project import Project
from tests.gap_assets.server import DESIGNGAP, serving
from tests.gap_assets.test_definitions import PARENTS, ROOT

MARKUP = "<b>bold</b> *starred* [link](x) "
PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def project(unrun_template, tmp_path_factory):
    """One published study. Every design's name looks like markup."""
    project = unrun_template.copy_to(tmp_path_factory.mktemp("live") / "home")
    for path in (project.folder / "designs.csv", project.sales / "1.csv"):
        path.write_text(marked_up(path.read_text()))
    project.run("all")
    return project


@pytest.fixture(scope="module")
def server(project):
    with serving(
        [*DESIGNGAP, "ui", "--home", project.root], env={**os.environ, "DESIGNGAP_QUIET_SECONDS": "1"}
    ) as server:
        yield server
    assert server.process.returncode == 0
    assert not is_listening(server.port)


@pytest.fixture(scope="module")
def history(project):
    with open_instance(project.home) as instance:
        yield instance


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1500, "height": 1000})
    page.set_default_timeout(PATIENCE_MS)
    yield page
    page.close()


def marked_up(table):
    return re.sub(r"\n(?=.)", f"\n{MARKUP}", table)


def wait_for_tick(reason, server, history):
    """Until the sensor, from now on, skips a tick for this reason."""
    since = time.time()

    def ticks():
        for state in history.all_instigator_state():
            yield from history.get_ticks(state.instigator_origin_id, state.selector_id, after=since)

    server.wait_for(lambda: any(reason in (tick.skip_reason or "") for tick in ticks()), reason)


def reruns_after(change, project, server, history):
    """The studies that the daemon runs for a change, up to a later tick at which nothing is due."""
    earlier = set(history.get_run_ids())
    change()

    def at_rest():
        return project.plan("all").is_published(project.home) and all(
            run.is_finished for run in history.get_runs()
        )

    server.wait_for(at_rest, "current results")
    wait_for_tick("Nothing is due.", server, history)
    runs = [run for run in history.get_runs() if run.run_id not in earlier]
    assert all(run.is_success for run in runs)
    return [run.tags.get(PARTITION_TAG) for run in runs]


def test_dagsters_own_command_offers_the_demo_and_shows_command_line_runs(tmp_path):
    for name in ("workspace.yaml", "dagster.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    variables = {
        name: value for name, value in os.environ.items() if name not in ("DAGSTER_HOME", "DESIGNGAP_HOME")
    }
    command = [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml", "--log-level", "error"]
    with serving(command, cwd=tmp_path, env=variables) as server:

        def partitions():
            nodes = server.ask("{ assetNodes { assetKey { path } partitionKeys } }")
            return {node["assetKey"]["path"][0]: node["partitionKeys"] for node in nodes}

        server.wait_for(lambda: partitions().get("msqe_report"), "the demo's partitions")
        assert partitions().keys() == PARENTS.keys()
        assert partitions()["msqe_report"] == ["demo--all", "demo--random-0"]
        assert not (tmp_path / "data/demo").exists()

        run = Project(tmp_path / "data", "demo").materialize([study_spec], "all")
        listed = server.ask("{ runsOrError { ... on Runs { results { runId status } } } }")
        assert listed["results"] == [{"runId": run.run_id, "status": "SUCCESS"}]
        assert (tmp_path / "data/demo/market.toml").exists()


def test_a_dropped_file_causes_one_rerun_though_its_writer_stalls(project, server, history):
    def write_slowly():
        text = marked_up(project.later_sales())
        with (project.sales / "2.csv").open("w") as file:
            file.write(text[:1000])
            file.flush()
            if sys.platform == "linux":
                wait_for_tick("2.csv is still being written", server, history)
            file.write(text[1000:])

    assert reruns_after(write_slowly, project, server, history) == ["tiny--all"]


def test_a_touch_causes_none(project, server, history):
    assert reruns_after((project.sales / "1.csv").touch, project, server, history) == []


def test_a_change_and_its_reversal_cause_one_each(project, server, history):
    before = project.metrics("all")["fingerprints"]
    assert reruns_after(lambda: project.edit("gaps = 3", "gaps = 2"), project, server, history) == [
        "tiny--all"
    ]
    assert project.metrics("all")["fingerprints"] != before
    assert reruns_after(lambda: project.edit("gaps = 2", "gaps = 3"), project, server, history) == [
        "tiny--all"
    ]
    assert project.metrics("all")["fingerprints"] == before


def test_a_second_server_on_the_home_is_refused(project, server):
    result = project.command("ui", "--port", server.port)
    assert result.exit_code == 2
    assert "served already" in result.stderr


def test_three_splits_added_in_the_browser_are_backfilled_summarized_and_shown(
    page, project, server, history
):
    splits = ["random-7", "random-8", "random-9"]

    def open_launch_dialog():
        page.goto(f"{server.url}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()

    for key in map(project.key, splits):
        open_launch_dialog()
        page.get_by_role("button", name="Add a partition").click()
        page.get_by_role("textbox", name="name", exact=True).fill(key)
        page.get_by_role("button", name="Save").click()
        server.wait_for(partial(history.has_dynamic_partition, "studies", key), key)
    open_launch_dialog()
    page.get_by_text("Select a partition or create one").click()
    for key in map(project.key, splits):
        page.get_by_role("menuitem", name=key).locator("label").click()
    page.get_by_text("Launch runs to materialize").click()  # Closes the menu.
    page.get_by_role("button", name="Launch backfill").click()
    [backfill] = server.wait_for(history.get_backfills, "the backfill to be launched")
    page.goto("about:blank")  # Its polling would slow the runs.

    runs = history.get_runs(server.wait_for_backfill(backfill.backfill_id))
    assert sorted(run.tags[PARTITION_TAG] for run in runs[1:]) == [project.key(split) for split in splits]
    assert runs[0].asset_selection == {dg.AssetKey("backtest_summary")}
    assert summary.stored(project.home, "tiny")["splits"] == splits
    assert project.metrics("all")["across_splits"]["splits"] == splits

    def open_asset(name):
        page.goto(f"{server.url}/assets/{name}?view=partitions&partition=tiny--random-7")

    open_asset("msqe_report")
    gap = project.metrics("random-7")["gaps"][0]
    assert gap["nearest_design"].startswith(MARKUP)
    for text in (str(project.results("random-7") / "report.html"), gap["summary"], gap["nearest_design"]):
        page.get_by_text(text).first.wait_for()
    open_asset("trained_model")
    page.get_by_role("cell", name=project.metrics("random-7")["training"]["device"], exact=True).wait_for()
    curve, link = page.get_by_role("img", name="Loss by epoch"), page.get_by_text("[Show Markdown]")
    curve.or_(link).wait_for()
    if link.is_visible():  # Only a short curve is shown in place.
        link.click()
    assert curve.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    page.goto(f"{server.url}/assets/msqe_report?view=checks")
    page.get_by_role("cell", name="threshold", exact=True).wait_for()
