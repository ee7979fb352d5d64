"""Warp, resize and filter 3-D volumes with true geometry."""

import importlib
from typing import TYPE_CHECKING, Any

from napari_interp._align.fitting import fit_transform
from napari_interp._align.inverse import invert
from napari_interp._io.files import read, write
from napari_interp._io.points import read_points
from napari_interp._io.transforms.reading import read_transform
from napari_interp._io.transforms.writing import write_transform
from napari_interp._spatial.cropping import crop
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.filtering import apply_filter, convolve, gaussian
from napari_interp._spatial.intensity import clip, normalise
from napari_interp._spatial.jacobian import jacobian
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.resizing import resample, resample_like, resize
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import warp

if TYPE_CHECKING:
    from napari_interp._align.registration.registering import register
    from napari_interp._diagnose import diagnose
    from napari_interp._explain.compare.planning import compare
    from napari_interp._gui.scenes.opening import open_scene
    from napari_interp._gui.scenes.saving import save_scene
    from napari_interp._measure.change import measure_change
    from napari_interp._measure.scoring import evaluate
    from napari_interp._measure.table import measure
    from napari_interp._recipes.reading import read_recipe
    from napari_interp._render.surfaces.writing import write_surfaces

__all__ = [
    "Affine",
    "Volume",
    "apply_filter",
    "clip",
    "compare",
    "convolve",
    "crop",
    "diagnose",
    "evaluate",
    "fit_transform",
    "gaussian",
    "invert",
    "jacobian",
    "make_transform",
    "measure",
    "measure_change",
    "normalise",
    "open_scene",
    "read",
    "read_points",
    "read_recipe",
    "read_transform",
    "register",
    "reorient",
    "resample",
    "resample_like",
    "resize",
    "save_scene",
    "warp",
    "write",
    "write_surfaces",
    "write_transform",
]

# Loaded on first use: they would double the time that this import takes.
_LOADED_LATE = {
    "compare": "_explain.compare.planning",
    "diagnose": "_diagnose",
    "evaluate": "_measure.scoring",
    "measure": "_measure.table",
    "measure_change": "_measure.change",
    "open_scene": "_gui.scenes.opening",
    "read_recipe": "_recipes.reading",
    "register": "_align.registration.registering",
    "save_scene": "_gui.scenes.saving",
    "write_surfaces": "_render.surfaces.writing",
}


def _volume_as_html(volume: Volume) -> str:
    from napari_interp._render.notebook import volume_page

    return volume_page(volume)


# A notebook shows a volume as three planes and a table. The two are joined here, above both packages,
# because drawing needs Volume and Volume must not need drawing.
Volume._repr_html_ = _volume_as_html  # type: ignore[attr-defined]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("napari-interp")
    if name in ("functional", "ndimage", "testing", "ascend"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _LOADED_LATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LOADED_LATE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
