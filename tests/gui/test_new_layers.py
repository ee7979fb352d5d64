"""Layers that napari, the console or another plugin makes on a scan get that scan's grid."""

import nibabel as nib
import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import PLUGIN, noise, scan, volume_of
from tests.io.scans import tilted

FLIPPED = np.diag([1.25, 0.8, 2.5, 1]) + np.eye(4, k=3) * 7


def opened(gui, path, affine, shape=(6, 10, 12)):
    """No widget is docked, so the reader alone must look after the layers that follow."""
    image = nib.Nifti1Image(noise(shape), affine)
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = 2.5
    nib.save(image, path)
    return gui.viewer.open(path, plugin=PLUGIN)[0]


def new_labels(gui, *selected):
    gui.layers.selection = set(selected)
    gui.viewer.window._qt_viewer.layerButtons.newLabelsButton.click()
    return gui.layers[-1]


def assert_saved_on(source, layer, path):
    """The bright voxels of the scan's layer are marked, and must be those of its file."""
    layer.data = (source.data > 100).astype(layer.data.dtype)
    layer.save(path)
    found, expected = nib.load(path), nib.load(source.source.path)
    np.testing.assert_allclose(found.affine, expected.affine, atol=1e-4)
    np.testing.assert_array_equal(found.get_fdata(), expected.get_fdata() > 100)
    return found


@pytest.mark.parametrize("affine", [tilted(0.9), FLIPPED], ids=["tilted", "flipped"])
def test_new_labels_are_shown_and_saved_on_their_scans_grid(gui, tmp_path, notices, affine):
    source = opened(gui, tmp_path / "ct.nii", affine)
    labels = new_labels(gui, source)
    np.testing.assert_allclose(volume_of(labels).affine, volume_of(source).affine)
    assert_saved_on(source, labels, tmp_path / "mask.nii")
    assert all("sheared" in notice for notice in notices)


def test_new_labels_of_a_series_keep_its_time_step(gui, tmp_path):
    source = opened(gui, tmp_path / "pet.nii", tilted(0.9), (6, 10, 12, 2))
    saved = assert_saved_on(source, new_labels(gui, source), tmp_path / "mask.nii")
    assert saved.header.get_zooms()[3] == 2.5


def test_of_two_scans_that_differ_only_in_tilt_the_selected_one_counts(gui, notices):
    gui["Open"]
    turn = ni.make_transform(scan(), rotate=(10, 0, 0)).matrix.copy()
    turn[:3, 3] = 0
    straight, turned = gui.add(scan(), "straight"), gui.add(scan(affine=turn @ scan().affine), "turned")
    np.testing.assert_allclose(volume_of(new_labels(gui, straight)).affine, scan().affine, atol=1e-9)
    assert notices == []
    gui.layers.selection.clear()
    gui.viewer.add_labels(np.zeros((6, 10, 12), int), scale=turned.scale, translate=turned.translate)
    assert any("fits several scans" in notice for notice in notices)


def test_duplicates_conversions_and_layers_from_the_console_lie_on_the_scan(gui, tmp_path):
    from napari.layers._layer_actions import _convert_to_labels, _duplicate_layer

    source = opened(gui, tmp_path / "ct.nii", tilted(0.9))
    source.projection_mode = "none"
    for action in (_duplicate_layer, _convert_to_labels):
        gui.layers.selection = {source}
        action(gui.layers)
        assert_saved_on(source, gui.layers[1], tmp_path / "out.nii")
    late = gui.viewer.add_labels(np.zeros(source.data.shape, int))
    late.scale, late.translate = source.scale, source.translate
    assert_saved_on(source, late, tmp_path / "out.nii")
    assert late.units == source.units


def test_labels_around_several_layers_get_their_tilt_and_a_stray_layer_is_named(gui, tmp_path, notices):
    source = opened(gui, tmp_path / "ct.nii", tilted(0.9))
    other = gui.add(ni.resize(volume_of(source), scale=(2, 0.5, 1)))
    around, grid = volume_of(new_labels(gui, source, other)), volume_of(source)
    np.testing.assert_allclose(around.affine[:3, :3] / around.spacing, grid.affine[:3, :3] / grid.spacing)
    gui.viewer.add_labels(np.ones((3, 4, 5), np.uint8), units="mm").save(tmp_path / "stray.nii")
    assert "without the tilt of 'ct'" in notices[-1]
