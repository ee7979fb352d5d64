"""Compressed files and whole commands, against SimpleITK."""

import tempfile
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from napari_interp._bench.measuring import Lines, Scale, heading, ms, row, run_python
from napari_interp._bench.sample import scan_and_mask
from napari_interp._io.files import read, write

_SCRIPT = """
import math
import SimpleITK as sitk
image = sitk.ReadImage("in.nii.gz")
size = [math.ceil(n * step) for n, step in zip(image.GetSize(), image.GetSpacing())]
grid = image.GetOrigin(), (1, 1, 1), image.GetDirection()
sitk.WriteImage(sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *grid), "theirs.nii.gz")
"""
_COMMAND = "-m napari_interp resample in.nii.gz ours.nii.gz --spacing 1 --dtype int16 --force"


def _against(name: str, ours: float, theirs: float) -> str:
    return row(name, ms(ours), ms(theirs), f"{theirs / ours:.1f}x")


def commands(scale: Scale) -> Lines:
    scan, _ = scan_and_mask(scale)
    yield from heading("Work, ms", "Ours", "SimpleITK", "SimpleITK / ours")
    with tempfile.TemporaryDirectory() as folder:
        given = Path(folder, "in.nii.gz")
        written = Path(folder, "out.nii.gz")
        write(scan, written)
        # Both read what SimpleITK wrote, since most files come from zlib.
        image = sitk.ReadImage(written)
        sitk.WriteImage(image, given)
        yield _against("Read .nii.gz", *scale.race(partial(read, given), partial(sitk.ReadImage, given)))
        theirs = partial(sitk.WriteImage, image, Path(folder, "theirs.nii.gz"))
        yield _against("Write .nii.gz", *scale.race(partial(write, scan, written), theirs))
        command, script = _COMMAND.split(), ("-c", _SCRIPT)
        times = scale.race(*(partial(run_python, *words, folder=folder) for words in (command, script)))
        yield _against("resample as a whole process, .nii.gz to .nii.gz", *times)
