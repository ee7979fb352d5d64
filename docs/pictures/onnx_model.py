"""The screenshot of docs/how-to/debug-an-onnx-export.md. It needs a display, and PyTorch."""

from pathlib import Path

from examples import DOCS, run_page
from pictures.drawing import save
from pictures.viewer import SAMPLES, Window, picture_of


def _stage() -> Window:
    window = Window((1500, 900))
    window.hide_layer_list()
    window.open(SAMPLES / "phantom_ct.nii.gz")
    run_page(DOCS / "how-to/debug-an-onnx-export.md", Path.cwd())
    model = window.front("Diagnose").model
    model.tensors.line_edit.value, model.file.line_edit.value = "tensors.npz", "unet.onnx"
    window.wait()
    model.open_node()
    window.wait()
    window.front("Diagnose")
    return window


def make(folder: Path) -> None:
    save(picture_of(_stage), folder / "debug-an-onnx-export.png")
