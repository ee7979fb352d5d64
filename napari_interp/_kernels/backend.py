"""Choose a back end: a module that holds the inner loops, and knows how they are best used.

| Name | What each back end gives |
|---|---|
| `blend_axis`, `pick`, `correlate` | The loops of resizes and filters, each of which fills a box |
| `sample_box`, `vote_box`, `blend_taps`, `lerp_axis` | The loops of warps and of their fields |
| `store`, `rounds_samples` | The loop that rounds a box into the result's type; whether a warp needs none |
| `vote_in_cells`, `best_in_cells` | The loops that choose a label. NumPy has no `best_in_cells` |
| `one_pass_resize` | A loop that applies three weight tables at once, if it has one for them |
| `separable_method`, `convolution_method` | Its fastest form, which is what method="auto" means |
| `gather_tuning`, `sampling_tuning` and the other constants | The size of box that suits each loop |
"""

import warnings
from functools import cache
from types import ModuleType
from typing import Literal, get_args

from napari_interp._core.arguments import one_of
from napari_interp._kernels import compiled, numpy_backend
from napari_interp._kernels.compiled.library import why_missing

Backend = Literal["auto", "numpy", "compiled"]


def installed_backends() -> tuple[str, ...]:
    """Those that work here. The fastest comes first."""
    return ("numpy",) if why_missing() else ("compiled", "numpy")


def checked_backend(name: str) -> str:
    """Settle "auto" as "compiled". It stays "auto" only where NumPy must stand in."""
    if isinstance(name, str) and name == "numba":
        raise ValueError("backend 'numba' is now 'compiled', which 'auto' chooses; leave backend out")
    one_of("backend", name, get_args(Backend))
    if name == "compiled" and why_missing():
        raise ImportError(f"backend is 'compiled', but {why_missing()}")
    return "compiled" if name == "auto" and "compiled" in installed_backends() else name


def load(name: str) -> ModuleType:
    """Operators hold the name and not the module, so that they can be sent to a cluster."""
    settled = installed_backends()[0] if name == "auto" else name
    return compiled if settled == "compiled" else numpy_backend


def slowness() -> str | None:
    """Say why "auto" is slow here, if it is."""
    return why_missing() and f"NumPy computes, often many times more slowly, because {why_missing()}"


@cache
def warn_once_if_slow() -> None:
    if message := slowness():
        warnings.warn(message, stacklevel=2)
