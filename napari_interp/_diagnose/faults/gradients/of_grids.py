"""Mistakes in the gradient of a grid."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.gradients.slopes import GridSlopes, Signs, true_signs
from napari_interp._diagnose.faults.simulation import Simulation, Suspect, Voxels, listed, only_along, subsets

_SIGNS: dict[str, Signs] = {
    "it is not reversed where the position is reflected": np.ones_like,
    "it is reversed only below the start, however often the position is reflected": (
        lambda at: np.where(at < 0, -1, 1)
    ),
    "the reflection at the start does not reverse it": lambda at: true_signs(np.abs(at)),
    "it is reversed everywhere outside, even after two reflections": lambda at: np.where(at // 1 == 0, 1, -1),
    "it is reversed once too often outside": lambda at: np.where(at // 1 == 0, 1, -true_signs(at)),
}
_CLIPPED = "there is a gradient where the border clips the position, although a clipped position cannot move"


def of_slopes(base: Simulation, core: GridSlopes) -> Iterator[Suspect]:
    if core.factors is None:
        yield from _factors(base, core)
    yield from _orders(base, core)
    edge = core.forward.edges[2][0]
    reflects, clips = edge in ("mirror", "symmetric"), edge in ("border", "symmetric")
    if reflects:
        for words, signs in _SIGNS.items():
            yield base.suspect("padding", f"the sign is wrong under reflection: {words}", signs=signs)
        words = "it is 0 where the position is reflected, and should only change its sign"
        yield base.suspect("padding", words, signs=lambda at: 1.0 * (at // 1 == 0))
        words = "the sign is wrong everywhere, both with a reflection and without"
        yield base.suspect("gain", words, also="padding", signs=lambda at: -true_signs(at))
    if edge == "border" and core.forward.kernel == "linear":
        words = "there is a gradient just where the border begins to clip, towards a 0 beyond the last voxel"
        yield base.suspect("padding", words, unclipped="zeros", only_at_end=True)
    for unclipped in ("zeros", "border", "line") if clips and core.forward.kernel == "linear" else ():
        yield base.suspect("padding", _CLIPPED, unclipped=unclipped)
        if reflects:
            words = f"the sign is not reversed under reflection, and {_CLIPPED}"
            yield base.suspect("padding", words, unclipped=unclipped, signs=np.ones_like)


def _factors(base: Simulation, core: GridSlopes) -> Iterator[Suspect]:
    """Suspect the factor that turns a slope for each voxel into a slope for each unit of the grid."""
    right, lengths, corners = core.true_factors, np.array(core.placing.lengths), core.placing.corners[2]
    due, other = ("(n - 1) / 2", "n / 2") if corners else ("n / 2", "(n - 1) / 2")
    others = [
        ("gain", f"the factor {due}, from the grid's units to voxels, is missing", np.ones(3)),
        (
            "align_corners",
            f"its factor is {other}, as for align_corners={not corners}, and not {due}",
            (lengths - 1 + corners) / 2,
        ),
        ("gain", f"its factor is twice {due}", 2 * right),
        ("gain", f"its factor is 1 / 2, and not {due}", np.full(3, 0.5)),
        ("gain", f"it was divided by the factor {due}, and not multiplied by it", 1 / np.maximum(right, 0.5)),
        (
            "gain",
            f"its factor {due} has the grid's length for n, and not the input's",
            np.subtract(base.shape[2:], corners) / 2,
        ),
    ]
    for axes, (cause, words, wrong) in product(subsets(base.axes), others):
        factors = tuple(np.where(np.isin(range(3), axes), wrong, right))
        yield base.suspect(cause, words + only_along(axes, base.axes), factors=factors)
    for order, used in core.forward.other_orders():
        words = f"the factors {due} of {listed(base.spelt((2, 3, 4)))} have the lengths of {listed(used)}"
        yield base.suspect("axis_order", words, factors=tuple(right[list(order)]))


def _from_components(held: Shape, voxels: Voxels) -> Array:
    return np.array([voxels[0], np.take(held, voxels[1]), *voxels[2:]])


def _orders(base: Simulation, core: GridSlopes) -> Iterator[Suspect]:
    for order, _ in core.forward.other_orders():
        held = tuple(2 - axis for axis in order[::-1])[: base.shape[1]]
        spelt = "".join("xyz"[component] for component in held)
        words = f"its components are in the order {spelt}, and not {'xyz'[: len(held)]}"
        reordered = base.moved(partial(_from_components, held))
        yield reordered.suspect("axis_order", words)
        # The factors may have stayed in their places.
        yield reordered.suspect("axis_order", words, factors=tuple(core.true_factors[np.argsort(order)]))
