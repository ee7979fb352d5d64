"""Walk through a mask in small pieces, as runs of equal voxels along its rows.

A mask has far fewer runs than voxels, so sums over runs are quick in plain NumPy, however many labels it has.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_start, is_float, whole
from napari_interp._core.threads import Progress, run_tasks
from napari_interp._core.tiles import tiles
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

MAX_LABELS = 100_000
_BLOCK_VOXELS = 2**22
"""About this many voxels are read at once."""
_MOST_SHRINKING = 512
"""Beside a finer volume, blocks are at most this many times smaller, or there would be too many."""
_PIECE_VOXELS = 2**20
"""How many voxels are worked on at once, so that their copies stay small. Fewer would keep Python busy."""
_SLABS = (1, 2**12, 2**24)
"""The proportions of a box that keeps its rows and planes whole for as long as it can."""
_SPECKLE_VALUES, _SPECKLE_RUNS, _SPECKLE_SHARE = 1000, 20_000, 0.8
"""A piece of a scan has more values and runs than this, and a larger share of runs of one voxel."""
_OPPOSITE = dict(zip("RLAPSI", "LRPAIS"))

Result = TypeVar("Result")


@dataclass(frozen=True)
class Runs:
    """The runs of a piece of a mask, other than those of 0."""

    shape: Shape
    starts: Array
    """Where each run starts in the flattened piece."""
    lengths: Array
    values: Array

    def points(self, origin: Shape, share: float) -> Array:
        """Return (n, 3) indices in the whole mask, from each run's first voxel (share 0) to its last (1)."""
        z, y, x = np.unravel_index(self.starts, self.shape)
        return np.column_stack([z, y, x + share * (self.lengths - 1)]) + origin


def runs_of(piece: Array) -> Runs:
    flat = piece.ravel()
    is_start = np.empty(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=is_start[1:])
    is_start[:: piece.shape[-1]] = True
    starts = np.flatnonzero(is_start)
    lengths, values = np.diff(starts, append=flat.size), flat[starts]
    labelled = np.flatnonzero(values)
    return Runs(piece.shape, starts[labelled], lengths[labelled], as_integers(values[labelled]))


def box_of_labels(piece: Array) -> Box | None:
    """Return the smallest box that holds a piece's labels, or None if it has none."""
    is_labelled = piece != 0
    rows = is_labelled.any(axis=2)
    if not rows.any():
        return None
    held = map(np.flatnonzero, (rows.any(axis=1), rows.any(axis=0), is_labelled.any(axis=(0, 1))))
    return tuple(slice(int(line[0]), int(line[-1]) + 1) for line in held)


def placed_in(outer: Box, inner: Box) -> Box:
    """Return a box that is counted from the start of `outer` as a box of the whole grid."""
    return tuple(slice(at + part.start, at + part.stop) for at, part in zip(box_start(outer), inner))


def as_integers(values: Array) -> Array:
    if is_float(values.dtype):
        values = values.astype(np.float64)
        is_whole = (values == np.rint(values)) & (np.abs(values) < 2**63)
        if not is_whole.all():
            raise ValueError(
                f"the mask holds {values[~is_whole][0]:g}, but labels are whole numbers; if it is an image, "
                "threshold it first"
            )
    is_unsigned_64 = values.dtype.kind == "u" and values.dtype.itemsize == 8
    return values.astype(np.uint64 if is_unsigned_64 else np.int64)


class SpeckleError(ValueError):
    """A scan was given as a mask."""


def refuse_speckle(runs: Runs) -> None:
    """Refuse a scan that is given as a mask, which would take long and give thousands of senseless rows."""
    is_speckled = len(runs.values) > _SPECKLE_RUNS and (runs.lengths == 1).mean() > _SPECKLE_SHARE
    if is_speckled and len(grouped(runs.values)[0]) > _SPECKLE_VALUES:
        raise SpeckleError(
            f"the mask looks like an image: it has over {_SPECKLE_VALUES} values, which change from voxel "
            "to voxel; check the order of the mask and the image"
        )


