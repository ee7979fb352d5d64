"""A stand-in for `scipy.ndimage`, in which five functions are faster and every other name is SciPy's own.

`zoom`, `rotate`, `shift`, `affine_transform` and `map_coordinates` have SciPy's signatures and results.
Orders 0, 1 and 3 are computed here, in every mode, on real arrays of one to three dimensions, or of any
number for `rotate`. Anything else is handed to SciPy, and so is an interpolation that meets a NaN or an
infinity, so that those spread as in SciPy.
The one departure is that `zoom` keeps the last value where a rounding error makes SciPy's lose it.
"""

import typing as _typing

import scipy.ndimage as _scipy

from napari_interp.ndimage._functions import affine_transform, map_coordinates, rotate, shift, zoom

__all__ = ["affine_transform", "map_coordinates", "rotate", "shift", "zoom"]
__all__ += [name for name in _scipy.__all__ if name not in __all__]


def __getattr__(name: str) -> _typing.Any:
    if not hasattr(_scipy, name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_scipy, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *dir(_scipy)})
