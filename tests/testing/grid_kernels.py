"""A grid sampler that works through tiles of points by flat offsets. `bug` names a mistake to make."""

import itertools

import numpy as np

TILE = 32


def mirror(p, low, high):
    span = high - low
    return low + span - np.abs((p - low) % (2 * span) - span) if span else np.zeros_like(p)


def to_index(g, n, padding_mode, align_corners, bug):
    if (align_corners and bug != "corners_never") or bug == "corners_always":
        p = (g + 1) / 2 * (n - 1)
    elif bug == "half_voxel_not_taken_back":
        p = (g + 1) * n / 2
    else:
        p = ((g + 1) * n - 1) / 2
    if bug == "one_based":
        p = p + 1
    if padding_mode == "reflection" and bug == "reflects_once":
        low, high = (0, n - 1) if align_corners else (-0.5, n - 0.5)
        p = np.where(p < low, 2 * low - p, np.where(p > high, 2 * high - p, p))
    elif padding_mode == "reflection" and bug != "reflection_as_border":
        centres = align_corners or bug == "mirrors_about_centres"
        p = mirror(p, 0, n - 1) if centres else mirror(p, -0.5, n - 0.5)
    return p if padding_mode == "zeros" or bug == "border_as_zeros" else np.clip(p, 0, n - 1)


def taps(p, mode, bug):
    """The (index, weight) pairs along one axis."""
    if mode == "nearest":
        index = np.floor(p) if bug == "nearest_floors" else np.rint(p)
        if bug == "ties_away_from_zero":
            index = np.sign(p) * np.floor(np.abs(p) + 0.5)
        return [(index.astype(int), np.ones(p.shape, np.float32))]
    low = np.trunc(p) if bug == "cast_for_floor" else np.floor(p)
    t = (p - low).astype(np.result_type(np.float32, p.dtype))
    if bug == "weights_swapped":
        t = 1 - t
    return [(low.astype(int), 1 - t), (low.astype(int) + 1, t)]


def sample(volume, points, mode, padding_mode, align_corners, bug):
    """Values (C, P) of one volume at P points."""
    channels, depth, height, width = volume.shape
    flat = volume.reshape(-1, channels).T if bug == "reads_channels_last" else volume.reshape(channels, -1)
    components = {"x_along_depth": (0, 1, 2), "x_and_y_swapped": (2, 0, 1)}.get(bug, (2, 1, 0))
    axes = [
        taps(to_index(points[:, component], n, padding_mode, align_corners, bug), mode, bug)
        for component, n in zip(components, volume.shape[1:])
    ]
    corners = list(itertools.product(*axes))
    work = np.float16 if bug == "half_sums" else np.result_type(np.float32, volume.dtype)
    total = np.zeros((channels, len(points)), work)
    for (z, wz), (y, wy), (x, wx) in corners[:7] if bug == "seven_corners" else corners:
        inside = (z >= 0) & (z < depth) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        offset = (z.clip(0, depth - 1) * height + y.clip(0, height - 1)) * width + x.clip(0, width - 1)
        weight = wz * wy * wx if bug == "zeros_as_border" else wz * wy * wx * inside
        total += (flat[:, offset].astype(work) * weight).astype(work)
    return total / len(corners) if bug == "averages_the_corners" else total


def grid_sample(input, grid, mode="bilinear", padding_mode="zeros", align_corners=False, bug=None):
    if mode not in ("bilinear", "nearest"):
        raise ValueError(f"there is no mode {mode}")
    batch, channels = input.shape[:2]
    real = np.result_type(np.float32, grid.dtype)
    real = {"half_coordinates": np.float16, "coordinates_in_input_type": grid.dtype}.get(bug, real)
    points = grid.reshape(batch, -1, 3).astype(real)
    count = points.shape[1]
    # NaN stands for memory that a debug allocator has poisoned.
    out = np.full((batch, channels, count), np.nan, input.dtype)
    for n in range(batch):
        for start in range(0, count // TILE * TILE if bug == "last_tile_dropped" else count, TILE):
            lanes = np.arange(start, min(start + TILE, count))
            loaded = np.minimum(lanes, start + TILE - 2) if bug == "last_lane_not_loaded" else lanes
            volume = input[n, ::-1] if bug == "channels_counted_down" else input[n]
            out[n][:, lanes] = sample(volume, points[n, loaded], mode, padding_mode, align_corners, bug)
    return out.reshape(batch, channels, *grid.shape[1:4])
