"""Clipping and normalising. They share the Filter widget, and so their options of the same name."""

from dataclasses import replace
from functools import partial

from napari_interp._recipes.naming import region
from napari_interp._recipes.operation import Mode, Operation
from napari_interp._recipes.options import DTYPE, LABEL, Option, Settings
from napari_interp._spatial.intensity import clip, normalise
from napari_interp._spatial.volume import Volume

_mode = partial(Mode, about="This is not a convolution: no voxel is mixed with those around it.")
_WINDOW = {
    "low": Option("The window's lower end, in the image's units.", float, start="-160", label="window from"),
    "high": Option("The window's upper end, in the image's units.", float, start="240", label="window to"),
}


def _clipped(settings: Settings) -> str:
    ends = [f"{settings[end]:g}" for end in _WINDOW if end in settings]
    return f"clipped at {' and '.join(ends)}"


def _normalised(settings: Settings) -> str:
    is_range = "low" in settings or (settings.get("by") == "range" and "mean" not in settings)
    words = "scaled 0 to 1" if is_range else "z-score"
    return f"{words} in {region(settings, 'within')}" if "within" in settings else words


CLIP = Operation(
    name="clip",
    summary="limit the values to a window",
    functions=(clip,),
    declared={
        **_WINDOW,
        "dtype": replace(DTYPE, unset="the input's own, if that can hold the window's ends"),
    },
    examples=("ct.nii.gz out.nii.gz --low -160 --high 240",),
    widget="Filter",
    done=_clipped,
    modes={"clip to a window": _mode(("low", "high"))},
    takes_labels=False,
)

NORMALISE = Operation(
    name="normalise",
    summary="shift and scale the values, by given numbers or by those of the scan or its mask",
    functions=(normalise,),
    declared={
        "by": Option(
            "What is measured, where no numbers are given: the mean and deviation, or the range.",
            label="scale to",
            choice_labels={"z_score": "mean 0, deviation 1", "range": "0 to 1"},
        ),
        "within": Option(
            "Measure only under this mask, which may be on any grid.",
            Volume,
            is_mask=True,
            empty="choose a mask",
            label="within mask",
        ),
        "label": replace(LABEL, help="The labels of that mask to measure under."),
        "mean": Option("The value that becomes 0. It needs std.", float),
        "std": Option(
            "The difference in value that becomes 1. It needs mean.", float, label="deviation (std)"
        ),
        "low": replace(_WINDOW["low"], help="The value that becomes 0. It needs high."),
        "high": replace(_WINDOW["high"], help="The value that becomes 1. It needs low."),
        "share_scale": Option(
            "Measure all channels together, and give them one shift and one scale.",
            bool,
            label="one scale for all channels",
            needs_fourth_axis=True,
        ),
        "dtype": DTYPE,
    },
    examples=(
        "mr.nii.gz out.nii.gz",
        "mr.nii.gz out.nii.gz --within brain.nii.gz",
        "ct.nii.gz out.nii.gz --mean 100 --std 75",
        "ct.nii.gz out.nii.gz --low -160 --high 240",
    ),
    widget="Filter",
    done=_normalised,
    modes={
        "normalise by the scan": _mode(("by", "share_scale")),
        "normalise by a mask": _mode(
            ("within", "label", "by", "share_scale"), "choose the mask to measure, under 'within mask'"
        ),
        "normalise by a mean and std": _mode(("mean", "std"), "type the mean and the std"),
        "normalise a window to 0 to 1": _mode(("low", "high"), "type the window's low and high ends"),
    },
    takes_labels=False,
)
