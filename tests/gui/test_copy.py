"""What leaves the viewer gives the same picture elsewhere: copied code and commands, fields and grids."""

import re
import shlex

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import napari_interp as ni
from napari_interp._cli.main import main
from tests.gui.driving import PLUGIN, assert_same_volume, clipboard, noise, scan, volume_of
from tests.io.scans import tilted


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_python(gui, name):
    gui.press(name, "Copy as Python")
    exec(clipboard(), names := {"viewer": gui.viewer})
    return names


def run_command(gui, name):
    message = gui.press(name, "Copy as command")
    for layer, file in re.findall(r"First save '(.*?)' as (\S+)\.", message):
        gui.layers[layer].save(file)
    for line in clipboard().split(" &&\n"):
        assert main([*shlex.split(line)[1:], "--force"]) == 0


def assert_both_reproduce(gui, name, layer):
    assert_same_volume(run_python(gui, name)["result"], volume_of(layer), atol=1e-4)
    run_command(gui, name)
    assert_same_volume(ni.read("result.nii.gz"), volume_of(layer), atol=0.02)


def test_a_chain_of_steps_from_a_file(gui, tmp_path):
    ni.write(scan(affine=tilted()), path := tmp_path / "it's a $scan.nii.gz")
    gui.viewer.open(path, plugin=PLUGIN)
    steps = [
        ("Resize", "size", {"size": (7, 9, 14), "align_corners": True}),
        ("Warp", "sliders", {"rotate": (-10, 0, 5), "elastic": 0.5, "seed": 3, "padding_mode": "reflection"}),
        ("Filter", "typed kernel", {"kernel": "-1 0 2\n3 0 1", "stride": (1, 2, 1), "bias": "-5"}),
    ]
    for name, by, settings in steps:
        assert_both_reproduce(gui, name, gui.apply(name, by, **settings))
    assert "viewer" not in gui.press("Filter", "Copy as Python") + clipboard()


@pytest.mark.parametrize(("stored", "like"), [("SAR", None), ("LIA", None), ("IPL", None), ("SAR", "PLS")])
def test_save_the_command_and_the_python_give_the_same_file(gui, stored, like):
    ni.write(ni.reorient(scan(affine=tilted()), stored), "in.nii.gz")
    gui.viewer.open("in.nii.gz", plugin=PLUGIN)
    steps = [
        ("Resize", "size", {"size": (4, 5, 8), "interpolation": "nearest"}),
        ("Filter", "gaussian", {"sigma": (3, 1, 2)}),
    ]
    if like:
        ni.write(ni.reorient(scan((3, 5, 4), tilted()), like), "like.nii.gz")
        steps[1] = "Resize", "match another layer", {"like": gui.open("like.nii.gz")}
    source = gui.layers["in"]
    for name, by, settings in steps:
        gui[name].source.value = source
        source = gui.apply(name, by, **settings)
        source.save("saved.nii.gz")
        ni.write(run_python(gui, name)["result"], "python.nii.gz")
        run_command(gui, name)
        assert ("orientation" in clipboard()) == (stored != "IPL")
        saved = nib.load("saved.nii.gz")
        for other in map(nib.load, ("python.nii.gz", "result.nii.gz")):
            np.testing.assert_allclose(other.affine, saved.affine, atol=1e-4)
            np.testing.assert_allclose(other.get_fdata(), saved.get_fdata(), atol=0.02, strict=True)
    assert "".join(nib.aff2axcodes(saved.affine))[::-1] == (like or stored)


def test_a_sample_matched_to_a_file_that_was_moved(gui):
    ni.write(scan((3, 5, 4)), "small.nii")
    reference = gui.open("small.nii")
    reference.translate = (0.5, 1, 0)
    gui.viewer.open_sample(PLUGIN, "ramp")
    assert_both_reproduce(gui, "Resize", gui.apply("Resize", "match another layer", like=reference))


def test_a_painted_mask_that_is_carried_along(gui):
    ni.write(ni.Volume(noise(dtype="uint8") % 3, scan().affine, "labels"), "mask.nii")
    mask = gui.open("mask.nii")
    mask.data[2, 3:6, 3:6] = 9
    gui.add(scan())
    gui["Warp"].mask.value, gui["Warp"].mask_interpolation.value = mask, "vote"
    assert_both_reproduce(gui, "Warp", gui.apply("Warp", rotate=(0, 0, 20)))
    carried = volume_of(gui.layers["mask, turned 20°, vote"])
    assert 9 in carried.data
    assert_same_volume(run_python(gui, "Warp")["mask"], carried)
    assert_same_volume(ni.read("result_mask.nii.gz", kind="labels"), carried)


