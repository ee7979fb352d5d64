"""A new spacing, or another volume's grid."""

from dataclasses import replace
from typing import Any

from napari_interp._recipes.naming import one_or_each, other_layer
from napari_interp._recipes.operation import MORE, Do, Mode, Operation, refuse_beside
from napari_interp._recipes.options import ANTIALIAS, RESIZING, Option, Settings, triple
from napari_interp._spatial.resizing import resample, resample_like
from napari_interp._spatial.volume import Volume


def _call(do: Do, volume: Any, settings: dict[str, Any]) -> Any:
    if "like" in settings:
        refuse_beside(settings, ("spacing", "straighten"), "like")
        return do(resample_like, volume, settings.pop("like"), **settings)
    if "spacing" not in settings:
        raise ValueError("give spacing, in mm, or like, a volume whose grid to take")
    return do(resample, volume, **settings)


def _done(settings: Settings) -> str:
    if "like" in settings:
        return f"on the grid of {other_layer(settings['like'])}"
    spacing = f"{one_or_each(settings['spacing'])} mm"
    return f"straightened at {spacing}" if settings["straighten"] else spacing


RECORD = Operation(
    name="resample",
    summary="change the spacing, or take another volume's grid",
    functions=(resample, resample_like),
    custom_call=_call,
    declared={
        "spacing": triple(
            "The new spacing in mm: one number, or one for each axis with the slice axis first.",
            "mm",
            (0.1, 10_000, 0.1),
            start_from=lambda grid: grid.spacing.min(),
        ),
        "like": Option(
            "Take the grid of this volume, matched by position in the patient.",
            Volume,
            label="layer to match",
            empty="choose a layer",
        ),
        "straighten": Option(
            "Turn an oblique or tilted grid onto the patient axes.", bool, label="straighten to patient axes"
        ),
        **RESIZING,
        "antialias": replace(
            ANTIALIAS,
            help=f"{ANTIALIAS.help} Interpolation auto does so by itself where the step doubles or more.",
        ),
    },
    examples=(
        "ct.nii.gz out.nii.gz --spacing 1 1 1",
        "mask.nii.gz out.nii.gz --labels --like ct.nii.gz",
        "thick.nii.gz out.nii.gz --spacing 1 --interpolation nearest spline spline",
        "scores.nii.gz labels.nii.gz --like ct.nii.gz --argmax",
        "tilted/ out.nii.gz --spacing 1 --straighten --dtype int16",
    ),
    widget="Resize",
    done=_done,
    modes={
        "spacing": Mode(("spacing", "straighten")),
        "match another layer": Mode(("like",), "there is no layer to match yet; choose one"),
    },
    sections=((MORE, ("straighten",)),),
)
