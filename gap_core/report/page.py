"""The report as one HTML page."""

from collections.abc import Mapping
from html import escape
from typing import Any


def render(metrics: Mapping[str, Any]) -> str:
    return "<!doctype html>" + "".join(f"<p>{escape(each['text'])}</p>" for each in metrics["verdict"])
