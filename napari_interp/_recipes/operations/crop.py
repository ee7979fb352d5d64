"""A box around a mask, a box of voxels, or a size."""

from dataclasses import replace
from typing import Any

from napari_interp._recipes.naming import one_or_each, region, sides
from napari_interp._recipes.operation import Do, Mode, Operation
from napari_interp._recipes.options import FILL, LABEL, Option, Settings, triple
from napari_interp._spatial.cropping import crop
from napari_interp._spatial.volume import Volume

_NO_MASK = "choose the mask to crop to, under 'around mask'"


def _call(do: Do, volume: Any, settings: dict[str, Any]) -> Any:
    if ends := settings.get("box"):
        if len(ends) != 6:
            raise ValueError(f"box is {ends!r}; give six numbers, a start and a stop for each axis")
        settings["box"] = tuple(zip(ends[::2], ends[1::2]))
    return do(crop, volume, **settings)


def _done(settings: Settings) -> str:
    if "size" in settings:
        about = f" about {region(settings, 'around')}" if "around" in settings else ""
        return f"cropped to {sides(settings['size'])}{about}"
    kept = region(settings, "around") if "around" in settings else "a box"
    margin = one_or_each(settings["margin"])
    return f"cropped to {kept}" if margin == "0" else f"cropped to {kept} + {margin} mm"


RECORD = Operation(
    name="crop",
    summary="cut to a mask, a label or a box, or crop and pad to a size",
    functions=(crop,),
    custom_call=_call,
    declared={
        "around": Option(
            "Keep the smallest box that holds this mask, which may be on any grid.",
            Volume,
            is_mask=True,
            empty="choose a mask",
            label="around mask",
        ),
        "label": replace(LABEL, help="The labels of that mask to keep in the box."),
        "box": Option(
            "The start and stop of each axis, in voxels, with the slice axis first. The stop is left out.",
            int,
            6,
            "voxels",
        ),
        "margin": triple(
            "Added on each side, in mm, as far as the volume reaches.", "mm", (0, 50, 0.5), one_slider=True
        ),
        "size": triple(
            "Crop and pad to this many voxels, with the slice axis first. "
            "The centre is that of the mask or box, or else of the volume.",
            "voxels",
            (1, 2**20, 1),
            start_from=lambda grid: grid.shape,
        ),
        "fill": replace(FILL, help="The value of padding, in the image's units."),
    },
    examples=(
        "ct.nii.gz out.nii.gz --around mask.nii.gz --label 5 --margin 10",
        "ct.nii.gz out.nii.gz --box 10 60 0 128 32 96 --mask mask.nii.gz out_mask.nii.gz",
        "ct.nii.gz out.nii.gz --size 96 160 160",
    ),
    widget="Crop",
    done=_done,
    chooser="crop to",
    modes={
        "a mask": Mode(("around", "label", "margin"), _NO_MASK),
        "a box": Mode(("box", "margin")),
        "a size": Mode(("size", "fill")),
        "a size about a mask": Mode(
            ("around", "label", "size", "fill"), _NO_MASK, label="a size, centred on a mask"
        ),
    },
    cuts=True,
)
