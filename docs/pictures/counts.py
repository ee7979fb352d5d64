"""The sheets of docs/how-to/see-what-each-voxel-counts.md, which are those that its commands draw."""

import tempfile
from pathlib import Path

from examples import DOCS, run_page
from pictures.drawing import save
from PIL import Image

SHEETS = {"resize": "see-what-each-voxel-counts", "warp": "counts-warp", "stride": "counts-stride"}


def make(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run_page(DOCS / "how-to/see-what-each-voxel-counts.md", Path(scratch))
        for drawn, name in SHEETS.items():
            with Image.open(Path(scratch, f"{drawn}.png")) as sheet:
                save(sheet, folder / f"{name}.png")
