"""A table with a row for each task and a column for each alternative's attribute, read as if it were long."""

from collections.abc import Mapping

import numpy as np

from gap_core.config.market_file import Layout
from gap_core.errors import InputError
from gap_core.ingest.keys import joint_codes
from gap_core.ingest.source import Source
from gap_core.ingest.tasks.headers import Alternative, find_alternatives
from gap_core.io.limits import MAX_ALTERNATIVES, MAX_OFFERS, require_at_most
from gap_core.io.text import counted, fold, listed
from gap_core.io.wide import Cells, rearranged

# Columns that the long form gains: each alternative's number, and whether it has any cell filled in.
NUMBER, SHOWN = "(alternative)", "(shown)"


def as_long(source: Source, layout: Layout) -> tuple[Source, Layout]:
    """Return a table of tasks with a row for each alternative, and the layout that describes it."""
    assert layout.chosen
    people = layout.respondent_id or layout.buyer_id
    if layout.task_id:
        ids = list(filter(None, map(source.find, (*people, *layout.task_id))))
        # A few repeated rows do not make a table long.
        if len(ids) < len(people) + len(layout.task_id) or (
            joint_codes([each.codes for each in source.read(ids)]).max() < 0.9 * source.rows - 1
        ):
            return source, layout
    own = [
        *people,
        *layout.task_id,
        layout.chosen,
        layout.weight,
        layout.period,
        layout.region,
        *layout.ignore,
    ]
    taken = set(map(fold, filter(None, own)))
    chosen = source.find(layout.chosen)
    answers = source.column(chosen).labels()[1] if chosen else []
    found = find_alternatives([name for name in source.names if fold(name) not in taken], answers)
    shown = {each: _is_shown(source, each) for each in found}
    shown = {each: rows for each, rows in shown.items() if rows.any()}
    if len(shown) > 1:
        return _stacked(source, layout, shown)
    if not layout.task_id:
        source.require(layout.chosen, "`chosen` names")
        raise InputError(
            f"`task_id` is missing. Name the column that tells the tasks of {source.label} apart. If each row is a "
            f"whole task, name the columns for the values of '{chosen}', as in price_1 and price_2."
        )
    return source, layout


def _is_shown(source: Source, alternative: Alternative) -> np.ndarray:
    return np.any(
        [~np.isnan(each.comparable) for each in source.read(list(alternative.columns.values()))], axis=0
    )


def _stacked(
    source: Source, layout: Layout, shown: Mapping[Alternative, np.ndarray]
) -> tuple[Source, Layout]:
    assert layout.chosen
    require_at_most(
        len(shown), MAX_ALTERNATIVES, "alternatives", source.label, "Keep those that are picked most."
    )
    offers = sum(int(rows.sum()) for rows in shown.values())
    require_at_most(offers, MAX_OFFERS, "offers", source.label, "Use a sample of the people.")
    stems = list(dict.fromkeys(stem for each in shown for stem in each.columns))
    replaced = {*map(fold, stems), *(fold(name) for each in shown for name in each.columns.values())}
    fixed = {name: name for name in source.names if fold(name) not in replaced}
    present = set(map(fold, [*fixed, *stems]))
    update: dict[str, object] = {}
    labelled: list[str] = []
    if not all(each.is_numbered for each in shown):
        wanted = [layout.brand, *layout.design_id[: len(layout.design_id) == 1]]
        chosen = source.find(layout.chosen)
        labelled = [
            name for name in wanted if name and (fold(name) not in present or source.find(name) == chosen)
        ]
        labelled = list({fold(name): name for name in labelled}.values()) or [chosen or "alternative"]
        if chosen in fixed and fold(chosen) in map(fold, labelled):
            update["chosen"] = f"{chosen} (picked)"
            fixed[f"{chosen} (picked)"] = fixed.pop(chosen)
    numbered = [] if layout.task_id else ["task (row)" if "task" in present else "task"]
    names, parts = [NUMBER, SHOWN, *fixed, *labelled, *stems, *numbered], []
    for alternative, rows in shown.items():
        start = 0
        for part in source.parts:
            at = {fold(name): position for name, position in part.positions().items()}
            cells: list[Cells] = [str(alternative.number), rows[start : start + part.rows]]
            cells += [at.get(fold(name)) for name in fixed.values()]
            cells += [alternative.label] * len(labelled)
            cells += [at.get(fold(alternative.columns.get(stem, ""))) for stem in stems]
            cells += [np.arange(start, start + part.rows) + 1] * len(numbered)
            parts.append(rearranged(part, f"alternative '{alternative.label}'", names, cells))
            start += part.rows
    long = Source(parts)
    long.label = source.label
    long.notes = [
        *source.notes,
        f"Each row was read as a task of {counted(len(shown), 'alternative')}, "
        f"{listed(each.label for each in shown)}, with columns for {listed(stems, 20)}.",
    ]
    return long, layout.model_copy(update=update | {"task_id": layout.task_id or tuple(numbered)})