def grouped(values: Array) -> tuple[Array, Array]:
    """Return the distinct labels in order, and the place of each of `values` among them."""
    if len(values) and values.min() >= 0 and values.max() < 2**16:
        # Counting is several times as fast as the sort that `unique` makes.
        small = values.astype(np.intp, copy=False)
        is_present = np.bincount(small) > 0
        return np.flatnonzero(is_present).astype(values.dtype), (np.cumsum(is_present) - 1)[small]
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) > MAX_LABELS:
        raise ValueError(f"the mask has over {MAX_LABELS} labels, which is the limit; measure a part of it")
    return distinct, places


def in_memory_order(volume: Volume) -> Volume:
    """Return a view whose rows lie along its memory, as those of a flipped or Fortran array do not."""
    if is_lazy(volume.data):
        return volume
    strides = volume.data.strides[-3:]
    letters = [
        _OPPOSITE[letter] if stride < 0 else letter
        for letter, stride in zip(geometry_of(volume).orientation, strides)
    ]
    slowest_first = sorted(range(3), key=lambda axis: -abs(strides[axis]))
    return reorient(volume, "".join(letters[axis] for axis in slowest_first))


def _blocks(shape: Shape, lazy: Any, shrink: float) -> list[Box]:
    if lazy is None:
        return tiles(whole(shape), int(_BLOCK_VOXELS / shrink), _SLABS)
    from dask.array.core import normalize_chunks, slices_from_chunks

    # Blocks follow the chunks, or each chunk would be read many times.
    chunks = getattr(lazy, "chunksize", lazy.chunks)[-3:]
    sides = [min(n, np.max(chunk)) for n, chunk in zip(shape, chunks)]
    limit = math.ceil(np.clip(np.prod(sides), _BLOCK_VOXELS, 8 * _BLOCK_VOXELS) / shrink)
    return slices_from_chunks(normalize_chunks("auto", shape, limit, np.uint8, tuple(map(int, sides))))


def pieces_of(shape: Shape) -> list[Box]:
    return tiles(whole(shape), _PIECE_VOXELS, _SLABS)


def walk(
    volumes: Sequence[Volume],
    measure: Callable[[Box], Iterable[Result]],
    merge: Callable[[list[Result]], Result],
    progress: Progress | None,
    ratio: float = 1.0,
) -> Result:
    """Measure the grid of the first of `volumes`, block by block, in bounded memory and on threads.

    `measure` gives one or more results for a block. `merge` makes one result of several, in an order that
    threads do not alter. Blocks are smaller if each voxel covers `ratio` voxels of the other volume.
    """
    lazy = next((volume.data for volume in volumes if is_lazy(volume.data)), None)
    blocks = _blocks(volumes[0].shape[-3:], lazy, min(max(ratio, 1), _MOST_SHRINKING))
    results: dict[int, Result] = {}

    def measure_block(place: int, block: Box) -> None:
        results[place] = merge(list(measure(block)))

    # A lazy array has threads of its own, and may not be safe to read from ours.
    threads = 0 if lazy is None else 1
    run_tasks([partial(measure_block, *block) for block in enumerate(blocks)], progress, threads)
    return merge([results[place] for place in range(len(blocks))])


def read_box(volume: Volume, item: Shape, box: Box) -> Array:
    """Return a box of the volume that has the indices `item` on the leading axes."""
    return np.asarray(volume.data[(*item, *box)])


def walk_mask(
    mask: Volume,
    item: Shape,
    measure: Callable[[Shape, Array], Result],
    merge: Callable[[list[Result]], Result],
    progress: Progress | None,
) -> Result:
    """Walk through one volume of a mask. `measure` is given the index where a piece starts, and the piece."""

    def in_block(box: Box) -> Iterator[Result]:
        block = read_box(mask, item, box)
        for piece in pieces_of(block.shape):
            origin = tuple(np.add(box_start(box), box_start(piece)))
            yield measure(origin, np.ascontiguousarray(block[piece]))

    return walk([mask], in_block, merge, progress)
