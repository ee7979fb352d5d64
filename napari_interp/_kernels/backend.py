"""Choose a back end: a module with `blend_axis`, `sample_box`, `fuses`, `blend_taps` and `correlate`.

The compiled one adds `sweeps` and `sweep`, for a linear resize in one pass.
"""

import importlib
from functools import cache
from types import ModuleType
from typing import Literal, get_args

from napari_interp._kernels.checks import one_of

Backend = Literal["auto", "numpy", "numba"]


@cache
def _has_numba() -> bool:
    try:
        importlib.import_module("numba")
    except ImportError:
        return False
    return True


def chosen_backend(name: str) -> str:
    one_of("backend", name, get_args(Backend))
    if name == "auto":
        return "numba" if _has_numba() else "numpy"
    if name == "numba" and not _has_numba():
        raise ImportError("backend 'numba' is not installed; install napari-interp with the extra [fast]")
    return name


@cache
def load(name: str) -> ModuleType:
    """Operators hold the name and not the module, so that they can be sent to a cluster."""
    return importlib.import_module(f"napari_interp._kernels.{name}_backend")
