"""GridSample: what the specification makes of it, and the calls of `grid_sample`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.models.node import Imitation, ModelNode, StandIn, torch_call
from napari_interp.functional import grid_sample
from napari_interp.functional._tensors import as_5d

_PYTORCH_MODES = {"linear": "bilinear", "nearest": "nearest", "cubic": "bicubic"}
_PADDINGS = ("zeros", "border", "reflection")
_BEYOND = "Beyond -1 and 1 PyTorch goes on interpolating, where the specification takes the border's value."
_MOST_VOXELS, _POINTS = 2**21, 2048


def _modes(node: ModelNode) -> dict[str, str]:
    """Give PyTorch's name for each of the node's. Before opset 20 they are the same."""
    return _PYTORCH_MODES if node.opset >= 20 else {mode: mode for mode in _PYTORCH_MODES.values()}


def settings(node: ModelNode) -> dict[str, Any]:
    return {"mode": next(iter(_modes(node))), "padding_mode": "zeros", "align_corners": 0, **node.attributes}


def check(node: ModelNode) -> None:
    one_of("mode", settings(node)["mode"], _modes(node))
    one_of("padding_mode", settings(node)["padding_mode"], _PADDINGS)
    source, grid = node.shapes
    if len(grid) != len(source) or grid[0] != source[0] or grid[-1] != len(source) - 2:
        raise ValueError(f"a grid of shape {grid} does not fit an input of shape {source}")


def output_shape(node: ModelNode) -> Shape:
    return *node.shapes[0][:2], *node.shapes[1][1:-1]


def options_of(node: ModelNode) -> dict[str, Any]:
    given = settings(node)
    mode = _modes(node)[given["mode"]]
    return {
        "mode": mode,
        "padding_mode": given["padding_mode"],
        "align_corners": bool(given["align_corners"]),
    }


def specified(node: ModelNode, inputs: Sequence[Array]) -> Array:
    source, grid = inputs
    if node.as_pytorch:
        return grid_sample(source, grid, **options_of(node))
    # Our sampler follows ONNX in three dimensions, so a line or an image goes in as a flat volume.
    points = np.zeros(
        (len(grid), 1, 1, math.prod(grid.shape[1:-1]), 3), np.promote_types(node.dtype, "float32")
    )
    points[:, 0, 0, :, : grid.shape[-1]] = grid.reshape(len(grid), -1, grid.shape[-1])
    return grid_sample(as_5d(source), points, **options_of(node)).reshape(
        *source.shape[:2], *grid.shape[1:-1]
    )


def imitations(node: ModelNode) -> Iterator[Imitation]:
    given, rank = settings(node), len(node.shapes[0])
    for mode, padding, aligned in product(_modes(node), _PADDINGS, (0, 1)):
        attributes = {"mode": mode, "padding_mode": padding, "align_corners": aligned}
        other = node.changed(attributes, as_pytorch=True)
        options = options_of(other)
        is_cubic = options["mode"] == "bicubic"
        if rank == 4 or (rank == 5 and not is_cubic):
            yield Imitation(
                torch_call("grid_sample", "x", "grid", **options),
                {name: value for name, value in attributes.items() if given[name] != value},
                other,
                tuple(options.values()),
                _BEYOND if is_cubic and padding == "border" else "",
            )


def stand_ins(node: ModelNode, random: np.random.Generator) -> Iterator[StandIn]:
    """Give the node with few channels, at random positions within and beyond its input."""
    _, channels, *lengths = node.shapes[0]
    if math.prod(lengths) > _MOST_VOXELS:
        lengths = [min(length, 100) for length in lengths]
    counts = (1,) * (len(lengths) - 1) + (_POINTS,)
    shapes = (1, min(channels, 2), *lengths), (1, *counts, len(lengths))
    # These odd multiples of 1/512 are exact in every float type but bfloat16.
    grid = (2 * random.integers(-400, 400, shapes[1]) + 1) / 512
    small = replace(node, shapes=shapes, output_shape=(*shapes[0][:2], *counts))
    yield StandIn(small, [random.random(shapes[0]), grid])
