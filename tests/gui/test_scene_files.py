"""Saving and opening scenes, in viewers with no window."""

import shutil
import zipfile
from pathlib import Path

import dask.array as da
import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import assert_same_volume, noise, organs, scan, volume_of

TILTED = np.array([[0, 0, -0.8, 30], [0.7, 1.2, 0, -20], [-2.4, 0.35, 0, 5], [0, 0, 0, 1]])
CT = ni.Volume(noise(dtype="int16"), TILTED)
MASK = ni.Volume(organs().data, TILTED, "labels")


def new_viewer(*files):
    from napari.components import ViewerModel

    from napari_interp._gui.layers import opening, origins, volumes

    viewer = ViewerModel()
    for file in files:
        read = opening.open_file(file, lambda share: None)
        origins.remember(viewer, volumes.add_layer(viewer, *read.layers[0]), origins.Origin(read.recipes[0]))
    return viewer


def save(viewer, path, **options):
    ni.save_scene(viewer, path, **options)
    return path


def opened(path, viewer=None):
    ni.open_scene(viewer := new_viewer() if viewer is None else viewer, path)
    return viewer


def names(viewer):
    return [layer.name for layer in viewer.layers]


def applied(viewer, layer, operation, **settings):
    from napari_interp._gui.preview.snapshot import take_snapshots
    from napari_interp._recipes.operations import OPERATIONS

    (snapshot,) = take_snapshots(viewer, layer, OPERATIONS[operation], settings)
    result = snapshot.apply(lambda share: None).add_to(viewer)
    result.name = operation
    return result


def run_copied(viewer, layer):
    """Run the code that Copy as Python gives for a layer's steps, and return its result."""
    from napari_interp._gui.layers.origins import claim_of
    from napari_interp._recipes.snippets import as_python

    claim = claim_of(layer, volume_of(layer))
    assert claim.holds_for(volume_of(layer))
    exec(as_python(claim.recipe), variables := {"viewer": viewer})
    return variables["result"]


def assert_probed(layer):
    from napari_interp._gui.probing.probed import prober

    probed = prober(layer)((2, 4, 5), 2, 0)
    assert probed.explained.total == pytest.approx(float(layer.data[2, 4, 5]), abs=1e-3)


def parts(scene):
    with zipfile.ZipFile(scene) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def voxel_parts(scene):
    return [name for name in parts(scene) if name.count("x") > 1]


