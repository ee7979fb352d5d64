"""The volumes that the planes show, and the picture of them on one plane."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._render.planes.fusion import Fusion, fused
from napari_interp._render.planes.painting import ImageLook, MaskLook, MaskStyle, blank
from napari_interp._render.planes.plane import Plane
from napari_interp._render.planes.sampling import Slab, sample_plane, sample_slab
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.orientation import turns
from napari_interp._spatial.volume import Volume, geometry_of


@dataclass(frozen=True, eq=False)
class Source:
    """The voxels of one layer at one time point. A new one is made whenever they change."""

    name: str
    volume: Volume
    at: Shape = ()
    """The indices of the volume that is shown, on the leading axes."""
    coarser: tuple[Volume, ...] = ()
    """The other levels of a pyramid, from fine to coarse."""
    channels: int = 0
    """For an RGB image, the length of its last leading axis, which `at` then leaves out."""
    stored_orientation: str | None = None
    unit: str = ""
    is_unit_assumed: bool = False
    is_file: bool = False
    is_moved: bool = False
    """Whether it is being laid on another scan, and so is not where its layer has it."""

    @cached_property
    def geometry(self) -> Geometry:
        return geometry_of(self.volume)

    @property
    def slice_axis(self) -> int:
        """The axis along which its file stacks slices."""
        return turns(self.geometry, self.stored_orientation)[0][0] if self.stored_orientation else 0

    def level_for(self, plane: Plane) -> Volume:
        """The coarsest level that loses no detail which a pixel could show."""
        finest = np.maximum(self.geometry.spacing, plane.mm_per_pixel) * 1.001
        return [self.volume, *(level for level in self.coarser if (level.spacing <= finest).all())][-1]


@dataclass(frozen=True, eq=False)
class Shown:
    """One layer of a scene, with its colours."""

    source: Source
    look: ImageLook | MaskLook
    smooth: bool = False


@dataclass(frozen=True, eq=False)
class Scene:
    """Everything that decides a picture but its plane. The layers run from the lowest up."""

    layers: tuple[Shown, ...] = ()
    slab: Slab = field(default_factory=Slab)
    mask_style: MaskStyle = "outline"
    subject: Source | None = None
    """The image that is windowed and measured, or else the top mask."""
    fusion: Fusion | None = None
    """How its two images are put together, if they are not laid one over the other."""


class Painter:
    """The painter of one pane, which keeps its last samples so that a new colour reads no voxel again."""

    def __init__(self) -> None:
        self._samples: dict[Any, Array] = {}

    def picture(
        self, scene: Scene, plane: Plane, line_pixels: int = 1, check: Callable[[], object] = lambda: None
    ) -> Array:
        """Draw a scene on a plane. `check` is called between the steps, and may raise to stop them."""
        samples, all_values = {}, []
        for shown in scene.layers:
            check()
            slab = scene.slab if isinstance(shown.look, ImageLook) else Slab()
            key = shown.source, shown.smooth, slab, plane.key
            samples[key] = self._samples[key] if key in self._samples else _sampled(shown, plane, slab, check)
            all_values.append(samples[key])
        self._samples = samples
        if scene.fusion:
            looks = [shown.look for shown in scene.layers if isinstance(shown.look, ImageLook)]
            return fused(scene.fusion, looks, all_values)
        picture = blank(*plane.size)
        for place, (shown, values) in enumerate(zip(scene.layers, all_values)):
            if isinstance(shown.look, ImageLook):
                shown.look.paint(picture, values, is_lowest=place == 0)
            else:
                shown.look.paint(picture, values, scene.mask_style, line_pixels)
        return picture


def _sampled(shown: Shown, plane: Plane, slab: Slab, check: Callable[[], object]) -> Array:
    source = shown.source
    volume = source.level_for(plane)

    def sample(at: Shape) -> Array:
        if slab.thickness_mm:
            return sample_slab(volume, at, plane, slab, smooth=shown.smooth, check=check)
        return sample_plane(volume, at, plane, smooth=shown.smooth)

    if source.channels:
        return np.stack([sample((*source.at, channel)) for channel in range(source.channels)])
    return sample(source.at)
