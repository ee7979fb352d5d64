"""Tell a mask from an image, and give a mask an integer type."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._io.contents import AskedKind, no_progress
from napari_interp._io.formats.planes import integer_dtype, slabs, stacked
from napari_interp._kernels.arrays import Array, is_float
from napari_interp._spatial.volume import Kind, Volume, described, is_lazy


def _samples(data: Any) -> Iterator[Array]:
    """Yield planes spread through the first volume. Of a lazy array, only a box at its centre is read."""
    first = (0,) * (len(data.shape) - 3)
    if is_lazy(data):
        box = (slice(max(0, n // 2 - half), n // 2 + half) for n, half in zip(data.shape[-3:], (4, 128, 128)))
        yield from np.asarray(data[(*first, *box)])
        return
    depth, height, width = data.shape[-3:]
    rows = slice(None, None, 1 + height * width // 2**18)
    for z in np.unique(np.linspace(0, depth - 1, 24).round().astype(int)):
        yield np.asarray(data[(*first, z, rows)])


def guess_kind(data: Any) -> Kind:
    """Take whole numbers from 0 up for labels if they lie in patches, where neighbours are equal."""
    values: set[float] = set()
    equal_pairs = all_pairs = 0
    for sample in _samples(data):
        plane = sample.astype(np.float64)
        if not np.isfinite(plane).all() or plane.min() < 0 or (plane != np.rint(plane)).any():
            return "image"
        values.update(np.unique(plane).tolist())
        if len(values) > 4096:
            return "image"
        counted = plane > 0
        if len(values) > 128:  # This may be a windowed image, which is flat where it saturates.
            counted &= plane < plane.max()
        pairs = counted[:, 1:] & counted[:, :-1]
        all_pairs += int(pairs.sum())
        equal_pairs += int((pairs & (plane[:, 1:] == plane[:, :-1])).sum())
    if not all_pairs:
        is_blank_float = is_float(data.dtype) and values == {0}
        return "image" if is_lazy(data) or is_blank_float else "labels"
    return "labels" if equal_pairs / all_pairs > (0.8 if len(values) > 128 else 0.6) else "image"


def _as_integers(plane: Array) -> Array:
    whole = np.rint(plane)
    # A mask stored through a rescale slope is a little off its whole numbers.
    is_whole = np.abs(plane - whole) < 0.01
    if not is_whole.all():
        raise ValueError(
            f"it holds {plane[~is_whole][0]:g}, and labels are whole numbers; open it as an image"
        )
    if (dtype := integer_dtype(int(whole.min()), int(whole.max()), ("u1", "i2", "i4", "i8"))) is None:
        raise ValueError(f"it holds {np.abs(whole).max():g}, too large for a label; open it as an image")
    return whole.astype(dtype)


def _integer_labels(data: Any) -> Any:
    """Give a mask that was saved as floats the narrowest integer type. Lazy arrays are left unread."""
    if is_lazy(data) or not is_float(data.dtype):
        return data
    planes = (plane for slab in slabs(data, np.dtype(np.float64), no_progress) for plane in slab)
    return stacked(map(_as_integers, planes), data.shape, no_progress)


def as_kind(image: Volume, asked: AskedKind | None, stated: Kind | None) -> Volume:
    """Give a volume the kind that was asked for, else the one that its file states. None permits a guess."""
    if asked == "image":
        return described(image, labels=())
    if image.description.labels:
        stated = "labels"
    if asked != "labels" and (stated or ("image" if asked else guess_kind(image.data))) == "image":
        return image
    try:
        return replace(image, data=_integer_labels(image.data), kind="labels")
    except (ValueError, MemoryError):
        if asked == "labels":
            raise
        return described(image, labels=())
