"""The whole search, from a fitted model to distinct gaps. It samples, climbs, ranks and groups."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from gap_core.config.settings import SearchSettings
from gap_core.demand.choice_simulator import ChoiceSimulator
from gap_core.errors import InputError
from gap_core.model.fitted_market import FittedMarket
from gap_core.search import constants
from gap_core.search.ascent import Ascent
from gap_core.search.concepts import Concepts
from gap_core.search.constants import KEPT_CONCEPTS, MOST_SAMPLE_CELLS, SAMPLE_CELLS, SCREENING_BUYERS, STARTS
from gap_core.search.grouping import best_first, distinct_best, group
from gap_core.search.objectives import OBJECTIVES, Objective
from gap_core.search.proposals import Proposals
from gap_core.search.sampler import wanted
from gap_core.search.space import DesignSpace


@dataclass(frozen=True)
class Search:
    fitted: FittedMarket
    settings: SearchSettings
    space: DesignSpace

    def run(self) -> Concepts:
        distance = self.fitted.distance
        drawn, feasible, passed = self.sample()
        climbed = self.climb(drawn, feasible)
        sampled = drawn[passed & self.proposals.has_maker(drawn)]
        candidates = torch.cat([sampled[self.proposals.is_new(sampled)], climbed])
        candidates, leaders = self.rank(candidates) if len(candidates) else (candidates, [])
        return Concepts(
            accepted=self.space.realize(candidates)[0],
            gap=group(distance, candidates, leaders).cpu().numpy() if leaders else np.zeros(0, int),
            leaders=np.array(leaders, int),
            wanted=self.space.realize(torch.cat([drawn[passed][:KEPT_CONCEPTS], climbed]))[0],
            feasible=self.space.realize(drawn[feasible][:KEPT_CONCEPTS])[0],
            counts={
                "sampled": len(drawn),
                "feasible": int(feasible.sum()),
                "climbed": len(climbed),
                "distinct": self.proposals.count_distinct(torch.cat([climbed, drawn[feasible]])),
            },
            why_none="" if leaders else self.why_none(drawn, feasible),
        )

    def sample(self) -> tuple[Tensor, Tensor, Tensor]:
        """Run Algorithm 1 for a bounded time. Return the concepts drawn, which are feasible, and which passed."""
        model, width = self.fitted.model, self.space.layout.width
        simulator = self.fitted.simulator.sample(SCREENING_BUYERS)
        count = self.settings.samples or max(
            constants.LEAST_SAMPLES, min(constants.MOST_SAMPLES, SAMPLE_CELLS // width)
        )
        if count * width > MOST_SAMPLE_CELLS:
            raise InputError(
                f"[search] samples is {count}. Give at most {MOST_SAMPLE_CELLS // width} for this market."
            )
        rounds = -(-count * width // SAMPLE_CELLS)
        parts: list[tuple[Tensor, Tensor, Tensor]] = []
        for done in range(rounds + model.method.extra_sampling_rounds):
            if done >= rounds and sum(int(part[2].sum()) for part in parts) >= constants.ENOUGH_ACCEPTED:
                break
            designs = self.space.realize(
                model.feasibility.draw(-(-count // rounds), model.designs, self.space.confine)
            )[1]
            feasible = model.feasibility.judge(designs).feasible
            passed = feasible & model.feasibility.is_safe(designs, self.space.fixed)
            # Under constraints the question is what is best, even where that is less than the usual.
            if passed.any() and not self.is_constrained:
                passed[passed.clone()] = wanted(model, simulator, designs[passed])
            parts.append((designs, feasible, passed))
        drawn, feasible, passed = map(torch.cat, zip(*parts, strict=True))
        return drawn, feasible, passed

    def climb(self, drawn: Tensor, feasible: Tensor, steps: int = constants.STEPS) -> Tensor:
        """Return the peaks that gradient search finds on the hold-out model. A method without one has no such step."""
        feasibility, distance = self.fitted.model.generative, self.fitted.distance
        demand, simulator = self.fitted.model.hold_out_demand, self.fitted.hold_out_simulator
        if demand is None or simulator is None:
            return drawn[:0]
        objective = self.objective(simulator).among(constants.ASCENT_BUYERS)
        ascent = Ascent(
            self.space,
            partial(demand.value_by_attributes, averaged=self.proposals.averaged),
            distance,
            objective,
        )
        seeks_unserved = self.proposals.seeks_unserved
        pool = drawn[feasible] if feasible.sum() >= STARTS else drawn
        ranked = best_first(pool, objective.log_value(ascent.valued(pool), pool))
        # The starts are the best distinct samples in unserved places, the best anywhere, and then random ones.
        unserved = ranked[distance.is_unserved(ranked)] if seeks_unserved else ranked[:0]
        best = [each[distinct_best(distance, each, STARTS // 3)] for each in (unserved, ranked)]
        starts = torch.cat([*best, pool])[:STARTS]
        # Half of the climbers must end in an unserved place, and among them are all that start in one.
        must_leave = seeks_unserved * torch.arange(len(starts), device=starts.device).lt(STARTS // 2)
        peaks = replace(ascent, least_novelty=torch.where(must_leave, distance.unserved_from, 1.0)).climb(
            starts, steps
        )
        peaks = self.space.realize(torch.cat([peaks, feasibility.repair(peaks, self.space.confine)]))[1]
        peaks = self.proposals.rebranded(peaks)
        peaks = peaks[self.proposals.is_allowed(peaks)]
        if not len(peaks):
            return peaks
        peaks = best_first(peaks, ascent.value(peaks))
        peaks = best_first(peaks, distance.is_unserved(peaks)) if seeks_unserved else peaks
        return peaks[distinct_best(distance, peaks, len(peaks), closeness=constants.SAME_PEAK)]

    def rank(self, candidates: Tensor) -> tuple[Tensor, list[int]]:
        """Return the candidates, best first, and the places of those that lead a gap."""
        objective = self.objective(self.fitted.simulator)
        values = objective.log_value(self.proposals.valued(candidates), candidates)
        candidates = best_first(candidates, values + self.proposals.log_bonus(candidates))
        candidates = best_first(candidates, self.proposals.comes_first(candidates))
        if self.settings.lineup:
            return candidates, self.line_up(candidates, objective.among(SCREENING_BUYERS))
        return candidates, distinct_best(self.fitted.distance, candidates, self.settings.gaps)

    def line_up(self, candidates: Tensor, objective: Objective) -> list[int]:
        """Choose each gap as the one that adds the most once those before it are on sale."""
        distance, valuations = self.fitted.distance, self.proposals.valued(candidates)
        leaders, is_open = [0], torch.ones_like(valuations.constants, dtype=torch.bool)
        while len(leaders) < self.settings.gaps:
            last = slice(leaders[-1], leaders[-1] + 1)
            is_open &= distance.between(candidates, candidates[last])[:, 0] >= distance.distinct_from
            if not is_open.any():
                break
            objective = objective.after(valuations.take(last), candidates[last])
            best = objective.log_value(valuations.take(is_open), candidates[is_open]).argmax()
            leaders.append(int(is_open.nonzero()[best]))
        return leaders

    @cached_property
    def proposals(self) -> Proposals:
        return Proposals(self.fitted, self.space)

    @property
    def is_constrained(self) -> bool:
        return bool(self.space.constraints.names) or self.fitted.segment_share < 1

    def objective(self, simulator: ChoiceSimulator) -> Objective:
        return OBJECTIVES[self.settings.objective].of(self.fitted, simulator, self.space.constraints)

    def why_none(self, drawn: Tensor, feasible: Tensor) -> str:
        names, count = self.space.constraints.names, int(feasible.sum())
        only_copies = count and not self.proposals.is_new(drawn[feasible]).any()
        if names and not only_copies:
            return self.space.unmet(self.space.binding(drawn))
        if names:
            return (
                f"Every buildable concept with {' and '.join(map(self.space.describe, names))} is a near-copy of an "
                "existing design. Loosen a constraint, or try the change on that design with `simulate`."
            )
        if not count:
            return f"None of {len(drawn):,} concepts looked buildable."
        if not only_copies and not self.proposals.has_maker(drawn[feasible]).any():
            return f"Of {len(drawn):,} concepts, {count:,} looked buildable, but no firm would make one at its price."
        outcome = (
            "each is a near-copy of an existing design" if only_copies else "none was both new and wanted"
        )
        return f"Of {len(drawn):,} concepts, {count:,} looked buildable, but {outcome}."
