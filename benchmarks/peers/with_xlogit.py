"""xlogit's multinomial logit, with a constant for each design and no standard errors."""

from typing import Any

import numpy as np
from xlogit import MultinomialLogit

from benchmarks.peers.job import Job, Record, serve
from benchmarks.peers.linear import interactions

TOLERANCE = 0.1  # of the log-likelihood: the default takes longer, for the same test log-loss


def long_form(products: np.ndarray) -> dict[str, Any]:
    rows, designs, width = products.shape
    return {
        "X": products.reshape(-1, width),
        "varnames": [f"x{index}" for index in range(width)],
        "alts": np.tile(np.arange(designs), rows),
        "ids": np.repeat(np.arange(rows), designs),
        "verbose": 0,
    }


def fit(job: Job) -> Record:
    products, choices = interactions(job, "fit")
    test_products, test_choices = interactions(job, "test")
    model, table = MultinomialLogit(), long_form(products)
    chosen = table["alts"] == choices[table["ids"]]
    record = Record()
    model.fit(**table, y=chosen, fit_intercept=True, skip_std_errs=True, tol_opts={"ftol": TOLERANCE})
    record.mark()
    _, probabilities = model.predict(**long_form(test_products), return_proba=True)
    record.losses.append(-float(np.log(probabilities[np.arange(len(test_choices)), test_choices]).mean()))
    return record


if __name__ == "__main__":
    serve(fit)
