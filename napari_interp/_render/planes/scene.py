"""The volumes that the planes show, and the picture of them on one plane."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._render.planes.fusion import Fusion, fused
from napari_interp._render.planes.mistakes import paint_mistakes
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
class Mistakes:
    """Two masks to tell apart. Each volume of either comes with the row of the scores for each value.

    The prediction is then outlined in white and the truth not at all, so that only mistakes have a colour.
    """

    truth: Mapping[Source, Mapping[int, int]]
    prediction: Mapping[Source, Mapping[int, int]]
    chosen: int | None = None
    title: str = ""
    """The name of the chosen row's label."""


@dataclass(frozen=True, eq=False)
class Scene:
    """Everything that decides a picture but its plane. The layers run from the lowest up."""

    layers: tuple[Shown, ...] = ()
    slab: Slab = field(default_factory=Slab)
    mask_style: MaskStyle = "outline"
    subject: Source | None = None
    """The image that is windowed and measured, or else the top mask."""
    fusion: Fusion | None = None
    """How its two lowest images are put together, if they are not laid one over the other."""
    mistakes: Mistakes | None = None


class Painter:
    """The painter of one pane, which keeps its last samples so that a new colour reads no voxel again."""

    def __init__(self) -> None:
        self._samples: dict[Any, Array] = {}

    def picture(
        self, scene: Scene, plane: Plane, line_pixels: int = 1, check: Callable[[], object] = lambda: None
    ) -> Array:
        """Draw a scene on a plane. `check` is called between the steps, and may raise to stop them."""
        samples: dict[Any, Array] = {}

        def sample(source: Source, smooth: bool = False) -> Array:
            check()
            slab = scene.slab if source.volume.kind == "image" else Slab()
            key = source, smooth, slab, plane.key
            if key not in samples:
                is_known = key in self._samples
                samples[key] = (
                    self._samples[key] if is_known else _sampled(source, smooth, plane, slab, check)
                )
            return samples[key]

        picture = _picture(scene, plane, line_pixels, sample)
        self._samples = samples
        return picture


def _picture(scene: Scene, plane: Plane, line_pixels: int, sample: Callable[..., Array]) -> Array:
    pair, mistakes = scene.layers[:2] if scene.fusion else (), scene.mistakes
    if scene.fusion:
        looks = [shown.look for shown in pair if isinstance(shown.look, ImageLook)]
        picture = fused(scene.fusion, looks, [sample(shown.source, shown.smooth) for shown in pair])
    else:
        picture = blank(*plane.size)
    for place, shown in enumerate(scene.layers[len(pair) :], len(pair)):
        values = sample(shown.source, shown.smooth)
        if isinstance(shown.look, ImageLook):
            shown.look.paint(picture, values, is_lowest=place == 0)
        elif mistakes and shown.source in mistakes.prediction:
            shown.look.whitened().paint(picture, values, "outline", line_pixels)
        elif not (mistakes and shown.source in mistakes.truth):
            shown.look.paint(picture, values, scene.mask_style, line_pixels)
    if mistakes:
        truth, prediction = (
            [(sample(source), rows) for source, rows in mask.items()]
            for mask in (mistakes.truth, mistakes.prediction)
        )
        paint_mistakes(picture, truth, prediction, mistakes.chosen)
    return picture


def _sampled(source: Source, smooth: bool, plane: Plane, slab: Slab, check: Callable[[], object]) -> Array:
    volume = source.level_for(plane)

    def sample(at: Shape) -> Array:
        if slab.thickness_mm:
            return sample_slab(volume, at, plane, slab, smooth=smooth, check=check)
        return sample_plane(volume, at, plane, smooth=smooth)

    if source.channels:
        return np.stack([sample((*source.at, channel)) for channel in range(source.channels)])
    return sample(source.at)
