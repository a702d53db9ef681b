"""Fingerprints: what each step of a study would be built from, given the files as they are now."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import gap_core
from gap_assets import sources, store
from gap_assets.home import Home, study_key
from gap_core.config.market_file import MarketSpec, read_market_file

PATIENCE_SECONDS = 15


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def code_on_disk() -> str:
    """Return a hash of `gap_core`'s source and templates: the code that the next run would load."""
    root = Path(gap_core.__file__).parent
    paths = [path for path in root.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts]
    return digest(
        {path.relative_to(root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    )


running_code = cache(code_on_disk)


@dataclass(frozen=True)
class Snapshot:
    """A market at one moment: its settings, the content of its files, and the code version."""

    spec: MarketSpec
    signatures: sources.Signatures
    hashes: dict[str, str]
    code: str

    @classmethod
    def take(
        cls, home: Home, market_file: Path, code: str, *, unattended: bool = False, wait: bool = True
    ) -> Self:
        """With `wait`, give the files' writers a while to finish before refusing."""
        quiet_seconds = sources.quiet_seconds(unattended=unattended)
        deadline = time.monotonic() + quiet_seconds + PATIENCE_SECONDS
        while True:
            spec = read_market_file(market_file)
            files = sources.signatures(spec)
            try:
                return cls(spec, files, sources.content_hashes(home, spec, files, quiet_seconds), code)
            except sources.StillBeingWrittenError:
                if not wait or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    @property
    def data(self) -> str:
        """The fingerprint of the typed copy, which every split shares."""
        return digest(self.spec.name, self.spec.data_settings(), self.hashes, self.code)

    def plan(self, split: str) -> Plan:
        spec, rule = self.spec, self.spec.split_rule(split)
        settings = {
            "typed_splits": [split, repr(rule)],
            "normalization_stats": None,
            "trained_model": spec.model_settings(),
            "feasibility_scores": None,
            "sampled_concepts": asdict(spec.search),
            "msqe_report": [spec.market_size, spec.description],
        }
        fingerprints = {"study_spec": digest(spec.data_settings(), settings), "raw_purchases": self.data}
        upstream = self.data
        for step, own in settings.items():
            upstream = fingerprints[step] = digest(step, upstream, own)
        return Plan(self, split, fingerprints)


@dataclass(frozen=True)
class Plan:
    """One study of a snapshot. Each step's fingerprint covers its own settings and the step before it."""

    snapshot: Snapshot
    split: str
    fingerprints: dict[str, str]

    @property
    def spec(self) -> MarketSpec:
        return self.snapshot.spec

    @property
    def key(self) -> str:
        return study_key(self.spec.name, self.split)

    @property
    def fingerprint(self) -> str:
        """Of the results: it covers data, settings and code."""
        return self.fingerprints["msqe_report"]

    @property
    def inputs(self) -> str:
        """A fingerprint of data and settings alone, by which a moved market file is recognized."""
        return digest(self.fingerprints["study_spec"], self.snapshot.hashes)

    def is_published(self, home: Home) -> bool:
        stamp = home.published_stamp(self.key)
        return stamp is not None and stamp.fingerprint == self.fingerprint

    def whole_results(self, home: Home) -> store.Stamp | None:
        """Return the stamp of the published results, if they are this plan's and no file is lost or damaged."""
        with home.reading(self.key) as folder:
            return home.published_stamp(self.key) and store.verified_stamp(folder, self.fingerprint)
