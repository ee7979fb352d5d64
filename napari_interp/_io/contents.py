"""What every reader is asked and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._kernels.arrays import Array
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.geometry import VIEWER_TO_RAS, per_axis
from napari_interp._spatial.volume import Kind

Notes = tuple[str, ...]

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Its own inverse."""

XYZ_TO_ZYX = [2, 1, 0, 3]
"""Reorders an affine's columns between a header's fastest-first axes and an array's slowest-first ones."""


def no_progress(fraction: float) -> None:
    """For a caller who is not watching."""


@dataclass(frozen=True)
class Request:
    kind: Kind | None = None
    series: str | int | None = None
    progress: Progress = no_progress


@dataclass(frozen=True, eq=False)
class Contents:
    """A file as found, not yet checked.

    Its affine is `frame` with the axes scaled by `steps`. They are kept apart so that a spacing
    from the user can rescue a file whose own is zero or NaN.
    """

    data: Any
    frame: Array
    steps: Sequence[float] = (1.0, 1.0, 1.0)
    assumed_axes: tuple[int, ...] = ()
    notes: Notes = ()
    kind: Kind | None = None
    name: str | None = None
    levels: tuple[Any, ...] = ()
    series: str | None = None

    @property
    def affine(self) -> Array:
        return self.frame @ per_axis(self.steps)


def unframed(data: Any, steps_mm: Sequence[float | None], offset_mm: ArrayLike = 0.0) -> Contents:
    """For a file with no patient frame. A missing step is taken to equal the last one that is known."""
    known = [1.0, *(step for step in steps_mm if step is not None)]
    return Contents(
        data,
        VIEWER_TO_RAS @ per_axis(1.0, offset_mm),
        steps=[known[-1] if step is None else step for step in steps_mm],
        assumed_axes=tuple(axis for axis, step in enumerate(steps_mm) if step is None),
    )
