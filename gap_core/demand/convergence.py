"""Whether a fit has converged. A rate that anneals to zero flattens every curve, so the curve cannot tell."""

from copy import deepcopy
from dataclasses import replace

from gap_core.config.settings import ModelSettings
from gap_core.data.tables import thinned
from gap_core.demand.constants import CONVERGED_WITHIN, PROBE_BATCH, PROBE_EPOCHS, PROBE_STEPS
from gap_core.demand.training import ChoiceNetwork, Curve, Schedule, train
from gap_core.demand.training_data import TrainingData
from gap_core.networks.repeatability import seeded


def further_training(
    network: ChoiceNetwork, data: TrainingData, settings: ModelSettings, schedule: Schedule, curve: Curve
) -> dict[str, float]:
    """Return what a little more training of a copy gains on the validation rows, and how much would be noise."""
    if len(curve) < schedule.epochs:  # It stopped early, so more training has been tried.
        losses = [point["validation_loss"] for point in curve]
        return {"gain": min(losses) - losses[-1], "tolerance": CONVERGED_WITHIN}
    choices, fit_rows = data.choices, data.fit_rows
    usual = Schedule.suited_to(len(fit_rows), ModelSettings())
    is_cut_short = schedule.epochs < usual.epochs or schedule.batch_size > usual.batch_size
    batch_size = min(usual.batch_size, PROBE_BATCH)
    # A fit that the settings cut short gets a longer look, and no benefit of the doubt.
    seen = max(PROBE_STEPS * batch_size, is_cut_short * min(usual.epochs, PROBE_EPOCHS) * len(fit_rows))
    rows, trial = thinned(fit_rows, seen), deepcopy(network)
    # The usual rates are used, so that a rate too low to learn anything does not pass for convergence.
    groups = trial.parameter_groups(replace(settings, learning_rates={}), choices.observations(fit_rows))
    with seeded(0, choices.device):
        train(
            trial,
            groups,
            choices,
            rows,
            None,
            Schedule(round(seen / len(rows)), batch_size),
            "Checking convergence",
        )
    before, after = (choices.fit_of(each, data.validation_rows) for each in (network, trial))
    gain, error = after.gain_over(before, choices.buyer_key[data.validation_rows])
    return {"gain": gain, "tolerance": max(CONVERGED_WITHIN, 0 if is_cut_short else 2 * error)}
