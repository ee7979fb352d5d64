"""A move by angles and distances, transform files, a typed matrix, landmarks or a normalised grid."""

import math
from pathlib import Path
from typing import Any, get_args

import numpy as np

from napari_interp._align.fitting import FitKind, fit_transform
from napari_interp._io.transforms.reading import CONVENTIONS
from napari_interp._recipes.naming import one_or_each, other_layer
from napari_interp._recipes.operation import Do, Mode, Operation, refuse_beside
from napari_interp._recipes.options import SAMPLING, Option, Settings, triple
from napari_interp._recipes.transform_chain import read_chain
from napari_interp._recipes.typed import parse_matrix, parse_pairs
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import warp

_XYZ = ("R-L (x)", "A-P (y)", "S-I (z)")
MOVES = {
    "rotate": triple(
        "Degrees about x (Right), y (Anterior) and z (Superior).",
        "°",
        (-45, 45, 0.5),
        sliders=_XYZ,
        label="rotate about",
    ),
    "shift": triple(
        "Millimetres towards x (Right), y (Anterior) and z (Superior).",
        "mm",
        (-50, 50, 0.5),
        sliders=("right (x)", "anterior (y)", "superior (z)"),
        label="shift towards",
    ),
    "scale": triple(
        "Factors along x, y and z. Above 1 the picture grows.",
        "",
        (0.5, 2, 0.01),
        sliders=_XYZ,
        label="scale along",
    ),
    "shear": triple(
        "Degrees by which x leans along y, x along z, and y along z.",
        "°",
        (-30, 30, 0.5),
        sliders=("R by A (xy)", "R by S (xz)", "A by S (yz)"),
    ),
    "twist": Option("Degrees about z, from the lowest slice to the highest.", float, 1, "°", (-90, 90, 1.0)),
    "bulge": Option("From -1 (pinch the centre) towards 1 (magnify it).", float, limits=(-1, 0.95, 0.01)),
    "elastic": Option(
        "The RMS displacement of a smooth random deformation, in mm.", float, 1, "mm", (0, 15, 0.1)
    ),
    "seed": Option("Chooses the elastic deformation.", int, limits=(0, 2**31 - 1, 1), label="random seed"),
}
"""The options that go to `make_transform`."""
_READING = ("invert", "convention", "moving", "fixed")
"""The options that say how the transform files are read."""
_OF_A_TRANSFORM = (*MOVES, "transform", "matrix", "landmarks", "fit", *_READING)
_FIT = "rigid"


def transform_of(do: Do, volume: Any, settings: dict[str, Any]) -> Any:
    """Make the transform, the chain of transforms or the grid that the settings describe."""
    if "grid" in settings:
        refuse_beside(settings, _OF_A_TRANSFORM, "grid")
        return do(np.load, settings["grid"])
    result_grid = settings.get("like", volume)
    reading = {name: settings[name] for name in _READING if name in settings}
    chain = read_chain(do, settings.get("transform", []), result_grid, **reading)
    if "landmarks" in settings:
        pairs = parse_pairs(settings["landmarks"])
        fixed, moving = pairs[:, :3].tolist(), pairs[:, 3:].tolist()
        chain.insert(0, do(fit_transform, fixed, moving, settings.get("fit", _FIT)))
    elif "fit" in settings:
        raise ValueError("fit is given, but there are no landmarks to fit; give those too")
    if "matrix" in settings:
        chain.insert(0, do(Affine, parse_matrix(settings["matrix"]).tolist()))
    moves = {name: settings[name] for name in MOVES if name in settings}
    if moves or not chain:
        # It goes first in the chain, so that the sliders move the picture that the files have made.
        chain.insert(0, do(make_transform, result_grid, **moves))
    return chain[0] if len(chain) == 1 else chain


def _call(do: Do, volume: Any, settings: dict[str, Any]) -> Any:
    sampling = {name: value for name, value in settings.items() if name not in ("grid", *_OF_A_TRANSFORM)}
    return do(warp, volume, transform_of(do, volume, settings), **sampling)


def _moves_in_words(settings: Settings) -> list[str]:
    moves = RECORD.changed({name: settings[name] for name in MOVES})
    angles = [angle for angle in settings["rotate"] if angle] if "rotate" in moves else []
    words = {
        "rotate": f"turned {angles[0]:.4g}°" if len(angles) == 1 else "turned",
        "shift": f"shifted {math.hypot(*np.broadcast_to(settings['shift'], 3)):.4g} mm",
        "scale": f"scaled by {one_or_each(settings['scale'])}",
        "shear": "sheared",
        "twist": f"twisted {settings['twist']:.4g}°",
        "bulge": "bulged" if settings["bulge"] > 0 else "pinched",
        "elastic": f"deformed {settings['elastic']:.4g} mm",
    }
    return [words[name] for name in words if name in moves]


def _done(settings: Settings) -> str:
    onto = f" onto {other_layer(settings['like'])}" if "like" in settings else ""
    means = {"transform": "a transform", "matrix": "a matrix", "landmarks": "landmarks", "grid": "a grid"}
    if given := [words for name, words in means.items() if name in settings]:
        return f"warped{onto}" if onto else f"warped by {given[0]}"
    moves = _moves_in_words(settings)
    return (" and ".join(moves) if len(moves) in (1, 2) else "warped") + onto


