"""Whether a published study still answers for its market's files, and if not, why."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from shlex import quote

from gap_assets import markets, sources
from gap_assets.home import SEPARATOR, Home
from gap_assets.plan import Snapshot, digest, running_code
from gap_core.config.market_file import read_market_file
from gap_core.errors import DesignGapError
from gap_core.io.text import listed
from gap_core.storage.results_folder import read_metrics


def warning(home: Home, key: str, results: Path) -> str | None:
    """Return what to tell whoever asks this study a question. Nothing is written, and no writer is waited for."""
    market, _, split = key.partition(SEPARATOR)
    market_file, stamp = markets.registered(home, market), home.published_stamp(key)
    if market_file is None or stamp is None:
        return None  # The results stand alone, with no market to compare them with.
    try:
        made_from = read_metrics(results)["fingerprints"]
        spec = read_market_file(market_file)
        files = sources.signatures(spec)
        plan = Snapshot(spec, files, sources.hashes_now(home, spec, files), running_code()).plan(split)
    except (DesignGapError, OSError) as error:
        return f"{key} may be out of date, since its market cannot be read as it was: {error}"
    reasons: list[str] = []
    if stamp.facts["inputs"] != digest(made_from["study_spec"], plan.snapshot.hashes):
        reasons += _changes(stamp.facts.get("sources"), plan.snapshot.hashes)
    if made_from["study_spec"] != plan.fingerprints["study_spec"]:
        reasons.append(f"the settings in {market_file.name} have changed")
    cure = f"`designgap run {quote(str(market_file))} --split {split}`"
    if reasons:
        return f"{key} is out of date: {'; '.join(reasons)}. This answer is from the old fit. Update it with {cure}."
    if made_from["code"] != running_code():
        return f"{key} was fitted by another version of designgap. Refit it with {cure}."
    return None


def _changes(then: Mapping[str, str] | None, now: Mapping[str, str]) -> Iterator[str]:
    if then is None:  # The result does not list its files.
        yield f"the data in {listed(now)} has changed"
        return
    changed = [name for name in now if then.get(name, now[name]) != now[name]]
    for names, event in (
        (changed, "changed"),
        (now.keys() - then, "was added"),
        (then.keys() - now, "was removed"),
    ):
        if names:
            yield f"{listed(sorted(names))} {event} since it was fitted"
