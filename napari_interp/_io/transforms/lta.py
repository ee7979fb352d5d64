"""FreeSurfer's linear transform, .lta. It runs from its source, the moving image, to the fixed one."""

import re
from pathlib import Path

import numpy as np

from napari_interp._align.inverse import inverse_of
from napari_interp._core.arrays import Array
from napari_interp._io.transforms.itk_files import CUT_SHORT
from napari_interp._spatial.geometry import checked_affine, checked_matrix, matrix_from
from napari_interp._spatial.transforms import Affine, Transform

_VOXEL_TO_VOXEL, _RAS_TO_RAS = 0, 1
_LONGEST_BYTES = 2**20
_TO_RAS = "convert it with lta_convert --inlta IN --outlta OUT"


def _numbers(text: str, key: str, count: int) -> Array:
    """Return the numbers of the line `key = ...`."""
    line = re.search(rf"^[ \t]*{key}[ \t]*=([^#\n]*)", text, re.MULTILINE)
    if line is None or len(line[1].split()) != count:
        raise ValueError(
            f"its '{key}' is missing or damaged, so it is no FreeSurfer transform or {CUT_SHORT}"
        )
    return np.array(line[1].split(), np.float64)


def _voxel_to_ras(info: str) -> Array:
    """Return a volume's affine. FreeSurfer places it by the position of the voxel at half of its size."""
    if _numbers(info, "valid", 1) != 1:
        raise ValueError(
            "it maps voxels to voxels, but does not say where they lie; make it again from both images"
        )
    size, spacing, centre = (_numbers(info, key, 3) for key in ("volume", "voxelsize", "cras"))
    axes = np.column_stack([_numbers(info, f"{axis}ras", 3) for axis in "xyz"]) * spacing
    return checked_affine(matrix_from(axes, centre - axes @ size / 2))


def read(path: Path) -> Transform:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_LONGEST_BYTES)
    (kind,), (count,) = _numbers(text, "type", 1), _numbers(text, "nxforms", 1)
    if count != 1:
        raise ValueError(f"it lists {count:g} separate transforms; save the one you need")
    if kind not in (_VOXEL_TO_VOXEL, _RAS_TO_RAS):
        raise ValueError(f"its type is {kind:g}, and only 0 (voxels) and 1 (RAS) are read; {_TO_RAS}")
    # The matrix is whole only if something follows its last number.
    rows = re.search(r"^[ \t]*1 +4 +4\s+((?:\S+\s+){16})", text, re.MULTILINE)
    if rows is None:
        raise ValueError(CUT_SHORT)
    push = checked_matrix("the matrix", np.array(rows[1].split(), np.float64).reshape(4, 4))
    if kind == _VOXEL_TO_VOXEL:
        source, _, destination = text.partition("src volume info")[2].partition("dst volume info")
        push = _voxel_to_ras(destination) @ push @ np.linalg.inv(_voxel_to_ras(source))
    return inverse_of(Affine(push), None)
