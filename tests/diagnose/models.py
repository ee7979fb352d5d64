"""Small ONNX models, written by hand."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def model_of(nodes, inputs, weights=None, opset=20, dtype="float32", outputs=("y",), **more):
    """`inputs` has a shape for each name, and `weights` an array."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info(name, element, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, element, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in (weights or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("mine", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, **more)


def resize_model(shape, opset=20, dtype="float32", name="up", **attributes):
    types = {"roi": np.float32, "scales": np.float32, "sizes": np.int64}
    lists = {key: np.array(attributes.pop(key), types[key]) for key in types if key in attributes}
    if opset in (11, 12):
        lists = {"roi": np.zeros(0, np.float32), "scales": np.zeros(0, np.float32)} | lists
    names = ["scales"] if opset < 11 else [key if key in lists else "" for key in types]
    node = helper.make_node("Resize" if opset > 9 else "Upsample", ["x", *names], ["y"], name, **attributes)
    return model_of([node], {"x": shape}, lists, opset, dtype)


def grid_model(shape, opset=20, **attributes):
    node = helper.make_node("GridSample", ["x", "grid"], ["y"], "warp", **attributes)
    grid = (shape[0], *(9, 4, 3)[: len(shape) - 2], len(shape) - 2)
    return model_of([node], {"x": shape, "grid": grid}, opset=opset)


def conv_model(op, shape, weight_shape, **attributes):
    random = np.random.default_rng(1)
    channels = weight_shape[0] if op == "Conv" else weight_shape[1] * attributes.get("group", 1)
    weights = {"weight": random.random(weight_shape, np.float32), "bias": random.random(channels, np.float32)}
    return model_of(
        [helper.make_node(op, ["x", *weights], ["y"], "conv", **attributes)], {"x": shape}, weights
    )


def run(model, **feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"
