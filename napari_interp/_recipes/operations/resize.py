"""A new number of voxels."""

from napari_interp._recipes.naming import one_or_each, sides
from napari_interp._recipes.operation import MORE, Mode, Operation
from napari_interp._recipes.options import RESIZING, Option, Settings, triple
from napari_interp._spatial.resizing import resize


def _done(settings: Settings) -> str:
    if "size" in settings:
        return sides(settings["size"])
    scale = one_or_each(settings["scale"])
    return f"scaled by {scale}" if "x" in scale else f"{scale}x"


RECORD = Operation(
    name="resize",
    summary="change the number of voxels",
    functions=(resize,),
    declared={
        "size": triple(
            "Voxels along each axis, with the slice axis first.",
            "voxels",
            (1, 2**20, 1),
            start_from=lambda grid: grid.shape,
        ),
        "scale": triple(
            "A factor for each axis: n voxels become floor(n * factor).", "", (0.1, 1000, 0.1), start=2.0
        ),
        "align_corners": Option(
            "Keep the centres of the end voxels, in place of their outer faces.",
            bool,
            label="pin the corner voxels' centres (align_corners)",
            applies=lambda chosen: not chosen.get("coordinates"),
        ),
        "coordinates": Option(
            "One of ONNX's coordinate rules, in place of align_corners.",
            label="coordinate rule",
            empty="as align_corners says",
        ),
        **RESIZING,
    },
    examples=(
        "ct.nii.gz out.nii.gz --size 96 128 128 --antialias",
        "ct.nii.gz out.nii.gz --scale 2 --align-corners",
    ),
    widget="Resize",
    done=_done,
    chooser="resize by",
    modes={"scale": Mode(("scale",)), "size": Mode(("size",))},
    sections=(("", ("align_corners", "interpolation", "antialias")), (MORE, ("coordinates",))),
)
