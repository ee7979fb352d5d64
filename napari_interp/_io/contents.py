"""What every format's reader is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._spatial.description import Description
from napari_interp._spatial.geometry import VIEWER_TO_RAS, per_axis
from napari_interp._spatial.volume import Kind

AskedKind = Literal["auto", "image", "labels"]
"""What a caller may ask a file to be read as. "auto" is labels if the file says so, and else an image."""

Notes = tuple[str, ...]
"""Sentences for the user about what was assumed or changed. `read` and `write` turn them into warnings."""

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""The matrix that turns LPS positions into RAS ones, and back."""
LPS_SIGNS = LPS_TO_RAS.diagonal()[:3]
"""The factors that do the same to the three components of a vector."""

XYZ_TO_ZYX = [2, 1, 0, 3]
"""The order that takes an affine's columns from a header's fastest-first axes to an array's, and back."""


def between_lps_and_ras(matrix: Array) -> Array:
    """Restate a 4 x 4 transform of LPS positions as one of RAS positions, or the other way round."""
    return LPS_TO_RAS @ matrix @ LPS_TO_RAS


def no_progress(fraction: float) -> None:
    """Ignore progress, for a caller who is not watching."""


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `load` that a format's reader may need."""

    kind: AskedKind | None
    series: str | int | None
    progress: Progress


@dataclass(frozen=True, eq=False)
class Contents:
    """The voxels and the geometry of a file, before they are checked and made into a Volume.

    Its affine is the 4 x 4 matrix `frame` with the axes scaled by `steps`. They are kept apart so that a
    spacing from the user can rescue a file whose own is zero or NaN. `assumed_axes` are the spatial axes
    whose step the file does not give, and `kind` is None unless the file states it. The remaining fields
    are passed on to a `Scan` and its volume.
    """

    data: Any
    frame: Array
    steps: Sequence[float] = (1.0, 1.0, 1.0)
    assumed_axes: tuple[int, ...] = ()
    notes: Notes = ()
    kind: Kind | None = None
    is_only_labels: bool = False
    """Whether the voxels are labels whatever kind is asked for, as they were never stored as an image."""
    value_step: float = 0.0
    """The size of the slope by which stored integers were scaled, or 0 if there is none."""
    pixdim: Array | None = None
    """The size of a voxel that a NIfTI or Analyze header gives beside its affine, slowest axis first."""
    name: str | None = None
    levels: tuple[Any, ...] = ()
    series: str | None = None
    others: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()
    description: Description = field(default_factory=Description)

    @property
    def affine(self) -> Array:
        return self.frame @ per_axis(self.steps)

    def noting(self, *notes: str) -> "Contents":
        """Return the same contents with more notes."""
        return replace(self, notes=(*self.notes, *notes))

    def described(self, **changes: Any) -> "Contents":
        """Return the same contents with some fields of their description changed."""
        return replace(self, description=replace(self.description, **changes))

    def as_image(self) -> "Contents":
        return replace(self.described(labels=()), kind="image")


def unframed(data: Any, steps_mm: Sequence[float | None], offset_mm: ArrayLike = 0.0) -> Contents:
    """Place the voxels of a file with no patient frame. A missing step equals the last known one, or 1 mm."""
    known = [1.0, *(step for step in steps_mm if step is not None)]
    return Contents(
        data,
        VIEWER_TO_RAS @ per_axis(1.0, offset_mm),
        steps=[known[-1] if step is None else step for step in steps_mm],
        assumed_axes=tuple(axis for axis, step in enumerate(steps_mm) if step is None),
    )
