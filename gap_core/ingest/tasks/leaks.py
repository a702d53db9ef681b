"""Columns that follow from the pick instead of leading to it: a rank, a rating, a second mark."""

import numpy as np

from gap_core.ingest.tasks.answers import Answers
from gap_core.ingest.tasks.names import is_named

_FEWEST_TASKS = 20
# No true attribute decides so many tasks alone. One whose name speaks of the answer needs less, and may tie.
_DECISIVE, _DECISIVE_IF_NAMED = 0.97, 0.9


def gives_away(name: str, values: np.ndarray, real: bool, answers: Answers) -> str | None:
    """Return the evidence, if these values [M] tell the pick. They are floats, with NaN for a blank."""
    task, picked = answers.task, answers.picked
    sizes = np.bincount(task)
    judged = (sizes > 1) & (answers.chosen >= 0)
    if judged.sum() < _FEWEST_TASKS:
        return None
    if not real:
        codes = np.nan_to_num(values, nan=-1).astype(np.int64) + 1
        values = 1.0 * (codes == np.bincount(codes[picked]).argmax())
    starts = sizes.cumsum() - sizes
    for signed in (values, -values):
        scores = np.nan_to_num(signed, nan=-np.inf)
        is_best = scores == np.maximum.reduceat(scores, starts)[task]
        ties, won = np.bincount(task, is_best), np.bincount(task, is_best & picked) > 0
        if (share := (won & (ties == 1))[judged].mean()) >= _DECISIVE:
            return f"it alone tells the pick in {share:.0%} of the tasks"
        varied = judged & (ties < sizes)
        if (
            is_named("outcome", name)
            and varied.sum() >= _FEWEST_TASKS
            and won[varied].mean() >= _DECISIVE_IF_NAMED
        ):
            return f"it follows the pick in {won[varied].mean():.0%} of the tasks"
    return None
