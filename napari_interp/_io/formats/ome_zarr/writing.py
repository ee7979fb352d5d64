"""Write a volume as OME-Zarr 0.5, with a pyramid of coarser levels."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr
from yaozarrs import v05
from zarr.codecs import BloscCodec

from napari_interp._core.arrays import Array, DType, Shape, store, working_dtype
from napari_interp._core.threads import Progress
from napari_interp._io.contents import Notes
from napari_interp._io.formats.leading import in_file_order, ome_slots
from napari_interp._io.formats.ome_zarr.chunks import store_array, store_chunks
from napari_interp._io.formats.ome_zarr.image_label import image_label_of
from napari_interp._io.formats.ome_zarr.placing import translation_of
from napari_interp._io.formats.ome_zarr.replacing import replacing_store
from napari_interp._io.formats.planes import stored_dtype
from napari_interp._io.formats.record import KEY, ome_record, private_geometry_note
from napari_interp._kernels.lazy.forking import prepare_for_forks
from napari_interp._spatial.description import Axis, Description
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy, is_mask

_CHUNK_SIDE = 128
_COARSEST_SIDE = 256


@dataclass(frozen=True)
class _Level:
    """One resolution of a multiscale image."""

    shape: Shape
    strides: Shape
    """For each spatial axis, 2 if it is half as long as in the level before, and otherwise 1."""
    factors: Shape
    """For each spatial axis, how many voxels of the full volume make one of this level."""


def _pyramid(shape: Shape, spacing: Sequence[float]) -> Iterator[_Level]:
    """Yield the levels from the full volume down. A coarse axis waits until the others have caught up."""
    sides, strides, factors = np.array(shape[-3:]), np.ones(3, int), np.ones(3, int)
    while True:
        yield _Level((*shape[:-3], *sides.tolist()), tuple(strides.tolist()), tuple(factors.tolist()))
        if sides.max() <= _COARSEST_SIDE:
            return
        steps_mm = factors * spacing
        finest_mm = steps_mm[sides > _COARSEST_SIDE].min()
        strides = np.where((sides > 1) & (steps_mm < 1.5 * finest_mm), 2, 1)
        sides, factors = np.ceil(sides / strides).astype(int), factors * strides


def _halved_block(block: Array, *, strides: Shape, labels: bool) -> Array:
    if labels:
        return block[..., :: strides[0], :: strides[1], :: strides[2]]
    mean = block
    halved_axes = [axis for axis in (-3, -2, -1) if strides[axis] == 2]
    for axis in halved_axes:
        rows = np.moveaxis(mean, axis, 0)
        pairs = rows[::2].astype(working_dtype(block.dtype))
        with np.errstate(invalid="ignore", over="ignore"):
            pairs[: len(rows) // 2] += rows[1::2]
        pairs[: len(rows) // 2] /= 2
        mean = np.moveaxis(pairs, 0, axis)
    out = np.empty(mean.shape, block.dtype)
    store(mean, out)
    return out


def _halved(finer: Any, level: _Level, chunks: Shape, *, labels: bool) -> Any:
    """Return `level` as a dask array in `chunks`. It holds means of pairs, or every second label."""
    finer_chunks = (*chunks[:-3], *(side * stride for side, stride in zip(chunks[-3:], level.strides)))
    return da.from_array(finer, finer_chunks, name=False, inline_array=True).map_blocks(
        partial(_halved_block, strides=level.strides, labels=labels),
        chunks=da.core.normalize_chunks(chunks, level.shape),
        meta=np.empty((0,) * len(chunks), finer.dtype),
    )


def _axis_entry(axis: Axis) -> dict[str, str]:
    entry = {"name": axis.kind[0], "type": axis.kind}
    return entry | {"unit": "second"} if axis.step else entry


def _ome_metadata(volume: Volume, standard: Description, pyramid: list[_Level]) -> dict[str, Any]:
    geometry, steps = geometry_of(volume), [axis.step or 1.0 for axis in standard.axes]
    datasets = []
    for index, level in enumerate(pyramid):
        scale = geometry.spacing * level.factors
        # A mean lies between the voxels that it was taken from; a label stays on the first of them.
        offset = translation_of(geometry) + (0.0 if is_mask(volume) else (scale - geometry.spacing) / 2)
        transformations = [
            {"type": "scale", "scale": steps + scale.tolist()},
            {"type": "translation", "translation": [0.0] * len(steps) + offset.tolist()},
        ]
        datasets.append({"path": str(index), "coordinateTransformations": transformations})
    axes = [*map(_axis_entry, standard.axes)]
    axes += [{"name": name, "type": "space", "unit": "millimeter"} for name in "zyx"]
    multiscale = {"axes": axes, "datasets": datasets}
    image = v05.Image.model_validate({"version": "0.5", "multiscales": [multiscale]})
    mark = {"image-label": image_label_of(standard.labels)} if is_mask(volume) else {}
    return image.model_dump(mode="json", exclude_none=True) | mark


def _chunk_side(task_side: int, length: int) -> int:
    """Return a side near `_CHUNK_SIDE` that lets each task write whole chunks."""
    if task_side >= length:
        return min(length, _CHUNK_SIDE)
    return next((n for n in range(_CHUNK_SIDE, 31, -1) if task_side % n == 0), task_side)


def _in_regular_chunks(data: Any) -> Any:
    """Return any lazy array as a dask array whose chunks are all alike, apart from the last ones."""
    if isinstance(data, da.Array):
        return data.rechunk(data.chunksize)
    leading = len(data.shape) - 3
    wanted = (*(1,) * leading, *("auto",) * 3)
    chunks = da.core.normalize_chunks(wanted, data.shape, 2**25, data.dtype, previous_chunks=data.chunks)
    return da.from_array(data, tuple(map(max, chunks)), name=False, inline_array=True)


def _uninterrupted(call: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Let Ctrl-C wait for a call: zarr works on its own thread, which would recreate a removed store."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # The pool would not wait for a thread whose start was interrupted.
        return pool.submit(call, *args, **options).result()


def _new_array(group: Any, index: int, level: _Level, dtype: DType, task_shape: Shape, names: str) -> Any:
    leading = len(level.shape) - 3
    return _uninterrupted(
        group.create_array,
        str(index),
        shape=level.shape,
        dtype=dtype,
        chunks=(*(1,) * leading, *map(_chunk_side, task_shape[-3:], level.shape[-3:])),
        # lz4 is twice as fast as zstd, and its files are a fifth larger.
        compressors=BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"),
        dimension_names=tuple(names),
    )


def _level_progress(progress: Progress, pyramid: list[_Level], index: int) -> Progress:
    """Return a callback that reports progress within one level as progress through all of them."""
    sizes = [math.prod(level.shape) for level in pyramid]
    return lambda done: progress((sum(sizes[:index]) + done * sizes[index]) / sum(sizes))


def _store_levels(volume: Volume, folder: Path, names: str, dtype: DType, progress: Progress) -> list[_Level]:
    prepare_for_forks()  # The coarser levels are made by dask, even of a volume in memory.
    pyramid = list(_pyramid(volume.shape, volume.spacing))
    group = _uninterrupted(zarr.create_group, folder, zarr_format=3)
    if is_lazy(volume.data):
        source = _in_regular_chunks(volume.data)
        finer = _new_array(group, 0, pyramid[0], dtype, source.chunksize, names)
        store_chunks(source, finer, folder, _level_progress(progress, pyramid, 0))
    else:
        finer = _new_array(group, 0, pyramid[0], dtype, volume.shape, names)
        store_array(volume.data, finer, _level_progress(progress, pyramid, 0))
    # Each level is made from the one before it on disk, so the input is computed once.
    for index, level in enumerate(pyramid[1:], 1):
        target = _new_array(group, index, level, dtype, level.shape, names)
        source = _halved(finer, level, target.chunks, labels=is_mask(volume))
        store_chunks(source, target, folder, _level_progress(progress, pyramid, index))
        finer = target
    return pyramid


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = stored_dtype(volume.data.dtype, also_held=("bool", "float16"))
    slots, in_slots = ome_slots(volume.description.axes)
    order = [slot for slot in slots if slot is not None]
    axes = [axis for axis, slot in zip(in_slots, slots) if slot is not None]
    labels = volume.description.labels
    # The standard has one table for all channels, so labels that overlap go into our record.
    overlap = any(label.layer is not None for label in labels)
    standard = Description(axes=tuple(axes), labels=() if overlap else labels)
    names = "".join(axis.kind[0] for axis in axes) + "zyx"
    with replacing_store(path) as folder:
        stored = replace(volume, data=in_file_order(volume.data, order))
        pyramid = _store_levels(stored, folder, names, dtype, progress)
        record = ome_record(volume, standard, order)
        # The metadata comes last, so that no reader takes what a killed process leaves for an image.
        group = _uninterrupted(zarr.open_group, folder, mode="r+")
        _uninterrupted(group.attrs.update, {"ome": _ome_metadata(volume, standard, pyramid), KEY: record})
    return (*notes, *private_geometry_note(volume, "OME-Zarr", holds_origin=True))
