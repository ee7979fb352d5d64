"""Work out the shape of every tensor without running the model, and so describe its sampling nodes.

onnx's inference over a whole model loses sizes that are computed by Shape, Slice, Div and the like. Here it
is asked node by node, and the small tensors in which such sizes travel are computed on the way.
"""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from napari_interp._core.arrays import Array, DType, Shape, is_float
from napari_interp._core.sizes import LONG_AXIS
from napari_interp._diagnose.models import convolutions, grids, resizes
from napari_interp._diagnose.models.graph import ModelGraph, domain_of, label_of, subgraphs, tensors_read
from napari_interp._diagnose.models.inputs import shape_in
from napari_interp._diagnose.models.node import ModelNode
from napari_interp._diagnose.models.runtime import CannotRunError, run_node, schema_of
from napari_interp._diagnose.progress import Tick

KINDS: dict[str, Any] = {
    "Resize": resizes,
    "Upsample": resizes,
    "GridSample": grids,
    "Conv": convolutions,
    "ConvTranspose": convolutions,
}
"""Each module has `settings`, `check`, `output_shape`, `specified`, `imitations` and `stand_ins`."""
_SAMPLES = re.compile("Conv(?!ert)|Resize|Upsample|GridSample")
_SMALL = 256
"""A tensor of up to this many values may hold sizes."""
_MOST_TRIED = 2**26
"""An operator that onnx does not know is run on zeros to learn its shape, if they are no more than this."""


@dataclass(eq=False)
class ShapedModel:
    """What is known of a model's tensors before it runs."""

    graph: ModelGraph
    axis_sizes: Mapping[str, int]
    types: dict[str, Any] = field(default_factory=dict)
    values: dict[str, Array] = field(default_factory=dict)
    """The small tensors that do not depend on the voxels."""
    nodes: dict[int, ModelNode] = field(default_factory=dict)
    """The sampling nodes, by their places."""
    unexamined: list[str] = field(default_factory=list)
    """A sentence for each sampling node that is not among those."""

    def shape(self, name: str) -> Shape | None:
        return shape_in(self.types[name], {}) if name in self.types else None

    def dtype(self, name: str) -> DType:
        return np.dtype(helper.tensor_dtype_to_np_dtype(self.types[name].tensor_type.elem_type))

    def set_shape(self, name: str, dtype: DType, shape: Shape) -> None:
        self.types[name] = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)

    def set_value(self, name: str, value: Array) -> None:
        self.set_shape(name, value.dtype, value.shape)
        if value.size <= _SMALL:
            self.values[name] = value


def shaped(
    graph: ModelGraph,
    shapes: Mapping[str, Shape],
    sizes: Mapping[str, int],
    inputs: Mapping[str, Array],
    tick: Tick,
) -> ShapedModel:
    """Follow the inputs' shapes through the model. `inputs` has the values of those that the user gave."""
    model = ShapedModel(graph, sizes, dict(graph.inputs))
    for name, shape in shapes.items():
        model.types[name] = helper.make_tensor_type_proto(graph.inputs[name].tensor_type.elem_type, shape)
        if name in inputs and len(shape) <= 1:
            model.set_value(name, inputs[name].astype(model.dtype(name)))
    for name, tensor in graph.weights.items():
        model.types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        if math.prod(tensor.dims) <= _SMALL:
            model.values[name] = graph.weight(name)
    for place, node in enumerate(graph.nodes):
        tick()
        try:
            _follow(model, node)
            if node.op_type in KINDS and not domain_of(node):
                _describe(model, place)
            else:
                model.unexamined += _out_of_reach(node)
        except (
            ValueError,
            TypeError,
            KeyError,
            onnx.checker.ValidationError,
            onnx.shape_inference.InferenceError,
        ) as error:
            reason = " ".join(re.sub(r"\[\w+Error\]|==> Context.*", "", str(error), flags=re.DOTALL).split())
            given = ", ".join(str(model.shape(name)) for name in node.input if name)
            raise ValueError(
                f"{label_of(node)}, with inputs of shapes {given}, is not valid: {reason}"
            ) from error
    return model


def _follow(model: ShapedModel, node: Any) -> None:
    """Note the types of a node's outputs, and their values if those are small and known."""
    read, opsets = tensors_read(node), model.graph.opsets
    schema = schema_of(node.op_type, domain_of(node), opsets[domain_of(node)])
    if schema is not None and all(name in model.types for name in read):
        types = {name: model.types[name] for name in read}
        data = {
            name: numpy_helper.from_array(model.values[name], name) for name in read if name in model.values
        }
        imports = [helper.make_opsetid(*version) for version in opsets.items()]
        model.types |= onnx.shape_inference.infer_node_outputs(schema, node, types, data, None, imports)
    shapes, outputs = [model.shape(name) for name in read], [name for name in node.output if name]
    counts = [None if (shape := model.shape(name)) is None else math.prod(shape) for name in outputs]
    if schema is not None and node.op_type in ("Shape", "Size") and shapes[0] is not None:
        ends = {attribute.name: attribute.i for attribute in node.attribute}
        sizes = np.array(shapes[0][ends.get("start") : ends.get("end")], np.int64)
        model.set_value(outputs[0], sizes if node.op_type == "Shape" else np.array(sizes.prod()))
    elif all(name in model.values for name in read) and all(n is not None and n <= _SMALL for n in counts):
        for name, value in _tried(model, node, {name: model.values[name] for name in read}).items():
            model.set_value(name, value)
    for name in outputs:
        stated = model.graph.declared.get(name)
        if model.shape(name) is None and stated and (shape := shape_in(stated, model.axis_sizes)) is not None:
            model.types[name] = helper.make_tensor_type_proto(stated.tensor_type.elem_type, shape)
    is_opaque = schema is None or node.op_type == "If"
    if is_opaque and None in map(model.shape, outputs):
        _try_on_zeros(model, node)


