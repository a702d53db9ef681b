"""Progress on long loops. Silent unless the caller supplies a display, such as `tqdm`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Display = Callable[[Iterable[Any], str], Iterable[Any]]

_display: ContextVar[Display | None] = ContextVar("progress_display", default=None)


def track[Item](items: Iterable[Item], description: str) -> Iterable[Item]:
    """Yield `items`, through the current display if there is one."""
    display = _display.get()
    return display(items, description) if display else items


@contextmanager
def shown_with(display: Display) -> Iterator[None]:
    """Pass each tracked loop in the block to `display(items, description)`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
