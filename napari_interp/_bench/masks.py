"""What each interpolation does to the labels of a mask."""

from collections.abc import Iterator

import numpy as np

from napari_interp._bench.measuring import Lines, Scale, heading, row
from napari_interp._bench.sample import given_scan
from napari_interp._measure.change import change_table
from napari_interp._measure.table import label_table
from napari_interp._spatial.cropping import crop
from napari_interp._spatial.interpolations import interpolations_for
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.resizing import plan_resample, plan_resample_like
from napari_interp._spatial.volume import Volume

_LEAST_ML = 2
_PADDING = 4
"""Voxels of background on each side, so that no label is cut off where the new grid overhangs the old."""
_THINNINGS = {"every third voxel": (3, 3, 3), "every fifth axial slice": (5, 1, 1)}


def _changes(mask: Volume, spacing: float, name: str) -> dict[str, str]:
    resampled = plan_resample(mask, spacing=spacing, interpolation=name).run()
    before = label_table(mask, None).frame.set_index("label").query(f"volume_ml > {_LEAST_ML}")
    after = label_table(resampled, None).frame.set_index("label").reindex(before.index)
    percent = 100 * (after["volume_ml"].fillna(0) / before["volume_ml"] - 1)
    shifts = (after[["x", "y", "z"]] - before[["x", "y", "z"]]).median()
    return {
        "median change of volume": f"{percent.median():+z.1f}%",
        "worst change of volume": f"{percent.abs().max():.0f}%",
        "median shift along the worst axis": f"{shifts.abs().max():.2f} mm",
    }


def _restored_dice(mask: Volume, steps: tuple[int, int, int]) -> Iterator[str]:
    kept = mask.data[:: steps[0], :: steps[1], :: steps[2]]
    thinned = Volume(kept, mask.affine @ np.diag([*steps, 1]), "labels")
    for name in interpolations_for("labels"):
        restored = plan_resample_like(thinned, mask, interpolation=name).run()
        yield f"{change_table(mask, restored).frame['dice'].mean():.3f}"


def masks(scale: Scale) -> Lines:
    given = reorient(given_scan(scale)[1])
    mask, names = crop(given, size=np.add(given.shape, 2 * _PADDING).tolist()), interpolations_for("labels")
    yield from heading("", *names)
    for spacing in (2, 6):
        columns = [_changes(mask, spacing, name) for name in names]
        for figure in columns[0]:
            yield row(f"To {spacing} mm, {figure}", *(column[figure] for column in columns))
    for words, steps in _THINNINGS.items():
        yield row(f"Mean Dice, restored from {words}", *_restored_dice(mask, steps))
