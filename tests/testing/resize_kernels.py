"""A resize by gathers and lerps, one axis at a time. `bug` names a mistake to make."""

import numpy as np

TILE = 8


def positions(n, m, factor, mode, align_corners, bug):
    """Where each of m outputs reads an axis of n voxels."""
    real = np.float16 if bug == "half_coordinates" else np.float32
    i = np.arange(m).astype(real)
    step = real(1 / factor if factor and bug != "step_from_size" else n / m)
    if mode != "trilinear":
        if bug == "nearest_rounds":
            return np.floor(i * step + 0.5)
        return np.floor((i + 0.5) * step if mode == "nearest-exact" and bug != "exact_ignored" else i * step)
    if m == n:
        return i
    if (align_corners and bug != "corners_never") or bug == "corners_always":
        return i * real((n - 1) / max(m - 1, 1))
    if bug == "no_half_voxels":
        return i * step
    if bug == "half_voxel_not_taken_back":
        return (i + 0.5) * step
    p = (i + 0.5) * step - 0.5
    return p if bug in ("edge_reads_zero", "edge_wraps") else np.maximum(p, 0)


def lerp_last_axis(rows, p, bug):
    n = rows.shape[-1]
    low = np.floor(p).astype(int)
    t = (p - low).astype(rows.dtype)
    high = low + 1
    if bug == "no_halo":
        # A tile loads its rows only as far as its last lower tap.
        last = np.minimum(np.arange(len(p)) // TILE * TILE + TILE, len(p)) - 1
        high = np.minimum(high, low[last])
    a, b = rows[..., np.minimum(low, n - 1)], rows[..., np.minimum(high, n - 1)]
    if bug == "edge_reads_zero":
        a, b = a * (low >= 0), b * (high < n)
    if bug == "lerp_backwards":
        a, b = b, a
    if bug == "weights_sum_to_255":
        q = np.rint(t * 255)
        return (a * (255 - q) + b * q) / 256
    if bug == "smoothstep":
        t = t * t * (3 - 2 * t)
    return a + t * (b - a)


def interpolate(input, size=None, scale_factor=None, mode="trilinear", align_corners=False, bug=None):
    if mode not in ("trilinear", "nearest", "nearest-exact"):
        raise ValueError(f"there is no mode {mode}")
    batch, channels, *sides = input.shape
    factors = [None] * 3 if scale_factor is None else np.broadcast_to(scale_factor, 3).tolist()
    size = [int(n * s) for n, s in zip(sides, factors)] if size is None else np.broadcast_to(size, 3)
    work = np.result_type(np.float32, input.dtype)
    work = {"half_lerps": np.float16, "lerps_in_input_type": input.dtype}.get(bug, work)

    n, c = np.indices((batch, channels))
    planes = c * batch + n if bug == "planes_channel_major" else n * channels + c
    data = input.reshape(-1, *sides)[planes].astype(work)
    for axis in (2, 1, 0):
        p = positions(sides[axis], size[axis], factors[axis], mode, align_corners, bug)
        rows = np.moveaxis(data, axis + 2, -1)
        if mode == "trilinear":
            rows = lerp_last_axis(rows, p, bug)
        else:
            rows = rows[..., np.minimum(p.astype(int), sides[axis] - 1)]
        data = np.moveaxis(rows, -1, axis + 2)

    out = np.zeros(data.shape, input.dtype)
    if bug == "stores_columns_as_rows":
        data = data.swapaxes(3, 4).reshape(out.shape)
    tiles = size[2] // TILE if bug == "last_tile_dropped" else -(-size[2] // TILE)
    for start in range(0, tiles * TILE, TILE):
        out[..., start : start + TILE] = data[..., start : start + TILE]
    return out
