"""The frame rule: where layers lie, and where their files say they lie."""

import nibabel as nib
import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import PLUGIN, assert_same_volume, noise, outer_corners, scan, volume_of
from tests.io.scans import tilted


def saved(volume, path):
    nib.save(nib.Nifti1Image(volume.data, volume.affine), path)
    return path


def loaded(path):
    image = nib.load(path)
    return ni.Volume(np.asarray(image.dataobj), image.affine)


@pytest.mark.parametrize("shear", [0, 0.9])
def test_a_tilted_scan_its_mask_and_its_results_overlay(gui, tmp_path, notices, shear):
    volume = scan(affine=tilted(shear))
    mask = ni.reorient(ni.Volume((volume.data > 100).astype(np.uint8), volume.affine), "ASR")
    image = gui.open(saved(volume, tmp_path / "ct.nii.gz"))
    labels = gui.open(saved(mask, tmp_path / "ct_mask.nii.gz"))
    assert type(labels).__name__ == "Labels"
    np.testing.assert_array_equal(labels.data, image.data > 100)
    result = gui.apply("Resize")
    for layer in (image, labels, result):
        np.testing.assert_array_equal(layer.affine.affine_matrix, np.eye(4))
        np.testing.assert_allclose(outer_corners(layer), outer_corners(image), atol=1e-4)
    assert_same_volume(volume_of(result), ni.resize(volume, scale=2), atol=1e-3)
    assert gui["Resize"]._frames.native.isHidden()
    assert notices == []


