"""The picture of docs/how-to/find-a-wrong-gradient.md."""

import tempfile
from pathlib import Path

from examples import DOCS, run_page
from pictures.drawing import diverging, panels, save, show


def make(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        page = run_page(DOCS / "how-to/find-a-wrong-gradient.md", Path(scratch))
    of_input, of_grid = page["my_backward"](page["g"], page["x"], page["grid"])
    errors = [findings.residual for findings in page["findings"].values()]
    titles = "grad_input", "Its error, everywhere", "grad_grid, along x", "Its error, where x is clipped"
    figure, axes = panels(*titles, height=2.2)
    images = of_input[0, 0], errors[0][0, 0], of_grid[0, ..., 0], errors[1][0, ..., 0]
    for one, image, limit in zip(axes, images, (3, 3, 25, 25)):
        show(one, image, **diverging(limit))
    save(figure, folder / "find-a-wrong-gradient.png", width=1200)
