"""Examine the sampling nodes of an ONNX model, and find the first that diverges from PyTorch.

Start at `report.diagnose_model`, which does the following.

1. It reads the model (`graph.py`) and any tensors that the user saved from PyTorch (`saved.py`).
2. It gives the model's inputs their sizes (`inputs.py`), and works out every other shape (`shapes.py`). Each
   Resize, GridSample, Conv and ConvTranspose then becomes a `ModelNode` (`node.py`).
3. `resizes.py`, `grids.py` and `convolutions.py` each know one kind of node: what the specification makes of
   it, and its *imitations*, which are the PyTorch calls that it equals or could be changed to equal.
   `verdicts.py` words that, and holds ONNX Runtime (`runtime.py`) against the specification.
4. With tensors, it runs the model and pairs them with the model's own (`matching.py`). Where they part, it
   tries the imitations in the nodes' places until PyTorch's values come out (`trials.py`), and names the node
   (`tracing.py`).

`showing.py` turns a node into settings for Compare modes.
"""

from napari_interp._core.telemetry import decline_telemetry

decline_telemetry()

try:
    import onnx  # noqa: F401
    import onnxruntime
except ImportError as missing:
    raise ImportError(
        "an ONNX model needs onnx and onnxruntime; install napari-interp with the extra [onnx]"
    ) from missing

# Some builds for Windows heed only this call.
onnxruntime.disable_telemetry_events()
