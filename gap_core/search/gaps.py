"""From a fitted model to distinct gaps: sample, climb, judge, and group."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gap_core.config.settings import SearchSettings
from gap_core.encoding.levels import recode
from gap_core.errors import InputError
from gap_core.model.contest import Contest
from gap_core.model.demand import Demand
from gap_core.model.device import seeded
from gap_core.model.relations import Relations
from gap_core.search import ascent
from gap_core.search.arena import Arena
from gap_core.search.concepts import Concepts
from gap_core.search.goal import Goal
from gap_core.search.grouping import distinct_best, group
from gap_core.search.sampler import draw_concepts, repair, wanted
from gap_core.search.space import Constraints, DesignSpace

SCREENING_BUYERS = 20_000
SAMPLE_CELLS = 4_000_000  # a round of sampling is no larger, however wide the designs are
MOST_SAMPLE_CELLS = 200_000_000
EXTRA_ROUNDS, ENOUGH_ACCEPTED = 4, 60
SAFE_MARGIN = 0.5  # of each relation's limit: a concept that leans further is feasible, but is not proposed
_KEPT = 3000


def find_gaps(arena: Arena, settings: SearchSettings, constraints: Constraints | None = None) -> Concepts:
    space = DesignSpace(arena.model, constraints or Constraints())
    with seeded(arena.model.settings.seed, arena.model.device):
        return Search(arena, settings, space).run()


@dataclass(frozen=True)
class Search:
    arena: Arena
    settings: SearchSettings
    space: DesignSpace

    def run(self) -> Concepts:
        ruler = self.arena.ruler
        drawn, feasible, passed = self.sample()
        climbed = self.climb(drawn, feasible)
        candidates = torch.cat([drawn[passed & (ruler.novelty(drawn) >= 1)], climbed])
        candidates, leaders = self.rank(candidates) if len(candidates) else (candidates, [])
        return Concepts(
            accepted=self.space.realize(candidates)[0],
            gap=group(ruler, candidates, leaders).cpu().numpy() if leaders else np.zeros(0, int),
            leaders=np.array(leaders, int),
            wanted=self.space.realize(torch.cat([drawn[passed][:_KEPT], climbed]))[0],
            feasible=self.space.realize(drawn[feasible][:_KEPT])[0],
            counts={"sampled": len(drawn), "feasible": int(feasible.sum()), "climbed": len(climbed)},
            why_none="" if leaders else self.why_none(drawn, feasible),
        )

    def rank(self, candidates: Tensor) -> tuple[Tensor, list[int]]:
        """The candidates, best first, and the places of those that lead a gap."""
        offers, goal = self.arena.model.choice.demand.offers(candidates), self.goal(self.arena.contest)
        candidates = candidates[goal.log_value(offers, candidates).argsort(descending=True, stable=True)]
        if self.settings.lineup:
            return candidates, self.line_up(candidates, goal.among(SCREENING_BUYERS))
        return candidates, distinct_best(self.arena.ruler, candidates, self.settings.gaps)

    def sample(self) -> tuple[Tensor, Tensor, Tensor]:
        """Algorithm 1, for a bounded number of rounds: the concepts drawn, and which are feasible and wanted."""
        model, width = self.arena.model, self.space.layout.width
        contest = self.arena.contest.among(self.arena.contest.crowd.sample(SCREENING_BUYERS))
        wanted_count = self.settings.samples or max(1000, min(4000, SAMPLE_CELLS // width))
        if wanted_count * width > MOST_SAMPLE_CELLS:
            raise InputError(
                f"[search] samples is {wanted_count}. Give at most {MOST_SAMPLE_CELLS // width} for this market."
            )
        rounds = -(-wanted_count * width // SAMPLE_CELLS)
        spare_rounds = EXTRA_ROUNDS if model.scout is None else 0
        parts: list[tuple[Tensor, Tensor, Tensor]] = []
        for done in range(rounds + spare_rounds):
            if done >= rounds and sum(int(part[2].sum()) for part in parts) >= ENOUGH_ACCEPTED:
                break
            designs = self.space.realize(draw_concepts(self.space, -(-wanted_count // rounds)))[1]
            feasible = model.feasibility.judge(designs)[1]
            accepted = feasible & self.is_safe(designs)
            # Under constraints the question is what is best, even where that is less than the usual.
            if accepted.any() and not self.is_constrained:
                accepted[accepted.clone()] = wanted(model, contest, designs[accepted])
            parts.append((designs, feasible, accepted))
        drawn, feasible, accepted = map(torch.cat, zip(*parts, strict=True))
        return drawn, feasible, accepted

    def climb(self, drawn: Tensor, feasible: Tensor, steps: int = ascent.STEPS) -> Tensor:
        """The peaks that gradient search finds, as the scout model rates them. The paper has no such step."""
        model, ruler = self.arena.model, self.arena.ruler
        if model.scout is None:
            return drawn[:0]
        assert isinstance(model.scout.demand, Demand) and isinstance(model.feasibility, Relations)
        goal = self.goal(self.arena.scout_contest).among(ascent.BUYERS)
        climber = ascent.Ascent(self.space, model.scout.demand, model.feasibility, ruler, goal)
        pool = drawn[feasible] if feasible.sum() >= ascent.STARTS else drawn
        ranked = pool[
            goal.log_value(model.scout.demand.by_attributes(pool), pool).argsort(descending=True, stable=True)
        ]
        starts = torch.cat([ranked[distinct_best(ruler, ranked, ascent.STARTS // 2)], pool])[: ascent.STARTS]
        peaks = climber.climb(starts, steps)
        peaks = self.space.realize(torch.cat([peaks, repair(self.space, model.feasibility, peaks)]))[1]
        peaks = peaks[model.feasibility.judge(peaks)[1]]
        new = ruler.novelty(peaks) >= 1
        safe = new & self.is_safe(peaks)
        peaks = peaks[safe if safe.any() else new]
        if not len(peaks):
            return peaks
        peaks = peaks[climber.value(peaks).argsort(descending=True, stable=True)]
        return peaks[distinct_best(ruler, peaks, len(peaks), closeness=0.5)]

    def line_up(self, candidates: Tensor, goal: Goal) -> list[int]:
        """Each gap is the one that adds the most once those before it are on sale."""
        ruler, offers = self.arena.ruler, self.arena.model.choice.demand.offers(candidates)
        leaders, is_open = [0], torch.ones_like(offers.constants, dtype=torch.bool)
        while len(leaders) < self.settings.gaps:
            last = slice(leaders[-1], leaders[-1] + 1)
            is_open &= ruler.between(candidates, candidates[last])[:, 0] >= ruler.distinct_from
            if not is_open.any():
                break
            goal = goal.after(offers.take(last))
            best = goal.log_value(offers.take(is_open), candidates[is_open]).argmax()
            leaders.append(int(is_open.nonzero()[best]))
        return leaders

    @property
    def is_constrained(self) -> bool:
        return bool(self.space.constraints.names) or self.arena.segment_share < 1

    def is_safe(self, designs: Tensor) -> Tensor:
        relations = self.arena.model.feasibility
        if not isinstance(relations, Relations):
            return torch.ones_like(designs[:, 0], dtype=torch.bool)
        within = (relations.examine(designs)[1].abs() <= SAFE_MARGIN * relations.residual_limit).all(1)
        return within & (self.space.pairings.clashes(designs) == 0)

    def goal(self, contest: Contest) -> Goal:
        arena, encoder = self.arena, self.space.encoder
        if self.settings.objective == "revenue" and arena.roles.price:
            return Goal(
                contest, price=(encoder.blocks[arena.roles.price].start, encoder.real(arena.roles.price))
            )
        if self.settings.objective == "brand_gain" and (brand := arena.roles.brand):
            own = recode(arena.designs, encoder.attribute(brand)) == self.space.constraints.levels[brand]
            return Goal(contest, own_designs=torch.as_tensor(own, device=arena.model.device))
        return Goal(contest)

    def why_none(self, drawn: Tensor, feasible: Tensor) -> str:
        names, count = self.space.constraints.names, int(feasible.sum())
        only_copies = count and (self.arena.ruler.novelty(drawn[feasible]) < 1).all()
        if names and not only_copies:
            return self.space.unmet(self.space.binding(drawn))
        if names:
            return (
                f"Every buildable concept with {' and '.join(map(self.space.describe, names))} is a near-copy of an "
                "existing design. Loosen a constraint, or try the change on that design with `simulate`."
            )
        if not count:
            return f"None of {len(drawn):,} concepts looked buildable."
        outcome = (
            "each is a near-copy of an existing design" if only_copies else "none was both new and wanted"
        )
        return f"Of {len(drawn):,} concepts, {count:,} looked buildable, but {outcome}."
