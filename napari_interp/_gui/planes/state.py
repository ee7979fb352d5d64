"""What the three panes share. Only the GUI thread reads or changes it."""

import copy
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from napari_interp._core.arrays import Array
from napari_interp._gui.planes.pair import AlignTool, PairView
from napari_interp._render.planes.crosshair import Crosshair
from napari_interp._render.planes.marks import Mark
from napari_interp._render.planes.plane import Plane
from napari_interp._render.planes.scene import Scene
from napari_interp._spatial.geometry import Geometry

Tool = Literal["crosshair", "window", "ruler", "region", "angle"]
"""The tools in the bar."""
BrushTool = Literal["paint", "erase"]


@dataclass(frozen=True)
class BrushLook:
    """How the brush is shown under the pointer."""

    diameter_mm: float
    caption: str


@dataclass(frozen=True, eq=False)
class ReachLook:
    """The Probe's input voxel and the outputs that it reaches, in RAS mm, each with its own grid."""

    start: Array
    input_grid: Geometry
    points: Array
    shares: Array
    """The size of each output's weight, as a share of the largest, which comes first."""
    output_grid: Geometry


@dataclass(eq=False)
class State:
    """What the panes show. The crosshair and the marks are the session's own, so change them in place."""

    crosshair: Crosshair = field(default_factory=Crosshair)
    marks: list[Mark] = field(default_factory=list)
    scene: Scene = field(default_factory=Scene)
    tool: Tool | AlignTool | BrushTool = "crosshair"
    shows_crosshair: bool = True
    captions: dict[Mark, str] = field(default_factory=dict)
    pair: PairView | None = None
    """The two scans that are being aligned, if the panes show those."""
    legend: str = ""
    brush: BrushLook | None = None
    reach: ReachLook | None = None

    @property
    def is_brushing(self) -> bool:
        return self.tool in get_args(BrushTool)

    def frozen(self) -> "State":
        """A copy that later drags leave as it is."""
        crosshair = copy.deepcopy(self.crosshair)
        return replace(self, crosshair=crosshair, marks=list(self.marks), captions=dict(self.captions))

    def marks_on(self, plane: Plane) -> list[Mark]:
        if (subject := self.scene.subject) is None or not self.marks:
            return []
        within_mm = max(plane.slice_step(subject.geometry), self.scene.slab.thickness_mm) / 2
        return [mark for mark in self.marks if mark.lies_on(plane, within_mm)]

    def replace_mark(self, old: Mark, new: Mark) -> None:
        """Replace a mark, which keeps its old caption until the new one has been worked out."""
        self.marks[:] = [*(mark for mark in self.marks if mark is not old), new]
        self.captions[new] = self.captions.pop(old, "")
