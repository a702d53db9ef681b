"""A concept's labels agree with its numbers, and with each other."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gap_core.data.tables import BOOLEAN_LEVELS, Attribute
from gap_core.encoding.designs import DesignEncoder
from gap_core.encoding.layout import DesignLayout
from gap_core.feasibility.fit_ranges import fit_ranges
from gap_core.feasibility.levels import levels_of
from gap_core.feasibility.pairings import Pairings
from gap_core.feasibility.stacks import Stacks
from gap_core.networks.repeatability import seeded
from gap_core.search.space import Constraints, DesignSpace
from gap_core.simulator.lifelike import simulate_lifelike_market
from tests.markets import fit, table, with_column


def designs_of(**columns):
    """As `table`, but true and false make a binary."""
    made = table(**columns)
    for name, values in columns.items():
        if np.asarray(values).dtype == bool:
            binary = Attribute(name, "binary", BOOLEAN_LEVELS)
            attributes = tuple(binary if each.name == name else each for each in made.attributes)
            made = with_column(replace(made, attributes=attributes), name, np.asarray(values, np.int8))
    return made


class Rule:
    """One kind of rule, fitted to a table, and asked in the table's own units."""

    def __init__(self, fit_rule, **columns):
        designs = designs_of(**columns)
        self.encoder = DesignEncoder.fit(designs)
        self.layout = DesignLayout.of(self.encoder, torch.device("cpu"))
        self.fitted = fit_rule(self.layout, torch.as_tensor(self.encoder.encode(designs)))

    def encode(self, **columns):
        return torch.as_tensor(self.encoder.encode(designs_of(**columns)))

    def allows(self, fixed=(), **columns):
        designs = self.encode(**columns)
        objections = self.fitted.objections(designs, [self.encoder.positions[name] for name in fixed])
        return ((objections * levels_of(self.layout, designs)).sum(1) == 0).tolist()


def classes(values, count):
    """Labels of equal stretches from 0 to 100, whose names are in no order."""
    return np.random.default_rng(0).permutation(list("abcdefghijkl")[:count])[
        np.clip(values * count // 100, 0, count - 1).astype(int)
    ]


@pytest.mark.parametrize("count", [2, 4, 12])
@pytest.mark.parametrize(("slips", "blur", "least"), [(0, 0, 0.99), (0.04, 0, 0.93), (0, 1, 0.9)])
def test_a_label_is_found_among_other_reals_and_set_from_its_own(count, slips, blur, least):
    rng = np.random.default_rng(count)

    def reals(size):
        return {"size": size, "weight": size + 15 * rng.normal(size=len(size))} | {
            f"x{index}": rng.normal(size=len(size)) for index in range(20)
        }

    size, new = rng.uniform(0, 100, 300), rng.uniform(0, 100, 500)
    told = np.where(rng.random(300) < slips, rng.uniform(0, 100, 300), size + blur * rng.normal(size=300))
    rule = Rule(
        fit_ranges, **reals(np.where(rng.random(300) < 0.05, np.nan, size)), label=classes(told, count)
    )
    concepts = rule.encode(**reals(new), label=classes(rng.uniform(0, 100, 500), count))
    mended = rule.encoder.decode(rule.fitted.relabel(concepts, lambda outputs: outputs).numpy())
    labels = np.array(mended.attribute("label").levels)[mended.columns["label"]]
    assert (labels == classes(mended.columns["size"], count)).mean() >= least
    assert np.abs(mended.columns["size"] - new).max() < 4
    # Only a rule with no exception is held against a user's design.
    assert rule.fitted.contradictions(concepts).any() == (classes(told, count) == classes(size, count)).all()


def test_concepts_avoid_a_hidden_threshold_but_not_the_whole_void():
    size = np.concatenate([np.linspace(-50, -30, 40), np.linspace(30, 50, 40)])
    rule = Rule(fit_ranges, size=size, large=size > 0)
    sizes = [-20, -5, 5, 20]
    assert rule.allows(size=sizes, large=[False] * 4) == [True, False, False, False]
    assert rule.allows(size=sizes, large=[True] * 4) == [False, False, False, True]
    assert rule.allows(["size"], size=[0, 0, 40], large=[False, True, False]) == [True, True, False]
    users = rule.encode(size=[20, 40, np.nan], large=[False] * 3)
    assert rule.fitted.contradictions(users).any(1).tolist() == [False, True, False]


def test_a_trait_that_shifts_several_reals_is_no_label_of_any():
    rng, electric = np.random.default_rng(0), np.arange(100) < 40
    reals = {name: 10 * electric + rng.normal(size=100) for name in ("weight", "price", "torque")}
    ranges = Rule(fit_ranges, **reals, electric=electric).fitted
    assert len(ranges.level) == 6 and not ranges.is_label.any()


def test_independent_attributes_get_no_range():
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.normal(size=100) for index in range(100)}
    columns |= {f"option{index}": rng.random(100) < 0.2 for index in range(100)}
    names = [f"model {index}" for index in range(100)]
    assert len(Rule(fit_ranges, **columns, name=names, pair=names[:50] * 2).fitted.level) == 0


