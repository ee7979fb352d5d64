"""Progress through a search whose length is not known beforehand."""

from collections.abc import Callable

from napari_interp._core.threads import Progress

Tick = Callable[..., None]
"""This is called after each piece of work, and may raise to cancel. It ignores its arguments."""


def ticker(progress: Progress | None) -> Tick:
    """Each tick covers a share of what is left."""
    left = 1.0

    def tick(*_: float) -> None:
        nonlocal left
        left *= 0.999
        if progress:
            progress(1 - left)

    return tick
