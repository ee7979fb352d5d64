"""A step says whether it moves things, and gives the transform by which it does."""

from pathlib import Path

import numpy as np

import napari_interp as ni
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.steps import FromFile, Step

SOURCE = FromFile(Path("scan.nii"), "image", orientation=None)
IN_HAND = {SOURCE: ni.Volume(np.random.default_rng(0).random((4, 5, 6)), np.diag([2.0, -1, 1.5, 1]))}


def test_a_warp_gives_the_chain_that_it_samples_through():
    settings = {"shift": (3.0, 0.0, 0.0), "matrix": "2 0 0 0\n0 1 0 1\n0 0 1 0", "interpolation": "cubic"}
    step = Step(OPERATIONS["warp"], SOURCE, settings)
    assert step.operation.moves
    np.testing.assert_allclose(step.transform(IN_HAND)(np.array([[1.0, 2, 3]])), [[-4, 3, 3]])


def test_a_resize_and_a_bare_grid_give_none(tmp_path):
    np.save(tmp_path / "grid.npy", np.zeros((4, 5, 6, 3)))
    resize = Step(OPERATIONS["resize"], SOURCE, {"scale": (2.0, 2.0, 2.0)})
    assert not resize.operation.moves and resize.transform(IN_HAND) is None
    assert Step(OPERATIONS["warp"], SOURCE, {"grid": tmp_path / "grid.npy"}).transform(IN_HAND) is None
