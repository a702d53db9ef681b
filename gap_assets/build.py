"""Bring a step of a study up to date, doing only the work whose output does not already stand.

Every step plans from the files as they are when it starts, under the study's lock, and first builds any
input that is missing or stale. So it never combines two versions of the data, a slow run never replaces
newer results with older ones, and each folder is kept in one version only.
"""

import gc
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gap_assets import store
from gap_assets.home import SEPARATOR, Home
from gap_assets.plan import Plan
from gap_assets.sources import StillBeingWrittenError
from gap_assets.steps import STEPS, Inputs, output_folder
from gap_core.errors import DesignGapError

if TYPE_CHECKING:
    import torch

ATTEMPTS = 4
BRIEF_SECONDS = 3  # A step this short leaves too little behind to be worth a collection.


@dataclass(frozen=True)
class Builder:
    """Builds one study's steps. `on_built` hears of each step that did work."""

    home: Home
    key: str
    current_plan: Callable[[], Plan]
    pick_device: Callable[[], torch.device]
    on_built: Callable[[str, store.Stamp], None]

    def bring_up_to_date(self, target: str) -> store.Stamp:
        with self.home.lock(f"{self.key}.study"):
            return self._bring_up_to_date(target)

    def _bring_up_to_date(self, target: str) -> store.Stamp:
        """All of a market's studies share its typed copy: many may read it, or one replace it."""
        typed_copy = f"{self.key.partition(SEPARATOR)[0]}.typed"
        for _ in range(ATTEMPTS):
            with self.home.lock(typed_copy, shared=True):
                plan = self.current_plan()
                if stamp := self._standing(plan, target):
                    return stamp
                if self._standing(plan, "raw_purchases"):
                    return self._build_through(plan, target)
            with self.home.lock(typed_copy):
                plan = self.current_plan()
                if not self._standing(plan, "raw_purchases"):
                    with suppress(StillBeingWrittenError):
                        self._build(plan, "raw_purchases")
        raise DesignGapError(
            f"{self.key}: the market's files keep changing. Run again once they have settled."
        )

    def _build_through(self, plan: Plan, target: str) -> store.Stamp:
        steps = list(STEPS)
        for step in steps[1 : steps.index(target)]:
            if not self._standing(plan, step):
                self._build(plan, step)
        return self._build(plan, target)

    def _standing(self, plan: Plan, step: str) -> store.Stamp | None:
        folder = output_folder(self.home, plan, step)
        store.tidy(folder)
        if step == "msqe_report":
            return plan.whole_results(self.home)
        return store.verified_stamp(folder, plan.fingerprints[step])

    def _build(self, plan: Plan, step: str) -> store.Stamp:
        folder, began = output_folder(self.home, plan, step), time.monotonic()
        with store.staged(folder) as draft:
            facts = STEPS[step](Inputs(self.home, plan, self.pick_device), draft)
            stamp = store.seal(draft, plan.fingerprints[step], facts)
            if step == "msqe_report":
                self.home.publish(self.key, draft)
            else:
                store.swap_in(draft, folder)
        if time.monotonic() - began > BRIEF_SECONDS:
            gc.collect()  # Reference cycles would hold this step's arrays through the next.
        self.on_built(step, stamp)
        return stamp