def test_the_fill_of_a_lazy_layer_is_copied_too(gui):
    import dask.array as da

    data = noise((16, 20, 24))
    data[3, 5, 7] = -1000
    gui.viewer.add_image(da.from_array(data, chunks=8))
    assert_both_reproduce(gui, "Warp", gui.apply("Warp", shift=(5, 0, 0)))


def test_compare_modes(gui):
    gui.add(scan())
    gui["Compare modes"].operation.value = "resize"
    gui.press("Compare modes", "Apply")
    found = run_python(gui, "Compare modes")["result"]
    assert list(found) == gui.names[1:]
    for name, volume in found.items():
        assert_same_volume(volume, volume_of(gui.layers[name]))
    run_command(gui, "Compare modes")
    with Image.open("result.png") as sheet:
        assert np.asarray(sheet).std() > 10


def test_a_saved_field_gives_the_same_picture_in_itk(gui, tmp_path):
    ni.write(scan((8, 12, 14), tilted()), "in.nii.gz")
    gui.open("in.nii.gz")
    gui.apply("Warp", rotate=(4, -3, 6), twist=20, scale=(2, 2, 2)).save("ours.nii.gz")
    gui["Warp"].save_field(tmp_path / "field.nii.gz")
    gui.wait()
    image = sitk.ReadImage("in.nii.gz")
    field = sitk.DisplacementFieldTransform(sitk.ReadImage("field.nii.gz", sitk.sitkVectorFloat64))
    theirs = sitk.GetArrayFromImage(sitk.Resample(image, field))
    np.testing.assert_allclose(sitk.GetArrayFromImage(sitk.ReadImage("ours.nii.gz")), theirs, atol=0.02)


@pytest.mark.parametrize("aligned", [False, True])
def test_a_saved_grid_gives_the_same_picture_in_pytorch(gui, tmp_path, aligned):
    torch = pytest.importorskip("torch")
    source = gui.add(scan(affine=tilted(0.9)))
    result = gui.apply(
        "Warp", rotate=(4, -30, 6), bulge=0.3, padding_mode="reflection", align_corners=aligned
    )
    gui["Warp"].save_grid(tmp_path / "grid.npy")
    gui.wait()
    given, grid = torch.from_numpy(source.data)[None, None], torch.from_numpy(np.load("grid.npy"))
    theirs = torch.nn.functional.grid_sample(given, grid, padding_mode="reflection", align_corners=aligned)
    np.testing.assert_allclose(result.data, theirs[0, 0], atol=0.01)
    np.testing.assert_allclose(gui.apply("Warp", "grid file", grid="grid.npy").data, result.data, atol=0.01)


def test_a_grid_made_for_another_order_of_axes(gui):
    gui.add(scan())
    np.save("grid.npy", grid := noise((12, 10, 6, 3)) / 100 - 1)
    result = gui.apply("Warp", "grid file", grid="grid.npy", grid_orientation=" RAS")
    # The axes are blended in another order, so the last bit can differ.
    expected = ni.reorient(ni.warp(ni.reorient(scan(), "RAS"), grid))
    np.testing.assert_allclose(result.data, expected.data, rtol=1e-6)
    gui.set("Warp", grid_orientation="")
    assert "axes in reverse order" in gui["Warp"].message.value


@pytest.mark.parametrize("route", ["reader", "widget"])
def test_a_file_that_was_replaced_is_not_read_for_its_old_layer(gui, route):
    ni.write(scan(), "ct.nii.gz")
    gui.viewer.open("ct.nii.gz", plugin=PLUGIN) if route == "reader" else gui.open("ct.nii.gz")
    resized = gui.apply("Resize", scale=(1, 2, 2))
    gui["Filter"].source.value = resized
    expected = volume_of(gui.apply("Filter"))
    gui.press("Filter", "Copy as command")
    assert "ct.nii.gz" in clipboard()
    resized.save("ct.nii.gz")
    assert_same_volume(run_python(gui, "Filter")["result"], expected)
    assert "ct.nii.gz" not in clipboard()
