"""A probed voxel in words and numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_interp._inspection.probe import Explanation
from napari_interp._kernels.arrays import Shape
from napari_interp._kernels.sampling import OUTSIDE


def _triple(values: Any) -> str:
    return ", ".join(f"{value:.3f}" for value in values)


def position_text(found: Explanation) -> str:
    if found.normalised is None:
        field = ", ".join(f"{axis.raw[0]} to {axis.raw[-1]}" for axis in found.axes)
        return f"receptive field: {field}\ncentre: {_triple(found.position)}"
    return (
        f"normalised x, y, z: {', '.join(f'{value:.4f}' for value in found.normalised)}\n"
        f"source index: {_triple(found.position)}\nafter padding: {_triple(found.padded_position)}"
    )


def _tap_text(found: Explanation, tap: Shape) -> str:
    raw, voxel = (
        [int(getattr(axis, name)[k]) for axis, k in zip(found.axes, tap[1:])] for name in ("raw", "voxel")
    )
    text = f"c{tap[0]}: " * (len(found.values) > 1) + ", ".join(map(str, raw))
    if OUTSIDE in voxel:
        return f"{text} → fill"
    return text if raw == voxel else f"{text} → {', '.join(map(str, voxel))}"


def tap_rows(found: Explanation, taps: list[Shape]) -> tuple[list[Sequence[str]], list[int]]:
    """The table's rows, and which of them are padding."""
    padded = [any(axis.padding[k] for axis, k in zip(found.axes, tap[1:])) for tap in taps]
    return (
        [(_tap_text(found, tap), f"{found.values[tap]:.6g}", f"{found.weights[tap]:.5g}") for tap in taps],
        np.flatnonzero(padded).tolist(),
    )


def sum_text(found: Explanation, value: float, listed: int) -> str:
    count = int(np.count_nonzero(found.weights))
    taps = f"{count} taps" + (f" (the {listed} heaviest are listed)" if listed < count else "")
    bias = f", with a bias of {found.bias:g}" if found.bias else ""
    padding = f"{found.padding_share:.0%} of the weight is padding"
    return f"{taps}; {padding}.\nsum{bias}: {found.total:.6g}    voxel: {value:.6g}"
