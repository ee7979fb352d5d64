"""Backward passes and a transposed convolution as plain loops, each with a choice of bugs."""

import math
from itertools import product

import numpy as np


def write(array, index, value, overwrites):
    array[index] = value if overwrites else array[index] + value


def resize_taps(output, length, count, corners, bug):
    if corners != (bug == "other_corners"):
        position = output * (length - 1) / max(count - 1, 1)
    else:
        position = max((output + 0.5) * length / count - (0 if bug == "half_lost" else 0.5), 0)
    low = min(int(position), length - 1)
    share = low + 1 - position if bug == "weights_swapped" else position - low
    return (low, 1 - share), (min(low + 1, length - 1), share)


def resize_backward(g, shape, align_corners=False, bug=None):
    out = np.full(shape, 0.25 if bug == "not_zeroed" else 0.0)
    outputs = list(np.ndindex(g.shape[2:]))
    for voxel in outputs[::-1] if bug == "first_wins" else outputs:
        if bug == "last_column_skipped" and voxel[-1] == g.shape[-1] - 1:
            continue
        lines = [resize_taps(*sides, align_corners, bug) for sides in zip(voxel, shape[2:], g.shape[2:])]
        for number, taps in enumerate(product(*lines)):
            index, weights = zip(*taps)
            overwrites = bug in ("overwrites", "first_wins") or (
                bug == "one_corner_overwrites" and number == 0
            )
            write(out, (..., *index), math.prod(weights) * g[(..., *voxel)], overwrites)
    return out.astype(g.dtype)


def resize_backward_by_fancy_index(g, shape):
    """NumPy's += adds only once to an index that repeats."""
    for axis, length in enumerate(shape[2:], 2):
        g = np.moveaxis(g, axis, -1)
        taps = np.array([resize_taps(i, length, g.shape[-1], False, None) for i in range(g.shape[-1])])
        out = np.zeros((*g.shape[:-1], length), g.dtype)
        for index, weight in taps.transpose(1, 2, 0):
            out[..., index.astype(int)] += g * weight.astype(g.dtype)
        g = np.moveaxis(out, -1, axis)
    return g


def located(value, length, padding_mode, corners, bug):
    """Give the index of a grid's value, and its derivative."""
    corners = corners != (bug == "other_corners")
    position = (value + 1) / 2 * (length - 1) if corners else ((value + 1) * length - 1) / 2
    slope = (length - (corners != (bug == "other_factor"))) / 2
    slope = 1.0 if bug == "no_factor" else slope
    if padding_mode == "reflection" and length > corners:
        low, high = (0, length - 1) if corners else (-0.5, length - 0.5)
        while not low <= position <= high:
            position = 2 * (low if position < low else high) - position
            slope = slope if bug == "sign_kept" else -slope
    if padding_mode != "zeros" and not 0 < position < length - 1:
        position, slope = min(max(position, 0), length - 1), slope if bug == "clip_ignored" else 0
    return position, slope


def sampler_backward(g, x, grid, padding_mode="zeros", align_corners=False, bug=None):
    of_input, of_grid = np.zeros(x.shape), np.zeros(grid.shape)
    lengths, axes = x.shape[2:], x.ndim - 2
    for item, *point in np.ndindex(grid.shape[:-1]):
        values = grid[(item, *point)][::-1].astype(float)
        positions, slopes = zip(
            *(located(*one, padding_mode, align_corners, bug) for one in zip(values, lengths))
        )
        given = g[(item, slice(None), *point)].astype(float)
        for corner in np.ndindex((2,) * axes):
            index = [math.floor(at) + side for at, side in zip(positions, corner)]
            if not all(0 <= at < length for at, length in zip(index, lengths)):
                continue
            weights = [at % 1 if side else 1 - at % 1 for at, side in zip(positions, corner)]
            write(of_input, (item, slice(None), *index), math.prod(weights) * given, bug == "overwrites")
            products = given * x[(item, slice(None), *index)]
            total = products[-1] if bug == "last_channel_only" else products.sum()
            for axis in range(axes):
                others = math.prod(weights[:axis] + weights[axis + 1 :])
                component = axis if bug == "zyx" else axes - 1 - axis
                of_grid[(item, *point, component)] += (2 * corner[axis] - 1) * others * slopes[axis] * total
    return of_input.astype(x.dtype), of_grid.astype(grid.dtype)


def windows(kernel, counts, stride, dilation):
    """Give each tap of a kernel, and the slices of the padded array that it lies on."""
    steps, gaps = np.broadcast_to(stride, 3), np.broadcast_to(dilation, 3)
    for tap in np.ndindex(kernel):
        starts = gaps * tap
        yield tap, (..., *map(slice, starts, starts + steps * (np.array(counts) - 1) + 1, steps))


def conv_backward(g, x, weight, stride=1, padding=0, dilation=1, wraps=False, bug=None):
    """The gradients of a convolution with one group, whose padding is zeros or else circular."""
    sides = np.broadcast_to(padding, 3)
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), *zip(sides, sides)], "wrap" if wraps else "constant")
    of_padded, of_weight = np.zeros(padded.shape), np.zeros(weight.shape)
    kernels = weight[:, :, ::-1, ::-1, ::-1] if bug == "flipped" else weight
    items = np.s_[-1:] if bug == "last_item_only" else np.s_[:]
    for tap, window in windows(
        weight.shape[2:], g.shape[2:], stride, 1 if bug == "no_dilation" else dilation
    ):
        write(
            of_padded,
            window,
            np.einsum("nodhw,oc->ncdhw", g.astype(float), kernels[(..., *tap)]),
            bug == "overwrites",
        )
        of_weight[(..., *tap)] = np.einsum("nodhw,ncdhw->oc", g[items], padded[window][items])
    of_input = np.zeros(x.shape)
    for voxel in np.ndindex(padded.shape[2:]):
        index = np.subtract(voxel, sides)
        if (wraps and bug != "padding_dropped") or ((index >= 0) & (index < x.shape[2:])).all():
            of_input[(..., *index % x.shape[2:])] += of_padded[(..., *voxel)]
    of_bias = (np.mean if bug == "bias_averaged" else np.sum)(g.astype(float), axis=(0, 2, 3, 4))
    of_weight = of_weight[:, :, ::-1, ::-1, ::-1] if bug == "weight_flipped" else of_weight
    return tuple(gradient.astype(x.dtype) for gradient in (of_input, of_weight, of_bias))


def transposed(x, weight, bias=None, stride=1, padding=0, output_padding=0, bug=None):
    kernels = weight[:, :, ::-1, ::-1, ::-1] if bug == "flipped" else weight
    kernels = kernels.swapaxes(0, 1) if bug == "channels_swapped" else kernels
    full = (np.array(x.shape[2:]) - 1) * stride + weight.shape[2:]
    out = np.zeros((len(x), kernels.shape[1], *full))
    for tap, window in windows(weight.shape[2:], x.shape[2:], stride, 1):
        write(
            out,
            window,
            np.einsum("ncdhw,co->nodhw", x.astype(float), kernels[(..., *tap)]),
            bug == "overwrites",
        )
    added = np.broadcast_to(0 if bug == "nothing_added" else output_padding, 3)
    out = np.pad(
        out, [(0, 0), (0, 0), *((extra, 0) if bug == "added_first" else (0, extra) for extra in added)]
    )
    out = out[
        (..., *(slice(cut, length - cut) for cut, length in zip(np.broadcast_to(padding, 3), out.shape[2:])))
    ]
    if bias is not None and bug != "no_bias":
        out = out + bias[:, None, None, None]
    return out.astype(x.dtype)
