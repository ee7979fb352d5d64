"""A scene of each version opens in every later release. Never write these files again."""

from pathlib import Path

import numpy as np

import napari_interp as ni
from tests.gui.driving import volume_of
from tests.gui.test_scene_files import assert_probed, names, opened
from tests.kernels.inputs import close


def test_a_scene_of_version_1_opens():
    from napari_interp._gui.session import session_of

    folder = Path(__file__).parent / "scenes" / "version_1"
    viewer = opened(folder / "work.scene")
    layers, session = viewer.layers, session_of(viewer)
    assert sorted(names(viewer)) == ["ct", "mask", "seed", "shifted"]
    close(volume_of(layers["mask"]).affine, ni.reorient(ni.read(folder / "ct.nrrd")).affine)
    assert np.bincount(layers["mask"].data.ravel())[[3, 5, 9]].tolist() == [1, 36, 1]
    np.testing.assert_allclose(layers["shifted"].data[..., 1:], layers["ct"].data[..., :-1], atol=1e-2)
    assert_probed(layers["shifted"])
    close(layers["seed"].data, [[1, 2, 3]])
    close(session.planes.crosshair.position, [25, -12, 0])
    assert [mark.length for mark in session.planes.marks] == [5]
    close(session.align.alignment.transform(np.array([[24.0, -11, 0]])), [[25, -9, 3]])
    assert [folder / "shift.tfm"] in session.widgets["Warp"].values.values()
