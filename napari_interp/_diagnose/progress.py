"""Progress through a search whose length is not known beforehand."""

from collections.abc import Callable

from napari_interp._core.threads import Progress

Tick = Callable[..., None]
"""A function to call after each piece of work. It may raise to cancel, and ignores its arguments."""


def ticker(progress: Progress | None) -> Tick:
    """Make a tick that reports a share of what is left as done each time."""
    left = 1.0

    def tick(*_: float) -> None:
        nonlocal left
        left *= 0.999
        if progress:
            progress(1 - left)

    return tick
