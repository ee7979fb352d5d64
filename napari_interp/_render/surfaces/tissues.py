"""The surfaces of a scan that has no mask: its skin, and the bone of a CT."""

import math

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._measure.runs import stage
from napari_interp._measure.sums import is_missing
from napari_interp._render.surfaces.meshes import Mesh, label_meshes
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.volume import Volume, geometry_of

_SKIN_HU, _BONE_HU = -400, 200
_MOST_VOXELS = 2**23
"""A larger scan is shrunk to this many voxels first."""
_LEAST_SKIN_SHARE, _LEAST_BONE_SHARE = 0.1, 0.005
"""An island is left out if it is smaller than this share of the largest one."""


def tissue_meshes(
    scan: Volume, *, is_ct: bool, most_triangles: int | None = None, progress: Progress | None = None
) -> dict[str, Mesh]:
    """Return "skin", which is the outline of a 3-D image, and a CT's "bone". What is absent is left out."""
    scan = _shrunk(scan, progress and (lambda _: progress(0)))
    is_known = ~is_missing(scan.data, scan.description.effective_padding)
    known = scan.data[is_known].astype(np.float32)
    if not known.size or known.min() == known.max():
        return {}
    is_dense = is_known & (scan.data > (_SKIN_HU if is_ct else _above_background(known)))
    tissues = {"skin": _body(is_dense, axial=np.abs(geometry_of(scan).directions[2]).argmax())}
    if is_ct:
        is_bone = tissues["skin"] & is_known & (scan.data > _BONE_HU)
        tissues["bone"] = _large_islands(is_bone, _LEAST_BONE_SHARE)
    meshes, budget = {}, most_triangles and most_triangles // len(tissues)
    for place, (name, is_inside) in enumerate(tissues.items()):
        mask, told = Volume(is_inside, scan.affine, "labels"), stage(progress, place, len(tissues))
        if found := label_meshes(mask, most_triangles=budget, progress=told):
            meshes[name] = found[1]
    return meshes


def _shrunk(scan: Volume, progress: Progress | None) -> Volume:
    """Return a scan of bounded size. Its finest axes shrink first."""
    extent_mm, cell_mm = np.multiply(scan.shape, scan.spacing), min(scan.spacing)
    while math.prod(size := np.minimum(np.ceil(extent_mm / cell_mm), scan.shape)) > _MOST_VOXELS:
        cell_mm *= 1.05
    if tuple(size) == scan.shape:
        return Volume(np.asarray(scan.data), scan.affine, description=scan.description)
    return plan_resize(scan, size=size.astype(int).tolist()).run(progress)


def _above_background(known: Array) -> float:
    """Return the level halfway from the background to Otsu's threshold, which would cut into dark tissue."""
    otsu = threshold_otsu(known)
    return float(otsu + known[known <= otsu].mean()) / 2


def _body(is_dense: Array, axial: int) -> Array:
    """Return the patient as a solid, without the table, whose shell is thin."""
    is_thick = ndimage.maximum_filter(ndimage.minimum_filter(is_dense, 3), 3)
    is_body = _large_islands(is_thick if is_thick.any() else is_dense, _LEAST_SKIN_SHARE)
    # Lungs and bowel are open to the air in 3-D, but an axial slice encloses them.
    in_plane = ndimage.generate_binary_structure(3, 1)
    np.moveaxis(in_plane, axial, 0)[[0, 2]] = False
    air = ndimage.label(~is_body, in_plane)[0]
    slices = np.moveaxis(air, axial, 0)
    is_open = np.zeros(air.max() + 1, bool)
    is_open[slices[:, [0, -1]]] = is_open[slices[:, :, [0, -1]]] = True
    return is_body | ~is_open[air]


def _large_islands(is_inside: Array, least_share: float) -> Array:
    islands = ndimage.label(is_inside)[0]
    sizes = np.bincount(islands[is_inside], minlength=1)
    return (sizes > least_share * sizes.max())[islands]
