"""Further attributes of mixed types, to bring a simulated table to any width."""

from collections.abc import Iterator, Mapping

import numpy as np

from gap_core.data.tables import BOOLEAN_LEVELS, Attribute, Table

_LEVELS = ("a", "b", "c", "d", "e")


class _PaddedColumns(Mapping[str, np.ndarray]):
    """Makes each further column when it is asked for, as a noisy echo of the rows' hidden drivers."""

    def __init__(
        self, core: Table, extra: list[Attribute], drivers: np.ndarray, noise: float, seed: int
    ) -> None:
        self._core, self._noise, self._seed = core, noise, seed
        self._drivers = np.ascontiguousarray(drivers.T, np.float32)
        self._extra = {attribute.name: (index, attribute) for index, attribute in enumerate(extra)}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._extra:
            return self._core.columns[name]
        index, attribute = self._extra[name]
        rng = np.random.default_rng([self._seed, index])
        loading = rng.normal(size=len(self._drivers)) * (rng.random(len(self._drivers)) < 0.3)
        values = loading.astype(np.float32) @ self._drivers
        values += self._noise * rng.standard_normal(len(values), np.float32)
        if attribute.kind == "real":
            return values.round(2).astype(self._core.columns[self._first_real].dtype)
        cuts = [0.0] if attribute.kind == "binary" else np.array([-0.8, -0.25, 0.25, 0.8]) * self._noise
        return sum((values > cut for cut in cuts), np.zeros(len(values), np.int8))

    @property
    def _first_real(self) -> str:
        return next(each.name for each in self._core.attributes if each.kind == "real")

    def __iter__(self) -> Iterator[str]:
        return iter([*self._core.columns, *self._extra])

    def __len__(self) -> int:
        return len(self._core.columns) + len(self._extra)


def pad(core: Table, width: int, prefix: str, drivers: np.ndarray, noise: float, seed: int) -> Table:
    """Widen `core` to `width` attributes. Of the new ones, half are real, 40% binary and 10% categorical."""
    extra = []
    for index in range(width - len(core.attributes)):
        name, tenth = f"{prefix}_{index + 1:04d}", index % 10
        if tenth < 5:
            extra.append(Attribute(name, "real"))
        elif tenth < 9:
            extra.append(Attribute(name, "binary", BOOLEAN_LEVELS))
        else:
            extra.append(Attribute(name, "categorical", _LEVELS))
    return Table((*core.attributes, *extra), _PaddedColumns(core, extra, drivers, noise, seed), core.rows)
