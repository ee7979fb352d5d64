"""A bare 4x4 matrix in text. Several tools write one, and nothing in the file says which did."""

import re
from pathlib import Path

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._io.contents import between_lps_and_ras
from napari_interp._io.transforms import fsl
from napari_interp._spatial.geometry import checked_matrix
from napari_interp._spatial.transforms import Affine, Transform

_LONGEST_TEXT = 2**16
_CHOICES = '"ras" (greedy, c3d, NiftyReg), "fsl" (FLIRT, with both of its images) or "itk" (LPS mm)'


def _words(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return re.sub("#.*", "", file.read(_LONGEST_TEXT)).split()


def is_bare_matrix(path: Path) -> bool:
    """Say whether a file holds only numbers, however they are parted, and comments."""
    words = _words(path)
    return bool(words) and all(re.fullmatch(r"[-+.,;\dEpxa-f]+", word) for word in words)


def _number(word: str) -> float:
    """Parse a decimal number, or one of the hexadecimal floats that FLIRT can write."""
    try:
        return float.fromhex(word) if "x" in word else float(word)
    except ValueError:
        raise ValueError(
            f"{word[:40]!r} is no number; separate the numbers by spaces, and use a decimal point"
        ) from None


def _matrix(path: Path) -> Array:
    numbers = [_number(word) for word in _words(path)]
    if len(numbers) != 16:
        raise ValueError(f"it holds {len(numbers)} numbers, and a matrix has 4 rows of 4")
    return checked_matrix("the matrix", np.reshape(numbers, (4, 4)))


def read(path: Path, convention: str | None, images: fsl.Images | None) -> Transform:
    """Read a matrix in the given convention. `images` are given only if it is FLIRT's."""
    matrix = _matrix(path)
    if images or convention in fsl.CONVENTIONS:
        return fsl.from_matrix(matrix, images)
    if convention == "ras":
        return Affine(matrix)
    if convention == "itk":
        return Affine(between_lps_and_ras(matrix))
    if convention is None:
        cause = "which tools mean differently; give the convention:"
    else:
        cause = f"which the convention {convention!r} does not fit; give"
    raise ValueError(f"it is a bare matrix, {cause} {_CHOICES}")
