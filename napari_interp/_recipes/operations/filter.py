"""A named filter, a typed kernel or weights from a file."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._kernels.edges import SECOND_NAMES
from napari_interp._recipes.naming import one_or_each, sides
from napari_interp._recipes.operation import Do, Mode, Operation, refuse_beside
from napari_interp._recipes.options import (
    BACKEND,
    DTYPE,
    FILL,
    METHOD,
    PADDING_CHOICES,
    Option,
    Settings,
    triple,
)
from napari_interp._recipes.typed import parse_array
from napari_interp._spatial.filtering import FILTER_SHAPES, FILTER_USES, apply_filter, convolve

_DEFAULT = "gaussian"
_TITLES = {
    "gaussian": "Gaussian",
    "sobel": "Sobel",
    "sobel_magnitude": "Sobel magnitude",
    "laplacian": "Laplacian",
    "laplacian_of_gaussian": "Laplacian of Gaussian",
}
_CONVOLUTION = "A 3-D convolution (conv3d): each voxel becomes a weighted sum of its neighbours."
_NO_ONE_KERNEL = {
    "median": "This is not a convolution: each voxel becomes the middle value of those around it.",
    "sobel_magnitude": "The strength of edges, from three Sobel convolutions (conv3d), one along each axis.",
}


def _padding(text: str) -> str | tuple[int, ...]:
    words = text.replace(",", " ").lower().split()
    return tuple(map(int, words)) if words and all(map(str.isdecimal, words)) else " ".join(words)


def _call(do: Do, volume: Any, settings: dict[str, Any]) -> Any:
    if "padding" in settings:
        settings["padding"] = _padding(settings["padding"])
    if "kernel" in settings:
        refuse_beside(settings, ("name", "weights", *FILTER_SHAPES), "kernel")
        kernel = parse_array(settings.pop("kernel"), "kernel").tolist()
    elif "weights" in settings:
        refuse_beside(settings, ("name", *FILTER_SHAPES), "weights")
        kernel = do(np.load, settings.pop("weights"))
    else:
        return do(apply_filter, volume, settings.pop("name", _DEFAULT), **settings)
    if settings.get("method") == "gather":
        # Only a separable kernel can be gathered along each axis, and `convolve` names that form for it.
        settings["method"] = "separable"
    return do(convolve, volume, kernel, **settings)


def _done(settings: Settings) -> str:
    if "kernel" in settings:
        return f"{sides(parse_array(settings['kernel'], 'kernel').shape)} kernel"
    if "weights" in settings:
        return f"convolved with {settings['weights'].stem}"
    shapes = {
        "sigma": f"{one_or_each(settings['sigma'])} mm",
        "size": sides(np.broadcast_to(settings["size"], 3)),
        "axis": f"along axis {settings['axis']}",
    }
    name: str = settings["name"]
    return " ".join([_TITLES.get(name, name), *(shapes[use] for use in FILTER_USES[name] if use in shapes)])


def _named_mode(name: str) -> Mode:
    about = _NO_ONE_KERNEL.get(name, _CONVOLUTION)
    return Mode(FILTER_USES[name], settings={"name": name}, label=_TITLES.get(name, ""), about=about)


RECORD = Operation(
    name="filter",
    summary="smooth, take the median, differentiate or convolve",
    functions=(apply_filter, convolve),
    custom_call=_call,
    declared={
        "name": Option("The filter. Derivatives are per mm.", default=_DEFAULT),
        "sigma": triple(
            "The Gaussian's standard deviation along each axis, in mm.",
            "mm",
            (0, 1000, 0.1),
            label="blur sigma",
        ),
        "size": triple(
            "The width of the mean or the median along each axis, in voxels.", "voxels", (1, 255, 1)
        ),
        "axis": Option("The axis of the Sobel derivative: 0, 1 or 2.", int, is_axis=True, label="along axis"),
        "amount": Option("How much detail sharpen adds, as a factor.", float, limits=(0, 5, 0.05)),
        "kernel": Option(
            "A typed kernel: spaces between numbers, a new line or ; between rows, "
            "a blank line or | between slices.",
            start="0  1  0\n1 -4  1\n0  1  0",
        ),
        "weights": Option(
            "A .npy file with a (Kd, Kh, Kw) kernel, or (Cout, Cin, Kd, Kh, Kw) weights.",
            Path,
            label="weights file",
        ),
        "bias": Option("Added to every output, in the result's units.", float, label="add (bias)"),
        "stride": triple("The step between outputs, in voxels.", "voxels", (1, 64, 1)),
        "dilation": triple("The step between taps, in voxels.", "voxels", (1, 64, 1)),
        "padding": Option("same, valid, or the voxels added on each side, such as 1 or '0 2 2'."),
        "padding_mode": Option(
            "What lies outside the volume. border repeats the edge voxel.",
            label="outside the scan",
            choice_labels=PADDING_CHOICES,
            # A filter has no align_corners, so its reflection is the rule symmetric.
            suits=lambda name, kind, dtype: name not in (*SECOND_NAMES, "reflection"),
        ),
        "method": METHOD,
        "fill": FILL,
        "dtype": DTYPE,
        "backend": BACKEND,
    },
    examples=(
        "ct.nii.gz out.nii.gz --sigma 2",
        "ct.nii.gz out.nii.gz --name median --size 3",
        "ct.nii.gz out.nii.gz --name sobel_magnitude",
        "ct.nii.gz out.nii.gz --kernel '0 1 0; 1 -4 1; 0 1 0'",
    ),
    widget="Filter",
    done=_done,
    chooser="filter",
    modes={
        **{name: _named_mode(name) for name in FILTER_USES},
        "typed kernel": Mode(("kernel",), "there is no typed kernel yet; give one", about=_CONVOLUTION),
        "weights file": Mode(("weights",), "there is no weights file yet; give one", about=_CONVOLUTION),
    },
    sections=(("", ("padding_mode", "fill")),),
    takes_labels=False,
)
