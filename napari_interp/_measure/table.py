"""The label table: each label's size and place, and the image's values under it."""

import warnings
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.threads import Progress, stage
from napari_interp._measure.outside import labels_outside, outside_grid
from napari_interp._measure.overlaps import Parts, walk_overlaps
from napari_interp._measure.rows import Pairing, check_mask, labels_in, listed, pairings, title_of
from napari_interp._measure.runs import in_memory_order, refuse_speckle, runs_of, walk_mask
from napari_interp._measure.sums import (
    Moments,
    Sums,
    is_missing,
    merged_moments,
    merged_sums,
    moments_of,
    summed,
)
from napari_interp._spatial.description import Label
from napari_interp._spatial.geometry import map_points
from napari_interp._spatial.volume import Volume, geometry_of

_EMPTY = "The mask is empty: every voxel of it is 0."
_NO_OVERLAP = (
    "No label overlaps the image, so there are no intensities. Check that both have their true geometry."
)
_OUTSIDE = "Part of {} lies outside the image. Intensities are those of the part inside."
_MISSING = "Padding or NaN was left out of the intensities of {}."
_UNMEASURED = "There are no intensities for {}: what lies outside the image, or on padding or NaN, has none."
_POINTS_PER_VOXEL = 8
"""An oblique image gets this many points in each of its voxels, so that a single hot one is not missed."""


@dataclass(frozen=True, eq=False)
class LabelTable:
    frame: pd.DataFrame
    """What `measure` returns."""
    notes: tuple[str, ...]
    labels: tuple[Label, ...]
    """The label of each row."""
    pairings: tuple[Pairing, ...]
    """For each row, the volumes along the leading axes that it was measured in."""


def measure(labels: Volume, image: Volume | None = None) -> pd.DataFrame:
    """Measure each label of a mask: its volume, its centroid, and the values of an image under it.

    Parameters
    ----------
    labels : Volume
        A mask, of kind "labels". It may be lazy, and its labels may overlap on a leading axis.
    image : Volume, optional
        On any grid. Its own voxels are measured, and never interpolated, which would blend a label's values
        with its neighbours'. Each counts by the volume that it shares with the label. Padding, NaN and
        infinity are left out.

    Returns
    -------
    pandas.DataFrame
        A row for each label but 0 that has a voxel, in the order of the leading axes and then of the values:

        - label, name: the value, and its name or "". Overlapping labels can share a value.
        - voxels, volume_ml: on the mask's own grid.
        - x, y, z: the centroid, in RAS mm.
        - mean, std, min, max: only with an image, and in its unit. std divides by n (ddof=0). They are NaN
          for a label that overlaps no voxel of the image.

        If the mask or the image is a series, a label has a row for each of its volumes. A last column, such
        as "time" or "channel", then holds the index. Two series are measured in step.

    Raises
    ------
    ValueError
        If `labels` is an image, or holds more than 100,000 labels.

    Warns
    -----
    UserWarning
        When the mask is empty, or when a label reaches outside the image or onto its padding.

    See Also
    --------
    measure_change : What an operation did to each label.

    Examples
    --------
    >>> grid, names = np.diag([10, 10, 10, 1]), {"labels": [{"value": 5, "name": "liver"}]}
    >>> mask = Volume([[[0, 5, 5, 7]]], grid, "labels", description=names)
    >>> measure(mask, Volume([[[-1000, 40, 60, 300]]], grid))
       label   name  voxels  volume_ml    x    y     z   mean   std    min    max
    0      5  liver       2        2.0  0.0  0.0  15.0   50.0  10.0   40.0   60.0
    1      7              1        1.0  0.0  0.0  30.0  300.0   0.0  300.0  300.0
    """
    table = label_table(labels, image)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return table.frame


