"""The public call that registers two scans."""

import warnings
from collections.abc import Sequence
from typing import get_args

from napari_interp._align.registration.preparing import given_scan
from napari_interp._align.registration.report import Registered, RegistrationKind
from napari_interp._align.registration.stages import Registration, Watch
from napari_interp._core.arguments import one_of
from napari_interp._core.threads import Progress, single_threaded_blas
from napari_interp._spatial.transforms import Transform, chained
from napari_interp._spatial.volume import Volume


def register(
    fixed: Volume,
    moving: Volume,
    kind: RegistrationKind = "rigid",
    *,
    fixed_mask: Volume | None = None,
    moving_mask: Volume | None = None,
    initial: Transform | Sequence[Transform] | None = None,
    keep_failed: bool = False,
) -> Registered:
    """Find the transform that lays `moving` on `fixed`, from their voxels.

    Then `warp(moving, transform, like=fixed)` is the registered scan. The scans may differ in modality, grid
    and field of view, and may start far apart. Padding and NaN are left out. Every run gives the same result.

    Parameters
    ----------
    fixed, moving : Volume
        Two 3-D scans, with at least four voxels along each axis.
    kind : {"rigid", "affine", "deformable"}
        "rigid" turns and shifts. "affine" goes on to stretch and shear, and "deformable" to bend, without
        folding.
    fixed_mask, moving_mask : Volume, optional
        Only the voxels under a mask's values above 0 are compared. It may lie on any grid.
    initial : transform, or list of transforms, optional
        Where to start, such as `fit_transform` of some landmarks. Other starts are then tried only if this
        one leads to no match.
    keep_failed : bool
        Whether to return a failed registration, with a warning, in place of raising an error.

    Returns
    -------
    transform
        It maps positions in the fixed scan to those in the moving one, in RAS mm. Unless `kind` is
        "deformable", it is an `Affine`. Its `report` prints as a few sentences, and has these attributes:

        - `verdict`: "good", "doubtful" or "failed". `reasons` has a sentence for each doubt.
        - `similarity_before`, `similarity_after`: how well the scans' edges agree, from 0 to 1.
          `similarity_if_deformed` says how well they could, if a matrix leaves them unlike.
        - `overlap`: the share of the smaller scan that lies on the other.
        - `largest_move_mm`, `folded_voxels`: of the fixed scan's voxels.
        - `inverse_consistency_mm`: the mean disagreement with registering the other way round.
        - `mismatch`: for a deformation, a coarse volume that is 0 where the scans now agree, and up to 1.

    Raises
    ------
    ValueError
        If a scan is blank, a mask is empty, or the registration fails, as it does for unrelated scans.

    Warns
    -----
    UserWarning
        When the result is doubtful.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.ndimage import gaussian_filter
    >>> blobs = gaussian_filter(np.random.default_rng(0).random((30, 36, 40)), 2)
    >>> ten_mm_right = np.eye(4) + 10 * np.eye(4, k=3)
    >>> transform = register(Volume(blobs, np.eye(4)), Volume(blobs, ten_mm_right))
    >>> transform([[5, 5, 5]]).round(1)
    array([[15.,  5.,  5.]])
    >>> transform.report.verdict
    'good'
    """
    found = registered(fixed, moving, kind, fixed_mask=fixed_mask, moving_mask=moving_mask, initial=initial)
    if found.report.verdict == "failed" and not keep_failed:
        raise ValueError(
            f"{found.report} If the scans do belong together, give initial or masks, or see what was found "
            "with keep_failed=True"
        )
    if found.report.verdict != "good":
        warnings.warn(repr(found.report), stacklevel=2)
    return found


def registered(
    fixed: Volume,
    moving: Volume,
    kind: RegistrationKind,
    *,
    fixed_mask: Volume | None = None,
    moving_mask: Volume | None = None,
    initial: Transform | Sequence[Transform] | None = None,
    progress: Progress | None = None,
    watch: Watch | None = None,
) -> Registered:
    """Register as `register` does, but leave it to the caller to read the verdict."""
    one_of("kind", kind, get_args(RegistrationKind))
    start = None if initial is None else chained(initial)
    given = given_scan("fixed", fixed, fixed_mask), given_scan("moving", moving, moving_mask)
    # The order of a sum must not depend on how many threads BLAS has.
    with single_threaded_blas():
        return Registration(given, kind, start, progress, watch).result()
