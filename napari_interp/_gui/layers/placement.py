"""The frame rule: a layer has only scale and translate, and what is left of its affine is its frame."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._spatial.description import Axis
from napari_interp._spatial.geometry import VIEWER_TO_RAS, Geometry, per_axis

KEY = "napari_interp"
"""Our entry in a layer's metadata."""

AXIS_LABELS = ("inferior", "posterior", "left")


@cache
def unit_ratio(unit: Any, other: Any) -> float:
    """Return how many of `other` one `unit` is, or else 1. pint takes a millisecond, hence the cache."""
    return (1 * unit).m_as(other) if unit.is_compatible_with(other) else 1.0


def mm_per_unit(units: Any) -> Array:
    """Return the mm in the unit of each of the last three axes. A unit such as the pixel counts as 1 mm."""
    return np.array([unit_ratio(unit, "mm") for unit in units[-3:]])


def own_metadata(layer: Any) -> dict[str, Any]:
    return layer.metadata.get(KEY, {})


def with_own(keywords: dict[str, Any], **entries: Any) -> dict[str, Any]:
    """A layer's keywords, with more in our entry of its metadata."""
    return keywords | {"metadata": {KEY: keywords["metadata"][KEY] | entries}}


def frame_of(layer: Any) -> Array:
    """Return a layer's matrix from the viewer's world, in mm, to RAS. The default is the viewer's axes."""
    return np.array(own_metadata(layer).get("frame", VIEWER_TO_RAS), dtype=np.float64)


def has_frame(layer: Any) -> bool:
    return "frame" in own_metadata(layer)


def has_assumed_frame(layer: Any) -> bool:
    """Whether a layer is another plugin's, or lies just where a file with no patient frame is put."""
    is_at_origin = np.array_equal(frame_of(layer), VIEWER_TO_RAS) and not any(layer.translate[-3:])
    return is_at_origin or not has_frame(layer)


def stored_orientation(layer: Any) -> str | None:
    """The order of the axes in the file that a layer came from, which saving restores."""
    return own_metadata(layer).get("stored_orientation")


def same_frame(first: Array, second: Array) -> bool:
    return bool(np.allclose(first, second, atol=1e-4))


def first_tilted(layers: Iterable[Any], frame: Array) -> Any:
    """Return the first of these layers that does not lie in this frame, or None."""
    return next((layer for layer in layers if not same_frame(frame_of(layer), frame)), None)


def index_to_world(layer: Any) -> Array:
    """The layer's whole current transform on its last three axes, in mm."""
    points = np.eye(4, layer.ndim, k=layer.ndim - 3)
    *steps, origin = (np.array(layer.data_to_world(point))[-3:] for point in points)
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = (np.array(steps) - origin).T, origin
    if np.allclose(matrix, plain := per_axis(layer.scale[-3:], layer.translate[-3:]), rtol=1e-9, atol=0):
        # The differences above lose digits that scale still has.
        matrix = plain
    return per_axis(mm_per_unit(layer.units)) @ matrix


def index_to_patient(layer: Any) -> Array:
    """Return a layer's affine as it now is, from its last three indices to RAS mm."""
    return frame_of(layer) @ index_to_world(layer)


@dataclass(frozen=True)
class Slider:
    """How an axis before the three spatial ones is laid out."""

    label: str
    scale: float = 1.0
    translate: float = 0.0
    unit: Any = "pixel"


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a new layer goes. The defaults suit a grid whose axes are already in the viewer's order."""

    frame: Array | None = None
    units: tuple[Any, ...] = ("mm",) * 3
    mm_per_unit: Any = 1.0
    labels: tuple[str, ...] = AXIS_LABELS
    sliders: tuple[Slider, ...] = ()
    stored_orientation: str | None = None

    @classmethod
    def beside(cls, layer: Any, like: Any = None) -> "Placement":
        """Return the place of a layer's result. The spatial axes are those of `like`, if that is given."""
        grid = layer if like is None else like
        return cls(
            frame_of(grid),
            tuple(grid.units[-3:]),
            mm_per_unit(grid.units),
            tuple(layer.axis_labels[-3:]),
            tuple(map(Slider, layer.axis_labels[:-3], layer.scale, layer.translate, layer.units)),
            stored_orientation(grid),
        )

    def with_axes(self, axes: tuple[Axis, ...]) -> "Placement":
        """The same place, with a slider for each of these leading axes. Time runs in seconds."""
        sliders = []
        for number, axis in enumerate(axes, -len(axes) - 3):
            label = str(number) if axis.kind == "other" else axis.kind
            sliders.append(Slider(label, axis.step, unit="s") if axis.step else Slider(label))
        return replace(self, sliders=tuple(sliders))

    def frame_for(self, geometry: Geometry) -> Array:
        """Return the frame of a grid. It has no translation, so grids with the same directions share one."""
        if self.frame is not None:
            return self.frame
        frame = np.eye(4)
        frame[:3, :3] = geometry.directions
        return frame

    def index_to_world(self, geometry: Geometry) -> Array:
        return np.linalg.solve(self.frame_for(geometry), geometry.affine)

    def keywords(self, geometry: Geometry) -> dict[str, Any]:
        """The keywords that put a layer there."""
        matrix, extra = per_axis(1 / self.mm_per_unit) @ self.index_to_world(geometry), len(self.sliders)
        own = {"frame": self.frame_for(geometry).tolist(), "stored_orientation": self.stored_orientation}
        scale, translate, affine = matrix.diagonal()[:3], matrix[:3, 3], np.eye(extra + 4)
        if not np.allclose(matrix[:3, :3], np.diag(scale), atol=1e-6 * np.abs(matrix[:3, :3]).max()):
            # Only beside a layer that someone has rotated, which the result must overlay.
            scale, translate, affine[extra:, extra:] = np.ones(3), np.zeros(3), matrix
        return {
            "scale": (*(slider.scale for slider in self.sliders), *scale.tolist()),
            "translate": (*(slider.translate for slider in self.sliders), *translate.tolist()),
            "affine": affine,
            "units": (*(slider.unit for slider in self.sliders), *self.units),
            "axis_labels": (*(slider.label for slider in self.sliders), *self.labels),
            "metadata": {KEY: own},
        }
