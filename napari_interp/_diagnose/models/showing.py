"""A node as an operation of Compare modes, which works on volumes of one channel."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.sizes import format_shape
from napari_interp._diagnose.models import convolutions, grids, resizes
from napari_interp._diagnose.models.node import ModelNode
from napari_interp._diagnose.models.shapes import KINDS, ShapedModel
from napari_interp._kernels.coordinates import Coordinates

_GRID_KERNELS = {"bilinear": "linear", "nearest": "nearest", "bicubic": "cubic"}


@dataclass(frozen=True, eq=False)
class NodeShowing:
    operation: str
    view: str
    settings: dict[str, Any]
    """The operation's keywords, as `compare` takes them."""
    shape: Shape
    """The shape of the volume on which the operation is the node's own."""
    note: str
    """Which picture is the node's, and what it leaves out."""


def _in_3d(values: Any, default: Any = 1) -> tuple[Any, ...]:
    return (default,) * (3 - len(values)) + tuple(values[-3:])


def _called(picture: str) -> str:
    return f"The node's own picture is '{picture}'."


def _cubic_note(constant: float) -> str:
    """A volume is always resampled with the constant -0.5."""
    return "" if constant == -0.5 else f" The cubic constant here is -0.5, and the node's is {constant:.3g}."


def _resize(node: ModelNode, at_own_shape: bool) -> NodeShowing:
    view, given = resizes.spatial_view(node), resizes.settings(node)
    lines = [resizes.lines_of(node)[axis] for axis in (view[2] if view else range(-3, 0))]
    rule = given[resizes.RULE]
    settings = {
        "interpolation": given["mode"],
        "antialias": bool(given["antialias"]) and given["mode"] != "nearest",
        "rounding": given["nearest_mode"],
        "padding_mode": "exclude" if given["exclude_outside"] else "border",
    }
    if at_own_shape and all(np.isclose(line.factor * line.length, line.count) for line in lines):
        settings["size"] = _in_3d([line.count for line in lines])
    else:
        settings["scale"] = _in_3d([line.factor for line in lines], 1.0)
    shape = _in_3d([line.length for line in lines])
    shrinks_to_one = any(line.count == 1 < line.length for line in lines)
    if rule not in get_args(Coordinates):
        note = f"No picture has its own rule, {rule}."
    elif rule in ("half_pixel", "align_corners") or (rule == "pytorch_half_pixel" and not shrinks_to_one):
        note = _called(f"align_corners={rule == 'align_corners'}")
    else:
        settings["coordinates"] = rule
        note = _called(f"coordinates={rule}")
    if given["mode"] == "cubic":
        note += _cubic_note(given["cubic_coeff_a"])
    return NodeShowing("resize", "modes", settings, shape, note)


def _grid(node: ModelNode) -> NodeShowing:
    options, shape = grids.options_of(node), _in_3d(node.shapes[0][2:])
    settings = {"rotate": (0.0, 0.0, 15.0), "scale": (0.7, 0.7, 0.7 if shape[0] > 1 else 1.0), **options}
    settings["interpolation"] = _GRID_KERNELS[settings.pop("mode")]
    note = _called(f"{options['padding_mode']}, align_corners={options['align_corners']}")
    note += " The grid is an example." + (_cubic_note(-0.75) if options["mode"] == "bicubic" else "")
    return NodeShowing("warp", "modes", settings, shape, note)


def _as_written(kernel: Array) -> Array:
    """Give the shortest decimals that mean these float32 weights, since a form shows them."""
    return kernel.astype(np.float32).astype(str).astype(np.float64)


def _convolution(node: ModelNode, weight: Array | None) -> NodeShowing:
    lines = convolutions.lines_of(node)
    kernel = np.ones(node.shapes[1][2:]) if weight is None else _as_written(weight[0, 0])
    settings = {
        "kernel": kernel.reshape(_in_3d(kernel.shape)),
        "stride": _in_3d([line.stride for line in lines]),
        "dilation": _in_3d([line.dilation for line in lines]),
        "padding": _in_3d([line.before for line in lines], 0),
    }
    note = _called("zeros") + " It uses "
    note += "ones for the kernel that it computes." if weight is None else "the first of its kernels."
    if node.op == "Conv":
        shape = node.shapes[0][2:]
    else:
        note += " It shows what the node makes of an input of ones."
        # Even padding leaves the voxels that the node cuts from the end, and the rest are then its own.
        shape = tuple(max(line.count, line.in_pytorch(line.before).count) for line in lines)
    if node.op == "ConvTranspose" and shape != node.output_shape[2:]:
        note += f" The node keeps the first {format_shape(node.output_shape[2:])} of those voxels."
    elif any(line.in_pytorch(line.before).count != line.count for line in lines):
        note += " Here both ends of an axis have the padding of its start."
    return NodeShowing("filter", "modes" if node.op == "Conv" else "counts", settings, _in_3d(shape), note)


def showing_of(model: ShapedModel, node: ModelNode, at_own_shape: bool) -> NodeShowing:
    """Say how to show a node. On a volume of another shape, a resize keeps its factors and not its size."""
    if KINDS[node.op] is resizes:
        return _resize(node, at_own_shape)
    if KINDS[node.op] is grids:
        return _grid(node)
    name = model.graph.nodes[node.place].input[1]
    return _convolution(
        node, model.graph.weight(name) if name in model.graph.weights else model.values.get(name)
    )
