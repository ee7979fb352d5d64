"""A screenshot of a run's report. It needs Chromium on the PATH."""

import os
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

from pictures.drawing import save
from PIL import Image

import napari_interp as ni
from napari_interp._cli.main import main
from napari_interp._samples.phantom import phantom
from napari_interp._spatial.geometry import per_axis

BROWSER = (
    "chromium --headless --disable-gpu --hide-scrollbars --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-quic"
)


def write_cases(folder: Path) -> None:
    """Six cases: one is cut short, one has thick slices, and the mask of one has slipped."""
    folder.mkdir()
    for number in range(1, 7):
        scan, mask = phantom((28 if number == 4 else 96, 100, 120))
        if number == 2:
            mask = ni.Volume(
                mask.data, per_axis(1, (25, 0, 0)) @ mask.affine, "labels", description=mask.description
            )
        ni.write(scan, folder / f"case{number}.nii.gz")
        ni.write(mask, folder / f"case{number}_mask.nii.gz")
    os.truncate(folder / "case5.nii.gz", 100_000)


def make(folder: Path) -> None:
    picture = folder.resolve() / "report.png"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_cases(Path("cases"))
        main(["resample", "cases/case1.nii.gz", "a.nii", "--spacing", "3", "--recipe", "prepare.json"])
        main(["run", "prepare.json", "cases", "--out", "prepared"])
        page = Path("prepared/report.html").resolve()
        # Chromium does not start as root with its sandbox on.
        as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        options = [f"--user-data-dir={scratch}/profile", "--window-size=1366,900", f"--screenshot={picture}"]
        subprocess.run([*BROWSER.split(), *as_root, *options, page.as_uri()], check=True, capture_output=True)
    save(Image.open(picture), picture)
