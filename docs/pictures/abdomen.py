"""Screenshots of the real CT sample, which is by the TotalSegmentator authors, under Apache-2.0."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pictures.viewer import Window, picture_of
from PIL import Image

import napari_interp as ni
from napari_interp._render.planes.marks import Mark
from napari_interp._samples.volumes import real_ct

_BONE, _ARTERY, _VEIN = "#f1e6c8", "#ee3b33", "#3d7be8"
COLOURS = {
    "liver": "#b5573f",
    "spleen": "#9a62c9",
    "kidney": "#f08a5d",
    "gallbladder": "#55b859",
    "pancreas": "#f5cf6b",
    "adrenal": "#e9a13b",
    "urinary": "#e3d35a",
    **dict.fromkeys(("aorta", "artery"), _ARTERY),
    **dict.fromkeys(("vena", "vein"), _VEIN),
    **dict.fromkeys(("vertebrae", "sacrum", "hip", "femur", "rib"), _BONE),
}
"""The colour of each label whose name holds one of these words. The other labels are left out."""


def opened(size):
    """Return a window with the scan, and with its mask in an anatomist's colours."""
    ct, mask = real_ct()
    kept = [
        replace(label, colour=colour)
        for label in mask.description.labels
        for word, colour in COLOURS.items()
        if word in label.name
    ]
    data = mask.data * np.isin(mask.data, [label.value for label in kept])
    ni.write(ct, "ct.nii")
    ni.write(
        replace(mask, data=data, description=replace(mask.description, labels=tuple(kept))), "organs.nii"
    )
    window = Window(size)
    window.hide_layer_list()
    window.open("ct.nii")
    window.open("organs.nii")
    return window


def viewer_3d():
    window = opened((1440, 950))
    planes = window.planes
    window.front("Measure")
    planes.look.masks.value = "both"
    window.viewer.layers["organs"].opacity = 0.5
    planes.go_to(np.array([74.0, 128, 352]))
    ends = np.array([[80.0, 128, 394], [92, 128, 296]])
    planes.state.marks.append(Mark("ruler", *ends, planes.panes["coronal"].plane.normal))
    planes.go_to(planes.state.crosshair.position)
    window.turn(20, 8, zoom=1.05)
    return window


def warp_3d():
    window = opened((1100, 760))
    window.planes.bar.filled_by.value = "3-D"
    window.planes.look.crosshair.value = False
    warp = window.front("Warp")
    warp.form.set({"twist": 50})
    window.turn(25, 18, zoom=0.8)
    return window


def padding_3d():
    window = opened((1100, 760))
    window.front("Compare modes").in_3d.value = True
    window.turn(25, 18, zoom=0.8)
    return window


def make(folder: Path) -> None:
    for stage in (viewer_3d, warp_3d, padding_3d):
        picture = picture_of(stage)
        # A palette would show bands on the surfaces, unless it is dithered.
        palette = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
        picture.quantize(palette=palette).save(
            folder / f"{stage.__name__.replace('_', '-')}.png", optimize=True
        )
