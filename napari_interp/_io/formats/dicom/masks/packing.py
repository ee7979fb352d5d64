"""Put segments that may overlap into a few label volumes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._io.contents import Contents
from napari_interp._io.formats.dicom.stack import Stack
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.sizes import check_memory
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.description import Axis, Description, Label

Planes = dict[int, Array]
"""The pixels of one segment, as a bool array for each stored slice that it reaches."""


def blank(shape: Shape, dtype: DTypeLike) -> Array:
    """Return zeros, if they fit in free memory."""
    check_memory(shape, dtype, "the mask", "export fewer of its segments at a time")
    return np.zeros(shape, dtype)


def _has_room(volume: Array, planes: Planes) -> bool:
    return not any(volume[index][inside].any() for index, inside in planes.items())


def packed(
    labels: Sequence[Label], segments: Iterable[Planes], shape: Shape, progress: Progress
) -> tuple[list[Array], list[Label]]:
    """Paint each segment into the first volume in which it overlaps nothing. That is its label's layer."""
    dtype = np.min_scalar_type(max((label.value for label in labels), default=0))
    volumes = [blank(shape, dtype)]
    layered = []
    for label, planes in zip(labels, segments, strict=True):
        layer = next((at for at, volume in enumerate(volumes) if _has_room(volume, planes)), len(volumes))
        if layer == len(volumes):
            volumes.append(blank(shape, dtype))
        for index, inside in planes.items():
            volumes[layer][index][inside] = label.value
        layered.append(replace(label, layer=layer))
        progress(len(layered) / len(labels))
    return volumes, layered if len(volumes) > 1 else list(labels)


def mask_contents(volumes: Sequence[Array], labels: Sequence[Label], stack: Stack) -> Contents:
    """Place volumes of the stack's stored slices on its even grid, with a leading axis only for several."""
    nearest = np.rint(stack.places).astype(int)
    data = blank((len(volumes), len(nearest), *volumes[0].shape[1:]), volumes[0].dtype)
    for layer, volume in enumerate(volumes):
        # With any mode but the default, NumPy writes straight into the result.
        volume.take(nearest, axis=0, out=data[layer], mode="clip")
    has_layers = len(volumes) > 1
    return Contents(
        data if has_layers else data[0],
        stack.frame,
        stack.steps,
        stack.assumed_axes,
        stack.notes,
        kind="labels",
        is_only_labels=True,
        description=Description((Axis("channel"),) if has_layers else (), labels=tuple(labels)),
    )
