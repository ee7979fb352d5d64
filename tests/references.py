"""Slow, obvious answers in float64, one output at a time. Nothing here imports the package."""

import itertools
import math

import numpy as np


def _reflected(position, low, high):
    if low == high:
        return low
    distance = abs(position - low) % (2 * (high - low))
    return low + min(distance, 2 * (high - low) - distance)


def _axis_taps(position, length, mode, padding_mode, align_corners):
    """(index, weight) pairs without those of weight 0, or None where the answer is the fill."""
    if math.isnan(position) or (math.isinf(position) and padding_mode != "border"):
        return None
    if padding_mode == "reflection":
        half = 0 if align_corners else 0.5
        position = _reflected(position, -half, length - 1 + half)
    if padding_mode != "zeros":
        position = min(max(position, 0), length - 1)
    if mode == "nearest":
        return [(round(position), 1.0)]
    below = math.floor(position)
    return [tap for tap in ((below, 1 - (position - below)), (below + 1, position - below)) if tap[1]]


def _sample(volume, per_axis, fill):
    if None in per_axis:
        return fill
    total = 0.0
    for taps in itertools.product(*per_axis):
        index, weights = zip(*taps)
        inside = all(0 <= i < n for i, n in zip(index, volume.shape))
        total += math.prod(weights) * (float(volume[index]) if inside else fill)
    return total


def sample(volume, index, mode="bilinear", padding_mode="zeros", align_corners=False, fill=0.0):
    """A (D, H, W) array at voxel indices of shape (..., 3)."""
    values = [
        _sample(
            volume,
            [_axis_taps(p, n, mode, padding_mode, align_corners) for p, n in zip(point, volume.shape)],
            fill,
        )
        for point in index.reshape(-1, 3).tolist()
    ]
    return np.reshape(values, index.shape[:-1])


def grid_sample(source, grid, mode="bilinear", padding_mode="zeros", align_corners=False, fill=0.0):
    zyx, n = grid.astype(float)[..., ::-1], np.array(source.shape[2:])
    with np.errstate(invalid="ignore", over="ignore"):
        index = (zyx + 1) / 2 * (n - 1) if align_corners else ((zyx + 1) * n - 1) / 2
    return np.array(
        [
            [sample(channel, points, mode, padding_mode, align_corners, fill) for channel in item]
            for item, points in zip(source, index)
        ]
    )


def resize(source, size, align_corners=False):
    """Trilinear, over the last three axes."""
    lines = [
        [i * (n - 1) / max(m - 1, 1) if align_corners else ((2 * i + 1) * n - m) / (2 * m) for i in range(m)]
        for n, m in zip(source.shape[-3:], size)
    ]
    index = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
    items = source.reshape(-1, *source.shape[-3:])
    return np.reshape(
        [sample(item, index, padding_mode="border") for item in items], (*source.shape[:-3], *size)
    )


def conv3d(
    source, weight, bias=0.0, stride=1, padding=0, dilation=1, groups=1, padding_mode="zeros", fill=0.0
):
    stride, dilation = np.broadcast_to(stride, 3), np.broadcast_to(dilation, 3)
    spans = (np.array(weight.shape[2:]) - 1) * dilation + 1
    ends = (
        [((n - 1) // 2, n // 2) for n in spans] if padding == "same" else np.broadcast_to(padding, (2, 3)).T
    )
    mode = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}[padding_mode]
    options = {"constant_values": fill} if mode == "constant" else {}
    padded = np.pad(source.astype(float), [(0, 0), (0, 0), *ends], mode, **options)
    out = np.empty((len(source), len(weight), *((padded.shape[2:] - spans) // stride + 1)))
    for item, channel, *voxel in np.ndindex(out.shape):
        first = channel // (len(weight) // groups) * weight.shape[1]
        under = (slice(i * s, i * s + n, d) for i, s, n, d in zip(voxel, stride, spans, dilation))
        patch = padded[(item, slice(first, first + weight.shape[1]), *under)]
        with np.errstate(invalid="ignore"):
            out[(item, channel, *voxel)] = (patch * weight[channel].astype(float)).sum()
    return out + np.reshape(bias, (-1, 1, 1, 1))


def world(volume):
    """The position of every voxel in mm, as (D, H, W, 3)."""
    index = np.moveaxis(np.indices(volume.shape[-3:]), 0, -1)
    return index @ volume.affine[:3, :3].T + volume.affine[:3, 3]


def index_of(points, volume):
    return (points - volume.affine[:3, 3]) @ np.linalg.inv(volume.affine[:3, :3]).T
