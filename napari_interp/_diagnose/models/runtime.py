"""Run one node in ONNX Runtime, on the CPU and with nothing fused."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from napari_interp._core.arrays import Array
from napari_interp._diagnose.models.graph import domain_of, subgraphs
from napari_interp._diagnose.models.node import ModelNode

_SAFE_OPSET, _SAFE_IR_VERSION = 21, 10
"""onnx is often ahead of ONNX Runtime, which refuses a newer version even if the node is the same in it."""
_ONLY_FATAL = 4
_WORTH_THREADS = 2**18
_LISTS = {"roi": np.float32, "scales": np.float32, "sizes": np.int64}


class CannotRunError(ValueError):
    """ONNX Runtime has no such operator, or refuses its attributes, its types or its shapes."""


def schema_of(op: str, domain: str, opset: int) -> Any:
    try:
        return onnx.defs.get_schema(op, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def _typed(name: str, value: Any) -> Any:
    if isinstance(value, list):
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype) if value else onnx.TensorProto.FLOAT
        return helper.make_tensor_sequence_value_info(name, element, None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def run_node(node: Any, feeds: Mapping[str, Any], opsets: Mapping[str, int]) -> dict[str, Any]:
    """Give a node's outputs by name."""
    versions = dict(opsets)
    schema = None if domain_of(node) or any(subgraphs(node)) else schema_of(node.op_type, "", opsets[""])
    if schema is not None:
        versions = {"": max(schema.since_version, min(opsets[""], _SAFE_OPSET))}
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.enable_cpu_mem_arena = _ONLY_FATAL, False
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    is_small = sum(getattr(value, "size", 0) for value in feeds.values()) < _WORTH_THREADS
    options.intra_op_num_threads = 1 if is_small else 0
    names = [name for name in node.output if name]
    try:
        inputs = [_typed(name, value) for name, value in feeds.items()]
        graph = helper.make_graph(
            [node], "one node", inputs, [onnx.ValueInfoProto(name=name) for name in names]
        )
        imports = [helper.make_opsetid(*version) for version in versions.items()]
        model = helper.make_model(graph, opset_imports=imports, ir_version=_SAFE_IR_VERSION)
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return dict(zip(names, session.run(names, dict(feeds))))
    except MemoryError:
        raise
    except Exception as error:
        # Its errors have no common class.
        raise CannotRunError(_reason(error)) from error


def _reason(error: Exception) -> str:
    """Keep the end of one of ONNX Runtime's messages, which open with a code and a place in its source."""
    text = re.split(
        r"was false\. |Status Message: |\d+ : [A-Z_]+ : |\) const |\]\) |\w+\.(?:h|cc):\d+ \w+ ", str(error)
    )[-1]
    text = re.sub(r" node with name '.*'", "", text)
    return textwrap.shorten(text, 160).rstrip(".") or type(error).__name__


def run_alone(node: ModelNode, inputs: Sequence[Array]) -> Array:
    """Give what ONNX Runtime makes of these values for a node's input, and any grid, weight and bias."""
    schema = schema_of(node.op, "", node.opset)
    feeds = {formal.name: values for formal, values in zip(schema.inputs, inputs)}
    for formal in schema.inputs[len(inputs) :]:
        is_required = formal.option != onnx.defs.OpSchema.FormalParameterOption.Optional
        if formal.name in _LISTS and (is_required or formal.name in node.attributes):
            feeds[formal.name] = np.array(node.attributes.get(formal.name, ()), _LISTS[formal.name])
    names = [formal.name if formal.name in feeds else "" for formal in schema.inputs]
    while not names[-1]:
        names.pop()
    attributes = {name: value for name, value in node.attributes.items() if name in schema.attributes}
    return run_node(helper.make_node(node.op, names, ["y"], **attributes), feeds, {"": node.opset})["y"]
