"""`run` over a data set, report included, against a loop in SimpleITK."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from napari_interp._bench.measuring import Lines, Scale, heading, once, row, run_command, run_python
from napari_interp._bench.sample import scan_and_mask
from napari_interp._io.files import write
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.saved import SavedRecipe, SavedStep
from napari_interp._recipes.saving import write_recipe
from napari_interp._spatial.volume import Volume

CASES, FEW_CASES = 20, 5
_NOISE_HU = 10
_LOOP = """
import math, pathlib
import SimpleITK as sitk
for path in sorted(pathlib.Path("cases").iterdir()):
    image = sitk.ReadImage(path)
    size = [math.ceil(n * step) for n, step in zip(image.GetSize(), image.GetSpacing())]
    kernel = sitk.sitkNearestNeighbor if "mask" in path.name else sitk.sitkLinear
    grid = image.GetOrigin(), (1, 1, 1), image.GetDirection()
    sitk.WriteImage(sitk.Resample(image, size, sitk.Transform(), kernel, *grid), f"theirs/{path.name}")
"""


def _write_cases(scale: Scale, folder: Path, count: int) -> None:
    """Write copies of a case. An enlarged scan is too smooth and packs too well, so it gets noise."""
    scan, mask = scan_and_mask(scale)
    noise = np.random.default_rng(0).normal(0, _NOISE_HU, scan.shape).astype(np.int16)
    for name, volume in (("scan", Volume(scan.data + noise, scan.affine)), ("mask", mask)):
        write(volume, folder / "ours.nii")
        # Most files come from zlib, as SimpleITK's do.
        sitk.WriteImage(sitk.ReadImage(folder / "ours.nii"), folder / f"{name}.nii.gz")
        for number in range(count):
            shutil.copy(folder / f"{name}.nii.gz", folder / "cases" / f"{number:02}_{name}.nii.gz")


def data_set(scale: Scale) -> Lines:
    count, few = (2, 1) if scale.quick else (CASES, FEW_CASES)
    with tempfile.TemporaryDirectory() as name:
        folder, recipe = Path(name), Path(name, "recipe.json")
        for part in ("cases", "theirs"):
            (folder / part).mkdir()
        _write_cases(scale, folder, count)
        step = SavedStep(OPERATIONS["resample"], {"spacing": 1, "dtype": "int16"})
        write_recipe(SavedRecipe((step,)), recipe)
        files = sorted((folder / "cases").iterdir())
        few_seconds, few_peak = run_command("run", recipe, *files[: 2 * few], "--out", folder / "few")
        whole = "run", recipe, folder / "cases", "--out", folder / "ours"
        seconds, peak = run_command(*whole)
        again, _ = run_command(*whole)
        theirs = once(partial(run_python, "-c", _LOOP, folder=name))
    yield from heading("Scans with masks, to 1 mm", "Ours, s", "Peak, GB", "SimpleITK, s", "SimpleITK / ours")
    yield row(f"{few} cases", f"{few_seconds:.1f}", f"{few_peak / 1e9:.2f}", "-", "-")
    ratio = f"{theirs / seconds:.1f}x"
    yield row(f"{count} cases", f"{seconds:.1f}", f"{peak / 1e9:.2f}", f"{theirs:.1f}", ratio)
    yield row("The same again, all skipped", f"{again:.1f}", "-", "-", "-")
