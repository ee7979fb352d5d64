"""An alignment as the settings of a warp, so that it is applied, copied and saved as any other is."""

from typing import Any

import numpy as np

from napari_interp._align.alignment import Alignment, Fit, Opened
from napari_interp._core.arrays import Array
from napari_interp._gui.layers import origins
from napari_interp._spatial.transforms import Affine


def _as_text(rows: Array) -> str:
    return "\n".join(" ".join(f"{number:.10g}" for number in row) for row in (rows.round(12) + 0.0).tolist())


def warp_settings(alignment: Alignment, fixed: Any) -> dict[str, Any]:
    settings, origin = {"like": fixed}, alignment.origin
    if isinstance(origin, Opened) and origins.stamp_of(origin.path) != origin.stamp:
        # The file may have been saved over, with the drags in it.
        if isinstance(alignment.transform, Affine):
            return settings | {"matrix": _as_text(alignment.transform.matrix[:3])}
        raise ValueError(f"{origin.path} has changed since it was opened; open it again")
    if origin is None or not np.array_equal(alignment.by_hand.matrix, np.eye(4)):
        settings["matrix"] = _as_text(alignment.by_hand.matrix[:3])
    if isinstance(origin, Fit):
        settings |= {"landmarks": _as_text(np.hstack([origin.fixed, origin.moving])), "fit": origin.kind}
    elif origin is not None:
        settings |= {"transform": [origin.path], **origin.reading}
    return settings
