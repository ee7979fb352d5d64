"""What the panes show, in place of the layers, while one scan is being aligned with another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

import numpy as np

from napari_interp._align.alignment import Side
from napari_interp._core.arrays import Array
from napari_interp._gui.layers.boxes import BoxArray, LazyVoxels
from napari_interp._render.planes.fusion import Fusion, difference_reach
from napari_interp._render.planes.painting import ImageLook
from napari_interp._render.planes.plane import Plane
from napari_interp._render.planes.readout import format_value, short_name
from napari_interp._render.planes.scene import Scene, Shown, Source
from napari_interp._spatial.transforms import Affine, Transform
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import plan_warp

AlignTool = Literal["shift", "turn", "landmarks"]
Style = Fusion | Side
PointDrag = Callable[[Array, Array], None]
"""A step of a drag, given the point in the patient at which the pointer was and the one at which it is."""


@dataclass(frozen=True, eq=False)
class Pin:
    """A landmark, where it is seen."""

    side: Side
    name: str
    point: Array


class Hands(Protocol):
    """What the panes ask of the Align widget."""

    def begin(self, tool: str, point: Array, plane: Plane, crosshair: Array) -> PointDrag: ...

    def end(self) -> None: ...

    def take_back(self) -> None: ...

    def show_tool(self, tool: str) -> None: ...


@dataclass(frozen=True, eq=False)
class PairView:
    """What Align asks the panes to show. `fixed` and `moving` are layers."""

    fixed: Any
    moving: Any
    transform: Transform
    style: Style
    pins: tuple[Pin, ...]
    hands: Hands
    overlays: Mapping[Any, str] = field(default_factory=dict)
    """The layers that lie over both scans while they are visible, each with its legend."""
    stage: str = ""
    """What a registration is doing, while the transform is only the best so far."""


class PairScene:
    """Makes the scene of two scans, and reuses the moved source and its samples while nothing moves."""

    def __init__(self) -> None:
        self._last: tuple[tuple[Source, Source, Transform], Source] | None = None

    def of(self, view: PairView, fixed: Shown, moving: Shown) -> tuple[Scene, str]:
        """The scene, and a legend for it."""
        asked = fixed.source, moving.source, view.transform
        if self._last is None or self._last[0] != asked:
            self._last = asked, _moved(*asked)
        fixed, moving = _solid(fixed), _solid(replace(moving, source=self._last[1]))
        if view.style == "fixed" or view.style == "moving":
            one = fixed if view.style == "fixed" else moving
            return Scene((one,), subject=one.source), f"{view.style}: {short_name(one.source.name)}"
        assert isinstance(fixed.look, ImageLook)
        reach = f"{format_value(difference_reach(fixed.look))} {fixed.source.unit}".strip()
        legends = {
            "blend": "fixed: magenta\nmoving: green",
            "checkerboard": "top left: fixed",
            "difference": f"moving - fixed\nred +, blue -, to {reach}",
        }
        return Scene((fixed, moving), subject=fixed.source, fusion=view.style), legends[view.style]


def _solid(shown: Shown) -> Shown:
    assert isinstance(shown.look, ImageLook)
    return replace(shown, look=replace(shown.look, opacity=1.0, blending="translucent"))


def _moved(fixed: Source, moving: Source, transform: Transform) -> Source:
    """Lay the moving source on the fixed one: by a new affine, or by a warp computed plane by plane."""
    if isinstance(transform, Affine):
        push = np.linalg.inv(transform.matrix)
        volume, *coarser = (
            replace(one, affine=push @ one.affine) for one in (moving.volume, *moving.coarser)
        )
        return replace(moving, volume=volume, coarser=tuple(coarser), stored_orientation=None, is_moved=True)
    plan = plan_warp(moving.volume, transform, like=fixed.volume, padding_mode="itk", fill=np.nan)
    data = LazyVoxels(BoxArray(plan.shape, plan.dtype, plan.compute))
    volume = Volume(data, plan.geometry.affine, description=plan.description)
    return replace(moving, volume=volume, coarser=(), stored_orientation=None, is_moved=True)
