"""Tell a mask from an image, and give a mask an integer type."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from napari_interp._io.contents import no_progress
from napari_interp._io.planes import integer_dtype, slabs, stacked
from napari_interp._kernels.arrays import Array, is_float
from napari_interp._spatial.volume import Kind, Volume, is_lazy


def _samples(data: Any) -> Iterator[Array]:
    """Planes spread through the first volume; of a lazy array, only one box at its centre."""
    first = (0,) * (len(data.shape) - 3)
    if is_lazy(data):
        box = (slice(max(0, n // 2 - half), n // 2 + half) for n, half in zip(data.shape[-3:], (4, 128, 128)))
        yield from np.asarray(data[(*first, *box)])
        return
    depth, height, width = data.shape[-3:]
    rows = slice(None, None, 1 + height * width // 2**18)
    for z in np.unique(np.linspace(0, depth - 1, 24).round().astype(int)):
        yield np.asarray(data[(*first, z, rows)])


def _guess_kind(data: Any) -> Kind:
    """Labels are whole numbers from 0 up, in patches: inside one, a voxel equals its neighbour."""
    values: set[float] = set()
    same = inside = 0
    for sample in _samples(data):
        plane = sample.astype(np.float64)
        if not np.isfinite(plane).all() or plane.min() < 0 or (plane != np.rint(plane)).any():
            return "image"
        values.update(np.unique(plane).tolist())
        if len(values) > 4096:
            return "image"
        # The ends of the range do not count where there are many values: a windowed image saturates.
        counted = (plane > 0) & (plane < plane.max() if len(values) > 128 else True)
        pairs = counted[:, 1:] & counted[:, :-1]
        inside += int(pairs.sum())
        same += int((pairs & (plane[:, 1:] == plane[:, :-1])).sum())
    if not inside:
        return "image" if is_lazy(data) or (is_float(data.dtype) and not values - {0}) else "labels"
    return "labels" if same / inside > (0.8 if len(values) > 128 else 0.6) else "image"


def _as_integers(plane: Array) -> Array:
    whole = np.rint(plane)
    # A mask stored through a rescale slope is a little off its whole numbers.
    if (off := ~(np.abs(plane - whole) < 0.01)).any():
        raise ValueError(f"it holds {plane[off][0]:g}, and labels are whole numbers; open it as an image")
    if (dtype := integer_dtype(int(whole.min()), int(whole.max()), ("u1", "i2", "i4", "i8"))) is None:
        raise ValueError(f"it holds {np.abs(whole).max():g}, too large for a label; open it as an image")
    return whole.astype(dtype)


def _integer_labels(data: Any) -> Any:
    """A mask that was saved as floats, in the narrowest integer type. Lazy arrays are left unread."""
    if is_lazy(data) or not is_float(data.dtype):
        return data
    planes = (plane for slab in slabs(data, np.dtype(np.float64), no_progress) for plane in slab)
    return stacked(map(_as_integers, planes), data.shape, no_progress)


def as_kind(image: Volume, asked: Kind | None, stated: Kind | None) -> Volume:
    """What the caller asked for, else what the file states, else a guess."""
    if (asked or stated or _guess_kind(image.data)) == "image":
        return image
    try:
        return Volume(_integer_labels(image.data), image.affine, "labels")
    except (ValueError, MemoryError):
        if asked:
            raise
        return image
