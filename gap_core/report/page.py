"""The report as one HTML page that needs nothing else: its styles, scripts and data are all inside it."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from gap_core.evaluation.backtest_findings import later_tone, of_declared, of_lift
from gap_core.planning.prose import spelled
from gap_core.report import charts, marks, wording
from gap_core.report.framing import Framing


def render(metrics: Mapping[str, Any]) -> str:
    figures = charts.charts_of(metrics)
    return (
        _environment()
        .get_template("report.html")
        .render(
            metrics,
            framing=Framing.of(metrics["data"]),
            charts=figures,
            plotly_js=Markup(get_plotlyjs() if figures else ""),
        )
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gap_core.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {
        "marks": marks,
        "of_declared": of_declared,
        "of_lift": of_lift,
        "later_tone": later_tone,
    }
    environment.filters |= {
        "spelled": spelled,
        "share": wording.share,
        "percent": wording.percent,
        "fixed": wording.fixed,
        "amount": wording.amount,
        "counted": wording.counted,
        "people": wording.people,
        "listed": wording.listed,
        "breakable": wording.breakable,
        "extent": wording.extent,
        "trait": wording.trait,
        "constraints": wording.constraints,
    }
    return environment
