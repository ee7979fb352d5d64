"""Progress through a search whose length is not known beforehand."""

from collections.abc import Callable

from napari_interp._kernels.threads import Progress


def ticker(progress: Progress | None) -> Callable[..., None]:
    """Make a function to call after each piece of work. Each call covers a share of what is left."""
    left = 1.0

    def tick(*_: float) -> None:
        nonlocal left
        left *= 0.999
        if progress:
            progress(1 - left)

    return tick
