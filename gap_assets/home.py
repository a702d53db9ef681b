"""The home: where everything that designgap writes is kept, and how its results are read safely."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from gap_assets import store
from gap_core.errors import InputError, suggestion

SEPARATOR = "--"
RESULT_FACTS = {"inputs", "notes", "cites"}  # what the stamp of a result must record


def study_key(market: str, split: str) -> str:
    return f"{market}{SEPARATOR}{split}"


@dataclass(frozen=True)
class Home:
    """The layout of a home. No file in it holds the home's own path, so it can be copied or moved."""

    root: Path

    @property
    def demo(self) -> Path:
        return self.root / "demo"

    @property
    def markets(self) -> Path:
        return self.root / "markets"

    @property
    def result_folders(self) -> list[Path]:
        """Those that hold results, present or past."""
        return [*self.root.glob(f"studies/*{SEPARATOR}*/"), *self.root.glob("replaced/*/")]

    def results(self, key: str) -> Path:
        return self.root / "studies" / key

    def summary(self, market: str) -> Path:
        return self.root / "summaries" / f"{market}.json"

    def work(self, name: str) -> Path:
        """Return the folder of a market's or a study's intermediate files, all of which can be rebuilt."""
        return self.root / "work" / name

    def lock_file(self, name: str) -> Path:
        return self.root / "locks" / name

    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[None]:
        return store.locked(self.lock_file(name), shared=shared, wait=wait)

    def published_keys(self) -> list[str]:
        return sorted(path.name for path in (self.root / "studies").glob(f"[!.]*{SEPARATOR}*/"))

    def published_splits(self, market: str) -> list[str]:
        prefix = study_key(market, "")
        return [key.removeprefix(prefix) for key in self.published_keys() if key.startswith(prefix)]

    @contextmanager
    def reading(self, key: str) -> Iterator[Path]:
        """Yield a study's folder of results, which is not replaced until the block ends."""
        with self.lock(f"{key}.results", shared=True):
            yield store.standing(self.results(key))

    def published_stamp(self, key: str) -> store.Stamp | None:
        """Return the stamp of a study's results, or None where there is none that can be read."""
        stamp = store.read_stamp(store.standing(self.results(key)))
        return stamp if stamp and stamp.facts.keys() >= RESULT_FACTS else None

    def publish(self, key: str, draft: Path) -> None:
        """Replace a study's results with a sealed draft, once nobody is reading them."""
        store.flush(draft)
        with self.lock(f"{key}.results"):
            store.inherit(draft, self.results(key), self._archive(key))
            store.swap_in(draft, self.results(key))

    def _archive(self, name: str) -> Path:
        return self.root / "replaced" / f"{name}-{time.time_ns()}"

    def set_aside(self, market: str) -> None:
        """Move a market's results to `replaced/`, where nothing serves them and nothing is lost."""
        archive = self._archive(market)
        archive.mkdir(parents=True)
        for key in (study_key(market, split) for split in self.published_splits(market)):
            with self.lock(f"{key}.study"), self.lock(f"{key}.results"):
                self.results(key).rename(archive / key)
        if self.summary(market).exists():
            self.summary(market).rename(archive / "summary.json")


@contextmanager
def published_study(home: Path, key: str) -> Iterator[Path]:
    """Yield the folder of one whole published result. Read it inside the block, since a run waits to replace it."""
    layout = Home(home)
    is_key = Path(key).name == key and SEPARATOR in key
    # In mid-swap the folder may seem absent, but its lock is there. A mistyped key must not create one.
    if is_key and (
        store.standing(layout.results(key)).is_dir() or layout.lock_file(f"{key}.results").exists()
    ):
        with layout.reading(key) as folder:
            if folder.is_dir():
                yield folder
                return
    known = layout.published_keys()
    cure = suggestion(key, known) if known else "Make one with `designgap run`, or name another --home."
    raise InputError(f"There is no study '{key}' in {home}. {cure}")
