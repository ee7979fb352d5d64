"""Mistakes in a convolution."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations, product

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.convolver import NUMPY_PADDINGS, Convolver, flipped
from napari_interp._diagnose.faults.simulation import AXIS_NAMES, Simulation, Suspect, Voxels, along, subsets
from napari_interp._diagnose.faults.suspects.anywhere import channel_list, numbers, usable, with_gains
from napari_interp._diagnose.faults.suspects.sampling import EDGE_WORDS, other_fill
from napari_interp._diagnose.faults.trial import Trial

_ALL = (0, 1, 2)
_MOST_PRODUCTS = 2**29
"""A search for the input channel under each kernel forms no more products than this."""


def _on(axes: Shape, new: Array | Shape, old: Shape) -> Shape:
    return tuple(int(new[axis] if axis in axes else old[axis]) for axis in _ALL)


def _other_split(core: Convolver) -> Shape:
    """Give the padding below each axis, if its odd voxel goes there and not above."""
    return tuple(before + (after == before + 1) for before, after in zip(core.before, core.after))


def flips(base: Simulation, core: Convolver) -> Iterator[Suspect]:
    for axes in filter(None, subsets(core.wide_axes)):
        turned = base.with_core(weight=flipped(core.weight, axes))
        words = f"it convolved and did not correlate: the kernel is flipped {along(axes)}"
        yield Suspect(("flipped_kernel",), words, turned)
        if (before := _other_split(core)) != core.before:
            words += ", and the odd voxel of padding lies before the data"
            yield Suspect(("flipped_kernel", "padding_split"), words, turned.with_core(before=before))


def dilations(base: Simulation, core: Convolver) -> Iterator[Suspect]:
    old = np.array(core.dilation)
    others: list[Array | Shape] = [
        (1, 1, 1),
        old + 1,
        np.maximum(old - 1, 1),
        2 * old,
        old * core.stride,
        core.stride,
    ]
    others += [*permutations(core.dilation), *((gap,) * 3 for gap in core.dilation)]
    choices = (_on(axes, other, core.dilation) for axes in subsets(core.wide_axes) for other in others)
    for dilation in dict.fromkeys(choices):
        moved = (np.array(core.kernel) - 1) * (dilation - old)
        words = f"its taps lie {dilation} apart, and not {core.dilation}"
        # The kernel may have kept its first tap in place, or its middle.
        shifts = 0, moved // 2, (moved + 1) // 2
        for before in dict.fromkeys(tuple(np.add(core.before, shift).tolist()) for shift in shifts):
            yield Suspect(("dilation",), words, base.with_core(dilation=dilation, before=before))
    words = "the stride and the dilation are exchanged"
    yield Suspect(("dilation",), words, base.with_core(dilation=core.stride, stride=core.dilation))
    for stride in dict.fromkeys([(1, 1, 1), *permutations(core.stride)]):
        cause = "axis_order" if sorted(stride) == sorted(core.stride) else "unknown"
        yield Suspect(
            (cause,), f"its stride is {stride}, and not {core.stride}", base.with_core(stride=stride)
        )


def placings(base: Simulation, core: Convolver) -> Iterator[Suspect]:
    """Move the kernel on the input, which is the same as padding by another amount below."""
    old, total = np.array(core.before), np.add(core.before, np.maximum(core.after, 0))
    odd = tuple(np.flatnonzero(old != _other_split(core)).tolist())
    for axes in filter(None, subsets(odd)):
        words = f"the odd voxel of padding lies before the data and not after it, {along(axes)}"
        yield Suspect(("padding_split",), words, base.with_core(before=_on(axes, old + 1, core.before)))
    for before in list(dict.fromkeys(permutations(core.before)))[1:]:
        words = f"it padded by {before}, and not {core.before}"
        yield Suspect(("axis_order", "shift"), words, base.with_core(before=before))
    others = [old + 1, old - 1, np.zeros_like(old), total, 2 * old, -old, np.array(core.kernel) // 2]
    others += [old + core.stride, old - core.stride]
    is_odd = np.isin(_ALL, odd)
    for before in dict.fromkeys(_on(axes, other, core.before) for axes in subsets(_ALL) for other in others):
        # A move of only the odd voxels has been tried above.
        if ((before == old) | (before == old + is_odd)).all():
            continue
        is_split = all(0 <= amount <= most for amount, most in zip(before, total))
        words = f"its kernel lies {tuple((old - before).tolist())} voxels off, as if padded by {before} below"
        causes = ("shift", "padding_split") if is_split else ("shift",)
        yield Suspect(causes, words, base.with_core(before=before))


def paddings(base: Simulation, core: Convolver, trial: Trial) -> Iterator[Suspect]:
    for axes, edge in product(subsets(_ALL), [*NUMPY_PADDINGS, "unchecked"]):
        edges = tuple(edge if axis in axes else old for axis, old in enumerate(core.edges))
        if edges != core.edges:
            place = f", {along(axes)}" * (axes != _ALL)
            yield Suspect(("padding",), EDGE_WORDS[edge] + place, base.with_core(edges=edges))
    yield from other_fill(base.with_core(edges=("zeros",) * 3), trial)


def misread_weight(base: Simulation, core: Convolver) -> Iterator[Suspect]:
    weight, names = core.weight, ("Cout", "Cin", *AXIS_NAMES[2:])
    spatial = [(0, 1, *order) for order in permutations((2, 3, 4))][1:]
    for order in [*spatial, (1, 0, 2, 3, 4), (0, 2, 3, 4, 1), (2, 3, 4, 1, 0), (2, 3, 4, 0, 1)]:
        cause = "channel_order" if order == (1, 0, 2, 3, 4) else "axis_order"
        words = f"the weight was taken to be ({', '.join(names[axis] for axis in order)})"
        read_so = weight.reshape([weight.shape[axis] for axis in order]).transpose(np.argsort(order))
        yield Suspect((cause,), words, base.with_core(weight=read_so))
        yield Suspect((cause,), words, base.with_core(weight=weight.transpose(order).reshape(weight.shape)))
        if order in spatial:
            yield Suspect((cause,), words, base.with_core(weight=weight.transpose(order)))


def _with_bias_along(axis: int, bias: Array, values: Array, voxels: Voxels) -> Array:
    return values + bias[voxels[axis] % len(bias)]


def biases(base: Simulation, core: Convolver, trial: Trial) -> Iterator[Suspect]:
    bias, unbiased = core.bias, base.with_core(bias=np.zeros_like(core.bias))
    if bias.any():
        yield Suspect(("bias",), "the bias was left out", unbiased)
        for axis in (4, 3, 2, 0):
            misplaced = unbiased.changed(partial(_with_bias_along, axis, bias))
            yield Suspect(
                ("bias",), f"the bias was added along {AXIS_NAMES[axis]}, and not along C", misplaced
            )
    part, sums = usable(trial, unbiased)
    counts = np.bincount(part.voxels[1], minlength=len(bias))
    if len(sums) < 3 * np.count_nonzero(counts) + 2 or not sums.any():
        return
    if factor := float(sums @ (part.actual - bias[part.voxels[1]]) / (sums @ sums)):
        words = f"the sums were multiplied by {factor:.6g} before the bias was added"
        yield Suspect(("gain",), words, with_gains(unbiased, factor, bias))
    added = np.where(counts, np.bincount(part.voxels[1], part.actual - sums, len(bias)) / counts, bias)
    if bias.any():
        times = round(float(added @ bias / (bias @ bias)))
        yield Suspect(("bias",), f"the bias was added {times} times", base.with_core(bias=times * bias))
        taken = np.abs(added[:, None] - np.append(bias, 0)).argmin(axis=1)
        names = channel_list(np.where(taken == len(bias), "none", taken.astype(str)))
        words = f"the channels got the biases of channels {names}"
        yield Suspect(("bias",), words, base.with_core(bias=np.append(bias, 0)[taken]))
    # The same offset on every channel is a gain.
    if np.ptp(added - bias) > 0.1 * np.abs(added - bias).max():
        words = f"the channels got the biases {numbers(added)}, and not {numbers(bias)}"
        yield Suspect(("bias",), words, with_gains(unbiased, 1.0, added))


def channel_tails(base: Simulation, core: Convolver, trial: Trial) -> Iterator[Suspect]:
    depth = core.weight.shape[1]
    if core.bias.any():
        yield Suspect(
            ("channel_tail",), "no input channel was summed", base.with_core(weight=0 * core.weight)
        )
    if depth == 1:
        return
    part = trial.first(max(24, 2**16 // core.taps))
    terms = core.products(base.sources(part.voxels)).sum(axis=2)
    sums, each = part.actual - core.bias[part.voxels[1]], " of each group" * (core.groups > 1)
    # A loop that stops short keeps the first channels, and a sum that restarts for each block the last.
    for end, order in (("first", slice(None)), ("last", slice(None, None, -1))):
        errors = sums[:, None] - terms[:, order].cumsum(axis=1)[:, :-1]
        kept = 1 + int(np.nan_to_num(np.abs(errors), posinf=0).sum(axis=0).argmin())
        weight = core.weight * (np.arange(depth) < kept)[order, None, None, None]
        words = f"only the {end} {kept} input channels{each} were summed"
        yield Suspect(("channel_tail",), words, base.with_core(weight=weight))


def channel_orders(base: Simulation, core: Convolver, trial: Trial) -> Iterator[Suspect]:
    (outputs, depth), groups = core.reads.shape, core.groups
    each, slots = np.arange(outputs)[:, None], np.arange(depth)
    group = each * groups // outputs
    ways = {
        "the output channels took the groups in turn, and not in blocks": each % groups * depth + slots,
        "the input channels were dealt to the groups in turn, and not in blocks": slots * groups + group,
        "both kinds of channel were dealt to the groups in turn, and not in blocks": slots * groups
        + each % groups,
        "the groups are in reverse order": (groups - 1 - group) * depth + slots,
        "every group read the first group's input channels": 0 * group + slots,
        "the input channels are in reverse order": group * depth + slots[::-1],
    }
    yield from (
        Suspect(("channel_order",), words, base.with_core(reads=reads)) for words, reads in ways.items()
    )
    if groups * depth > 1 and (reads := _fitted_reads(base, core, trial)) is not None:
        words = f"its kernels read the input channels {channel_list(reads[:: outputs // groups].ravel())}"
        yield Suspect(("channel_order",), words, base.with_core(reads=reads))
    if outputs > 1:
        for words, order in (
            ("in reverse order", each[::-1, 0]),
            ("one off", np.roll(each[:, 0], 1)),
            ("one off", np.roll(each[:, 0], -1)),
        ):
            yield Suspect(
                ("channel_order",), f"the filters are {words}", base.with_core(weight=core.weight[order])
            )


def _fitted_reads(base: Simulation, core: Convolver, trial: Trial) -> Array | None:
    """Find for each kernel of a group the input channel with which it best explains the output."""
    channels, depth = core.source.shape[1], core.weight.shape[1]
    count = min(
        4096,
        _MOST_PRODUCTS // (channels * core.taps),
        2**22 // (core.groups * core.taps),
        2**23 // (channels * depth),
    )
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
