"""Mistakes in a convolution."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations, product

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.convolver import Convolver, flipped
from napari_interp._diagnose.faults.simulation import (
    AXIS_NAMES,
    Simulation,
    Suspect,
    Voxels,
    along,
    first_few,
    only_along,
    subsets,
)
from napari_interp._diagnose.faults.suspects.anywhere import numbers, usable, with_gains
from napari_interp._diagnose.faults.suspects.sampling import EDGE_WORDS, other_fill
from napari_interp._diagnose.faults.trial import Trial
from napari_interp._kernels.edges import NUMPY_PADDINGS

_ALL = (0, 1, 2)
_MOST_PRODUCTS = 2**29
"""A search for the input channel under each kernel forms no more products than this."""


def _partly(news: list[Array | Shape], old: Shape, axes: Shape) -> list[Shape]:
    """List the distinct settings that take one of `news` on some of these axes, and keep `old` elsewhere."""
    choices = (np.where(np.isin(_ALL, some), new, old) for some, new in product(subsets(axes), news))
    return list(dict.fromkeys(tuple(choice.tolist()) for choice in choices))


def _orders(base: Simulation, setting: Shape) -> list[Shape]:
    """List the distinct ways to deal a setting's values to the user's axes, with the right one first."""
    lacking = setting[: base.axes[0]]
    return list(dict.fromkeys(lacking + order for order in permutations(base.own(setting))))


def _other_split(core: Convolver) -> Shape:
    """Give the padding below each axis, if its odd voxel goes there and not above."""
    return tuple(before + (after == before + 1) for before, after in zip(core.before, core.after))


def flips(base: Simulation, core: Convolver) -> Iterator[Suspect]:
    for axes in filter(None, subsets(core.wide_axes)):
        turned = base.with_core(weight=flipped(core.weight, axes))
        words = f"it convolved and did not correlate: the kernel is flipped {along(axes)}"
        yield turned.suspect("flipped_kernel", words)
        if (before := _other_split(core)) != core.before:
            words += ", and the odd voxel of padding lies before the data"
            yield turned.suspect("flipped_kernel", words, also="padding_split", before=before)


def dilations(base: Simulation, core: Convolver) -> Iterator[Suspect]:
    old = np.array(core.dilation)
    others = [np.ones_like(old), old + 1, np.maximum(old - 1, 1), 2 * old, old * core.stride, core.stride]
    mixed_up = [*_orders(base, core.dilation), *((gap,) * 3 for gap in base.own(core.dilation))]
    for dilation in _partly([*others, *mixed_up], core.dilation, core.wide_axes):
        moved = (np.array(core.kernel) - 1) * (dilation - old)
        words = f"its taps lie {base.own(dilation)} apart, and not {base.own(core.dilation)}"
        # The kernel may have kept its first tap in place, or its middle.
        shifts = 0, moved // 2, (moved + 1) // 2
        for before in dict.fromkeys(tuple(np.add(core.before, shift).tolist()) for shift in shifts):
            yield base.suspect("dilation", words, dilation=dilation, before=before)
    words = "the stride and the dilation are exchanged"
    yield base.suspect("dilation", words, dilation=core.stride, stride=core.dilation)


def strides(base: Simulation, core: Convolver) -> Iterator[Suspect]:
    orders = _orders(base, core.stride)
    others = [(step,) * 3 for step in (1, *base.own(core.stride))]
    for stride in dict.fromkeys([*orders, *_partly([*others], core.stride, base.axes)]):
        words = f"its stride is {base.own(stride)}, and not {base.own(core.stride)}"
        yield base.suspect("axis_order" if stride in orders else "scale", words, stride=stride)


def placings(base: Simulation, core: Convolver) -> Iterator[Suspect]:
    """Move the kernel on the input, which is the same as padding by another amount below."""
    old, total = np.array(core.before), np.add(core.before, np.maximum(core.after, 0))
    is_odd = old != _other_split(core)
    for axes in filter(None, subsets(tuple(np.flatnonzero(is_odd).tolist()))):
        words = f"the odd voxel of padding lies before the data and not after it, {along(axes)}"
        yield base.suspect("padding_split", words, before=tuple((old + np.isin(_ALL, axes)).tolist()))
    for before in _orders(base, core.before)[1:]:
        words = f"it padded by {base.own(before)}, and not {base.own(core.before)}"
        yield base.suspect("axis_order", words, also="shift", before=before)
    others = [old + 1, old - 1, np.zeros_like(old), total, 2 * old, -old, np.array(core.kernel) // 2]
    for before in _partly(
        [*others, old + core.stride, old - core.stride, old * core.stride], core.before, base.axes
    ):
        # A move of only the odd voxels has been tried above.
        if ((before == old) | (before == old + is_odd)).all():
            continue
        is_split = all(0 <= amount <= most for amount, most in zip(before, total))
        words = (
            f"its kernel lies {base.own(old - before)} voxels off, as if padded by {base.own(before)} below"
        )
        yield base.suspect("shift", words, also="padding_split" if is_split else None, before=before)


def paddings(base: Simulation, core: Convolver, trial: Trial) -> Iterator[Suspect]:
    for axes, edge in product(subsets(base.axes), [*NUMPY_PADDINGS, "unchecked"]):
        edges = tuple(edge if axis in axes else old for axis, old in enumerate(core.edges))
        if edges != core.edges:
            yield base.suspect("padding", EDGE_WORDS[edge] + only_along(axes, base.axes), edges=edges)
    yield from other_fill(base.with_core(edges=("zeros",) * 3), trial)


def misread_weight(base: Simulation, core: Convolver) -> Iterator[Suspect]:
    weight, names = core.weight, ("Cout", "Cin", *AXIS_NAMES[2:])
    spatial = [(0, 1, *order) for order in _orders(base, (2, 3, 4))[1:]]
    shown = {0, 1, *base.own((2, 3, 4))}
    for order in [*spatial, (1, 0, 2, 3, 4), (0, 2, 3, 4, 1), (2, 3, 4, 1, 0), (2, 3, 4, 0, 1)]:
        cause = "channel_order" if order == (1, 0, 2, 3, 4) else "axis_order"
        words = f"the weight was taken to be ({', '.join(names[axis] for axis in order if axis in shown)})"
        read_so = weight.reshape([weight.shape[axis] for axis in order]).transpose(np.argsort(order))
        yield base.suspect(cause, words, weight=read_so)
        yield base.suspect(cause, words, weight=weight.transpose(order).reshape(weight.shape))
        if order in spatial:
            yield base.suspect(cause, words, weight=weight.transpose(order))


def _with_bias_along(axis: int, bias: Array, values: Array, voxels: Voxels) -> Array:
    return values + bias[voxels[axis] % len(bias)]


def biases(base: Simulation, core: Convolver, trial: Trial) -> Iterator[Suspect]:
    bias, unbiased = core.bias, base.with_core(bias=np.zeros_like(core.bias))
    if bias.any():
        yield unbiased.suspect("bias", "the bias was left out")
        for axis in (*base.own((2, 3, 4))[::-1], 0):
            misplaced = unbiased.changed(partial(_with_bias_along, axis, bias))
            yield misplaced.suspect("bias", f"the bias was added along {AXIS_NAMES[axis]}, and not along C")
    part, sums = usable(trial, unbiased)
    counts = np.bincount(part.voxels[1], minlength=len(bias))
    # A number is fitted for each channel, which proves nothing on too few voxels.
    if len(sums) < 3 * np.count_nonzero(counts) + 2 or not sums.any():
        return
    if factor := float(sums @ (part.actual - bias[part.voxels[1]]) / (sums @ sums)):
        words = f"the sums were multiplied by {factor:.6g} before the bias was added"
        yield with_gains(unbiased, factor, bias).suspect("gain", words)
    added = np.where(counts, np.bincount(part.voxels[1], part.actual - sums, len(bias)) / counts, bias)
    if bias.any():
        times = round(float(added @ bias / (bias @ bias)))
        yield base.suspect("bias", f"the bias was added {times} times", bias=times * bias)
        taken = np.abs(added[:, None] - np.append(bias, 0)).argmin(axis=1)
        names = np.where(taken == len(bias), "none", taken.astype(str))
        words = f"the channels got the biases of channels {first_few(names, 12)}"
        yield base.suspect("bias", words, bias=np.append(bias, 0)[taken])
    # The same offset on every channel is a gain.
    if np.ptp(added - bias) > 0.1 * np.abs(added - bias).max():
        words = f"the channels got the biases {numbers(added)}, and not {numbers(bias)}"
        yield with_gains(unbiased, 1.0, added).suspect("bias", words)


def channel_tails(base: Simulation, core: Convolver, trial: Trial) -> Iterator[Suspect]:
    depth = core.weight.shape[1]
    if core.bias.any():
        yield base.suspect("channel_tail", "no input channel was summed", weight=0 * core.weight)
    if depth == 1:
        return
    part = trial.first(max(24, 2**16 // core.taps))
    terms = core.products(base.sources(part.voxels)).sum(axis=2)
    sums = part.actual - core.bias[part.voxels[1]]
    channels = "input channels of each group" if core.groups > 1 else "input channels"
    # A loop that stops short keeps the first channels, and a sum that restarts for each block the last.
    for end, order in (("first", slice(None)), ("last", slice(None, None, -1))):
        errors = sums[:, None] - terms[:, order].cumsum(axis=1)[:, :-1]
        kept = 1 + int(np.nan_to_num(np.abs(errors), posinf=0).sum(axis=0).argmin())
        weight = core.weight * (np.arange(depth) < kept)[order, None, None, None]
        yield base.suspect("channel_tail", f"only the {end} {kept} {channels} were summed", weight=weight)


def channel_orders(base: Simulation, core: Convolver, trial: Trial) -> Iterator[Suspect]:
    (outputs, depth), groups = core.reads.shape, core.groups
    filters, slots = np.arange(outputs)[:, None], np.arange(depth)
    group, in_turn, dealt = filters * groups // outputs, filters % groups, slots * groups
    ways = {
        "the output channels took the groups in turn, and not in blocks": in_turn * depth + slots,
        "the input channels were dealt to the groups in turn, and not in blocks": dealt + group,
        "both kinds of channel were dealt to the groups in turn, and not in blocks": dealt + in_turn,
        "the groups are in reverse order": (groups - 1 - group) * depth + slots,
        "every group read the first group's input channels": 0 * group + slots,
        "the input channels are in reverse order": group * depth + slots[::-1],
    }
    for words, reads in ways.items():
        yield base.suspect("channel_order", words, reads=reads)
    if groups * depth > 1 and (fitted := _fitted_reads(base, core, trial)) is not None:
        words = f"its kernels read the input channels {first_few(fitted[:: outputs // groups].ravel(), 12)}"
        yield base.suspect("channel_order", words, reads=fitted)
    if outputs > 1:
        yield base.suspect("channel_order", "the filters are in reverse order", weight=core.weight[::-1])
        for weight in (np.roll(core.weight, way, axis=0) for way in (1, -1)):
            yield base.suspect("channel_order", "the filters are one off", weight=weight)


def _fitted_reads(base: Simulation, core: Convolver, trial: Trial) -> Array | None:
    """Find for each kernel of a group the input channel with which it best explains the output."""
    channels, depth = core.source.shape[1], core.weight.shape[1]
    by_time = _MOST_PRODUCTS // (channels * core.taps)
    by_memory = min(2**22 // (core.groups * core.taps), 2**23 // (channels * depth))
    count = min(4096, by_time, by_memory)
    if count < 16 * channels:
        return None
    part = trial.first(count)
    voxels = base.sources(part.voxels)
    patches = core.patches(voxels, np.broadcast_to(np.arange(channels), (voxels.shape[1], channels)))
    sums = np.nan_to_num(core.weight[voxels[1]].reshape(len(patches), depth, -1) @ patches.transpose(0, 2, 1))
    target = np.nan_to_num(part.actual - core.bias[voxels[1]], posinf=0, neginf=0)
    group_of = np.arange(len(core.reads)) * core.groups // len(core.reads)
    reads = core.reads.copy()
    for group in range(core.groups):
        own = group_of[voxels[1]] == group
        likeness = np.tensordot(target[own], sums[own], 1) / (np.linalg.norm(sums[own], axis=0) + 1e-300)
        reads[group_of == group] = likeness.argmax(axis=1)
    return reads
