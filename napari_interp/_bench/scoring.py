"""`evaluate` against DeepMind's surface-distance, on the mistakes that predictions make."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
from scipy import ndimage

from napari_interp._bench.measuring import Lines, Scale, heading, ms, peak_bytes, row
from napari_interp._bench.sample import given_scan
from napari_interp._core.arrays import Array
from napari_interp._measure.scoring import score_table
from napari_interp._spatial.resizing import plan_resample, plan_resample_like
from napari_interp._spatial.volume import Volume

SCORES = ["dice", "hd95_mm", "hd_mm", "assd_mm", "surface_dice"]


def peer_scores(prediction: Array, truth: Array, spacing: tuple[float, ...], tolerance: float) -> Array:
    """Return the five scores of each label in surface-distance, which takes one label at a time."""
    import surface_distance as peer

    rows = []
    # It uses names that NumPy has dropped, and that SciPy warns of.
    with patch.object(np, "Inf", np.inf, create=True), warnings.catch_warnings(action="ignore"):
        for value in np.union1d(prediction[prediction != 0], truth[truth != 0]):
            true, predicted = truth == value, prediction == value
            found = peer.compute_surface_distances(true, predicted, spacing)
            areas = found["surfel_areas_gt"].sum(), found["surfel_areas_pred"].sum()
            means = np.nan_to_num(peer.compute_average_surface_distance(found), posinf=np.inf)
            dice = peer.compute_dice_coefficient(true, predicted)
            # It leaves an exact tie to rounding, so both limits are nudged to the side that we take.
            hausdorffs = [peer.compute_robust_hausdorff(found, percent) for percent in (95 - 1e-9, 100)]
            surface_dice = peer.compute_surface_dice_at_tolerance(found, tolerance * (1 + 1e-6))
            rows.append([dice, *hausdorffs, np.average(means, weights=areas), surface_dice])
    return np.array(rows)


def _shifted(voxels: Array, steps: tuple[int, int, int]) -> Array:
    return ndimage.shift(voxels, steps, order=0)


def _predictions(truth: Volume) -> Iterator[tuple[str, Array]]:
    voxels, random = np.asarray(truth), np.random.default_rng(0)
    values = np.unique(voxels)[1:]
    coarse = plan_resample(truth, spacing=2 * np.array(truth.spacing), interpolation="nearest").run()
    yield "At half the resolution", plan_resample_like(coarse, truth, interpolation="nearest").run().data
    yield "Shifted by 1 voxel", _shifted(voxels, (1, 0, 0))
    yield "Shifted by 2.4 voxels", _shifted(voxels, (1, 2, 1))
    yield "Shifted by 5.4 voxels", _shifted(voxels, (3, 4, 2))
    yield "Eroded", voxels * (ndimage.minimum_filter(voxels, 3) == ndimage.maximum_filter(voxels, 3))
    for name, count in (("A far island for each label", len(values)), ("Speckled", voxels.size // 500)):
        spotted = _shifted(voxels, (1, 0, 0))
        spotted.flat[random.integers(voxels.size, size=count)] = np.resize(values, count)
        yield name, spotted


def scores(scale: Scale) -> Lines:
    mask = given_scan(scale)[1]
    # The peer knows only a spacing.
    truth = replace(mask, affine=np.diag([*mask.spacing, 1]))
    title = f"Scores of {len(np.unique(truth.data)) - 1} labels"
    yield from heading(title, "Ours, ms", "Peak, MB", "surface-distance, ms", "surface-distance / ours")
    for name, voxels in _predictions(truth):
        if not voxels.any():
            continue
        ours = partial(score_table, replace(truth, data=voxels), truth)
        peak, table = peak_bytes(ours)
        if not find_spec("surface_distance"):
            yield row(name, ms(scale.seconds(ours)), f"{peak / 1e6:.0f}", "-", "-")
            continue
        theirs = partial(peer_scores, voxels, truth.data, truth.spacing, table.tolerance)
        np.testing.assert_allclose(table.frame[SCORES], theirs(), rtol=1e-6)
        our_seconds, their_seconds = scale.race(ours, theirs)
        ratio = f"{their_seconds / our_seconds:.1f}x"
        yield row(name, ms(our_seconds), f"{peak / 1e6:.0f}", ms(their_seconds), ratio)
