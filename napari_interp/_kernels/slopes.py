"""How a sample changes with its position along one axis."""

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._kernels.edges import remap
from napari_interp._kernels.sampling import Sampling, fold


def fold_slope(position: Array, folded: Array, length: int, sampling: Sampling) -> Array:
    """How the folded position moves with the position: 1, -1 where it is mirrored, or 0 where it is held.

    As in PyTorch, a position that lies exactly on a clamped end counts as held.
    """
    last, edge = length - 1, sampling.edge
    with np.errstate(invalid="ignore"):
        is_held = np.isnan(folded) | np.isinf(position)
        if edge == "clamp_past_centres" or (sampling.reach == 1 and edge not in ("zeros", "circular")):
            is_held |= (folded <= 0) | (folded >= last)
        elif edge == "clamp_past_faces":
            is_held |= np.abs(position - last / 2) > length / 2
        elif edge not in ("mirror", "symmetric", "circular", "scipy_wrap"):
            is_held |= folded != position
        low, span = (0, max(last, 1)) if edge == "mirror" else (-0.5, length)
        is_mirrored = edge in ("mirror", "symmetric") and np.floor((position - low) / span) % 2 == 1
    return np.where(is_held, 0.0, np.where(is_mirrored, -1.0, 1.0))


def slope_taps(position: Array, length: int, sampling: Sampling) -> tuple[Array, Array]:
    """As `sampling.taps`, but with the slope of each weight, for a kernel that has `polynomials`."""
    folded = fold(position, length, sampling)
    direction = fold_slope(position, folded, length, sampling)
    folded = np.nan_to_num(folded)[..., None]
    below, reach = np.floor(folded), int(sampling.reach)
    raw = below.astype(np.intp) + np.arange(1 - reach, 1 + reach)
    t = folded - below
    a, b, c, d = sampling.polynomials[:, 2 - reach : 2 + reach]
    slope = b + t * (2 * c + t * 3 * d)
    if sampling.edge == "exclude":
        # The weights inside are divided by their sum, which changes too.
        weight, is_inside = a + t * (b + t * (c + t * d)), (raw >= 0) & (raw < length)
        total, change = ((part * is_inside).sum(axis=-1, keepdims=True) for part in (weight, slope))
        total = np.where(np.abs(total) < 1e-9, np.inf, total)
        slope = is_inside * (slope - weight * change / total) / total
    return remap(raw, length, sampling.tap_edge), slope * direction[..., None]
