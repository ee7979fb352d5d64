"""A probed voxel in words and numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.errors import first_few
from napari_interp._explain.probe.reach import LISTED_OUTPUTS, Reach
from napari_interp._kernels.edges import OUTSIDE
from napari_interp._kernels.explanation import Explanation

_LISTED_RIVALS = 4


def _triple(values: Any) -> str:
    return ", ".join(f"{value:.3f}" for value in values)


def position_text(explained: Explanation, in_grid: Array | None) -> str:
    if in_grid is None:
        field = ", ".join(f"{axis.raw[0]} to {axis.raw[-1]}" for axis in explained.axes)
        return f"receptive field: {field}\ncentre: {_triple(explained.position)}"
    return (
        f"normalised x, y, z: {', '.join(f'{value:.4f}' for value in in_grid)}\n"
        f"source index: {_triple(explained.position)}\nafter padding: {_triple(explained.padded_position)}"
    )


def tap_text(explained: Explanation, tap: Shape, axes: int = 3) -> str:
    """Say which voxel a tap reads, on the last `axes` axes."""
    raw = [int(axis.raw[k]) for axis, k in zip(explained.axes, tap[1:])][-axes:]
    voxel = [int(axis.voxel[k]) for axis, k in zip(explained.axes, tap[1:])][-axes:]
    channel = f"c{tap[0]}: " if len(explained.values) > 1 else ""
    text = channel + ", ".join(map(str, raw))
    if OUTSIDE in voxel:
        return f"{text} → fill"
    return text if raw == voxel else f"{text} → {', '.join(map(str, voxel))}"


def tap_rows(explained: Explanation, taps: list[Shape]) -> tuple[list[Sequence[str]], list[int]]:
    """The table's rows, and which of them are padding."""
    padded = [any(axis.padding[k] for axis, k in zip(explained.axes, tap[1:])) for tap in taps]
    values, weights = explained.values, explained.weights
    rows: list[Sequence[str]] = [
        (tap_text(explained, tap), f"{values[tap]:.6g}", f"{weights[tap]:.5g}") for tap in taps
    ]
    return rows, np.flatnonzero(padded).tolist()


def _depths_text(explained: Explanation) -> str:
    winner = f"label {explained.total:.15g}"
    if len(explained.depths) == 1:
        return f"The voxels next to the sample all hold {winner}, so it stays."
    ranked = sorted(explained.depths.items(), key=lambda rival: -rival[1])
    depths = first_few([f"{depth:+.3g} mm for {label:.15g}" for label, depth in ranked], _LISTED_RIVALS)
    return f"The sample lies deepest in {winner}: {depths}."


def sum_text(explained: Explanation, value: float, listed: int, unit: str | None) -> str:
    count = int(np.count_nonzero(explained.weights))
    taps = "1 tap" if count == 1 else f"{count} taps"
    taps += f" (the {listed} heaviest are listed)" if listed < count else ""
    bias = f", with a bias of {explained.bias:g}" if explained.bias else ""
    padding = f"{explained.padding_share:.0%} of the weight is padding"
    if explained.depths:
        return f"{taps}; {padding}.\n{_depths_text(explained)}"
    total, voxel = (f"{number:.6g} {unit or ''}".strip() for number in (explained.total, value))
    return f"{taps}; {padding}.\nsum{bias}: {total}    voxel: {voxel}"


def reach_rows(reach: Reach, outputs: Array) -> tuple[list[Sequence[str]], list[int]]:
    """The table's rows in reading order, and which are reached through padding. `outputs` are as shown."""
    order = np.lexsort(outputs[:LISTED_OUTPUTS].T[::-1])
    rows: list[Sequence[str]] = [
        (", ".join(map(str, outputs[place])), f"{reach.weights[place]:.5g}") for place in order
    ]
    return rows, np.flatnonzero(reach.through_padding[order]).tolist()


def reach_text(reach: Reach) -> str:
    if not reach.count:
        return "No output reads this voxel, so it counts for nothing, and its gradient is 0."
    outputs = "1 output" if reach.count == 1 else f"{reach.count} outputs"
    padded = int(reach.through_padding.sum())
    if reach.count > LISTED_OUTPUTS:
        outputs += f" (the {LISTED_OUTPUTS} heaviest are listed)"
    elif padded:
        outputs += f", {padded} through padding"
    # Weights that cancel leave only their rounding.
    total = reach.total if abs(reach.total) > 1e-6 * np.abs(reach.weights).sum() else 0
    return f"It reaches {outputs}.\nsum of weights: {total:.6g}\n{reach.caveat}".rstrip()