def rewrite(scene, old, new):
    contents = parts(scene)
    assert old.encode() in contents["scene.json"]
    contents["scene.json"] = contents["scene.json"].replace(old.encode(), new.encode())
    with zipfile.ZipFile(scene, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


@pytest.fixture
def case(tmp_path):
    (folder := tmp_path / "Doe").mkdir()
    ni.write(CT, folder / "ct.nii.gz")
    ni.write(MASK, folder / "mask.nrrd")
    ni.write_transform(ni.make_transform(CT, shift=(1, 0.5, 0)), folder / "shift.tfm")
    return folder


@pytest.fixture
def viewer(case):
    return new_viewer(case / "ct.nii.gz", case / "mask.nrrd")


def test_a_moved_folder_gives_back_the_layers_their_looks_and_their_steps(viewer, case, tmp_path):
    from napari_interp._gui.layers import labels
    from napari_interp._spatial.description import Label

    ct, mask = viewer.layers
    warped = applied(viewer, ct, "warp", transform=[case / "shift.tfm"])
    applied(viewer, warped, "resize", scale=(1.5, 1.0, 2.0)).visible = False
    ct.contrast_limits, ct.colormap, ct.gamma, ct.opacity, ct.rendering = (3, 90), "magma", 0.7, 0.6, "iso"
    labels.describe_label(viewer, mask, Label(5, "liver", "#aa3311"), [(5, 0), (9, 0)])
    labels.hide_labels(viewer, mask, [(9, 0)], [(5, 0), (9, 0)])
    mask.selected_label, mask.scale = 5, mask.scale * (2, 1, 1)
    viewer.layers.selection, viewer.dims.order, viewer.scene.camera.zoom = [mask], (1, 0, 2), 7
    viewer.dims.current_step = (1, 3, 2)
    sources = {file.name: file.read_bytes() for file in case.iterdir()}
    assert len(voxel_parts(save(viewer, case / "work.scene"))) == 2
    moved = Path(shutil.copytree(case, tmp_path / "moved"))
    shutil.rmtree(case)

    again = opened(moved / "work.scene")
    assert sources.items() <= {file.name: file.read_bytes() for file in moved.iterdir()}.items()
    assert names(again) == ["ct", "mask", "warp", "resize"] and again.layers.selection.active.name == "mask"
    for old, new in zip(viewer.layers, again.layers):
        assert_same_volume(volume_of(new), volume_of(old))
        assert (new.visible, new.opacity, new.units) == (old.visible, old.opacity, old.units)
    ct, mask, _, resized = again.layers
    assert (ct.contrast_limits, ct.colormap.name, ct.gamma, ct.rendering) == ([3, 90], "magma", 0.7, "iso")
    assert labels.hidden_labels(mask) == {(9, 0)} and labels.label_at(mask, (5, 0)).name == "liver"
    np.testing.assert_allclose(mask.get_color(mask.selected_label), np.array([170, 51, 17, 255]) / 255, 1e-6)
    assert (again.dims.order, again.dims.point, again.scene.camera.zoom) == ((1, 0, 2), viewer.dims.point, 7)
    assert_same_volume(run_copied(again, resized), volume_of(resized))
    assert_probed(resized)


def test_what_no_file_holds_any_more_is_stored(viewer, case):
    ct = viewer.layers["ct"]
    ct.data[3, 4, 5] += 1
    ni.write(ni.Volume(MASK.data * 2, TILTED, "labels"), case / "mask.nrrd")
    again = opened(save(viewer, case / "work.scene"))
    np.testing.assert_array_equal(again.layers["ct"].data, ct.data)
    assert_same_volume(volume_of(again.layers["mask"]), MASK)


def test_voxels_that_changed_behind_their_header_are_stored(tmp_path):
    ni.write(CT, tmp_path / "ct.mhd")
    viewer = new_viewer(tmp_path / "ct.mhd")
    assert not voxel_parts(save(viewer, tmp_path / "first.scene"))
    (tmp_path / "ct.raw").write_bytes(bytes(CT.data.nbytes))
    assert_same_volume(volume_of(opened(save(viewer, tmp_path / "second.scene")).layers[0]), CT)
    with pytest.warns(UserWarning, match=r"ct\.mhd has changed"):
        opened(tmp_path / "first.scene")


def test_a_missing_or_changed_file_is_named_and_the_rest_opens(viewer, case):
    from napari_interp._gui.layers.origins import plan_of

    result = applied(viewer, viewer.layers["ct"], "filter", name="mean")
    save(viewer, case / "work.scene")
    (case / "ct.nii.gz").unlink()
    ni.write(ni.Volume(MASK.data * 2, TILTED, "labels"), case / "mask.nrrd")
    with pytest.warns(UserWarning) as caught:
        again = opened(case / "work.scene")
    missing, changed = (str(warning.message) for warning in caught)
    assert "ct.nii.gz is missing" in missing and "mask.nrrd has changed" in changed
    assert names(again) == ["mask (changed)", "filter"] and plan_of(again.layers["filter"]) is None
    np.testing.assert_array_equal(again.layers["filter"].data, result.data)


def test_a_packed_scene_stands_alone_and_names_no_folder(viewer, case, tmp_path):
    warped = applied(viewer, viewer.layers["ct"], "warp", transform=[case / "shift.tfm"])
    warped.metadata.update({"from": case / "ct.nii.gz", "log": f"read {case}/ct.nii.gz at 1/2 size"})
    save(viewer, tmp_path / "packed.scene", pack=True)
    shutil.rmtree(case)
    assert not any(word in (tmp_path / "packed.scene").read_bytes() for word in (b"Doe", bytes(tmp_path)))
    # The unpacked transform will not last, so an ordinary save packs it again.
    again = opened(save(opened(tmp_path / "packed.scene"), tmp_path / "again.scene"))
    assert b"unpacked" not in parts(tmp_path / "again.scene")["scene.json"]
    assert_same_volume(volume_of(again.layers["ct"]), CT)
    assert_same_volume(run_copied(again, again.layers["warp"]), volume_of(warped), atol=1e-3)
    assert_probed(again.layers["warp"])
    assert again.layers["warp"].metadata["log"] == "read ct.nii.gz at 1/2 size"


def test_the_probe_explains_no_result_by_a_transform_that_did_not_make_it(viewer, case):
    from napari_interp._gui.layers.origins import plan_of

    applied(viewer, viewer.layers["ct"], "warp", transform=[case / "shift.tfm"])
    ni.write_transform(ni.make_transform(CT, shift=(0, 0, 2)), case / "shift.tfm")
    assert plan_of(opened(save(viewer, case / "work.scene")).layers["warp"]) is None


def test_a_look_that_napari_refuses_does_not_cost_the_layer(viewer, case):
    rewrite(save(viewer, case / "work.scene"), '"rendering": "mip"', '"rendering": "later"')
    with pytest.warns(UserWarning, match="'ct' is shown without its looks"):
        assert_same_volume(volume_of(opened(case / "work.scene").layers["ct"]), CT)


def test_a_large_lazy_result_is_left_to_its_steps(tmp_path):
    ni.write(scan(), tmp_path / "ct.ome.zarr")
    viewer = new_viewer(tmp_path / "ct.ome.zarr")
    result = applied(viewer, viewer.layers[0], "resize", size=(3000, 300, 300))
    assert not voxel_parts(save(viewer, tmp_path / "work.scene"))
    again = opened(save(opened(tmp_path / "work.scene"), tmp_path / "work.scene"))
    np.testing.assert_array_equal(again.layers["resize"].data[1234], result.data[1234])


def test_other_plugins_layers_come_back_and_what_cannot_is_named(tmp_path):
    viewer = new_viewer()
    viewer.add_image(da.from_array(noise()), name="lazy", rotate=20, metadata={"n": np.nan, "f": print})
    viewer.add_image([noise((8, 8, 3), "uint8"), noise((4, 4, 3), "uint8")], name="photo", rgb=True)
    viewer.add_labels(organs().data.astype(np.int32), name="labels").new_colormap()
    features = {"size": [1.5, 2.5], "what": ["a", "b"]}
    viewer.add_points(
        [[1, 2, 3], [4, 5, 6]], features=features, text="{what}", face_color="size", name="dots"
    )
    viewer.add_points(ndim=3, name="none")
    viewer.add_shapes([[[0, 0], [3, 4]]], shape_type="line", edge_color="red", name="line")
    viewer.add_vectors(noise((40, 2, 3)), length=3, name="arrows")
    viewer.add_surface((noise((3, 3)), np.array([[0, 1, 2]])), name="triangle")
    viewer.add_tracks([[1, 0, 1, 1], [1, 1, 2, 2]], name="tracks")
    with pytest.warns(UserWarning) as caught:
        save(viewer, tmp_path / "work.scene")
    tracks, function = (str(one.message) for one in caught if one.category is UserWarning)
    assert "'tracks'" in tracks and "'f'" in function
    old, new = viewer.layers, opened(tmp_path / "work.scene").layers
    assert [type(layer) for layer in new] == [type(layer) for layer in old[:-1]]
    for name in ("lazy", "labels", "dots", "none", "line", "arrows"):
        np.testing.assert_array_equal(new[name].data, old[name].data)
        np.testing.assert_allclose(new[name].extent.world, old[name].extent.world)
    np.testing.assert_array_equal(new["photo"].data[1], old["photo"].data[1])
    np.testing.assert_array_equal(new["triangle"].data[0], old["triangle"].data[0])
    np.testing.assert_allclose(new["dots"].face_color, old["dots"].face_color)
    np.testing.assert_allclose(new["labels"].get_color(9), old["labels"].get_color(9))
    assert new["dots"].features.to_dict("list") == features and list(new["dots"].text.values) == ["a", "b"]
    assert np.isnan(new["lazy"].metadata["n"]) and new["arrows"].length == 3


def test_opening_replaces_only_what_can_be_had_again(viewer, case):
    scene = save(viewer, case / "work.scene")
    assert names(opened(scene, viewer)) == ["ct", "mask"]
    viewer.layers["mask"].data[0, 0, 0] = 7
    with pytest.warns(UserWarning, match="not saved"):
        opened(scene, viewer)
    assert names(viewer) == ["ct", "mask", "ct [1]", "mask [1]"] and viewer.layers["mask"].data[0, 0, 0] == 7


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2.*install a later one"),
        ('"operation": "filter"', '"operation": "os.system"', "operation is 'os.system'"),
        ('"$": "brush"', '"$": "os.system"', "no part of a scene"),
        ('"diameter_mm": 10.0', '"diameter_mm": "wide"', "diameter_mm is damaged"),
        ('"part": "float32', '"part": "../float32', "lacks its part"),
        ('"scale": [', '"scale": ["x", ', "work.scene"),
        ('"marks": []', '"marks": [', "damaged"),
    ],
)
def test_a_damaged_scene_is_refused_and_changes_nothing(viewer, case, old, new, message):
    applied(viewer, viewer.layers["ct"], "filter", name="mean")
    rewrite(save(viewer, case / "work.scene"), old, new)
    before = list(viewer.layers)
    with pytest.raises(ValueError, match=message):
        opened(case / "work.scene", viewer)
    assert list(viewer.layers) == before


def test_a_failed_save_leaves_the_old_scene_and_no_other_file_is_replaced(viewer, case, monkeypatch):
    scene = save(viewer, case / "work.scene")
    before = {file: file.read_bytes() for file in case.iterdir()}
    with pytest.raises(ValueError, match=r"ends in \.scene"):
        save(viewer, case / "ct.nii.gz")

    def fail(*args, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(OSError, match="No space"):
        save(viewer, scene, pack=True)
    assert {file: file.read_bytes() for file in case.iterdir()} == before
