"""Show where two registered scans still differ, from 0 to 1. What most of them shows is taken for noise."""

import numpy as np

from napari_interp._align.registration.cells import Windows
from napari_interp._core.arrays import Array

_NOISE = 6
"""A squared difference shows once it is this many times the median."""
_FAINT = 0.15
"""Scans with no noise still get this share of their usual contrast as such."""


def mismatch_of(windows: Windows) -> Array:
    """Give the mismatch of each window. It is 0 where a scan is unknown."""
    is_shared = windows.share > 0.25
    has_detail = is_shared & (windows.variances > 1e-8).all(axis=0)
    if not has_detail.any():
        return np.zeros(is_shared.shape, np.float32)
    likeness = np.square(windows.covariance) / (windows.variances.prod(axis=0) + 1e-20)
    unexplained = (windows.variances * (1 - likeness.clip(0, 1)))[:, has_detail]
    noise = _NOISE * np.median(unexplained, axis=1).reshape(2, 1, 1, 1) + windows.noise(_FAINT)
    shared = np.abs(windows.covariance) + np.sqrt(noise.prod(axis=0))
    mismatch = 1 - shared / np.sqrt((windows.variances + noise).prod(axis=0))
    if windows.are_alike:
        # The inside of a new lesion has no detail, but within one modality it has another brightness.
        fixed, moving = (means - means[has_detail].mean() for means in windows.means)
        gain = (fixed * moving)[has_detail].sum() / (np.square(moving[has_detail]).sum() + 1e-12)
        squares = np.square(fixed - gain * moving)
        usual = _NOISE * np.median(squares[has_detail]) + noise[0] + windows.variances[0]
        mismatch = np.maximum(mismatch, squares / (squares + usual))
    return mismatch.clip(0, 1) * is_shared
