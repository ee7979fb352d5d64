"""Choose a back end: a module that holds the inner loops which `Loops` describes."""

import warnings
from functools import cache
from typing import Literal, get_args

from napari_interp._core.arguments import one_of
from napari_interp._kernels import compiled, numpy_backend
from napari_interp._kernels.compiled.library import why_missing
from napari_interp._kernels.loops import Loops

Backend = Literal["auto", "numpy", "compiled"]


def installed_backends() -> tuple[str, ...]:
    """The names of the back ends that work here, the fastest first."""
    return ("numpy",) if why_missing() else ("compiled", "numpy")


def checked_backend(name: str) -> str:
    """Check the name of a back end. "auto" becomes "compiled", or stays where NumPy must stand in."""
    if isinstance(name, str) and name == "numba":
        raise ValueError("backend 'numba' is now 'compiled', which 'auto' chooses; leave backend out")
    one_of("backend", name, get_args(Backend))
    if name == "compiled" and why_missing():
        raise ImportError(f"backend is 'compiled', but {why_missing()}")
    return "compiled" if name == "auto" and "compiled" in installed_backends() else name


def load(name: str) -> Loops:
    """Return a back end. Operators hold only its name, so that they can be sent to a cluster."""
    settled = installed_backends()[0] if name == "auto" else name
    if settled == "compiled":
        return compiled
    return numpy_backend


def slowness() -> str | None:
    """Say why "auto" is slow here, if it is."""
    cause = why_missing()
    return f"NumPy computes, often many times more slowly, because {cause}" if cause else None


@cache
def warn_once_if_slow() -> None:
    if message := slowness():
        warnings.warn(message, stacklevel=2)
