"""Which calls our engine can take. The rest go to SciPy, which also words the errors for bad ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, native
from napari_interp._kernels.edges import SCIPY_MODES
from napari_interp._kernels.taps import holds_fill

_EDGES = {mode: edge for edge, mode in SCIPY_MODES.items()} | {"grid-mirror": "symmetric"}
_LARGEST = 1e15
"""Beyond this number SciPy's indices can overflow, and only SciPy knows what it returns then."""


class ForSciPy(Exception):
    """Raised to leave a call to SciPy."""


@dataclass(frozen=True, eq=False)
class SciPyCall:
    """The checked arguments that the functions share."""

    source: Array
    shape: Shape
    dtype: DType
    order: int
    mode: str
    cval: float
    prefilters: bool
    output: Array | None
    is_stack: bool = False
    """Whether the source's first axis lists images, which are each sampled alone and each give `shape`."""

    @property
    def lengths(self) -> Shape:
        """The lengths of the source's axes that are interpolated."""
        return self.source.shape[1:] if self.is_stack else self.source.shape

    @property
    def edge(self) -> str:
        return _EDGES[self.mode]

    @property
    def copies(self) -> bool:
        """Whether values are only moved, and need no arithmetic."""
        is_same_type = native(self.dtype) == native(self.source.dtype)
        return self.order == 0 and is_same_type and holds_fill(self.dtype, np.dtype(np.float64), self.cval)

    @property
    def computed_dtype(self) -> DType:
        """The type to sum in. SciPy's float64 shows in a float32 result only if the input has more digits."""
        if self.copies:
            return native(self.dtype)
        is_single = native(self.dtype) == np.float32 and np.can_cast(self.source.dtype, np.float32)
        return np.dtype(np.float32 if is_single else np.float64)

    def delivered(self, result: Array) -> Array:
        """Return the result as SciPy would. An `output` is filled only now, since it may be the input."""
        if self.output is None:
            # Unlike a reshaped view, it then owns its values, as SciPy's result does.
            result.resize(self.shape, refcheck=False)
            return result
        self.output[...] = result.reshape(self.shape)
        return self.output


def _is_real(dtype: DType) -> bool:
    return dtype.kind in "biu" or dtype.char in "fd"


def check_ordinary(values: Array) -> None:
    """Leave the call to SciPy unless these are real numbers that are finite and not vast."""
    if not (_is_real(values.dtype) and values.size and -_LARGEST < values.min() <= values.max() < _LARGEST):
        raise ForSciPy


def real_numbers(given: Any, count: int | None = None) -> Array:
    """Finite numbers as float64. With a `count`, one number stands for that many."""
    try:
        values = np.asarray(given)
    except (TypeError, ValueError):
        raise ForSciPy from None
    check_ordinary(values)
    if count is not None and values.shape not in ((), (count,)):
        raise ForSciPy
    return (values if count is None else np.broadcast_to(values, count)).astype(np.float64)


def _result_dtype(source: Array, shape: Shape, output: Any) -> DType:
    if output is None:
        return native(source.dtype)
    if isinstance(output, type | np.dtype) or (isinstance(output, str) and np.dtype(output).kind in "iuf"):
        return np.dtype(output)
    if type(output) is np.ndarray and output.shape == shape and output.flags.writeable:
        return output.dtype
    raise ForSciPy


def checked_call(
    source: Array, shape: Any, output: Any, order: Any, mode: Any, cval: Any, prefilter: Any, rank: int = 0
) -> SciPyCall:
    """Return the arguments that the functions share, or raise ForSciPy.

    `rank` counts the axes that are interpolated, if not all of them are.
    """
    is_number = isinstance(cval, int | float | np.integer | np.floating)
    has_our_order = isinstance(order, int | np.integer) and order in (0, 1, 3)
    has_our_mode = isinstance(mode, str) and mode in _EDGES
    if not (is_number and has_our_order and has_our_mode and 1 <= (rank or source.ndim) <= 3 and source.size):
        raise ForSciPy
    if not (isinstance(shape, tuple | list | np.ndarray) and np.ndim(shape) == 1 and len(shape)):
        raise ForSciPy
    if not all(isinstance(n, int | np.integer) and n > 0 for n in shape):
        raise ForSciPy
    lengths = tuple(map(int, shape))
    dtype = _result_dtype(source, lengths, output)
    edge = _EDGES[mode]
    fill = float(cval) if edge in ("scipy_constant", "zeros") else 0.0
    array = output if isinstance(output, np.ndarray) else None
    call = SciPyCall(source, lengths, dtype, int(order), mode, fill, bool(prefilter) and order == 3, array)
    # SciPy makes a bool by cutting off the fraction, so there the last bit of a sum decides.
    if not (_is_real(source.dtype) and _is_real(dtype)) or (dtype.kind == "b" and not call.copies):
        raise ForSciPy
    spreads = order > 0 and edge == "zeros"
    if not np.isfinite(fill) and (spreads or dtype.kind != "f"):
        raise ForSciPy
    return call