def test_a_level_keeps_near_its_range_yet_may_meet_one_from_the_other_end():
    rng = np.random.default_rng(0)
    hybrid, truck = np.arange(300) < 20, np.arange(300) >= 280
    mpg = np.select(
        [hybrid, truck], [rng.uniform(33, 40, 300), rng.uniform(10, 17, 300)], rng.uniform(10, 40, 300)
    )
    mpg[0] = 12  # One odd design does not stretch a range.
    rule = Rule(fit_ranges, mpg=mpg.round(), hybrid=hybrid, truck=truck)
    assert rule.allows(mpg=[30, 20, 12], hybrid=[True] * 3, truck=[False] * 3) == [True, False, False]
    assert rule.allows(mpg=[40, 20, 10], hybrid=[True] * 3, truck=[True] * 3) == [False, True, False]
    assert rule.allows(["mpg", "hybrid"], mpg=[12], hybrid=[True], truck=[False]) == [True]


def test_one_odd_design_is_no_precedent_for_a_pair_of_tied_levels():
    pairs = [("car", "sedan")] * 50 + [("estate", "wagon")] * 4 + [("truck", "pick-up")] * 40
    kind, body = zip(*pairs, ("estate", "sedan"), ("car", "roadster"), strict=True)
    rule = Rule(Pairings.of, kind=kind, body=body)
    # The roadster is odd too, but it has no other class.
    asked = {"kind": ["estate", "estate", "car"], "body": ["sedan", "wagon", "roadster"]}
    assert rule.allows(**asked) == [False, True, True]
    assert rule.allows(["kind", "body"], **asked) == [True] * 3
    assert not rule.fitted.contradictory(rule.encode(**asked)).any()


def test_two_options_may_meet_for_the_first_time_but_three_need_a_precedent():
    def having(*stacks):
        return {option: [option in stack for stack in stacks] for option in "abcde"}

    rule = Rule(Stacks.of, **having(*[""] * 40, *["abc", "d", "e"] * 5))
    assert rule.allows(**having("abc", "ad", "de", "abd", "abcd")) == [True, True, True, False, False]
    assert rule.allows("ade", **having("ade", "abde")) == [True, True]
    assert rule.allows("de", **having("ade")) == [False]


@pytest.fixture(scope="module")
def lifelike():
    world = simulate_lifelike_market(seed=1, rows=2000)
    return world, fit(world.market)


def safe_concepts(model, constraints):
    space, feasibility = DesignSpace(model, constraints), model.feasibility
    with seeded(0, model.device):
        concepts, designs = space.realize(
            space.model.feasibility.draw(1000, space.model.designs, space.confine)
        )
    safe = feasibility.judge(designs).feasible & feasibility.is_safe(designs, space.fixed)
    return concepts.take(np.flatnonzero(safe))


@pytest.mark.parametrize("levels", [{}, {"brand": 2}, {"size_class": 1}])
def test_safe_concepts_are_many_and_can_be_built(lifelike, levels):
    world, model = lifelike
    concepts = safe_concepts(model, Constraints(levels=levels))
    assert concepts.rows >= 200
    assert world.is_buildable(concepts).mean() >= 0.99


def test_a_constrained_real_sets_its_label(lifelike):
    concepts = safe_concepts(lifelike[1], Constraints(ranges={"length_cm": (460, 460)}))
    assert concepts.rows >= 100
    assert {concepts.label("size_class", row) for row in range(concepts.rows)} == {"Midsize"}


def test_a_wrong_label_is_infeasible_is_named_and_is_pushed_back(lifelike):
    world, model = lifelike
    feasibility, designs = model.feasibility, world.segment_designs(400)
    right, length = model.encode(designs), designs.columns["length_cm"]
    assert feasibility.judge(right).feasible.float().mean() > 0.9
    assert not feasibility.ranges.contradictions(right).any()
    # Midsize cars, called compact.
    wrong = model.encode(with_column(designs, "size_class", np.zeros(400, np.int8)))
    wrong = wrong[(length > 450) & (length < 480)].requires_grad_()
    positions = model.encoders.designs.positions
    assert len(wrong) > 10 and not feasibility.judge(wrong).feasible.any()
    assert (feasibility.misfit(wrong).argmax(1) == positions["size_class"]).all()
    slopes = torch.autograd.grad(
        feasibility.ranges.objections(wrong).mul(levels_of(model.layout, wrong)).sum(), wrong
    )[0]
    assert (slopes[:, positions["length_cm"]] > 0).all()
