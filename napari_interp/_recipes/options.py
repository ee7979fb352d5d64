"""How an option is declared, and the options that several operations have."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import DType
from napari_interp._explain.conventions import PADDING_WORDS
from napari_interp._kernels.backend import installed_backends
from napari_interp._kernels.edges import FILLING_EDGES, SECOND_NAMES
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.interpolations import interpolations_for

Settings = Mapping[str, Any]
"""Values for options, by name."""


@dataclass(frozen=True)
class Option:
    """One setting of an operation. Its flag and its control are both built from this."""

    help: str
    kind: type = str
    """The type of one value: bool, int, float, str, Path, or Volume for another file or layer."""
    count: int = 1
    """3 for a number on each axis, and 6 for a start and a stop on each."""
    unit: str = ""
    """A control in "mm" shrinks to suit a specimen under a microscope, unless it has `start_from`."""
    limits: tuple[float, float, float] | None = None
    """The ends of a slider or of the arrow keys, and their step. A typed number may lie beyond them."""
    unset: str = ""
    """What happens when it is left out, where a default of None does not say."""
    empty: str = ""
    """What its control says while it is left out, if that is neither `unset` nor, in a list, "automatic"."""
    default: Any = None
    """The default is read from the function's signature. Declare it only where that has none."""
    choices: tuple[str, ...] = ()
    """The allowed names are read from the function's annotation, in the same way."""
    per_axis: bool = False
    """Whether three of its choices, one for each axis, may be given in place of one."""
    repeats: bool = False
    """Whether it is a list of any length."""
    is_mask: bool = False
    """Whether its Volume must be labels."""
    is_compared: bool = False
    """Whether the voxels of its Volume are read, although that is no mask. Otherwise only its grid counts."""
    is_internal: bool = False
    """Whether only our own code sets it, so that no command and no recipe's file has it."""
    image_only: bool = False
    """Whether a mask that is carried along goes without it."""
    needs_fourth_axis: bool = False
    """Whether it works on the axis before the last three. A form hides it where the source has none."""
    suits: Callable[[Any, str, DType], bool] = lambda value, kind, dtype: True
    """Whether a form offers a value for a volume of this kind and dtype."""
    applies: Callable[[Settings], bool] | None = None
    """Whether a form shows it, given the lists' choices, the mode's options and the source's "padding"."""
    start: Any = None
    """What its control starts with, if that is not the default."""
    start_from: Callable[[Geometry], Any] | None = None
    """A function that gives the starting value from the source's grid instead."""
    sliders: tuple[str, ...] = ()
    """The names of three sliders, in place of three boxes."""
    one_slider: bool = False
    """Whether a form sets all three axes with one slider."""
    is_axis: bool = False
    """Whether it is the number of a spatial axis, which a form offers by name."""
    label: str = ""
    """What its control is called, if that is not its name with spaces for underscores."""
    choice_labels: Mapping[str, str] = field(default_factory=dict)
    """Words for the choices that do not explain themselves. A list adds the choice if they lack it."""

    def is_default(self, value: Any) -> bool:
        values = value if isinstance(value, list | tuple) else [value]
        return all(item == self.default for item in values)


def triple(help: str, unit: str, limits: tuple[float, float, float], **more: Any) -> Option:
    """Declare a number for each axis. The numbers are whole if the control's step is an int."""
    return Option(help, type(limits[2]), 3, unit, limits, **more)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _can_fill(chosen: Settings) -> bool:
    """The fill also stands in for a scan's own padding, and for a NaN in a grid or a field."""
    has_holes = bool(chosen["padding"]) or "grid" in chosen or "transform" in chosen
    return has_holes or chosen.get("padding_mode") in (None, *FILLING_EDGES)


PADDING_CHOICES = PADDING_WORDS | {
    "zeros": "constant (zeros padding)",
    "border": "edge (border padding)",
    "reflection": "mirrored (reflection)",
    "mirror": "mirror at voxel centres",
    "symmetric": "mirror at faces",
    "itk": "constant, as in ITK",
    "scipy_constant": "as in SciPy",
}
FILL = Option(
    "The value outside the volume, in the image's units.",
    float,
    unset="the lower of 0 and the minimum",
    empty="0, or the minimum if lower",
    label="value outside",
    applies=_can_fill,
    image_only=True,
)
DTYPE = Option(
    "The result's type; integers are rounded and clipped.",
    choices=("float32", "float64", "int16", "uint16", "uint8", "int32"),
    unset="float32, and labels keep theirs",
    label="voxel type",
    image_only=True,
    suits=lambda wanted, kind, dtype: kind == "image" or np.can_cast(dtype, wanted),
)
METHOD = Option(
    "Blend rows (gather), or multiply by windows of a weight matrix. Only speed and rounding differ.",
    label="computed as",
    choice_labels={"auto": "automatic", "gather": "sums of rows", "matrix": "matrix products"},
    image_only=True,
    applies=lambda chosen: chosen.get("name") != "median",
)
LABEL = Option(
    "The labels of that mask to use.",
    int,
    unset="every label but 0",
    empty="all, or numbers such as 2 3",
    repeats=True,
    label="only labels",
)
BACKEND = Option(
    "What computes it. auto is compiled wherever that was built, and otherwise numpy.",
    label="computed by",
    choice_labels={"auto": "automatic", "numpy": "NumPy", "compiled": "compiled code"},
    suits=lambda name, kind, dtype: name in ("auto", *installed_backends()),
)
ANTIALIAS = Option(
    "Widen the kernel when shrinking, so that no voxel is skipped.",
    bool,
    label="always antialias when shrinking",
    image_only=True,
    suits=lambda ticked, kind, dtype: kind == "image" or not ticked,
)
SAMPLING = {
    "interpolation": Option(
        "auto is linear for an image and shape for labels, which is smooth and keeps them in place. "
        "spline keeps an image sharpest.",
        choice_labels={"auto": "automatic", "nearest": "nearest voxel", "spline": "B-spline"},
        suits=lambda name, kind, dtype: name in ("auto", *interpolations_for(kind)),
    ),
    "rounding": Option(
        "How nearest rounds. With round_prefer_ceil ties go up, as in ITK.",
        label="nearest rounds",
        choice_labels={
            "round_half_even": "ties to even",
            "round_prefer_ceil": "ties up",
            "round_prefer_floor": "ties down",
            "floor": "always down",
            "ceil": "always up",
        },
    ),
    "padding_mode": Option(
        "What lies outside the volume: the fill (zeros), the edge voxel (border), "
        "a mirror image (reflection), or another tool's rule.",
        unset="the fill, but only past the scan's faces",
        label="outside the scan",
        choice_labels=PADDING_CHOICES,
        suits=lambda name, kind, dtype: name not in SECOND_NAMES,
    ),
    "fill": FILL,
    "dtype": DTYPE,
    "backend": BACKEND,
}
"""The options of every resize and warp."""
RESIZING = {
    "antialias": ANTIALIAS,
    "method": METHOD,
    **SAMPLING,
    "interpolation": replace(
        SAMPLING["interpolation"],
        help=f"{SAMPLING['interpolation'].help} Three names are for the input's three axes.",
        per_axis=True,
    ),
    "argmax": Option(
        "Turn class scores into labels: the number of the best class. The classes are a file's fourth "
        "dimension, which is last in nibabel and first here.",
        bool,
        label="class scores to labels (argmax)",
        needs_fourth_axis=True,
        image_only=True,
        suits=lambda ticked, kind, dtype: kind == "image" or not ticked,
    ),
}
"""The options of every resize."""
