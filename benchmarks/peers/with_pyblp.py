"""PyBLP's random-coefficients logit on the European car market, by two-step GMM.

As a program, it reads `sales.npz` in a folder and writes `fit.json` there. It runs as one process, because with
markets this small `pyblp.parallel` made it many times slower.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pyblp

ATTRIBUTES = ("power_kw", "weight_kg", "length_cm", "width_cm", "height_cm", "fuel_l_per_100km")
RANDOM = ("length_cm", "power_kw")  # Tastes vary for these, and for price.
# Each model has an effect in each country, since buyers favour their own country's cars.
EFFECTS = "C(product_ids) + C(market_ids)"
NODES = 5  # of the Gauss-Hermite product rule in each dimension
FIRST_SPREAD = 0.5
# The default optimizer, L-BFGS-B to 1e-8, takes twice as long and stops short of its tolerance.
OPTIMIZATION = pyblp.Optimization("bfgs", {"gtol": 1e-5})


def formulation(*names: str, absorb: str | None = None) -> pyblp.Formulation:
    return pyblp.Formulation(" + ".join(["0", *names]), absorb=absorb)


def products(sales: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A market is a country in a year. Prices are relative to their market's, which takes out inflation."""
    markets = np.unique(np.char.add(sales["country"], sales["year"].astype(str)), return_inverse=True)[1]

    def relative_log(values: np.ndarray) -> np.ndarray:
        logs = np.log(values)
        means = np.bincount(markets, np.nan_to_num(logs)) / np.bincount(markets, ~np.isnan(logs))
        return np.nan_to_num(logs - means[markets])

    index = relative_log(sales["factory_cost_index"])
    controls = {name: (sales[name] - sales[name].mean()) / sales[name].std() for name in ATTRIBUTES}
    # Whole producing countries lack the index in early years, so a blank is a control, and no instrument.
    controls["blank_index"] = np.isnan(sales["factory_cost_index"]).astype(float)
    log_price = relative_log(sales["price_eur"])
    exogenous = np.column_stack([np.ones_like(index), index, *controls.values()])
    data = controls | {
        "market_ids": markets,
        "product_ids": np.char.add(sales["model"], sales["country"]),
        "firm_ids": sales["brand"],
        "shares": sales["units"] / sales["households"],
        "prices": np.exp(log_price),
        "predicted_price": np.exp(exogenous @ np.linalg.lstsq(exogenous, log_price)[0]),
    }
    distances = pyblp.build_differentiation_instruments(
        formulation("predicted_price", *RANDOM), data, "quadratic"
    )
    return data | {"demand_instruments": np.column_stack([index, distances])}


def fit(sales: dict[str, np.ndarray]) -> dict[str, float]:
    """The time covers the instruments and the estimation. It leaves out the Hessian and the elasticities."""
    began, data = time.perf_counter(), products(sales)
    linear = formulation("prices", *ATTRIBUTES, "blank_index", absorb=EFFECTS)
    problem = pyblp.Problem(
        (linear, formulation("prices", *RANDOM)), data, integration=pyblp.Integration("product", NODES)
    )
    results = problem.solve(
        FIRST_SPREAD * np.eye(problem.K2), optimization=OPTIMIZATION, check_optimality="gradient"
    )
    seconds = time.perf_counter() - began
    elasticities = results.extract_diagonals(results.compute_elasticities()).ravel()
    return {
        "seconds": seconds,
        "converged": bool(results.cumulative_converged and results.fp_converged.all()),
        "evaluations": int(results.cumulative_objective_evaluations),
        "gradient_norm": float(results.projected_gradient_norm),
        "elasticity": float(np.average(elasticities, weights=sales["units"])),
    }


if __name__ == "__main__":
    pyblp.options.verbose, folder = False, Path(sys.argv[1])
    (folder / "fit.json").write_text(json.dumps(fit(dict(np.load(folder / "sales.npz")))))