def test_straightening_keeps_every_position(gui):
    affine, shape = tilted(0.9), (8, 24, 16)
    along = np.array([1.0, -2, 3, 0])
    gui.add(
        ni.Volume(np.tensordot((along @ affine)[:3], np.indices(shape), 1) + along @ affine[:, 3], affine)
    )
    gui["Open"], gui.wait()
    assert "oblique" in gui["Open"].info.value and "sheared" in gui["Open"].info.value
    gui.press("Planes", "Scan's own slices")
    crosshair = gui["Planes"].state.crosshair
    assert crosshair.obliquity("axial") > 1
    gui.press("Open", "Straighten to patient axes")
    assert crosshair.obliquity("axial") == 0
    straight = volume_of(gui.layers["scan, straightened at 0.8 mm"])
    np.testing.assert_allclose(straight.affine[:3, :3], -0.8 * np.eye(3)[::-1], atol=1e-9)
    middle = tuple(n // 2 for n in straight.shape)
    assert straight.data[middle] == pytest.approx(along @ straight.affine @ (*middle, 1))
    assert not gui.layers["scan"].visible and "oblique" not in gui["Open"].info.value


def test_straightening_shows_its_size_first_and_takes_a_spacing(gui):
    gui.add(scan((8, 24, 16), tilted(0.9)))
    fields = gui["Open"].straightening
    gui.wait()
    assert "at 0.8 x 0.8 x 0.8 mm" in fields.estimate.value
    fields.spacing.value = (3, 1, 2)
    gui.wait()
    estimate = fields.estimate.value
    gui.press("Open", "Straighten to patient axes")
    straight = gui.layers["scan, straightened at 3x1x2 mm"]
    assert estimate.startswith(f"Result: {' x '.join(map(str, straight.data.shape))} at 3 x 1 x 2 mm, ")
    assert estimate.endswith("B") and fields.native.isHidden()


def test_the_notice_names_the_layer_and_resamples_it(gui, tmp_path, notices):
    straight, affine = scan(), tilted()
    affine[:3, 3] = straight.affine[:3, :3] @ (2.5, 4.5, 5.5) - affine[:3, :3] @ (2.5, 4.5, 5.5)
    warp, lower = gui["Warp"], gui.add(straight)
    (upper,) = gui.viewer.open(saved(scan(affine=affine), tmp_path / "mr.nii"), plugin=PLUGIN)
    assert any("tilted against 'scan'" in text for text in notices)
    assert not warp._frames.native.isHidden() and "a copy of 'mr'" in warp._notice.value
    gui.press("Warp", "Resample")
    assert warp._frames.native.isHidden() and not upper.visible
    assert_same_volume(volume_of(gui.layers[-1]), ni.resample_like(scan(affine=affine), straight), 0.01)
    np.testing.assert_allclose(outer_corners(gui.layers[-1]), outer_corners(lower))
    upper.visible = True
    assert not warp._frames.native.isHidden()


@pytest.mark.parametrize(
    ("placed", "spacing"),
    [
        ({}, (1, 1, 1)),
        ({"scale": (-3, 0.5, 2), "translate": (4, -7, 1)}, (3, 0.5, 2)),
        ({"scale": (3, 0.5, 2), "rotate": 30, "translate": (4, -7, 1)}, (3, 0.5, 2)),
        ({"scale": (3, 0.5, 2), "translate": (4, -7, 1), "units": "um"}, (3e-3, 5e-4, 2e-3)),
    ],
)
def test_results_overlay_another_plugins_layer(gui, notices, placed, spacing):
    source = gui.viewer.add_image(noise(), **placed)
    gui.set("Resize", scale=(2, 1.5, 0.5))
    preview = gui.layers[-1]
    result = gui.apply("Resize")
    np.testing.assert_allclose(volume_of(source).spacing, spacing)
    for layer in (preview, result):
        np.testing.assert_allclose(outer_corners(layer), outer_corners(source), atol=1e-9)
        assert layer.units == source.units
    assert notices == []


def test_saving_follows_a_layer_that_was_moved(gui, tmp_path):
    volume = scan(affine=np.array([[0, 0, 1.25, 10], [0, -0.8, 0, 20], [2.5, 0, 0, 30], [0, 0, 0, 1]]))
    layer = gui.open(saved(volume, tmp_path / "in.nii.gz"))
    layer.save(str(tmp_path / "same.nii.gz"))
    assert_same_volume(loaded(tmp_path / "same.nii.gz"), volume)
    layer.translate = layer.translate + np.array([1, 2, 3])
    layer.save(str(tmp_path / "moved.nii.gz"))
    # The viewer's axes grow Inferior, Posterior, Left.
    affine = volume.affine.copy()
    affine[:3, 3] -= (3, 2, 1)
    assert_same_volume(loaded(tmp_path / "moved.nii.gz"), ni.Volume(volume.data, affine))


def test_saving_labels_previews_and_tilted_layers(gui, tmp_path):
    volume = scan(affine=tilted(0.9))
    gui.add(volume)
    gui.set("Resize", scale=(2, 2, 1))
    gui.layers[-1].save(str(tmp_path / "preview.nii"))
    assert_same_volume(loaded(tmp_path / "preview.nii"), volume_of(gui.apply("Resize")), 1e-4)
    mask = ni.Volume(noise(dtype="int32") + 2**25, volume.affine, "labels")
    gui.add(mask, "mask").save(str(tmp_path / "mask.nrrd"))
    assert_same_volume(ni.read(tmp_path / "mask.nrrd", kind="labels"), mask)
    with pytest.raises(OSError, match="three spatial axes"):
        gui.viewer.add_image(noise((4, 5))).save(str(tmp_path / "flat.nii"))


def test_an_assumed_spacing_is_stated_and_can_be_set(gui, tmp_path):
    np.save(tmp_path / "bare.npy", noise())
    layer = gui.open(tmp_path / "bare.npy")
    assert "assumed" in gui["Open"].message.value
    gui["Open"].spacing.value = "2.5 x 0.5 x 0.5"
    gui.press("Open", "Set")
    assert tuple(layer.scale) == (2.5, 0.5, 0.5) and "2.5 x 0.5 x 0.5 mm" in gui["Open"].info.value


def test_open_describes_a_scan_as_info_does_and_takes_its_spacing_in_that_order(gui, tmp_path, capsys):
    from napari_interp._cli.main import main

    ni.write(ni.reorient(scan(), "LSA"), tmp_path / "sagittal.nii")
    layer = gui.open(tmp_path / "sagittal.nii")
    main(["info", str(tmp_path / "sagittal.nii")])
    printed = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    _, *shown = gui["Open"].info.value.splitlines()
    assert "orientation: LSA" in shown and set(shown) <= set(printed)
    gui["Open"].spacing.value = "1 2 3"
    gui.press("Open", "Set")
    assert tuple(layer.scale) == pytest.approx((2, 3, 1))


def test_a_scan_far_from_the_first_comes_into_view_with_its_last_slice(gui, tmp_path):
    gui.add(scan())
    affine = scan().affine.copy()
    affine[:3, 3] = 700
    layer = gui.open(saved(scan(affine=affine), tmp_path / "far.nii"))
    assert round(layer.world_to_data(gui.viewer.dims.point)[0]) == 2
    gui.layers.clear()
    affine[:3, 0], affine[2, 3] = (0, 0, -0.7), -5
    np.testing.assert_allclose(gui.add(scan((30, 4, 4), affine)).translate[0], 5)
    gui.press("Resize", "Apply")
    assert gui.viewer.dims.nsteps[0] == 60
