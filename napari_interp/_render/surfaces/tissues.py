"""The surfaces of a scan that has no mask: its skin, and the bone of a CT."""

from functools import partial

import numpy as np
import scipy
from skimage import filters

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress, run_tasks
from napari_interp._measure.sums import is_missing
from napari_interp._render.surfaces.meshes import Mesh, cell_mm_for, in_cells, level_keeping, mesh_of, shrunk
from napari_interp._render.surfaces.shells import BORDER
from napari_interp._spatial.filtering import gaussian
from napari_interp._spatial.volume import Volume, geometry_of

_AIR_HU, _SKIN_HU, _BONE_HU, _SURELY_BONE_HU = -1000, -500, 150, 250
_MOST_VOXELS = 2**23
"""A larger scan is shrunk to about this many voxels first."""
_LEAST_SKIN_SHARE, _LEAST_BONE_SHARE = 0.1, 0.001
"""An island is left out if it is smaller than this share of the largest one."""
_SKIN_BLUR, _LEAST_DEPTH = 0.8, 0.01


def tissue_meshes(
    scan: Volume, *, is_ct: bool, most_triangles: int | None = None, progress: Progress | None = None
) -> dict[str, Mesh]:
    """Return "skin", which is the outline of a 3-D image, and a CT's "bone". What is absent is left out."""
    scan = shrunk(scan, _MOST_VOXELS)
    values = np.array(scan.data, np.float32)
    is_known = ~is_missing(values, scan.description.effective_padding)
    known = values[is_known]
    if not known.size or known.min() == known.max():
        return {}
    air, skin = (_AIR_HU, _SKIN_HU) if is_ct else _air_and_skin(known)
    values[~is_known] = air
    if progress:
        progress(0)
    blurred = gaussian(Volume(values, np.eye(4)), sigma=_SKIN_BLUR).data
    is_body = _body(blurred > skin, axial=int(np.abs(geometry_of(scan).directions[2]).argmax()))
    tissues = {"skin": (is_body, (blurred - skin) / (skin - air))}
    if is_ct:
        is_bone = _islands(is_body & (values > _BONE_HU), values > _SURELY_BONE_HU, _LEAST_BONE_SHARE)
        tissues["bone"] = is_bone, (values - _BONE_HU) / _BONE_HU
    meshes, budget = {}, most_triangles and most_triangles // len(tissues)

    def make(name: str) -> None:
        meshes[name] = _mesh(*tissues[name], scan.affine, budget)

    found = [name for name, (is_inside, _) in tissues.items() if is_inside.any()]
    run_tasks([partial(make, name) for name in found], progress)
    return {name: meshes[name] for name in found}


def _mesh(is_inside: Array, excess: Array, affine: Array, most_triangles: int | None) -> Mesh:
    """`excess` is 0 at the threshold. It places the surface between two voxels, so there are no terraces."""
    sizes = np.abs(excess).clip(_LEAST_DEPTH, 1)
    depths = Volume(np.where(is_inside, sizes, -sizes), affine)
    cells = in_cells(depths, cell_mm_for(Volume(is_inside, affine), most_triangles))
    above = cells.data
    if cells is not depths:
        above = above - level_keeping(above, is_inside.mean() * above.size)
        above = np.copysign(np.abs(above).clip(_LEAST_DEPTH), above)
    return mesh_of(np.pad(above, BORDER, constant_values=-1), cells.affine)


def _air_and_skin(known: Array) -> tuple[float, float]:
    """Return the background's value, and one halfway to Otsu's threshold, which cuts into dark tissue."""
    otsu = float(filters.threshold_otsu(known.astype(np.float64)))  # type: ignore[no-untyped-call]
    air = float(known[known <= otsu].mean())
    return air, (air + otsu) / 2


def _body(is_dense: Array, axial: int) -> Array:
    """Return the patient as a solid, without the table, whose shell is thin."""
    is_thick = scipy.ndimage.maximum_filter(scipy.ndimage.minimum_filter(is_dense, 3), 3)
    is_thick = is_thick if is_thick.any() else is_dense
    is_body = _islands(is_thick, is_thick, _LEAST_SKIN_SHARE)
    # Lungs and bowel are open to the air in 3-D, but an axial slice encloses them.
    in_plane = scipy.ndimage.generate_binary_structure(3, 1)
    np.moveaxis(in_plane, axial, 0)[[0, 2]] = False
    air = scipy.ndimage.label(~is_body, in_plane)[0]
    slices = np.moveaxis(air, axial, 0)
    is_open = np.zeros(air.max() + 1, bool)
    is_open[slices[:, [0, -1]]] = is_open[slices[:, :, [0, -1]]] = True
    return is_body | ~is_open[air]


def _islands(is_inside: Array, is_counted: Array, least_share: float) -> Array:
    """Keep the islands that have enough counted voxels."""
    islands, count = scipy.ndimage.label(is_inside, scipy.ndimage.generate_binary_structure(3, 2))
    sizes = np.bincount(islands[is_inside & is_counted], minlength=count + 1)
    return (sizes > least_share * sizes.max())[islands]
