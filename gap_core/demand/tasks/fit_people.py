"""Learns everyone's part-worths from tasks: a trial fit that is tested on unseen tasks, and then the whole."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gap_core.data.market import Market
from gap_core.data.tables import thinned
from gap_core.data.tasks import Tasks
from gap_core.demand.tasks import constants
from gap_core.demand.tasks.batches import batches_of
from gap_core.demand.tasks.columns import Columns, EncodedOffers, PriceBends
from gap_core.demand.tasks.effects import Inputs, dense_inputs
from gap_core.demand.tasks.estimation import Estimation, Priors, draw_count
from gap_core.demand.tasks.people import People, Respondents, Strangers, shuffled
from gap_core.demand.tasks.structure import HABITS, PLAIN_LOGIT, Form, Structure
from gap_core.demand.tasks.task_fit import TaskFit
from gap_core.encoding import Encoders


class Learned(NamedTuple):
    people: People
    mean_covariance: Tensor  # [F, F]: the doubt about the average person's part-worths
    estimation: Estimation


@dataclass(frozen=True)
class PeopleFit:
    """`encoders.buyers` is that of the people who answered the `tasks`."""

    market: Market
    tasks: Tasks
    encoders: Encoders
    form: Form
    device: torch.device

    def run(
        self, validates: np.ndarray, rounds: int | None = None
    ) -> tuple[Columns, Learned, dict[str, Any]]:
        """The trial leaves out the tasks for which `validates` [T] is true, and is judged on them."""
        tasks, columns, rounds = self.tasks, self.structure.columns, rounds or constants.MOST_ROUNDS
        tried = np.isin(tasks.buyer, thinned(np.flatnonzero(tasks.counts), constants.TRIAL_PEOPLE))
        few, validates = replace(self, tasks=tasks.take(tried)), validates[tried]
        values, bends = columns.of_offers(few.offers), None
        if len(columns.curve.knots):
            bends, designs = PriceBends(columns.curve, self.structure.prices), few.offers.designs
            values = torch.cat(
                [values, bends(columns.prices(designs)) * ~designs[:, [columns.price]].isnan()], 1
            )
        fitted, tested = (few.tasks.take(each) for each in (~validates, validates))
        is_tested = torch.as_tensor(validates[few.tasks.task], device=self.device)
        trial = self.learn(fitted, values[~is_tested], min(constants.TRIAL_ROUNDS, rounds))
        fit = TaskFit.of(tested, trial.people.chances(tested, values[is_tested], self.dense))
        figures = _validation(fit, replace(self, tasks=fitted).plain_fit(tested))
        if bends:
            means = trial.people.respondents.weight @ trial.people.respondents.means
            curve = bends.bent(float(means[columns.width - 1]), means[columns.width :])
            columns = Columns(columns.attributes, columns.conditions, columns.products, columns.price, curve)
        whole = self.learn(tasks, columns.of_offers(self.offers), rounds, trial.estimation)
        figures |= {
            "rounds": len(whole.estimation.losses),
            "last_change": min(whole.estimation.last_change, 1.0),
            "varying_tastes": len(self.structure.varying),
            "habits": dict(zip(HABITS, whole.estimation.mean[columns.width :].tolist(), strict=False)),
        }
        return columns, whole, figures

    def learn(self, tasks: Tasks, values: Tensor, rounds: int, start: Estimation | None = None) -> Learned:
        """Fit some of the tasks. `values` hold each offer's columns, and any more whose part-worths all share."""
        structure, (varying, width) = self.structure, (self.structure.varying, self.structure.columns.width)
        masks = functional.pad(structure.masks, (0, values.shape[1] - width))
        # The estimation wants the varying columns first. Those that only a trial has come last, after the habits.
        every = torch.arange(values.shape[1] + len(masks), device=self.device)
        shared = every[:width][~torch.isin(every[:width], varying)]
        order = torch.cat([varying, shared, every[values.shape[1] :], every[width : values.shape[1]]])
        batches, states = [], values.new_zeros(tasks.buyers.rows, *masks.shape)
        for batch in batches_of(tasks, values, draw_count(len(varying))):
            batch, states[batch.people] = batch.with_habits(structure.memories, masks)
            batches.append(replace(batch, columns=batch.columns[..., order]))
        # A forecast is for the next few tasks, by when the last pick has partly faded into the usual ones.
        states[:, :1] = states[:, :1].lerp(states[:, 1:2], constants.FADED)
        spreads = functional.pad(
            structure.mean_spreads, (0, len(order) - width), value=constants.SHARED_SPREAD
        )
        spreads[width : values.shape[1]] = constants.PRICE_BEND_SPREAD
        groups = functional.pad(structure.groups, (0, len(order) - width), value=-1)
        priors = Priors(
            spreads[order], groups[order], len(varying), self.form.prior_people, self.form.correlated
        )
        weight = values.new_tensor(tasks.buyers.weight * (tasks.counts > 0))
        estimation = Estimation(batches, self.inputs.values, weight, priors)
        if start:
            estimation.start_from(start)
        estimation.run(rounds)

        rows, undone = np.flatnonzero(tasks.counts), order.argsort()
        own = torch.as_tensor(rows, device=self.device)
        mean, habits = estimation.mean[undone].split([values.shape[1], len(masks)])
        means = (mean + habits @ states[own]).index_add(1, varying, estimation.deviations[own])
        # A panel's shares are of trips, so a household counts as often as it shops.
        weight = weight[own] * (values.new_tensor(tasks.counts[rows]) if tasks.design.min() >= 0 else 1)
        ids, roots = [tasks.buyer_ids[row] for row in rows], estimation.roots[own]
        respondents = Respondents(tasks.buyers.key[rows], ids, weight / weight.sum(), means, roots, varying)
        signs = functional.pad(structure.signs, (0, values.shape[1] - width))
        to_mean = torch.cat(
            [torch.eye(len(mean)).to(mean), torch.tensordot(respondents.weight, states[own], 1)]
        )
        return Learned(
            People(respondents, self._strangers(respondents, own, estimation.effects.slopes), signs),
            to_mean.T @ estimation.mean_covariance[undone][:, undone] @ to_mean,
            estimation,
        )

    def plain_fit(self, tested: Tasks) -> TaskFit:
        """Return how well the textbook logit does on some other tasks, once it has learned from these."""
        plain = replace(self, form=PLAIN_LOGIT)
        columns = plain.structure.columns
        mean = plain.learn(
            self.tasks, columns.of_offers(plain.offers), constants.MOST_ROUNDS
        ).people.respondents.means[0]
        utilities = (
            (columns.of_offers(EncodedOffers.of(tested, self.encoders, self.device)) @ mean).cpu().numpy()
        )
        odds = np.zeros((len(tested), tested.sizes.max() + 1))
        odds[tested.task, tested.places] = np.exp(utilities, dtype=float)
        odds[np.arange(len(tested)), tested.sizes] = tested.offers_nothing
        return TaskFit.of(tested, odds / odds.sum(1, keepdims=True))

    @cached_property
    def structure(self) -> Structure:
        return Structure.of(self.market, self.tasks, self.encoders, self.offers, self.form)

    @cached_property
    def offers(self) -> EncodedOffers:
        return EncodedOffers.of(self.tasks, self.encoders, self.device)

    @cached_property
    def dense(self) -> Tensor:
        return dense_inputs(self.encoders.buyers.encode(self.tasks.buyers), self.device)

    @cached_property
    def inputs(self) -> Inputs:
        weight = self.dense.new_tensor(self.tasks.buyers.weight * (self.tasks.counts > 0))
        return Inputs.of(self.dense, self.encoders.buyers.layout.numbers, weight)

    def _strangers(self, respondents: Respondents, rows: Tensor, slopes: Tensor) -> Strangers:
        effects = slopes.new_zeros(len(slopes), respondents.means.shape[1])
        effects[:, respondents.varying] = slopes
        drawn, draws = respondents.sample()
        draws = draws - self.inputs.values[rows[drawn]] @ effects
        return Strangers(self.inputs.centre, self.inputs.projection @ effects, shuffled(draws))


def _validation(fit: TaskFit, plain: TaskFit) -> dict[str, Any]:
    gain, error = fit.gain_over(plain)
    over_chance, chance_error = fit.gain_over(fit.by_chance)
    return {
        "validation_tasks": len(fit.tasks),
        "validation_log_loss": fit.log_loss,
        "plain_log_loss": plain.log_loss,
        "chance_log_loss": fit.by_chance.log_loss,
        "gain": gain,
        "gain_error": error,
        "gain_over_chance": over_chance,
        "gain_over_chance_error": chance_error,
        "top_1": fit.hit_rate,
        "chance_top_1": fit.by_chance.hit_rate,
    }
