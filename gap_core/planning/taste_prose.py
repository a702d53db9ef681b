"""Tastes and surveys as plain text."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gap_core.planning.prose import aligned, amount_text, spelled, trait_text

if TYPE_CHECKING:
    from gap_core.planning.survey.questionnaire import Survey

_SHOWN_LEVELS = 8


def tastes_text(tastes: Mapping[str, Any]) -> str:
    rows = [["Attribute", "Importance", "Average part-worths, in log odds"]]
    for each in tastes["attributes"]:
        levels = [f"{spelled(level['value'])} {level['worth']:+.2f}" for level in each["levels"]]
        more = [f"and {len(levels) - _SHOWN_LEVELS} more"] * (len(levels) > _SHOWN_LEVELS)
        rows.append(
            [each["attribute"], f"{each['importance']:.0%}", "; ".join(levels[:_SHOWN_LEVELS] + more)]
        )
    lines = aligned(rows)
    if worths := tastes["willingness_to_pay"]:
        rows = [["Attribute", "Change", "Willingness to pay (80% interval)", "Reading"]]
        for each in worths:
            value, low, high = (amount_text(each[name]) for name in ("worth", "worth_low", "worth_high"))
            rows.append([each["attribute"], each["change"], f"{value} ({low} to {high})", each["reading"]])
        lines += ["", *aligned(rows)]
    for each in tastes["segments"]:
        main = sorted(each["importance"].items(), key=lambda item: -item[1])[:3]
        lines += [
            "",
            f"Segment {each['segment']}: {each['share']:.0%} of buyers ({each['people']:,} people)",
            f"  Cares most about: {', '.join(f'{name} {share:.0%}' for name, share in main)}",
            f"  Unlike others: {'; '.join(each['favours'])}",
            *([] if each["buying"] is None else [f"  Buys anything: {each['buying']:.0%} of the time"]),
            *(f"  Who: {trait_text(trait)}" for trait in each["buyers"]),
        ]
    return "\n".join(lines if tastes["segments"] else [*lines, "", "People fall into no clear segments."])


def survey_text(survey: Survey, file_name: str) -> str:
    lines = [
        f"D-error: {survey.d_error:.3f}, against {survey.random_d_error:.3f} for random tasks. Lower is better.",
        *survey.notes,
    ]
    if not survey.keys:
        how = "Put 1 in the last column for each pick. Then name the file under `choices`."
        beside = "Beside earlier files, give those any new attribute, and `ignore` other columns that only some have."
        return "\n".join([*lines, how, beside])
    keys = (
        f"  {key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in ({"choices": file_name} | survey.keys).items()
    )
    return "\n".join(
        [*lines, "Put 1 under `chosen` for each pick. Then add these keys to the market file:", *keys]
    )
