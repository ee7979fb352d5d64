"""Warp, resize and filter 3-D volumes with true geometry."""

import importlib
from typing import TYPE_CHECKING, Any

from napari_interp._io.files import read, write
from napari_interp._io.points import read_points
from napari_interp._io.transforms.reading import read_transform
from napari_interp._io.transforms.writing import write_transform
from napari_interp._spatial.cropping import crop
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.filtering import apply_filter, convolve, gaussian
from napari_interp._spatial.fitting import fit_transform
from napari_interp._spatial.intensity import clip, normalise
from napari_interp._spatial.inverse import invert
from napari_interp._spatial.jacobian import jacobian
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.resizing import resample, resample_like, resize
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import warp

if TYPE_CHECKING:
    from napari_interp._inspection.compare.planning import compare
    from napari_interp._inspection.diagnosis import diagnose
    from napari_interp._inspection.measuring.change import measure_change
    from napari_interp._inspection.measuring.table import measure

__all__ = [
    "Affine",
    "Volume",
    "apply_filter",
    "clip",
    "compare",
    "convolve",
    "crop",
    "diagnose",
    "fit_transform",
    "gaussian",
    "invert",
    "jacobian",
    "make_transform",
    "measure",
    "measure_change",
    "normalise",
    "read",
    "read_points",
    "read_transform",
    "reorient",
    "resample",
    "resample_like",
    "resize",
    "warp",
    "write",
    "write_transform",
]

# Loaded on first use: they would double the time that this import takes.
_INSPECTING = {
    "compare": "compare.planning",
    "diagnose": "diagnosis",
    "measure": "measuring.table",
    "measure_change": "measuring.change",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("napari-interp")
    if name in ("functional", "ndimage", "testing", "ascend"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _INSPECTING:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}._inspection.{_INSPECTING[name]}"), name)


def __dir__() -> list[str]:
    return __all__
