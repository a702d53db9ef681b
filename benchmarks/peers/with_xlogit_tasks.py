"""xlogit's mixed logit on a table of tasks, with an independent normal taste for each regressor.

xlogit predicts only from the population, so each person's own answers weigh its draws here, as Revelt and Train do.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.special import log_softmax, softmax
from xlogit import MixedLogit

FITTED_DRAWS, PREDICTED_DRAWS = 600, 20_000


def main(path: Path) -> None:
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    size = int(np.sum((rows[:, :2] == rows[0, :2]).all(1)))
    fitted, names = rows[rows[:, 2] == 0], [f"x{index}" for index in range(rows.shape[1] - 4)]
    model, began = MixedLogit(), time.perf_counter()
    model.fit(
        fitted[:, 4:],
        fitted[:, 3],
        names,
        alts=np.arange(len(fitted)) % size,
        ids=np.arange(len(fitted)) // size,
        panels=fitted[:, 0].astype(int),
        randvars=dict.fromkeys(names, "n"),
        n_draws=FITTED_DRAWS,
        skip_std_errs=True,
        verbose=0,
    )
    seconds, (means, spreads) = time.perf_counter() - began, np.split(model.coeff_, 2)
    draws = means + spreads * np.random.default_rng(0).normal(size=(PREDICTED_DRAWS, len(names)))
    losses, hits = [], []
    for person in np.unique(rows[:, 0]):
        own = rows[rows[:, 0] == person].reshape(-1, size, rows.shape[1])
        logs, is_test, picked = log_softmax(own[:, :, 4:] @ draws.T, 1), own[:, 0, 2] == 1, own[:, :, 3] == 1
        chances = np.exp(logs[is_test]) @ softmax(logs[picked][~is_test].sum(0))
        losses += list(-np.log(chances[picked[is_test]]))
        hits += list(chances[picked[is_test]] == chances.max(1))
    path.with_suffix(".txt").write_text(f"{seconds} {np.mean(losses)} {np.mean(hits)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
