"""Volumes to try things on. All but `real_ct` are generated."""

import numpy as np

from napari_interp._io.files import read
from napari_interp._io.quiet import held_log
from napari_interp._samples.phantom import phantom
from napari_interp._spatial.geometry import assumed_affine
from napari_interp._spatial.volume import Volume

__all__ = ["checkerboard", "phantom", "ramp", "real_ct"]

REAL_CT_ADDRESS = (
    "https://raw.githubusercontent.com/wasserth/TotalSegmentator/"
    "0e65a448d557382b1e925276212b3bec7f5aff83/tests/reference_files/"
)
REAL_CT_HASHES = {
    "example_ct.nii.gz": "dbd3ae6d614d1d7ef3a46925c30c70038ed52da6b37fdd6afdc7b9b71387e3e1",
    "example_seg_fast_force_split.nii.gz": "e8097758e56e73099075b6caaebce23ef11bc6fad66a4ec3753b9406846558c7",
}


def ramp() -> Volume:
    """Return 4 x 6 x 8 voxels of 1 mm whose digits spell their index, counted from 1: 100 z + 10 y + x."""
    z, y, x = np.indices((4, 6, 8), dtype=np.float32) + 1
    return Volume(100 * z + 10 * y + x, assumed_affine())


def checkerboard() -> Volume:
    """Return 5 x 7 x 9 voxels of 1 mm, alternately 100 and 200, so that zero padding differs from both."""
    is_odd = np.indices((5, 7, 9)).sum(axis=0) % 2 == 1
    return Volume(np.where(is_odd, 200, 100).astype(np.float32), assumed_affine())


def real_ct() -> tuple[Volume, Volume]:
    """Return an abdominal CT and its organ mask, which are downloaded once into the user's cache.

    They are by the TotalSegmentator authors, University Hospital Basel, under Apache-2.0.
    """
    import pooch

    cache = pooch.create(pooch.os_cache("napari-interp"), REAL_CT_ADDRESS, registry=REAL_CT_HASHES)
    try:
        with held_log(pooch.get_logger()):
            image, mask = (cache.fetch(name) for name in REAL_CT_HASHES)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise OSError(
            f"the real CT could not be downloaded from {REAL_CT_ADDRESS} ({cause}); "
            "check the connection, or use the CT phantom, which needs none"
        ) from error
    return read(image), read(mask, kind="labels")
