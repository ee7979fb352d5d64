"""A few lines of Python, and the means to write them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_interp._diagnose.tool_setup import Shapes

OURS = "napari-interp"
_IMPORTS = {
    "np.": "import numpy as np",
    "napari_interp.": "import napari_interp",
    "functional.": "from napari_interp import functional",
    "torch.": "import torch",
    "onnx.": "import onnx.parser, onnxruntime",
    "scipy.": "import scipy.ndimage",
    "skimage.": "import skimage.transform",
    "sitk.": "import SimpleITK as sitk",
}


class Code(str):
    """An argument that is written as it is, and not as a string."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Snippet:
    """One tool's lines that set `y`. They may use `x`, `grid`, `weight` and `bias`."""

    tool: str
    lines: Sequence[str]

    @property
    def text(self) -> str:
        body = "\n".join(self.lines)
        used = (line for name, line in _IMPORTS.items() if any(f"{lead}{name}" in body for lead in " ([=*"))
        return "\n".join([*used, body])


def literal(value: Any) -> str:
    """Write a value so that Python reads back exactly that."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, tuple | list):
        items = ", ".join(map(literal, value))
        if isinstance(value, list):
            return f"[{items}]"
        return f"({items},)" if len(value) == 1 else f"({items})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    return repr(value)


def call(name: str, *given: Any, **options: Any) -> str:
    """Write a call. Its first arguments are code, and options that are None are left out."""
    arguments = [part if isinstance(part, str) else literal(part) for part in given]
    arguments += [f"{key}={literal(value)}" for key, value in without_none(options).items()]
    return f"{name}({', '.join(arguments)})"


def setting_y(name: str, *given: Any, **options: Any) -> str:
    """Write a line that makes `y` the result of a call."""
    return f"y = {call(name, *given, **options)}"


def each_volume(shapes: Shapes, expression: str) -> str:
    """Apply an expression of `v`, and of its item's grid `g`, to each volume of `x`."""
    items = "item, g in zip(x, grid)" if shapes.grid else "item in x"
    return f"y = np.array([[{expression} for v in item] for {items}])"


def as_floats(shapes: Shapes, name: str = "x") -> str:
    return name if shapes.dtype in (np.float32, np.float64) else f"{name}.astype('float32')"


def without_none(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def spellings(factors: Sequence[float]) -> Iterator[tuple[Any, ...]]:
    """Give ways to write scale factors. Tools round a size down, so one may have to be a little larger."""

    def exact(factor: float) -> Any:
        step = float(f"{1 / factor:.6g}")
        is_step_shorter = 1 / step == factor and len(repr(factor)) > 9
        return Code(f"1 / {step:g}") if is_step_shorter else factor

    yield tuple(map(exact, factors))
    yield tuple(factor if factor * 64 % 1 == 0 else float(f"{factor * (1 + 2e-7):.9g}") for factor in factors)
