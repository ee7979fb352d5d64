"""Seeded arrays, memory layouts and affines that the engine's tests share."""

import ml_dtypes
import numpy as np
from scipy.spatial.transform import Rotation

BACKENDS = ["numpy", "compiled"]
HALVES = [np.float16, ml_dtypes.bfloat16]
INTEGERS = [bool, np.uint8, np.int16, np.int64]
PADDINGS = ["zeros", "border", "reflection"]
CONV_PADDINGS = ["zeros", "reflect", "replicate", "circular"]


def noise(*shape, dtype=np.float32, seed=0):
    values = np.random.default_rng([seed, *shape]).normal(size=shape)
    if np.dtype(dtype).kind == "b":
        return values > 0
    if np.dtype(dtype).kind in "iu":
        values = np.abs(values * 30) if np.dtype(dtype).kind == "u" else values * 30
    return values.astype(dtype)


def spoilt(array):
    """A copy with one NaN and both infinities, two of them at corners."""
    found = array.copy()
    found.flat[[0, array.size // 2 + 3, -1]] = np.inf, np.nan, -np.inf
    return found


def row(values, dtype=np.float64):
    return np.array(values, dtype).reshape(1, 1, 1, 1, -1)


def _unaligned(array):
    found = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    found[...] = array
    return found


def _record_field(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("flag", np.uint8)])
    records["value"] = array
    return records["value"]


_LAYOUTS = {
    "contiguous": np.copy,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "fortran": np.asfortranarray,
    "flipped": lambda array: np.flip(np.flip(array).copy()),
    "flipped rows": lambda array: array[..., ::-1, :].copy()[..., ::-1, :],
    "gaps": lambda array: np.repeat(np.repeat(array, 2, -1), 3, -3)[..., ::3, :, ::2],
    "unaligned": _unaligned,
    "record field": _record_field,
}
LAYOUTS = list(_LAYOUTS)


def laid_out(array, layout):
    """The same values elsewhere in memory, read-only so that a write to them fails."""
    found = _LAYOUTS[layout](array).view()
    found.flags.writeable = False
    return found


def tilted(seed=0, shear=0.0):
    """An oblique, anisotropic affine, flipped for odd seeds."""
    rng = np.random.default_rng(seed)
    lean = np.eye(3) + shear * np.eye(3, k=1)
    affine = np.eye(4)
    spacing = rng.uniform(0.7, 2, 3) * (1, (-1) ** seed, 1)
    affine[:3, :3] = Rotation.from_rotvec(rng.uniform(-2, 2, 3)).as_matrix() @ lean * spacing
    affine[:3, 3] = rng.uniform(-40, 40, 3)
    return affine


def close(actual, expected, tolerance=1e-5):
    """Of one shape, with NaN and infinities in the same places."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(expected, float), tolerance, tolerance)


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
