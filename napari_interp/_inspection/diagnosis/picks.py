"""Fit a nearest resize. It has no slope to descend, so its choices are tried against whole lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.fitting import factor_limits, free_axes, with_factor
from napari_interp._inspection.diagnosis.resizing import positions
from napari_interp._inspection.diagnosis.sample import Sample
from napari_interp._inspection.diagnosis.scene import Scene
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.sampling import ROUNDINGS

_SCANNED_ROWS = 512
_HAIR = 2.0**-22
"""A few float32 roundings, as a share of the position."""


def _trial_factors(scene: Scene, axis: int, others: Iterable[float]) -> Array:
    """Simplest first, then enough more to meet every way of choosing voxels."""
    low, high = factor_limits(scene, axis)
    even = np.linspace(low, high, min(16 * max(scene.lengths[axis], 32), 2048))
    short = [
        values
        for digits in range(1, 5)
        for values in (np.unique(even.round(digits)), 1 / np.unique((1 / even).round(digits)))
        if len(values) < 500
    ]
    trials = np.concatenate([[scene.ratios[axis], *others], *short, even])
    return trials[(trials >= low) & (trials <= high)]


def _costs(sample: Sample, one: Convention, axis: int, rows: Array, voxels: Array) -> Array:
    """For each of `rows`, and each input row in `voxels` (rows, k), how badly that one would serve."""
    scene, site = sample.scene, sample.sites[0].along(axis, rows)
    factors = one.factors or scene.ratios
    read = [_picked(scene, one, other, factors[other], site.rows(other)) for other in range(3)]
    read[axis] = np.arange(scene.lengths[axis])
    lines = np.moveaxis(replace(site, index=np.ix_(*read)).of(scene.source), axis + 1, 0)
    found = np.moveaxis(site.of(sample.evidence.output).astype(lines.dtype), axis + 1, 0)
    lines, found = lines.reshape(len(lines), -1)[:, :256], found.reshape(len(rows), 1, -1)[..., :256]
    return np.sqrt(np.nan_to_num(np.abs(lines[voxels] - found), posinf=0)).sum(axis=2)


def _picked(scene: Scene, one: Convention, axis: int, factor: Array | float, rows: Array) -> Array:
    where = positions(one, scene.lengths[axis], scene.counts[axis], factor, rows)
    return ROUNDINGS[one.rounding](where).clip(0, scene.lengths[axis] - 1).astype(np.intp)


def matched_voxels(sample: Sample, one: Convention) -> Convention:
    """The factors that pick the voxels which the output holds."""
    scene = sample.scene
    for axis in free_axes(scene) * 2:
        count = scene.counts[axis]
        rows = np.unique(np.linspace(0, count - 1, min(count, _SCANNED_ROWS)).astype(np.intp))
        trials = _trial_factors(scene, axis, (one.factors or ())[:axis])
        picked = _picked(scene, one, axis, trials[:, None], rows)
        first = picked.min(axis=0)
        window = np.minimum(first[:, None] + np.arange((picked - first).max() + 1), scene.lengths[axis] - 1)
        cost = _costs(sample, one, axis, rows, window)[np.arange(len(rows)), picked - first].sum(axis=1)
        one = with_factor(scene, one, axis, trials[np.argmin(cost)])
    return one


def with_ties(sample: Sample, one: Convention) -> Iterator[Convention]:
    """Where a position is a tie, a tool's own rounding errors decide. Read its choices from the data."""
    scene, ties = sample.scene, list[tuple[tuple[int, int], ...]]()
    for axis, (length, count) in enumerate(zip(scene.lengths, scene.counts)):
        where = positions(one, length, count, (one.factors or scene.ratios)[axis], np.arange(count))
        near = where[:, None] + np.array([0, -_HAIR, _HAIR]) * (np.abs(where[:, None]) + 1)
        voxels = ROUNDINGS[one.rounding](near).clip(0, length - 1).astype(np.intp)
        rows = np.flatnonzero(voxels[:, 1] != voxels[:, 2])
        choice = _costs(sample, one, axis, rows, voxels[rows]).argmin(axis=1) if len(rows) else rows
        ties.append(tuple((int(row), int(voxels[row, k])) for row, k in zip(rows, choice) if k))
    if any(ties):
        yield replace(one, ties=tuple(ties))
