"""`napari_interp.ndimage` against the functions of SciPy that it stands in for."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.ndimage

from napari_interp import ndimage
from napari_interp._bench.measuring import Lines, Scale, disagreement, heading, ms, row
from napari_interp._bench.sample import scan_and_mask
from napari_interp._core.arrays import Array

SHAPE = (80, 192, 192)
_TURN = np.array([[0.98, -0.17, 0.1], [0.19, 0.95, -0.24], [-0.05, 0.26, 0.96]])


def _calls(scale: Scale) -> Iterator[tuple[str, Array, Any]]:
    """A function's name, its input, and its second argument."""
    scan = scan_and_mask(scale, SHAPE)[0].data
    floats = scan.astype(np.float32)
    yield "zoom", floats, 1.5
    yield "zoom", scan, 1.5
    yield "affine_transform", floats, _TURN
    yield "map_coordinates", floats, np.tensordot(_TURN, np.indices(scan.shape), 1)
    yield "rotate", floats, 30
    yield "shift", floats, (1.3, -2.7, 0.4)
    yield "zoom", floats[len(floats) // 2], 4
    yield "zoom", floats[0, :16, :16], 2


def against_scipy(scale: Scale) -> Lines:
    orders = (0, 1, 3)
    yield from heading("Ours / SciPy, ms", *(f"Order {order}" for order in orders))
    for name, data, argument in _calls(scale):
        cells = []
        for order in orders:
            functions = getattr(ndimage, name), getattr(scipy.ndimage, name)
            calls = [partial(function, data, argument, order=order) for function in functions]
            ours, theirs = (call().astype(np.float64) for call in calls)
            if np.abs(ours - theirs).max() > (1 if data.dtype.kind == "i" else 0.01):
                raise disagreement(f"SciPy's {name} differs from ours")
            mine, other = scale.race(*calls)
            cells.append(f"{ms(mine)} / {ms(other)} ({other / mine:.1f}x)")
        yield row(f"{name}, {'x'.join(map(str, data.shape))} {data.dtype}", *cells)
