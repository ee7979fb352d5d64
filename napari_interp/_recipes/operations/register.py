"""A registration onto a fixed scan, and the warp by what it found."""

from pathlib import Path
from typing import Any

from napari_interp._align.inverse import invert
from napari_interp._align.registration.registering import register
from napari_interp._recipes.naming import other_layer
from napari_interp._recipes.operation import Do, Operation
from napari_interp._recipes.operations import warp as warping
from napari_interp._recipes.options import SAMPLING, Option, Settings
from napari_interp._recipes.typed import parse_matrix
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import warp

_OF_A_WARP = warping.RECORD.declared
_START = {
    "initial": "transform",
    "convention": "convention",
    "initial_matrix": "matrix",
    "landmarks": "landmarks",
    "fit": "fit",
}
"""The options that say where the search starts, each with the option of a warp that it stands for."""
OF_ONE_PAIR = ("initial_matrix", "landmarks", "matrix", "matrix_before_inverse")
"""The options that place one pair of scans by hand, and so would misplace any other pair."""


def search(do: Do, volume: Any, settings: Settings) -> Any:
    """Register the source, or the scan that the source follows."""
    scans = [settings["fixed"], settings.get("moving", volume)]
    masks = ["fixed_mask", "moving_mask"]
    step = -1 if settings.get("backwards") else 1
    fixed, moving = scans[::step]
    keywords = {name: settings[own] for name, own in zip(masks, masks[::step]) if own in settings}
    if start := {of_warp: settings[name] for name, of_warp in _START.items() if name in settings}:
        keywords["initial"] = warping.transform_of(do, fixed, start)
    if settings.get("keep_failed"):
        keywords["keep_failed"] = True
    kind = [settings["kind"]] if "kind" in settings else []
    return do(register, fixed, moving, *kind, **keywords)


def _moved_by(do: Do, matrix: str | None, transform: Any) -> Any:
    return transform if matrix is None else [do(Affine, parse_matrix(matrix).tolist()), transform]


def _transform(do: Do, volume: Any, settings: dict[str, Any]) -> Any:
    if "fixed" not in settings:
        raise ValueError("give fixed, the scan to register onto")
    found = settings["found"] if "found" in settings else search(do, volume, settings)
    if settings.get("backwards"):
        found = do(invert, _moved_by(do, settings.get("matrix_before_inverse"), found), settings["fixed"])
    elif "matrix_before_inverse" in settings:
        raise ValueError("matrix_before_inverse is given, but without backwards nothing is inverted")
    return _moved_by(do, settings.get("matrix"), found)


def _call(do: Do, volume: Any, settings: dict[str, Any]) -> Any:
    sampling = {name: value for name, value in settings.items() if name in SAMPLING}
    return do(warp, volume, _transform(do, volume, settings), like=settings["fixed"], **sampling)


RECORD = Operation(
    name="register",
    summary="lay one scan on another automatically",
    functions=(warp, register),
    custom_call=_call,
    transform_call=_transform,
    declared={
        "fixed": Option("The scan that stays, and whose grid the result gets.", Volume, is_compared=True),
        "kind": Option(
            "rigid turns and shifts, affine also scales and shears, and deformable then bends what is left."
        ),
        "fixed_mask": Option(
            "Compare only where this mask of the fixed scan is above 0.", Volume, is_mask=True
        ),
        "moving_mask": Option(
            "Compare only where this mask of the moving scan is above 0.", Volume, is_mask=True
        ),
        "initial": Option(
            "Start from these transforms, in ANTs' order. Other starts are tried only if that fails.",
            Path,
            repeats=True,
        ),
        "convention": _OF_A_WARP["convention"],
        "initial_matrix": Option("Start from a typed matrix, from fixed to moving positions in RAS mm."),
        "landmarks": Option(
            "Start from typed pairs of points, one on each row: the fixed x, y, z and the moving x, y, z, "
            "in RAS mm."
        ),
        "fit": _OF_A_WARP["fit"],
        "keep_failed": Option("Keep the result even if the registration fails.", bool),
        "matrix": Option("A typed matrix that moves the registered scan further, as in warp."),
        "backwards": Option(
            "Register the fixed scan onto the moving one, and use the inverse. A start goes that way too.",
            bool,
        ),
        "matrix_before_inverse": Option(
            "A typed matrix that moves a backwards result before it is inverted."
        ),
        **SAMPLING,
        "moving": Option("The scan that a mask follows.", Volume, is_internal=True),
        "found": Option("The transform, once the search has been made.", object, is_internal=True),
    },
    examples=(
        "t1.nii.gz t2.nii.gz t2_on_t1.nii.gz",
        "t1.nii.gz t2.nii.gz t2_on_t1.tfm",
        "visit2.nii.gz visit1.nii.gz out.nii.gz --kind deformable --mask organs1.nii.gz organs2.nii.gz",
        "atlas.nii.gz ct.nii.gz out.nii.gz --kind affine --recipe onto_atlas.json",
    ),
    widget="Align",
    done=lambda settings: f"registered to {other_layer(settings['fixed'])}",
    always_passed=("kind",),
    grid_option="fixed",
)
