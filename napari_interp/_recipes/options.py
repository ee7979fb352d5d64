"""Each option's choices, range and help, declared once for the widgets and the command line."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from napari_interp._inspection.compare.planning import View
from napari_interp._inspection.compare.pytorch import Device
from napari_interp._io.transform_files import CONVENTIONS
from napari_interp._kernels.backend import Backend
from napari_interp._kernels.coordinates import Coordinates
from napari_interp._kernels.sampling import PaddingMode, Rounding
from napari_interp._kernels.separable import Method
from napari_interp._kernels.stencil import ConvPaddingMode
from napari_interp._spatial.filtering import FilterName
from napari_interp._spatial.interpolation import Interpolation
from napari_interp._spatial.volume import Volume

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Option:
    """A default of None leaves the choice to the library. A list as default means any number of values."""

    help: str
    kind: type
    default: Any = None
    count: int = 1
    choices: tuple[str, ...] = ()
    unit: str = ""
    limits: tuple[float, float, float] = (0, 1, 1)
    """The lowest and highest value of a control, and its step. The library itself takes more."""


def _choice(help: str, choices: Any, default: str | None = None) -> Option:
    return Option(help, str, default, choices=get_args(choices) or choices)


def _triple(help: str, default: float | None, unit: str, *limits: float) -> Option:
    low, high, step = limits
    return Option(
        help, type(step), None if default is None else (default,) * 3, 3, (), unit, (low, high, step)
    )


_DTYPES = ("float32", "float64", "int16", "uint16", "uint8", "int32")
_COMMON = {
    "fill": Option(
        "What lies outside under padding mode zeros, in the image's units. Unset: the image's minimum, "
        "or 0 for labels.",
        float,
    ),
    "dtype": _choice(
        "The result's type; integers are rounded and clipped. Unset: float32, and labels keep theirs.",
        _DTYPES,
    ),
    "backend": _choice("What computes it: numba where it is installed, or NumPy alone.", Backend, "auto"),
}
_SAMPLING = {
    "interpolation": _choice(
        "auto is linear for an image and nearest for labels. vote is smooth, for labels.",
        Interpolation,
        "auto",
    ),
    "padding_mode": _choice(
        "What lies outside the volume: the fill (zeros), the edge voxel (border), "
        "a mirror image (reflection), or another tool's rule. "
        "Unset: border for a new size or spacing, and otherwise zeros.",
        PaddingMode,
    ),
    "rounding": _choice("How nearest rounds. Unset: ties go up, as in ITK.", Rounding),
}
_METHOD = {
    "method": _choice("Blend rows (gather), or multiply by windows of a weight matrix.", Method, "auto")
}
_ANTIALIAS = {
    "antialias": Option("Widen the kernel when shrinking, so that no voxel is skipped.", bool, False)
}

RESIZE = {
    "size": _triple("Voxels along each axis.", None, "voxels", 1, 2**20, 1),
    "scale": _triple(
        "A factor for each axis: n voxels become floor(n * factor).", None, "", 0.001, 1000, 0.001
    ),
    "align_corners": Option(
        "Keep the centres of the end voxels, in place of their outer faces.", bool, False
    ),
    "coordinates": _choice("One of ONNX's coordinate rules, in place of align_corners.", Coordinates),
    **_ANTIALIAS,
    **_SAMPLING,
    **_METHOD,
    **_COMMON,
}
RESAMPLE = {
    "spacing": _triple("The new spacing along each axis, in mm.", None, "mm", 1e-6, 10_000, 1e-6),
    "like": Option("Take the grid of this volume, matched by position in the patient.", Volume),
    "straighten": Option("Turn an oblique or tilted grid onto the patient axes.", bool, False),
    **_ANTIALIAS,
    **_SAMPLING,
    **_METHOD,
    **_COMMON,
}
MOVES = {
    "rotate": _triple("Degrees about x (Right), y (Anterior) and z (Superior).", 0.0, "°", -180, 180, 0.5),
    "shift": _triple(
        "Millimetres towards x (Right), y (Anterior) and z (Superior).", 0.0, "mm", -200, 200, 0.1
    ),
    "scale": _triple("Factors along x, y and z. Above 1 the picture grows.", 1.0, "", 0.1, 4, 0.01),
    "shear": _triple("Degrees by which x leans along y, x along z, and y along z.", 0.0, "°", -60, 60, 0.5),
    "twist": Option(
        "Degrees about z, from the lowest slice to the highest.",
        float,
        0.0,
        unit="°",
        limits=(-360, 360, 1.0),
    ),
    "bulge": Option(
        "From -1 (pinch the centre) towards 1 (magnify it).", float, 0.0, limits=(-1, 0.95, 0.01)
    ),
    "elastic": Option(
        "The RMS displacement of a smooth random deformation, in mm.",
        float,
        0.0,
        unit="mm",
        limits=(0, 50, 0.1),
    ),
    "seed": Option("Chooses the elastic deformation.", int, 0, limits=(0, 2**31 - 1, 1)),
}
WARP = {
    **MOVES,
    "transform": Option("ITK or ANTs affines and fields, in ANTs' order. They are sampled once.", Path, []),
    "convention": _choice("What the vectors of a field mean, where its file does not say.", CONVENTIONS),
    "matrix": Option("A typed 3x4 or 4x4 matrix from output to input positions, in RAS mm.", str),
    "grid": Option(
        "A .npy file with a normalised (D, H, W, 3) grid in x, y, z order, as for grid_sample.", Path
    ),
    "like": Option("The volume whose grid the result gets. Unset: the input's own.", Volume),
    "align_corners": Option(
        "How a normalised grid is read or saved, and where reflection mirrors. "
        "It never moves a position in mm.",
        bool,
        False,
    ),
    **_SAMPLING,
    **_COMMON,
}
FILTER = {
    "name": _choice("The filter. Derivatives are per mm.", FilterName, "gaussian"),
    "sigma": _triple("The Gaussian's standard deviation along each axis, in mm.", 2.0, "mm", 0, 1000, 1e-6),
    "size": _triple("The width of the mean along each axis, in voxels.", 3, "voxels", 1, 255, 1),
    "axis": Option("The axis of the Sobel derivative: 0, 1 or 2.", int, 0, limits=(0, 2, 1)),
    "amount": Option("How much detail sharpen adds, as a factor.", float, 1.0, limits=(0, 10, 0.1)),
    "kernel": Option(
        "A typed kernel: spaces between numbers, a new line or ; between rows, "
        "a blank line or | between slices.",
        str,
    ),
    "weights": Option("A .npy file with a (Kd, Kh, Kw) kernel, or (Cout, Cin, Kd, Kh, Kw) weights.", Path),
    "bias": Option("Added to every output, in the result's units.", float, 0.0),
    "stride": _triple("The step between outputs, in voxels.", 1, "voxels", 1, 64, 1),
    "dilation": _triple("The step between taps, in voxels.", 1, "voxels", 1, 64, 1),
    "padding": Option("same, valid, or the voxels added on each side, such as 1 or '0 2 2'.", str, "same"),
    "padding_mode": _choice(
        "What lies outside the volume. Unset: replicate, which repeats the edge voxel.", ConvPaddingMode
    ),
    **_METHOD,
    **_COMMON,
}
COMPARE = {
    "view": _choice(
        "modes: paddings and align_corners. precision: a half-precision grid. matrix: the weight matrices. "
        "pytorch: the same call in PyTorch.",
        View,
        "modes",
    ),
    "rebuild_grid": Option(
        "Build the normalised grid anew for each convention, which cancels most of the difference.",
        bool,
        False,
    ),
    "device": _choice("Where PyTorch runs.", Device, "cpu"),
}

COMMANDS = {"resize": RESIZE, "resample": RESAMPLE, "warp": WARP, "filter": FILTER}

SHOWCASE: dict[str, Settings] = {
    "warp": {"rotate": (0.0, 0.0, 15.0), "scale": (0.7, 0.7, 0.7)},
    "resize": {"scale": (2.0, 2.0, 2.0)},
    "filter": {"sigma": (6.0, 6.0, 6.0)},
}
"""What a comparison starts with: settings under which the conventions visibly differ."""


def compared(operation: str) -> dict[str, Option]:
    """The options of an operation inside a comparison."""
    found = {name: option for name, option in COMMANDS[operation].items() if name != "dtype"}
    fill = replace(
        found["fill"], help="What lies outside under zeros, in the image's units. Unset: 0, as in PyTorch."
    )
    return found | {"fill": fill} | COMPARE


def changed(options: Mapping[str, Option], settings: Settings) -> dict[str, Any]:
    """The settings that differ from their defaults."""
    return {
        name: value
        for name, value in settings.items()
        if value is not None and value != options[name].default
    }


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")