def _tried(model: ShapedModel, node: Any, feeds: Mapping[str, Array]) -> dict[str, Array]:
    with suppress(CannotRunError):
        made = run_node(node, feeds, model.graph.opsets)
        return {name: value for name, value in made.items() if isinstance(value, np.ndarray)}
    return {}


def _try_on_zeros(model: ShapedModel, node: Any) -> None:
    feeds = {}
    for name in tensors_read(node):
        if (shape := model.shape(name)) is None or math.prod(shape) > _MOST_TRIED:
            return
        feeds[name] = model.values[name] if name in model.values else np.zeros(shape, model.dtype(name))
    is_constant = feeds.keys() <= model.values.keys()
    for name, value in _tried(model, node, feeds).items():
        if is_constant:
            model.set_value(name, value)
        else:
            model.set_shape(name, value.dtype, value.shape)


def _out_of_reach(node: Any, outer: str = "") -> Iterator[str]:
    if _SAMPLES.search(str(node.op_type)):
        yield f"{label_of(node)} {f'lies within {outer}' if outer else 'is not one of the four operators'}."
    for graph in subgraphs(node):
        for inner in graph.node:
            yield from _out_of_reach(inner, outer or label_of(node))


def _plain(attribute: Any) -> Any:
    value = helper.get_attribute_value(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _numbers(values: Array) -> list[Any]:
    """List sizes or scales as they were written, such as 1.1 and not 1.100000023841858."""
    return [float(str(value)) for value in values.flat] if is_float(values.dtype) else values.ravel().tolist()


def _describe(model: ShapedModel, place: int) -> None:
    """Add a sampling node to the model's, or say why it cannot be examined."""
    node, opset = model.graph.nodes[place], model.graph.opsets[""]
    kind, schema = KINDS[node.op_type], schema_of(node.op_type, "", opset)
    if schema is None or schema.deprecated:
        raise ValueError(f"opset {opset} has no such operator; export the model again")
    named = {formal.name: name for formal, name in zip(schema.inputs, node.input) if name}
    lists = {key: named.pop(key) for key in ("roi", "scales", "sizes") if key in named}
    shapes = tuple(shape for shape in map(model.shape, named.values()) if shape is not None)
    attributes = {attribute.name: _plain(attribute) for attribute in node.attribute}
    if attributes.get(resizes.RULE) != "tf_crop_and_resize":
        lists.pop("roi", None)
    attributes |= {key: _numbers(model.values[name]) for key, name in lists.items() if name in model.values}
    attributes = {key: value for key, value in attributes.items() if value != []}
    stated = model.shape(node.output[0])
    unknown = [name for name in lists.values() if name not in model.values and model.shape(name) != (0,)]
    if stated and unknown == [lists.get("sizes")] and "keep_aspect_ratio_policy" not in attributes:
        # The model states the shape that its sizes will ask for.
        attributes["sizes"] = [stated[axis] for axis in attributes.get("axes", range(len(stated)))]
        unknown = []
    _refuse_open_sizes(model, unknown)
    if unknown or len(shapes) < len(named):
        model.unexamined.append(f"{label_of(node)} has a shape that is known only when the model runs.")
        return
    if any(0 in shape for shape in shapes):
        model.unexamined.append(f"{label_of(node)} has an empty input.")
        return
    dtype = model.dtype(node.input[0])
    described = ModelNode(place, label_of(node), node.op_type, opset, attributes, shapes, (), dtype)
    kind.check(described)
    # onnx's inference differs from what runs for some scales and some automatic paddings.
    output_shape = kind.output_shape(described)
    if min(output_shape) < 1:
        raise ValueError(f"its output would have shape {output_shape}; give the model a larger input")
    model.set_shape(node.output[0], dtype, output_shape)
    if max(*shapes[0], *output_shape) > LONG_AXIS or len(output_shape) > 5:
        model.unexamined.append(f"{label_of(node)} has over five axes, or one of over {LONG_AXIS} voxels.")
    elif not (is_float(dtype) or dtype.kind in "iu"):
        model.unexamined.append(f"{label_of(node)} takes {dtype} values.")
    else:
        model.nodes[place] = replace(described, output_shape=output_shape)


def _refuse_open_sizes(model: ShapedModel, unknown: list[str]) -> None:
    """Refuse a resize whose sizes are an input of the model, since the user can give them."""
    graph = model.graph
    read = {
        name for place in graph.behind(unknown, model.values) for name in tensors_read(graph.nodes[place])
    }
    sources = [name for name in graph.inputs if name in (*read, *unknown) and name not in model.values]
    if sources and all(len(model.shape(name) or ()) <= 1 for name in sources):
        raise ValueError(
            f"its size is dynamic, and comes from the model's input {sources[0]!r}; "
            "save that under its name in an .npz file, and give the file after the model"
        )
