"""OME-Zarr: versions 0.4 and 0.5 are read, and 0.5 is written. yaozarrs validates the metadata."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from napari_interp._io.atomic import is_zarr_store, replacing
from napari_interp._io.contents import Contents, Notes, ReadOptions, unframed
from napari_interp._io.formats.chunk_store import store_array, store_chunks
from napari_interp._io.formats.planes import stored_dtype
from napari_interp._io.formats.record import (
    KEY,
    geometry_record,
    private_geometry_note,
    with_description,
    with_geometry,
)
from napari_interp._io.units import mm_per
from napari_interp._kernels.arrays import Array, DType, Shape, store, working_dtype
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.volume import Kind, Volume, geometry_of, is_lazy

try:
    import zarr
    from pydantic import ValidationError
    from yaozarrs import v04, v05
    from zarr.codecs import BloscCodec
except ImportError as missing:
    raise ImportError("OME-Zarr needs zarr; install napari-interp with the extra [zarr]") from missing

_CHUNK_SIDE = 128
_COARSEST_SIDE = 256


def _image_group(group: Any) -> tuple[Any, dict[str, Any]]:
    """Return the group that holds the image, and its OME attributes. bioformats2raw puts it in "0"."""
    attributes = dict(group.attrs.get("ome", group.attrs))
    if "multiscales" in attributes:
        return group, attributes
    if "bioformats2raw.layout" in attributes and "0" in group:
        return _image_group(group["0"])
    raise ValueError(
        "it has no multiscales metadata: it is unfinished, or the image is in one of its subfolders"
    )


def _multiscale(attributes: dict[str, Any]) -> Any:
    """Return the validated metadata of the first image."""
    first = attributes["multiscales"][0]
    version = str(attributes.get("version") or first.get("version") or "0.4")
    if version not in ("0.4", "0.5"):
        raise ValueError(f"it is OME-Zarr {version}; convert it to 0.4 or 0.5")
    try:
        return (v04 if version == "0.4" else v05).Multiscale.model_validate(first)
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise ValueError(f"its metadata is not valid OME-Zarr {version}: {cause}") from error


def _scale_and_offset(multiscale: Any) -> tuple[Array, Array]:
    """Compose the finest level's own transformations with those that all levels share."""
    scale, offset = np.ones(3), np.zeros(3)
    shared = multiscale.coordinateTransformations or ()
    for step in (*multiscale.datasets[0].coordinateTransformations, *shared):
        if step.type == "scale":
            scale, offset = scale * step.scale[-3:], offset * step.scale[-3:]
        else:
            offset = offset + step.translation[-3:]
    return scale, offset


def _placed(data: Any, multiscale: Any) -> Contents:
    axes = multiscale.axes[-3:]
    if [axis.type for axis in axes] != ["space"] * 3:
        names = ", ".join(axis.name for axis in multiscale.axes)
        raise ValueError(f"its axes are {names}, and a volume needs three spatial ones")
    units = [mm_per(axis.unit) for axis in axes]
    scale, offset = (values * [unit or 1.0 for unit in units] for values in _scale_and_offset(multiscale))
    unknown = tuple(axis for axis, unit in enumerate(units) if unit is None)
    return replace(unframed(data, scale.tolist(), offset), assumed_axes=unknown)


def read(path: Path, options: ReadOptions) -> Contents:
    if not is_zarr_store(path):
        raise ValueError("it is not a zarr store: it has no zarr.json, .zgroup or .zarray")
    node = zarr.open(store=path.absolute(), mode="r")
    if isinstance(node, zarr.Array):
        return unframed(node, (None, None, None))
    group, attributes = _image_group(node)
    multiscale = _multiscale(attributes)
    if absent := [dataset.path for dataset in multiscale.datasets if dataset.path not in group]:
        raise ValueError(f"its level {absent[0]} is missing; copy the whole folder again")
    data, *coarser = (group[dataset.path] for dataset in multiscale.datasets)
    kind: Kind | None = "labels" if "image-label" in attributes else None
    contents = replace(_placed(data, multiscale), levels=tuple(coarser), kind=kind)
    return with_geometry(with_description(contents, group.attrs.get(KEY)), group.attrs.get(KEY))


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


def _metadata(volume: Volume, pyramid: list[_Level]) -> dict[str, Any]:
    geometry, leading = geometry_of(volume), len(volume.shape) - 3
    origin = geometry.affine[:3, 3] @ geometry.directions
    datasets = []
    for index, level in enumerate(pyramid):
        scale = geometry.spacing * level.factors
        # A mean lies between the voxels that it was taken from; a label stays on the first of them.
        offset = origin + ((scale - geometry.spacing) / 2 if volume.kind == "image" else 0.0)
        steps = [
            {"type": "scale", "scale": [1.0] * leading + scale.tolist()},
            {"type": "translation", "translation": [0.0] * leading + offset.tolist()},
        ]
        datasets.append({"path": str(index), "coordinateTransformations": steps})
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}][:leading]
    axes += [{"name": name, "type": "space", "unit": "millimeter"} for name in "zyx"]
    multiscale = {"axes": axes, "datasets": datasets}
    image = v05.Image.model_validate({"version": "0.5", "multiscales": [multiscale]})
    return {
        "ome": image.model_dump(mode="json", exclude_none=True),
        KEY: {"version": 1, **geometry_record(volume)},
    }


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


def _new_array(group: Any, index: int, level: _Level, dtype: DType, task_shape: Shape) -> Any:
    leading = len(level.shape) - 3
    return _uninterrupted(
        group.create_array,
        str(index),
        shape=level.shape,
        dtype=dtype,
        chunks=(*(1,) * leading, *map(_chunk_side, task_shape[-3:], level.shape[-3:])),
        # lz4 is twice as fast as zstd, and its files are a fifth larger.
        compressors=BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"),
        dimension_names=(*"tc"[:leading], *"zyx"),
    )


def _level_progress(progress: Progress, pyramid: list[_Level], index: int) -> Progress:
    """Return a callback that reports progress within one level as progress through all of them."""
    sizes = [math.prod(level.shape) for level in pyramid]
    return lambda done: progress((sum(sizes[:index]) + done * sizes[index]) / sum(sizes))


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = stored_dtype(volume.data.dtype, also_held=("bool", "float16"))
    pyramid = list(_pyramid(volume.shape, volume.spacing))
    with replacing(path) as folder:
        group = _uninterrupted(zarr.create_group, folder.absolute(), zarr_format=3)
        if is_lazy(volume.data):
            source = _in_regular_chunks(volume.data)
            finer = _new_array(group, 0, pyramid[0], dtype, source.chunksize)
            store_chunks(source, finer, folder, _level_progress(progress, pyramid, 0))
        else:
            finer = _new_array(group, 0, pyramid[0], dtype, volume.shape)
            store_array(volume.data, finer, _level_progress(progress, pyramid, 0))
        # Each level is made from the one before it on disk, so the input is computed once.
        for index, level in enumerate(pyramid[1:], 1):
            target = _new_array(group, index, level, dtype, level.shape)
            source = _halved(finer, level, target.chunks, labels=volume.kind == "labels")
            store_chunks(source, target, folder, _level_progress(progress, pyramid, index))
            finer = target
        # The metadata comes last, so that no reader takes what a killed process leaves for an image.
        _uninterrupted(group.attrs.update, _metadata(volume, pyramid))
    return (*notes, *private_geometry_note(volume, "OME-Zarr", holds_origin=True))
