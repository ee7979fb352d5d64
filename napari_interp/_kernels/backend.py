"""Choose a back end: a module that holds the inner loops, and knows how they are best used.

| Name | What each back end gives |
|---|---|
| `blend_axis`, `pick`, `correlate` | The loops of resizes and filters, each of which fills a box |
| `sample_box`, `vote_box`, `blend_taps`, `lerp_axis` | The loops of warps and of their fields |
| `store`, `rounds_samples` | The loop that rounds a box into the result's type; whether a warp needs none |
| `vote_in_cells`, `best_in_cells` | The loops that choose a label. NumPy has no `best_in_cells` |
| `one_pass_resize` | A loop that applies three weight tables at once, if it has one for them |
| `SEPARABLE_METHOD`, `convolution_method` | Its fastest form, which is what method="auto" means |
| `gather_tuning`, `sampling_tuning`, `DIRECT_VALUES` | The size of box that suits each loop |
"""

import importlib
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Literal, get_args

from napari_interp._kernels.arguments import one_of

Backend = Literal["auto", "numpy", "numba"]


@cache
def _why_no_numba() -> str | None:
    try:
        numba = importlib.import_module("numba")
    except Exception as error:  # A broken one raises whatever its compiled parts do.
        if isinstance(error, ModuleNotFoundError) and error.name == "numba":
            return "is not installed; install napari-interp with the extra [fast]"
        return f"fails to import ({type(error).__name__}: {error}); reinstall numba, or use backend 'numpy'"
    if numba.config.DISABLE_JIT:
        return "is turned off by NUMBA_DISABLE_JIT; unset that, or use backend 'numpy'"
    return None


def installed_backends() -> tuple[str, ...]:
    """Those that work here. The fastest comes first."""
    return ("numpy",) if _why_no_numba() else ("numba", "numpy")


def has_numba() -> bool:
    """Whether it is installed. That it works is known only once it is imported, which takes a while."""
    return find_spec("numba") is not None


def checked_backend(name: str) -> str:
    """Only "numba" by name imports it here. What "auto" means is left to `choosing.py`."""
    one_of("backend", name, get_args(Backend))
    if name == "numba" and _why_no_numba():
        raise ImportError(f"backend {name!r} {_why_no_numba()}")
    return name


@cache
def load(name: str) -> ModuleType:
    """Operators hold the name and not the module, so that they can be sent to a cluster."""
    return importlib.import_module(f"napari_interp._kernels.{'numpy' if name == 'auto' else name}_backend")
