"""torch-choice's conditional logit, by L-BFGS, with a constant for each design and no standard errors.

A job with no `features` gives each design its own coefficients on the buyer's inputs instead of interactions.
"""

import torch
from torch_choice.data import ChoiceDataset
from torch_choice.model import ConditionalLogitModel

from benchmarks.peers.job import Job, Record, Side, serve
from benchmarks.peers.linear import interactions


class PointEstimate(ConditionalLogitModel):
    def _compute_parameter_std(self, *_: object) -> None:
        """Skips the Hessian, which prediction does not need."""


def dataset(job: Job, side: Side, name: str) -> ChoiceDataset:
    inputs, choices = map(torch.from_numpy, interactions(job, side) if job.features else job.purchases(side))
    rows, designs = len(choices), len(job.array("designs"))
    return ChoiceDataset(
        choices, designs, num_sessions=rows, session_index=torch.arange(rows), **{name: inputs}
    )


def fit(job: Job) -> Record:
    name, varying = ("itemsession_products", "constant") if job.features else ("session_buyer", "item-full")
    fitted, tested = dataset(job, "fit", name), dataset(job, "test", name)
    model = PointEstimate(
        formula=f"({name}|{varying}) + (intercept|item)",
        dataset=fitted,
        num_items=fitted.num_items,
        weight_initialization="zero",
        regularization="L2",
        regularization_weight=job.decay,
    )
    torch.optim.SGD(model.parameters())  # the first optimizer to be built imports the compiler
    record = Record()
    model.fit(
        fitted,
        num_epochs=job.epochs,
        learning_rate=1.0,
        model_optimizer="LBFGS",
        optimizer_kwargs={"line_search_fn": "strong_wolfe"},
        print_summary=False,
    )
    record.mark()
    record.losses.append(model.negative_log_likelihood(tested, tested.item_index, False).item() / len(tested))
    return record


if __name__ == "__main__":
    serve(fit)
