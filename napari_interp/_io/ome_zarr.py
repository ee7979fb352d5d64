"""OME-Zarr: versions 0.4 and 0.5 are read, and 0.5 is written. yaozarrs validates the metadata."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from napari_interp._io.atomic import is_zarr_store, replacing
from napari_interp._io.chunk_store import store_array, store_chunks
from napari_interp._io.contents import Contents, Notes, Request, unframed
from napari_interp._io.planes import check_axis_count, stored_dtype
from napari_interp._io.pyramid import Level, halve, levels
from napari_interp._io.record import KEY, private_geometry_note, record_of, with_record
from napari_interp._io.units import mm_per
from napari_interp._kernels.arrays import Array, DType, Shape
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

try:
    import zarr
    from pydantic import ValidationError
    from yaozarrs import v04, v05
    from zarr.codecs import BloscCodec
except ImportError as missing:
    raise ImportError("OME-Zarr needs zarr; install napari-interp with the extra [zarr]") from missing

_CHUNK_SIDE = 128


def _image_group(group: Any) -> tuple[Any, dict[str, Any]]:
    attributes = dict(group.attrs.get("ome", group.attrs))
    if "multiscales" in attributes:
        return group, attributes
    if "bioformats2raw.layout" in attributes and "0" in group:
        return _image_group(group["0"])
    raise ValueError(
        "it has no multiscales metadata: it is unfinished, or the image is in one of its subfolders"
    )


def _multiscale(attributes: dict[str, Any]) -> Any:
    first = attributes["multiscales"][0]
    version = str(attributes.get("version") or first.get("version") or "0.4")
    if version not in ("0.4", "0.5"):
        raise ValueError(f"it is OME-Zarr {version}; convert it to 0.4 or 0.5")
    try:
        return (v04 if version == "0.4" else v05).Multiscale.model_validate(first)
    except ValidationError as error:
        raise ValueError(
            f"its metadata is not valid OME-Zarr {version}: {error.errors()[0]['msg']}"
        ) from error


def _scale_and_offset(multiscale: Any) -> tuple[Array, Array]:
    scale, offset = np.ones(3), np.zeros(3)
    for step in (
        *multiscale.datasets[0].coordinateTransformations,
        *(multiscale.coordinateTransformations or ()),
    ):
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


def read(path: Path, request: Request) -> Contents:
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
    found = replace(
        _placed(data, multiscale),
        levels=tuple(coarser),
        kind="labels" if "image-label" in attributes else None,
    )
    return with_record(found, group.attrs.get(KEY))


def _metadata(volume: Volume, pyramid: list[Level]) -> dict[str, Any]:
    geometry, leading = geometry_of(volume), len(volume.shape) - 3
    origin = geometry.affine[:3, 3] @ geometry.directions
    datasets = []
    for index, level in enumerate(pyramid):
        scale = geometry.spacing * level.factors
        # A mean lies between the voxels that it was taken from; a label stays on the first of them.
        offset = origin + (volume.kind == "image") * (scale - geometry.spacing) / 2
        steps = [
            {"type": "scale", "scale": [1.0] * leading + scale.tolist()},
            {"type": "translation", "translation": [0.0] * leading + offset.tolist()},
        ]
        datasets.append({"path": str(index), "coordinateTransformations": steps})
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}][:leading]
    axes += [{"name": name, "type": "space", "unit": "millimeter"} for name in "zyx"]
    image = v05.Image.model_validate(
        {"version": "0.5", "multiscales": [{"axes": axes, "datasets": datasets}]}
    )
    return {"ome": image.model_dump(mode="json", exclude_none=True), KEY: record_of(volume)}


def _chunk_side(task_side: int, length: int) -> int:
    """A side near `_CHUNK_SIDE` that lets each task write whole chunks."""
    if task_side >= length:
        return min(length, _CHUNK_SIDE)
    return next((n for n in range(_CHUNK_SIDE, 31, -1) if task_side % n == 0), task_side)


def _in_regular_chunks(data: Any) -> Any:
    if isinstance(data, da.Array):
        return data.rechunk(data.chunksize)
    leading = len(data.shape) - 3
    wanted = (*(1,) * leading, *("auto",) * 3)
    chunks = da.core.normalize_chunks(wanted, data.shape, 2**25, data.dtype, previous_chunks=data.chunks)
    return da.from_array(data, tuple(map(max, chunks)), name=False, inline_array=True)


def _to_the_end(call: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Let Ctrl-C wait for a call: zarr works on its own thread, which would recreate a removed store."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # the pool does not wait for a thread whose start was interrupted
        return pool.submit(call, *args, **options).result()


def _new_array(group: Any, index: int, level: Level, dtype: DType, task_shape: Shape) -> Any:
    leading = len(level.shape) - 3
    return _to_the_end(
        group.create_array,
        str(index),
        shape=level.shape,
        dtype=dtype,
        chunks=(*(1,) * leading, *map(_chunk_side, task_shape[-3:], level.shape[-3:])),
        # Twice as fast as zstd, for files that are a fifth larger.
        compressors=BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"),
        dimension_names=(*"tc"[:leading], *"zyx"),
    )


def _part(progress: Progress, pyramid: list[Level], index: int) -> Progress:
    sizes = [math.prod(level.shape) for level in pyramid]
    return lambda done: progress((sum(sizes[:index]) + done * sizes[index]) / sum(sizes))


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    check_axis_count(volume, path, "OME-Zarr", 5)
    dtype, notes = stored_dtype(volume.data.dtype, also_held=("bool", "float16"))
    pyramid = list(levels(volume.shape, volume.spacing))
    with replacing(path) as partial:
        group = _to_the_end(zarr.create_group, partial.absolute(), zarr_format=3)
        if is_lazy(volume.data):
            source = _in_regular_chunks(volume.data)
            finer = _new_array(group, 0, pyramid[0], dtype, source.chunksize)
            store_chunks(source, finer, partial, _part(progress, pyramid, 0))
        else:
            finer = _new_array(group, 0, pyramid[0], dtype, volume.shape)
            store_array(volume.data, finer, _part(progress, pyramid, 0))
        # Each level is made from the one before it on disk, so the input is computed once.
        for index, level in enumerate(pyramid[1:], 1):
            target = _new_array(group, index, level, dtype, level.shape)
            source = halve(finer, level, target.chunks, labels=volume.kind == "labels")
            store_chunks(source, target, partial, _part(progress, pyramid, index))
            finer = target
        # Last, so that what a killed process leaves behind is not an image to any reader.
        _to_the_end(group.attrs.update, _metadata(volume, pyramid))
    return (*notes, *private_geometry_note(volume, "OME-Zarr", holds_origin=True))
