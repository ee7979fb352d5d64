"""SciPy's spline coefficients, with its own treatment of the edges."""

import numpy as np
from scipy.ndimage import spline_filter1d

from napari_interp._core.arrays import Array
from napari_interp._kernels.edges import SCIPY_MODES
from napari_interp._kernels.job import Job
from napari_interp._kernels.prefilter import prefilter_table
from napari_interp._kernels.separable import Separable
from napari_interp._kernels.splines import prefilter_kernel, prefilter_radius
from napari_interp._kernels.weights import AxisWeights, copying
from napari_interp.ndimage._call import SciPyCall

LONGEST_TABLE = 2**13
"""Along a longer axis, building a weight table takes more time than using it saves."""
_SHORT_AXIS = 14
"""Under "reflect", SciPy starts its prefilter only approximately, which shows on a shorter axis."""
_CONTINUATIONS = {"border": "symmetric", "symmetric": "symmetric", "circular": "circular"}
"""How the prefilter continues an axis, beyond any margin. Under the other modes it mirrors."""


def margin_of(call: SciPyCall) -> int:
    """How far SciPy pads before its prefilter, which it does under two modes that do not repeat the input."""
    return 12 if call.prefilters and call.edge in ("border", "zeros") else 0


def is_inexact(call: SciPyCall) -> bool:
    """Whether SciPy's spline differs from the true one."""
    return call.edge == "symmetric" and any(1 < n < _SHORT_AXIS for n in call.lengths)


def _axis_table(call: SciPyCall, length: int) -> AxisWeights:
    kernel = prefilter_kernel(prefilter_radius(call.computed_dtype))
    beyond = _CONTINUATIONS.get(call.edge, "mirror")
    return prefilter_table(length, kernel, call.edge, margin_of(call), beyond)


def _by_scipy(call: SciPyCall) -> Array:
    """Use SciPy's own prefilter, which is quick on a single line and is the only way to its inexact edge."""
    values, axes = call.source, range(-len(call.lengths), 0)
    if margin := margin_of(call):
        widths = [(0, 0)] * (values.ndim - len(axes)) + [(margin, margin)] * len(axes)
        outside = {"mode": "edge"} if call.edge == "border" else {"constant_values": call.cval}
        values = np.pad(values, widths, **outside)
    for axis in axes:
        values = spline_filter1d(values, axis=axis, mode=SCIPY_MODES[_CONTINUATIONS.get(call.edge, "mirror")])
    return values.astype(call.computed_dtype, copy=False)


def coefficients_of(call: SciPyCall) -> Array:
    """The input's spline coefficients, with `margin_of(call)` more values on each side."""
    source = call.source
    if source.ndim == 1 or max(call.lengths) > LONGEST_TABLE or is_inexact(call):
        return _by_scipy(call)
    added = 3 - source.ndim
    volume = source[(None,) * added]
    kept = volume.shape[: -len(call.lengths)]
    tables = (*map(copying, kept), *(_axis_table(call, n) for n in call.lengths))
    operator = Separable(tables, call.computed_dtype, "auto", "auto", padding_value(call))
    return Job(operator, volume, call.computed_dtype).compute()[(0,) * added]


def padding_value(call: SciPyCall) -> float:
    """The value that SciPy pads with: `cval` in the input's own type, which may not hold it."""
    with np.errstate(invalid="ignore", over="ignore"):
        return float(np.array(call.cval).astype(call.source.dtype)) if call.edge == "zeros" else 0.0
