"""Say how a convolution's taps differ: in where they lie, or in the weights that they get."""

from collections.abc import Iterator

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.impulses.responses import Response, Statement
from napari_interp._diagnose.faults.simulation import along, first_few

_FEW = 0.125


def _verified(
    response: Response, causes: tuple[str, ...], words: str, **habits: object
) -> Iterator[Statement]:
    if response.is_reproduced(response.base.with_core(**habits).values(response.voxels)):
        yield Statement(causes, words, np.ones(len(response.used), bool))


def by_places(response: Response, core: Convolver) -> Iterator[Statement]:
    """Read each axis's stride, dilation and padding from the first and last voxels that outputs read."""
    due = np.array([core.stride, core.dilation, core.before])
    found, clauses = due.copy(), []
    for axis in response.base.axes:
        is_read = np.abs(response.used).max(axis=tuple({1, 2, 3, 4} - {2 + axis})) > response.noise
        is_whole = is_read.sum(axis=1) == core.kernel[axis]
        outputs = response.voxels[2 + axis, is_whole]
        if len(np.unique(outputs)) < 2:
            continue
        voxels = np.nonzero(is_read[is_whole])[1].reshape(len(outputs), -1)
        step, start = np.polyfit(outputs, voxels[:, 0], 1)
        gap = voxels[0, 1] - voxels[0, 0] if core.kernel[axis] > 1 else core.dilation[axis]
        found[:, axis] = round(step), gap, -round(start)
        if (found != due)[:, axis].any():
            used, right = (_formula(*numbers[:, axis]) for numbers in (found, due))
            clauses.append(f"{along((axis,))} tap k of output i reads voxel {used}, and not {right}")
    causes = [cause for cause, new, old in zip(("scale", "dilation", "shift"), found, due) if any(new != old)]
    stride, dilation, before = map(tuple, found.tolist())
    if clauses:
        words = "; and ".join(clauses)
        yield from _verified(response, tuple(causes), words, stride=stride, dilation=dilation, before=before)


def _formula(stride: int, dilation: int, before: int) -> str:
    start = f" {'-' if before > 0 else '+'} {abs(before)}" if before else ""
    return f"{stride} * i + {dilation} * k{start}"


def _used_weight(response: Response, core: Convolver) -> Array | None:
    """Give the weight that the kernel used, from one interior output of each filter."""
    if not response.interior.any():
        return None
    item, _, *place = response.voxels[:, response.interior.argmax()]
    axes = zip(place, core.kernel, core.stride, core.dilation, core.before)
    lines = [at * step + np.arange(taps) * gap - before for at, taps, step, gap, before in axes]
    used = response.used.reshape(*response.base.shape, *response.used.shape[1:])[item, :, *place]
    return np.array([own[np.ix_(reads, *lines)] for own, reads in zip(used, core.reads)])


def by_weights(response: Response, core: Convolver) -> Iterator[Statement]:
    """Find that the right voxels are read, with weights that are left out or come from other places."""
    if (used := _used_weight(response, core)) is None:
        return
    is_wrong = np.abs(used - core.weight) > response.noise
    is_filter_wrong = is_wrong.any(axis=(2, 3, 4))
    if not is_wrong.any():
        return
    if np.abs(used[is_filter_wrong]).max() <= response.noise:
        kernels = first_few([f"weight{pair}" for pair in np.argwhere(is_filter_wrong).tolist()], 4)
        weight = np.where(is_wrong, 0, core.weight)
        yield from _verified(response, ("channel_tail",), f"it leaves out {kernels}", weight=weight)
        return
    if np.abs(used[is_wrong]).max() <= response.noise:
        is_left_out = is_wrong.any(axis=(0, 1))
        taps = [response.base.own(tuple(tap)) for tap in np.argwhere(is_left_out).tolist()]
        words = f"it leaves out {len(taps)} of the kernel's {is_left_out.size} taps: {first_few(taps, 4)}"
        yield from _verified(response, ("kernel",), words, weight=np.where(is_left_out, 0, core.weight))
    # A whole kernel from another place is a matter of channels, and single weights are one of layout.
    for cause, axes in (("channel_order", 2), ("axis_order", 5)):
        taken, stored = (weight.reshape(-1, *weight.shape[axes:]) for weight in (used, core.weight))
        distances = np.abs(taken[:, None] - stored).reshape(len(taken), len(taken), -1).max(axis=2)
        sources, first = distances.argmin(axis=1), distances.diagonal().argmax()
        new, old = (_index(response, place, used.shape[:axes]) for place in (sources[first], first))
        words = f"it reads its weights from the wrong places, such as weight{new} where weight{old} is due"
        # Among many weights, one lies near any value, so each must be met as closely as rounding allows.
        if distances.min(axis=1).max() <= response.noise < np.ptp(stored) / len(stored) / 4:
            yield from _verified(response, (cause,), words, weight=stored[sources].reshape(used.shape))
    yield from _other_values(response, core, used, is_wrong)


def _other_values(response: Response, core: Convolver, used: Array, is_wrong: Array) -> Iterator[Statement]:
    """Find that the weights were rounded to a step, or that a few have other values."""
    errors, sizes = np.abs(used - core.weight), np.sort(np.abs(used), axis=None)
    gaps = np.diff(sizes)
    if len(steps := gaps[gaps > 4 * response.noise]):
        step = sizes[-1] / round(sizes[-1] / steps.min())
        if errors.max() <= step:
            words = f"the weights were held in steps of {step:.4g}"
            yield from _verified(response, ("precision",), words, weight=np.rint(used / step) * step)
    if is_wrong.mean() <= _FEW and errors.max() > _FEW * sizes[-1]:
        worst = int(errors.argmax())
        words = (
            f"{is_wrong.sum()} of its weights have other values, such as {used.flat[worst]:.4g} "
            f"for weight{_index(response, worst, used.shape)}, which is {core.weight.flat[worst]:.4g}"
        )
        yield from _verified(response, ("kernel",), words, weight=used)


def _index(response: Response, place: int, shape: tuple[int, ...]) -> list[int]:
    index = list(map(int, np.unravel_index(place, shape)))
    return [*index[:2], *response.base.own(index[2:])] if index[2:] else index
