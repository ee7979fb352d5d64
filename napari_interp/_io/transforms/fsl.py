"""FLIRT's matrices and FNIRT's fields. Their coordinates depend on the two images that were registered."""

import math
from dataclasses import dataclass

import numpy as np

from napari_interp._align.inverse import inverse_of
from napari_interp._core.arrays import Array
from napari_interp._core.sizes import format_shape
from napari_interp._io.contents import XYZ_TO_ZYX
from napari_interp._io.errors import PathLike
from napari_interp._io.files import PIXDIMS, load
from napari_interp._io.transforms.fields import field_from
from napari_interp._spatial.geometry import Geometry, map_points, per_axis
from napari_interp._spatial.transforms import Affine, Transform
from napari_interp._spatial.volume import Volume, geometry_of

CONVENTIONS = ("fsl", "fsl_relative", "fsl_absolute")
_CLEARLY_LESS = math.log(1.3)
"""How much less one reading of a field must distort the image than the other, to be taken."""
_FITTED_PER_AXIS = 16


@dataclass(frozen=True, eq=False)
class FslImage:
    """A grid with its axes in the order of its file, and the size of a voxel by which FSL counts.

    That size is the header's pixdim, even where the sform has another scale.
    """

    grid: Geometry
    pixdim: Array

    @property
    def index_to_fsl(self) -> Array:
        """The matrix from a voxel's index to FSL's mm.

        FSL counts along the file's axes, and from the far end of the first if they are right-handed.
        """
        scale, offset = self.pixdim.copy(), np.zeros(3)
        if np.linalg.det(self.grid.affine[:, XYZ_TO_ZYX]) > 0:
            scale[2], offset[2] = -scale[2], (self.grid.shape[2] - 1) * scale[2]
        return per_axis(scale, offset)[XYZ_TO_ZYX]

    @property
    def fsl_to_ras(self) -> Array:
        return self.grid.affine @ np.linalg.inv(self.index_to_fsl)


@dataclass(frozen=True)
class Images:
    """The two images that FSL was given, as -in and -ref."""

    moving: FslImage
    fixed: FslImage


def image_of(image: Volume | PathLike) -> FslImage:
    volume = image if isinstance(image, Volume) else load(image, kind="image").volume
    grid = geometry_of(volume)
    pixdim = PIXDIMS.get(volume, grid.spacing)
    if not (np.isfinite(pixdim).all() and pixdim.all()):
        raise ValueError(f"the pixdim of {image} is {pixdim[::-1].tolist()}, and FSL counts in that; mend it")
    return FslImage(grid, pixdim)


def _needed(images: Images | None, what: str) -> Images:
    if images is None:
        raise ValueError(
            f"it is {what}, whose coordinates depend on both images; give them as moving (FSL's -in) "
            "and fixed (its -ref)"
        )
    return images


def from_matrix(matrix: Array, images: Images | None) -> Transform:
    """Make a transform from FLIRT's matrix, which runs from the moving image to the fixed one."""
    images = _needed(images, "a matrix from FSL's FLIRT")
    push = images.fixed.fsl_to_ras @ matrix @ np.linalg.inv(images.moving.fsl_to_ras)
    return inverse_of(Affine(push), None)


def from_field(components: Array, grid: Geometry, convention: str, images: Images | None) -> Transform:
    """Make a transform from (3, D, H, W) vectors that lie on the fixed image's voxels."""
    images = _needed(images, "an FSL warp")
    if not grid.same_as(fixed := images.fixed.grid):
        raise ValueError(
            f"its grid ({format_shape(grid.shape)}, {grid.orientation}) is not that of fixed "
            f"({format_shape(fixed.shape)}, {fixed.orientation}) or lies elsewhere; give FSL's "
            "-ref image as fixed, just as it is read"
        )
    index_to_fsl, to_ras = images.fixed.index_to_fsl, images.moving.fsl_to_ras
    if convention == "fsl":
        convention = _evident_convention(components, index_to_fsl)
    is_relative = convention == "fsl_relative"

    def as_positions(vectors: Array, index: Array) -> Array:
        return map_points(to_ras, vectors + map_points(index_to_fsl, index) if is_relative else vectors)

    return field_from(components, grid.affine, "positions", as_positions)


def _evident_convention(components: Array, index_to_fsl: Array) -> str:
    """Tell shifts from positions, which the file does not: the wrong reading flattens or doubles space."""
    lines = [np.unique(np.linspace(0, n - 1, _FITTED_PER_AXIS).astype(int)) for n in components.shape[1:]]
    index = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 3)
    vectors = components[(slice(None), *index.T)].T.astype(np.float64)
    is_known = np.isfinite(vectors).all(axis=1)
    own, vectors = map_points(index_to_fsl, index[is_known]), vectors[is_known]
    relative, absolute = _distortion(own, own + vectors), _distortion(own, vectors)
    if not abs(relative - absolute) > _CLEARLY_LESS:
        raise ValueError(
            "it is an FSL warp that could hold shifts or positions; give the convention: "
            '"fsl_relative" (as from fnirt --fout) or "fsl_absolute" (as from convertwarp --absout)'
        )
    return "fsl_relative" if relative < absolute else "fsl_absolute"


def _distortion(points: Array, moved: Array) -> float:
    """Return the logarithm of the most that the best affine between two point sets stretches or shrinks."""
    if len(points) < 2:
        return math.nan
    slope, _, rank, _ = np.linalg.lstsq(points - points.mean(axis=0), moved - moved.mean(axis=0), rcond=1e-9)
    stretches = np.linalg.svd(slope, compute_uv=False)[:rank]
    return float(np.abs(np.log(np.maximum(stretches, 1e-9))).max())
