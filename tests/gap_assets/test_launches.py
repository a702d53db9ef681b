"""A backfill of real launches, on the simulated example of sales totals."""

from gap_assets import automation, summary
from gap_core.ingest.launches import launch_periods, launch_splits
from gap_core.storage.market import load_market
from tests.gap_assets.project import FAST, Project


def test_a_backfill_pools_the_launches_and_all_cites_them(tmp_path, short_quiet_time):
    project = Project(tmp_path, "sales-demo")
    assert project.command("example", "sales").exit_code == 0
    market_file = tmp_path / "markets" / "sales" / "market.toml"
    market_file.write_text(market_file.read_text() + FAST)
    assert "--launches FROM:TO" in " ".join(project.command("run", market_file, "--split=all").stdout.split())

    market = load_market(project.home.work(project.name) / "raw_purchases")
    periods, splits = launch_periods(market), launch_splits(market)
    names = list(splits)
    place = next(
        i for i in range(3, len(names)) if splits[names[i]] in periods and splits[names[i + 1]] not in periods
    )
    launched, quiet = names[place : place + 2]
    assert project.key(launched) in automation.offered_partitions(project.home)
    assert project.key(quiet) not in automation.offered_partitions(project.home)

    first, last = (name.removeprefix("launches-") for name in (launched, quiet))
    result = project.command("backfill", market_file, "--launches", f"{first}:{last}")
    assert result.exit_code == 0, result.stderr
    pooled = summary.stored(project.home, project.name)["launches"]
    assert [each["count"] for each in pooled["by_split"]] == [sum(periods == splits[launched]), 0]
    assert "too few launches to tell" in result.stdout
    assert project.metrics("all")["across_splits"]["launches"] == pooled
    assert 'id="launches-by-period"' in (project.results("all") / "report.html").read_text(encoding="utf-8")

    for words, refusal in [
        ([], "Give --launches FROM:TO"),
        (["--launches", f"{last}:{first}"], "Put the earlier period first"),
        (["--launches", "3000:3001"], "nothing to backtest"),
        (["--launches", "soon"], "The period asked for"),
    ]:
        refused = project.command("backfill", market_file, *words)
        assert refused.exit_code == 2 and refusal in refused.stderr
