"""The coarser levels of a multiscale image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from napari_interp._kernels.arrays import Array, Shape, store, working_dtype

COARSEST_SIDE = 256


@dataclass(frozen=True)
class Level:
    shape: Shape
    halved: tuple[bool, ...]
    """Which spatial axes are half as long as in the level before."""
    factors: Shape
    """Voxels of the full volume per voxel of this level."""


def levels(shape: Shape, spacing: Sequence[float]) -> Iterator[Level]:
    """From the full volume down. A coarse axis waits until the others have caught up with it."""
    level = Level(shape, (False,) * 3, (1,) * 3)
    yield level
    while max(sides := level.shape[-3:]) > COARSEST_SIDE:
        steps = [
            step * factor if side > 1 else math.inf
            for step, factor, side in zip(spacing, level.factors, sides)
        ]
        finest = min(step for step, side in zip(steps, sides) if side > COARSEST_SIDE)
        halved = tuple(step < 1.5 * finest for step in steps)
        level = Level(
            (*shape[:-3], *(-(-side // (1 + half)) for side, half in zip(sides, halved))),
            halved,
            tuple(factor * (1 + half) for factor, half in zip(level.factors, halved)),
        )
        yield level


def _halved_block(block: Array, *, halved: tuple[bool, ...], labels: bool) -> Array:
    if labels:
        return block[..., :: 1 + halved[0], :: 1 + halved[1], :: 1 + halved[2]]
    mean = block
    for axis in np.flatnonzero(halved) - 3:
        rows = np.moveaxis(mean, axis, 0)
        pairs = rows[::2].astype(working_dtype(block.dtype))
        with np.errstate(invalid="ignore", over="ignore"):
            pairs[: len(rows) // 2] += rows[1::2]
        pairs[: len(rows) // 2] /= 2
        mean = np.moveaxis(pairs, 0, axis)
    out = np.empty(mean.shape, block.dtype)
    store(mean, out)
    return out


def halve(finer: Any, level: Level, chunks: Shape, *, labels: bool) -> Any:
    """`level` as a dask array in `chunks`: means of pairs, or for labels every second voxel."""
    halved = (*(False,) * (len(chunks) - 3), *level.halved)
    source = da.from_array(
        finer, tuple(n * (1 + half) for n, half in zip(chunks, halved)), name=False, inline_array=True
    )
    return source.map_blocks(
        partial(_halved_block, halved=level.halved, labels=labels),
        chunks=da.core.normalize_chunks(chunks, level.shape),
        meta=np.empty((0,) * len(chunks), finer.dtype),
    )
