"""The pictures of the guides to scores and to DICOM SEG."""

import tempfile
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from examples import DOCS, run_page
from pictures.drawing import panels, save, show_slice
from pictures.guides import name_of

import napari_interp as ni

SPLEEN = 6


def score_a_prediction(page):
    scores = page.scores.set_index("label").loc[SPLEEN]
    title = f"prediction: Dice {scores.dice:.2f}, Hausdorff distance {scores.hd_mm:.0f} mm"
    figure, axes = panels("truth", title, height=3.9)
    ct = ni.read("sample_data/phantom_ct.nii.gz")
    for one, mask in zip(axes, (page.truth, page.prediction)):
        show_slice(one, ct, at=-63)
        spleen = ni.Volume(np.uint8(mask.data == SPLEEN), mask.affine, "labels")
        show_slice(one, spleen, at=-63, cmap="autumn", vmin=0, vmax=2, alpha=1)
    return figure


def write_dicom_seg(page):
    heights = (-21, 3, 21)
    figure, axes = panels(*(f"S {height} mm" for height in heights))
    for one, height in zip(axes, heights):
        for volume in (page.ct, page.saved):
            show_slice(one, volume, at=height)
    return figure


def make(folder: Path) -> None:
    for picture in (score_a_prediction, write_dicom_seg):
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            page = SimpleNamespace(**run_page(DOCS / f"how-to/{name_of(picture)}.md", Path(scratch)))
            save(picture(page), folder / f"{name_of(picture)}.png", width=1200)
