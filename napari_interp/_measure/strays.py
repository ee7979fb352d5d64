"""Which scores tell of a small part of a label far from the rest, such as a false island."""

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._measure.scoring import ScoreTable

STRAY_FACTOR = 3
STRAY_VOXELS = 5
"""The distance must also pass HD95 by this many of the coarsest voxels, which a rough edge does not."""


def has_stray(table: ScoreTable) -> Array:
    """For each row, whether its Hausdorff distance is far beyond what 95% of its surface has."""
    farthest, usual = table.frame["hd_mm"].to_numpy(), table.frame["hd95_mm"].to_numpy()
    voxel_mm = max(*table.truth.spacing, *table.prediction.spacing)
    return farthest > np.maximum(STRAY_FACTOR * usual, usual + STRAY_VOXELS * voxel_mm)
