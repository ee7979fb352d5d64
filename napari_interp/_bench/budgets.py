"""What a user waits for: previews, loading and start-up."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from napari_interp._bench.lazy_calls import lazy_calls
from napari_interp._bench.measuring import Lines, Scale, heading, ms, once, peak_bytes, row, run_python
from napari_interp._bench.works import ROTATION
from napari_interp._core.arrays import Array, Box, Shape, one_slice
from napari_interp._explain.compare.planning import plan_compare
from napari_interp._io.files import read
from napari_interp._render.display import PLANES
from napari_interp._samples.synthetic_dicom import write_series
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.filtering import plan_gaussian
from napari_interp._spatial.geometry import assumed_affine
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import plan_warp, warp

SCAN = (300, 512, 512)
_CONV_BIAS = {
    "gen-data": "32 64 1 32 48 128 1 1 1 1 1 1 1 1 1 0 0 0 float16",
    "conv-bias": "32 1 4 32 48 16 128 1 1 1 1 1 1 1 1 1 0 0 0 0",
}


def usual_plans(volume: Volume) -> dict[str, Callable[..., Plan]]:
    def turned(**options: Any) -> Plan:
        return plan_warp(volume, make_transform(volume, rotate=ROTATION), fill=-1024, **options)

    return {
        "warp": turned,
        "resize by 1.5": partial(plan_resize, volume, scale=1.5),
        "Gaussian, sigma 2": partial(plan_gaussian, volume, sigma=2),
    }


def _middle(shape: Shape, axis: int) -> Box:
    return one_slice(shape, axis, shape[axis] // 2)


def previews(scale: Scale) -> Lines:
    """Time one slice of each preview with its planning, as after the move of a control."""
    volume = Volume(scale.ct(*SCAN), assumed_affine())

    def one(planner: Callable[[], Plan], axis: int) -> Array:
        plan = planner()
        return plan.compute(_middle(plan.shape, axis))

    def grid(axis: int) -> Any:
        comparison = plan_compare(warp, volume, make_transform(volume, rotate=ROTATION, scale=0.7))
        return comparison.compute(_middle(volume.shape, axis))

    yield from heading(f"One slice of {scale.text(*SCAN)} int16, ms", *PLANES)
    slicers = {name: partial(one, planner) for name, planner in usual_plans(volume).items()}
    for name, slicer in (slicers | {"Compare modes, 12 layers": grid}).items():
        yield row(name, *(ms(scale.seconds(partial(slicer, axis))) for axis in range(3)))


def _simple_itk(folder: str) -> Any:
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))


def loading(scale: Scale) -> Lines:
    yield from heading("DICOM series", "Ours, ms", "SimpleITK, ms", "Our peak / the array")
    with tempfile.TemporaryDirectory() as folder:
        write_series(Volume(scale.ct(*SCAN), np.diag([1, 0.7, 0.7, 1])), Path(folder))
        ours, theirs = (scale.seconds(partial(reader, folder)) for reader in (read, _simple_itk))
        peak, volume = peak_bytes(partial(read, folder))
    yield row(scale.text(*SCAN), ms(ours), ms(theirs), f"{peak / volume.data.nbytes:.2f}")


def start_up(scale: Scale) -> Lines:
    yield from heading("A whole process", "s")
    importing = scale.seconds(partial(run_python, "-c", "import napari_interp"))
    yield row("import napari_interp", f"{importing:.2f}")
    with tempfile.TemporaryDirectory() as folder:
        run = partial(run_python, "-m", "napari_interp", folder=folder)
        np.save(Path(folder, "in.npy"), scale.ct(64, 128, 128))
        words = "warp", "in.npy", "out.npy", "--rotate", "0", "0", "9", "--force"
        warping = scale.seconds(partial(run, *words))
        yield row(f"napari-interp warp on {scale.text(64, 128, 128)}", f"{warping:.2f}")
        for command, arguments in _CONV_BIAS.items():
            seconds = once(partial(run, "ascend", command, *arguments.split()))
            yield row(f"napari-interp ascend {command}, the example", f"{seconds:.2f}")
    yield ""
    yield from lazy_calls(scale)
