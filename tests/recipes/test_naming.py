"""A result is named for what was done."""

from pathlib import Path

import numpy as np
import pytest

from napari_interp._recipes.naming import result_name
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.steps import FromLayer


def layer(name, **description):
    return FromLayer(name, "labels", np.eye(4).tolist(), "RAS", description=description)


T2, ORGANS = layer("t2"), layer("organs", labels=[{"value": 5, "name": "liver"}, {"value": 7}])


@pytest.mark.parametrize(
    ("command", "settings", "done"),
    [
        ("resample", {"spacing": (1.0, 1.0, 1.0), "interpolation": "auto"}, "1 mm"),
        ("resample", {"spacing": (2.5, 0.9765625, 0.9765625)}, "2.5x0.9766x0.9766 mm"),
        ("resample", {"spacing": 1, "straighten": True}, "straightened at 1 mm"),
        ("resample", {"like": T2, "interpolation": "shape"}, "on the grid of t2"),
        ("resample", {"like": layer("t2, 1 mm"), "argmax": True}, "on the grid of (t2, 1 mm), argmax"),
        ("resize", {"scale": (2.0, 2.0, 2.0), "interpolation": "cubic"}, "2x, cubic"),
        ("resize", {"scale": (2.0, 1.0, 1.0)}, "scaled by 2x1x1"),
        ("resize", {"size": (64, 12345, 128)}, "64x12345x128"),
        ("warp", {"rotate": (0.0, 0.0, -15.0), "seed": 3}, "turned -15°"),
        ("warp", {"rotate": (5.0, 0.0, 15.0), "shift": (3.0, 0.0, -4.0)}, "turned and shifted 5 mm"),
        ("warp", {"twist": 5.0, "bulge": -0.2, "elastic": 2.0}, "warped"),
        ("warp", {"scale": (1.2, 1.2, 1.2), "like": T2}, "scaled by 1.2 onto t2"),
        ("warp", {"transform": [Path("a.tfm")], "like": T2}, "warped onto t2"),
        ("warp", {"matrix": "1 0 0 0; 0 1 0 0; 0 0 1 0"}, "warped by a matrix"),
        ("filter", {}, "Gaussian 2 mm"),
        ("filter", {"name": "median", "size": (1, 3, 5)}, "median 1x3x5"),
        ("filter", {"name": "sobel", "axis": 2}, "Sobel along axis 2"),
        ("filter", {"kernel": "1 2 3; 4 5 6"}, "1x2x3 kernel"),
        ("filter", {"weights": Path("/a patient/conv1.npy")}, "convolved with conv1"),
        ("crop", {"around": ORGANS}, "cropped to organs"),
        ("crop", {"around": ORGANS, "label": [5, 7], "margin": 10.0}, "cropped to liver and label 7 + 10 mm"),
        ("crop", {"around": ORGANS, "label": [5], "size": (8, 9, 9)}, "cropped to 8x9x9 about liver"),
        ("crop", {"box": (0, 1, 0, 1, 0, 1)}, "cropped to a box"),
        ("clip", {"low": -160.0, "high": 240.0}, "clipped at -160 and 240"),
        ("normalise", {"within": ORGANS, "label": [1, 2, 3]}, "z-score in 3 labels"),
        ("normalise", {"low": -160.0, "high": 240.0}, "scaled 0 to 1"),
    ],
)
def test_a_name_says_what_was_done(command, settings, done):
    assert OPERATIONS[command].layer_name("ct", settings) == f"ct, {done}"


def test_a_long_chain_keeps_its_scan_and_its_last_steps_whole():
    name = "ct"
    for step in range(30):
        name = result_name(name, f"on the grid of (t2, {step} mm)")
    assert name == "ct, …, on the grid of (t2, 28 mm), on the grid of (t2, 29 mm)"