def label_table(labels: Volume, image: Volume | None = None, progress: Progress | None = None) -> LabelTable:
    check_mask("labels", labels)
    if image is not None:
        geometry_of(image, "image")
    paired = pairings(labels, image)
    frames, described, places = [], [], []
    doubts: dict[str, list[Label]] = defaultdict(list)
    sizes: dict[Shape, pd.DataFrame] = {}
    for place, pairing in enumerate(paired):
        part = stage(progress, place, len(paired))
        if pairing.mask not in sizes:
            sizes[pairing.mask] = _sizes(labels, pairing.mask, part if image is None else stage(part, 0, 2))
        frame = sizes[pairing.mask]
        if image is not None:
            frame, doubted = _with_intensities(frame, labels, image, pairing, stage(part, 1, 2))
            for note, values in doubted.items():
                doubts[note] += labels_in(labels, pairing.mask, sorted(values))
        frames.append(frame.assign(**pairing.columns))
        described += labels_in(labels, pairing.mask, frame.index.tolist())
        places += [pairing] * len(frame)
    frame = pd.concat(frames).reset_index()
    frame.insert(1, "name", pd.Series([label.name for label in described], dtype=str))
    return LabelTable(frame, _notes(frame, doubts), tuple(described), tuple(places))


def _sizes(mask: Volume, item: Shape, progress: Progress | None) -> pd.DataFrame:
    """Return each label's size and centroid, with the label as the index."""
    voxel_mm3, mask = geometry_of(mask).voxel_mm3, in_memory_order(mask)

    def in_piece(origin: Shape, piece: Array) -> Sums:
        runs = runs_of(piece)
        refuse_speckle(runs)
        index_sums = runs.points(origin, 0.5) * runs.lengths[:, None]
        return summed(runs.values, np.column_stack([runs.lengths, index_sums]))

    values, columns = walk_mask(mask, item, in_piece, merged_sums, progress)
    voxels = columns[:, 0].astype(np.int64)
    x, y, z = map_points(mask.affine, columns[:, 1:] / voxels[:, None]).T
    sizes = {"voxels": voxels, "volume_ml": voxels * voxel_mm3 / 1000, "x": x, "y": y, "z": z}
    return pd.DataFrame(sizes, pd.Index(values, name="label"))


def _with_intensities(
    sizes: pd.DataFrame, mask: Volume, image: Volume, pairing: Pairing, progress: Progress | None
) -> tuple[pd.DataFrame, dict[str, set[int]]]:
    """Return the table with its four further columns, and the labels that each note is about."""
    moments, partly_missing = _moments(mask, image, pairing, sizes["voxels"].to_dict(), progress)
    columns = {"mean": moments.means, "std": moments.deviations, "min": moments.lows, "max": moments.highs}
    frame = sizes.join(pd.DataFrame(columns, moments.labels, dtype=float))
    is_outside = outside_grid(geometry_of(image), mask)
    # This last pass is short, so it only gives the caller the chance to cancel.
    outside = labels_outside(mask, pairing.mask, is_outside, progress and (lambda share: progress(1.0)))
    measured = set(moments.labels.tolist())
    unmeasured = set(sizes.index.tolist()) - measured
    return frame, {_OUTSIDE: outside & measured, _MISSING: partly_missing & measured, _UNMEASURED: unmeasured}


def _moments(
    mask: Volume, image: Volume, pairing: Pairing, voxels: dict[int, int], progress: Progress | None
) -> tuple[Moments, set[int]]:
    """Return the image's moments under each label, and the labels under which some values are missing."""
    padding = image.description.effective_padding
    partly_missing: set[int] = set()

    def in_parts(parts: Parts) -> Moments:
        missing = is_missing(parts.values, padding)
        if missing.any():
            partly_missing.update(np.unique(runs_of(parts.labels * missing).values).tolist())
            parts = replace(parts, labels=parts.labels * ~missing)
        return moments_of(parts)

    items = pairing.mask, pairing.image
    moments = walk_overlaps(
        (mask, image),
        items,
        in_parts,
        merged_moments,
        progress,
        voxels=voxels,
        density=_POINTS_PER_VOXEL,
    )
    return moments, partly_missing


def _notes(frame: pd.DataFrame, doubts: dict[str, list[Label]]) -> tuple[str, ...]:
    if frame.empty:
        return (_EMPTY,)
    if "mean" in frame and frame["mean"].isna().all():
        return (_NO_OVERLAP,)
    titles = {note: list(dict.fromkeys(map(title_of, labels))) for note, labels in doubts.items()}
    return tuple(note.format(listed(names)) for note, names in titles.items() if names)
