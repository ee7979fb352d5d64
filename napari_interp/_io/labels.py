"""Decide whether a file is read as an image or as a mask, and give a mask an integer type."""

from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array, is_float
from napari_interp._io.contents import AskedKind, Contents, no_progress
from napari_interp._io.formats.planes import integer_dtype, slabs, stacked
from napari_interp._spatial.masks import guess_kind, labels_in
from napari_interp._spatial.volume import is_lazy

_NEARLY_WHOLE = 0.01
"""A mask that has passed through float arithmetic may be this far from its whole numbers."""
_FLOAT32_ERROR = 1e-5
_LAZY_SAMPLE_SIDE = 256
_MANY_VALUES = 100


class _NotLabelsError(ValueError):
    """The voxels cannot be labels. The message is a value that they hold, and what is wrong with it."""


def _whole(values: Array, tolerance: float, dtypes: tuple[str, ...] = ("u1", "i2", "i4", "i8")) -> Array:
    """Return the nearest whole numbers, in the first of `dtypes` that holds them."""
    whole = np.rint(values)
    is_whole = np.abs(values - whole) <= tolerance
    if not is_whole.all():
        raise _NotLabelsError(f"{values[~is_whole][0]:g}, and labels are whole numbers")
    dtype = integer_dtype(int(whole.min(initial=0)), int(whole.max(initial=0)), dtypes)
    if dtype is None:
        raise _NotLabelsError(f"{np.abs(whole).max():g}, too large for a label")
    return whole.astype(dtype)


def _tolerance(value_step: float) -> float:
    """Return how far a label may lie from its whole number.

    A writer that scales picks the stored value nearest to each label, which is at most half a step away.
    With a step of 1 or more, neighbouring labels may have been merged, so that is no excuse.
    """
    return _NEARLY_WHOLE + (value_step / 2 if value_step < 1 else 0)


def _lazy_labels(contents: Contents, tolerance: float) -> Contents:
    """Make a lazy mask whole. A box at its centre is checked now, and each chunk when it is read."""
    import dask.array as da

    def whole_chunk(chunk: Array) -> Array:
        try:
            return _whole(chunk, tolerance, ("i4",))
        except _NotLabelsError as error:
            raise ValueError(f"the mask holds {error}; open it as an image") from None

    data, half = da.asarray(contents.data, chunks=contents.data.chunks), _LAZY_SAMPLE_SIDE // 2
    centre = (slice(max(0, length // 2 - half), length // 2 + half) for length in data.shape[-3:])
    _whole(np.asarray(data[(*(0,) * (data.ndim - 3), *centre)]), tolerance, ("i4",))
    # The coarser levels of floats may hold means, which are no labels.
    whole = data.map_blocks(whole_chunk, meta=np.empty((0,) * data.ndim, np.int32))
    return replace(contents, data=whole, levels=())


def _as_labels(contents: Contents) -> Contents:
    """Give a mask that was saved as floats, or through a scale, the narrowest integer type."""
    contents, tolerance = replace(contents, kind="labels"), _tolerance(contents.value_step)
    if not is_float(contents.data.dtype):
        return contents
    if is_lazy(contents.data):
        return _lazy_labels(contents, tolerance)
    errors = []

    def whole_plane(plane: Array) -> Array:
        whole = _whole(plane, tolerance)
        errors.append(np.abs(plane - whole).max())
        return whole

    planes = (plane for slab in slabs(contents.data, np.dtype(np.float64), no_progress) for plane in slab)
    labels = replace(contents, data=stacked(map(whole_plane, planes), contents.data.shape, no_progress))
    note = f"its labels are stored up to {max(errors):.2g} away from whole numbers, and are rounded to them"
    return labels.noting(note) if max(errors) > _FLOAT32_ERROR else labels


def _as_guessed(contents: Contents) -> Contents:
    """Guess the kind from the voxels. Labels that were saved through a scale must be made whole first."""
    if not contents.value_step and guess_kind(contents.data) == "image":
        return contents.as_image()
    try:
        labels = _as_labels(contents)
    except (_NotLabelsError, MemoryError):
        return contents.as_image()
    return contents.as_image() if contents.value_step and guess_kind(labels.data) == "image" else labels


def with_kind(contents: Contents, asked: AskedKind | None) -> Contents:
    """Give the contents the kind that was asked for, else the one that the file states, else a guess.

    The kind is guessed only if `asked` is None.
    """
    stated = "labels" if contents.description.labels else contents.kind
    if asked is None and stated is None:
        return _as_guessed(contents)
    wanted = stated if asked in ("auto", None) else asked
    if wanted != "labels" and not contents.is_only_labels:
        return contents.as_image()
    try:
        labels = _as_labels(contents)
    except _NotLabelsError as error:
        if asked == "labels":
            raise ValueError(f"it holds {error}; open it as an image") from None
        note = f"it is marked as a mask but holds {error}, so it is read as an image"
        return contents.as_image().noting(note)
    if stated != "labels" and _looks_like_image(labels.data):
        return labels.noting("it is read as a mask, but looks like an image; are the files swapped?")
    return labels


def _looks_like_image(data: Array) -> bool:
    """Say whether a supposed mask is more likely a scan. A lazy one is not read to find out."""
    # A few scattered labels may be a true mask.
    return not is_lazy(data) and guess_kind(data) == "image" and len(labels_in(data)) > _MANY_VALUES
