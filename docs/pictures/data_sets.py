"""The picture of the guide to recipes in a data loader."""

import tempfile
from contextlib import chdir
from pathlib import Path

from examples import DOCS, run_page
from pictures.drawing import panels, save, show_slice
from pictures.guides import ABDOMEN

NAME = "recipe-in-a-data-loader"


def make(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        cases = run_page(DOCS / f"how-to/{NAME}.md", Path(scratch))["cases"]
        scan, mask = cases.prepare(*cases.files[0])
    figure, axes = panels("the prepared scan", "with its mask", height=3.9)
    for one in axes:
        show_slice(one, scan, at=ABDOMEN, vmin=1, vmax=2)
    show_slice(axes[1], mask, at=ABDOMEN)
    save(figure, folder / f"{NAME}.png", width=1200)
