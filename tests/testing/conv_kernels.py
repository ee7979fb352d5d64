"""A 3-D convolution as one matrix product for each tap. `bug` names a mistake to make."""

import numpy as np

TILE = 8
CHANNEL_BLOCK = 16


def margins(padding, spans, bug):
    """Voxels to add before and after each axis."""
    if isinstance(padding, str):
        totals = spans - 1 if padding == "same" else spans * 0
        before = (totals + 1) // 2 if bug == "odd_voxel_first" else totals // 2
        return list(zip(before, totals - before))
    return [(2 * p, 0) if bug == "padding_all_in_front" else (p, p) for p in np.broadcast_to(padding, 3)]


def accumulate(padded, weight, size, stride, dilation, work, bug):
    """One group's sums, as (N, Cout, Do, Ho, Wo)."""
    depth = weight.shape[1]
    if bug == "whole_channel_blocks_only":
        depth -= depth % CHANNEL_BLOCK
    total = np.zeros((len(padded), *size, len(weight)), work)
    for tap in np.ndindex(weight.shape[2:]):
        z, y, x = (np.arange(m) * s + k * d for m, s, k, d in zip(size, stride, tap, dilation))
        patch = padded[:, :depth, z[:, None, None], y[:, None], x]
        if bug == "no_halo":
            # A tile stops loading at the column under its own last output.
            patch = patch * (x < (np.arange(size[2]) // TILE + 1) * TILE * stride[2] + weight.shape[4] // 2)
        if bug == "taps_counted_down":
            tap = tuple(-1 - k for k in tap)
        if bug == "taps_transposed":
            tap = tap[::-1]
        product = np.moveaxis(patch, 1, -1) @ weight[:, :depth, *tap].T
        if bug == "sum_reset_each_plane" and tap[1:] == (0, 0):
            total[:] = 0
        total += product.astype(work)
    return np.moveaxis(total, -1, 1)


def conv3d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, bug=None):
    stride, dilation = np.broadcast_to(stride, 3), np.broadcast_to(dilation, 3)
    spans = dilation * (np.array(weight.shape[2:]) - 1) + 1
    wide = np.result_type(np.float32, input.dtype)
    work = {"half_sums": np.float16, "sums_in_input_type": input.dtype}.get(bug, wide)
    edge = {"halo_clamped": "edge", "halo_wraps": "wrap"}.get(bug, "constant")
    padded = np.pad(input.astype(wide), [(0, 0), (0, 0), *margins(padding, spans, bug)], edge)
    size = (padded.shape[2:] - spans) // stride + 1
    spacing = (1, 1, 1) if bug == "dilation_ignored" else dilation

    filters, depth = weight.shape[:2]
    share = filters // groups
    # The output buffer is recycled, so it starts with an earlier layer's values.
    out = np.random.default_rng(7).uniform(-50, 50, (len(input), filters, *size)).astype(input.dtype)
    planes = size[0] // 2 * 2 if bug == "odd_plane_dropped" else size[0]  # two cores share the depth
    for group in range(groups):
        own = np.arange(group * share, (group + 1) * share)
        read = np.arange(depth) + (0 if bug == "groups_share_input" else group * depth)
        total = accumulate(padded[:, read], weight[own].astype(wide), size, stride, spacing, work, bug)
        total = total.astype(wide)
        if bug == "divides_by_taps":
            total /= weight[0, 0].size
        if bias is not None and bug != "bias_dropped":
            total += bias[own % share if bug == "bias_of_first_group" else own, None, None, None].astype(wide)
        if bug == "relu_left_fused":
            total = np.maximum(total, 0)
        stored = np.arange(share) * groups + group if bug == "groups_interleaved" else own
        out[:, stored, :planes] = total[:, :, :planes]
    return out