RECORD = Operation(
    name="warp",
    summary="move a volume by angles and distances, transform files or a grid",
    functions=(warp, make_transform),
    custom_call=_call,
    transform_call=transform_of,
    declared={
        **MOVES,
        "transform": Option(
            "Transforms from ITK, ANTs, FSL, FreeSurfer, elastix, greedy or NiftyReg, in ANTs' order. "
            "They are sampled once.",
            Path,
            repeats=True,
            label="transform files",
        ),
        "invert": Option(
            "Which of those files to apply inverted, counted from 1. The command also takes ANTs' [FILE,1].",
            int,
            unset="none",
            empty="none, or 1 for the first",
            repeats=True,
            label="files to invert",
        ),
        "convention": Option(
            "What the numbers of a field or a bare matrix mean, where its file does not say. "
            "A matrix from greedy, c3d or NiftyReg is ras, and one from FLIRT is fsl.",
            choices=tuple(CONVENTIONS),
            label="numbers are in",
            empty="what the file says",
            choice_labels={
                "itk": "LPS mm",
                "ras": "RAS mm (ras)",
                "voxel": "the file's voxels (voxel)",
                "fsl": "FLIRT or FNIRT",
                "fsl_relative": "FSL shifts",
                "fsl_absolute": "FSL positions",
            },
        ),
        "moving": Option(
            "For a transform from FSL: its -in image. The command takes IN by default.",
            Path,
            label="moving file (-in)",
        ),
        "fixed": Option(
            "For a transform from FSL: its -ref image. The command takes --like by default.",
            Path,
            label="fixed file (-ref)",
        ),
        "landmarks": Option(
            "Typed pairs of points, one on each row: the fixed x, y, z and the moving x, y, z, in RAS mm."
        ),
        "fit": Option(
            "The kind of transform to fit to the landmarks.",
            label="kind of fit",
            default=_FIT,
            choices=get_args(FitKind),
        ),
        "matrix": Option(
            "A typed 3x4 or 4x4 matrix from output to input positions, in RAS mm.",
            start="1 0 0 0\n0 1 0 0\n0 0 1 0",
        ),
        "grid": Option(
            "A .npy file with a normalised (D, H, W, 3) grid in x, y, z order, as for grid_sample.",
            Path,
            label="grid file",
        ),
        "grid_orientation": Option(
            "The directions in which the axes grow in the array that the grid was made for. For nibabel's "
            "array, that is what aff2axcodes gives, such as RAS.",
            unset="the input's own",
            label="grid's axes",
            empty="the layer's, or such as RAS",
        ),
        "like": Option(
            "The volume whose grid the result gets: the fixed or reference image of a registration.",
            Volume,
            unset="the input's own",
            label="fixed scan",
            empty="none (same grid)",
        ),
        "align_corners": Option(
            "How a normalised grid is read or saved, and where reflection mirrors. "
            "It never moves a position in mm.",
            bool,
            label="align_corners, for grid files and reflection",
        ),
        **SAMPLING,
    },
    examples=(
        "ct.nii.gz out.nii.gz --rotate 0 0 15 --shift 10 0 0",
        "moving.nii.gz out.nii.gz --transform 1Warp.nii.gz 0GenericAffine.mat --like fixed.nii.gz",
        "fixed.nii.gz out.nii.gz --transform 0GenericAffine.mat --invert 1 --like moving.nii.gz",
        "moving.nii.gz out.nii.gz --transform greedy.mat --convention ras --like fixed.nii.gz",
        "ct.npy out.npy --grid grid.npy --padding-mode reflection --align-corners",
    ),
    widget="Warp",
    done=_done,
    chooser="warp by",
    modes={
        "sliders": Mode(tuple(MOVES)),
        "transform files": Mode(
            ("transform", *_READING),
            "there is no transform file yet; give one",
            about="A registration's result moves this layer onto the fixed scan.",
            registers=True,
        ),
        "typed matrix": Mode(
            ("matrix",),
            "there is no typed matrix yet; give one",
            about="The matrix takes each point of the result to the point that it reads, in RAS mm.",
        ),
        "typed landmarks": Mode(
            ("landmarks", "fit"),
            "there are no landmarks yet; type them, or use Align",
            about="Each row is a point in the fixed scan and the same point in this layer, in RAS mm.",
            registers=True,
        ),
        "grid file": Mode(
            ("grid", "grid_orientation"),
            "there is no grid file yet; give one",
            about="A .npy grid of positions from -1 to 1, as PyTorch's grid_sample takes.",
        ),
    },
    sections=(
        ("", ("like",)),
        ("Scale and shear", ("scale", "shear")),
        ("Twist, bulge and elastic", ("twist", "bulge", "elastic", "seed")),
        ("The images of an FSL transform", ("moving", "fixed")),
        ("", ("interpolation", "padding_mode", "fill", "align_corners")),
    ),
)
