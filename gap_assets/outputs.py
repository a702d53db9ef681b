"""Where a command may write: never over a source, a result, its own input or its other output."""

import glob
import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from gap_assets import markets
from gap_assets.home import Home, study_key
from gap_core.errors import InputError
from gap_core.io.files import is_same_file
from gap_core.io.formats import find_files, split_pattern, split_sheet
from gap_core.io.text_files import open_text
from gap_core.io.write import check_output_path
from gap_core.storage.results_folder import RESULT_FILES, holds_results


def check_outputs(home: Home, outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for position, output in enumerate(outputs):
        if any(is_same_file(output, split_sheet(each)[0]) for each in inputs):
            role = "is also this command's input, and would be overwritten"
        elif any(is_same_file(output, other) for other in outputs[:position]):
            role = "is given for two outputs, and one would be overwritten"
        elif _is_result(home, output.resolve()):
            role = "is among a study's results, which only a run writes"
        else:
            role = next(_roles_as_source(home, output), "")
        if role:
            raise InputError(f"{output} {role}. Write to another file.")
        check_output_path(output)


def _is_result(home: Home, path: Path) -> bool:
    if any(is_same_file(parent, each) for each in home.result_folders for parent in path.parents[:3]):
        return True
    return path.name.casefold() in RESULT_FILES and holds_results(path.parent)


def _roles_as_source(home: Home, path: Path) -> Iterator[str]:
    """Yield each way in which the path is a market's source.

    Market files beside it count too, since they may belong to another home or to none yet.
    """
    registered = {name: markets.registered(home, name) for name in markets.names(home)}
    nearby = [each for folder in path.resolve().parents[:2] for each in folder.glob("*.toml")]
    for market_file in (*filter(None, registered.values()), *home.markets.glob("*/*.toml"), *nearby):
        for pattern in _patterns(market_file):
            with suppress(InputError):  # The pattern matches nothing yet.
                if any(
                    is_same_file(path, split_sheet(each)[0])
                    for each in find_files((pattern,), market_file.parent)
                ):
                    yield f"is a source of {market_file}, and would be overwritten"
            if _matches(path, split_pattern(pattern)[0], market_file.parent):
                yield f"matches '{pattern}' in {market_file}, and would be read as a source"
    # A market file may since have been broken or moved, but each result lists what it was made from.
    for name, held_by in registered.items():
        stamps = (home.published_stamp(study_key(name, split)) for split in home.published_splits(name))
        sources = {source for stamp in stamps if stamp for source in stamp.facts.get("sources", ())}
        if held_by and any(is_same_file(path, held_by.parent / source) for source in sources):
            yield f"is a source of the market '{name}', and would be overwritten"


def _patterns(market_file: Path) -> list[str]:
    """Read leniently: a market file with a fault elsewhere still has its sources."""
    try:
        with open_text(market_file) as text:
            keys = tomllib.loads(text.read())
    except InputError, tomllib.TOMLDecodeError:
        return []
    values = [keys.get(key) for key in ("purchases", "designs")]
    found = (each for value in values for each in (value if isinstance(value, list) else [value]))
    return [each for each in found if each and isinstance(each, str)]


def _matches(path: Path, pattern: Path, folder: Path) -> bool:
    whole = os.path.normpath(Path(glob.escape(str(folder.resolve()))) / pattern)
    deep_enough = "**" in whole or len(Path(whole).parts) == len(path.resolve().parts)
    return deep_enough and fnmatchcase(str(path.resolve()), whole.replace("**/", "*"))
