"""Filter shows the kernel that it applies, and applies the kernel that it shows."""

import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from napari_interp._recipes.typed import array_text, parse_array
from napari_interp._spatial.filter_kernels import middle_of
from napari_interp._spatial.filtering import plan_apply_filter
from tests.gui.driving import assert_same_volume, clipboard, noise, organs, scan, volume_of
from tests.gui.test_controls import type_into

SHEARED = np.array([[0, 0.3, -1.25, 0], [0.6, -0.8, 0, 0], [-2.5, 0, 0, 0], [0, 0, 0, 1]])
ASYMMETRIC = np.arange(30.0).reshape(2, 3, 5) ** 2 / 7 - 9


@pytest.mark.parametrize("affine", [scan().affine, SHEARED], ids=["upright", "sheared"])
@pytest.mark.parametrize(
    "name", ["gaussian", "mean", "sobel", "laplacian", "laplacian_of_gaussian", "sharpen"]
)
def test_a_plans_kernel_gives_its_result(name, affine):
    plan = plan_apply_filter(volume := scan(affine=affine), name)
    kernel = plan.kernel[0, 0] if isinstance(plan.kernel, np.ndarray) else plan.kernel
    weights = middle_of(kernel, kernel.shape)
    expected = ndimage.correlate(volume.data.astype(float), weights, mode="nearest")
    np.testing.assert_allclose(plan.result().data, expected, atol=1e-3)
    assert kernel.sum() == pytest.approx(weights.sum(), abs=1e-12)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 1), (1, 3, 1), (2, 3, 5)])
def test_a_kernel_survives_as_text(shape):
    weights = np.random.default_rng(0).normal(size=shape) * 10.0 ** np.arange(-20, 30, 10)[: shape[2]]
    np.testing.assert_array_equal(parse_array(array_text(weights), "kernel"), weights, strict=True)


def cell(widget, depth, row, column):
    """The table's cell for a tap, or for its headings at the rows -2 and -1."""
    return widget.kernel.table.model().index(row + 2, depth * (widget.kernel.size.value[2] + 1) + column)


def edit(gui, tap, text):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    table = gui["Filter"].kernel.table
    table.setCurrentIndex(index := cell(gui["Filter"], *tap))
    QTest.keyClick(table, text[0])
    QTest.keyClicks(editor := table.indexWidget(index), text[1:])
    QTest.keyClick(editor, Qt.Key.Key_Return)
    table.commitData(editor)
    gui.wait()


def test_an_edit_keeps_the_other_weights_and_options_and_is_pytorchs_conv3d(gui, tmp_path):
    torch = pytest.importorskip("torch")
    ni.write(ni.reorient(scan(), "RSA"), tmp_path / "ct.nii")
    source, widget = gui.open(tmp_path / "ct.nii"), gui["Filter"]
    gui.set("Filter", "sobel", axis=1, padding_mode="circular", bias="3", method="gather")
    edit(gui, (0, 1, 2), "1/3")
    weights = np.einsum("i,j,k", [1, 2, 1], [-1, 0, 1], [1, 2, 1]) / 32 / 0.8
    weights[0, 1, 2] = 1 / 3
    padded = torch.from_numpy(np.pad(source.data, 1, "wrap"))[None, None].double()
    expected = torch.nn.functional.conv3d(padded, torch.from_numpy(weights)[None, None])[0, 0] + 3
    assert widget.form.by.value == "typed kernel" and widget.kernel.sum.value.endswith(" 0.333333")
    np.testing.assert_allclose(gui.layers["ct, 3x3x3 kernel (preview)"].data[:], expected, atol=1e-3)
    gui.press("Filter", "Copy as Python")
    exec(clipboard(), scope := {})
    result = gui.apply("Filter")
    np.testing.assert_allclose(result.data, expected, atol=1e-3)
    assert_same_volume(scope["result"], volume_of(result))
    gui["Recipe"].save(tmp_path / "recipe.json")
    repeated = ni.read_recipe(tmp_path / "recipe.json")(ni.read(tmp_path / "ct.nii"))
    assert_same_volume(repeated, volume_of(result))


def test_a_cell_is_labelled_with_where_it_reads_in_the_patient(gui):
    data = np.zeros((5, 6, 7), np.float32)
    data[2, 3, 3] = 1
    gui.add(volume := ni.Volume(data, np.diag([2.0, -1, 3, 1])))
    widget = gui["Filter"]
    gui.set("Filter", "typed kernel", kernel=array_text(np.zeros((3, 3, 3))))
    edit(gui, (0, 2, 0), "1")
    assert [cell(widget, 0, row, 0).data() for row in (-2, -1, 2)] == ["slice S 1", "R 1", "1"]
    assert widget.kernel.table.model().headerData(4, None) == "P 1"
    result = volume_of(gui.apply("Filter"))
    reader = result.affine @ (*np.argwhere(result.data)[0], 1)
    np.testing.assert_allclose(volume.affine @ (2, 3, 3, 1) - reader, (2, -1, 3, 0))


def test_keys_in_the_table_skip_the_gaps_and_do_not_reach_napari(gui):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    gui.add(scan())
    mask, table = gui.add(organs(), "organs"), gui["Filter"].kernel.table
    gui.set("Filter", "mean")
    edit(gui, (0, 1, 2), "-2"), edit(gui, (0, 1, 2), "1")
    assert (mask.selected_label, mask.mode) == (1, "pan_zoom")
    QTest.keyClick(table, Qt.Key.Key_Right)
    assert table.currentIndex() == cell(gui["Filter"], 1, 1, 0)


def test_a_files_kernel_is_resized_and_scaled_and_bad_input_changes_nothing(gui, tmp_path):
    np.save(tmp_path / "w.npy", ASYMMETRIC)
    gui.add(scan())
    widget = gui["Filter"]
    gui.set("Filter", "weights file", weights=tmp_path / "w.npy")
    for bad in ("x", "nan"):
        edit(gui, (1, 0, 4), bad)
        assert widget.form.by.value == "weights file" and "the weight" in widget.message.value
    type_into(widget.kernel.size.parts[2], "3"), type_into(widget.kernel.size.parts[1], "5")
    gui.press("Filter", "Scale to 1")
    expected = np.pad(ASYMMETRIC[:, :, 1:4], ((0, 0), (1, 1), (0, 0)))
    np.testing.assert_allclose(parse_array(widget.form.settings()["kernel"], ""), expected / expected.sum())


def test_what_cannot_be_edited_is_only_shown_or_is_hidden(gui, tmp_path):
    from qtpy.QtCore import Qt

    def is_editable():
        return bool(cell(widget, 0, 0, 0).flags() & Qt.ItemFlag.ItemIsEditable)

    gui.add(scan())
    widget = gui["Filter"]
    gui.set("Filter", sigma=400)
    assert widget.kernel.size.value == (1281, 4001, 2561) and not is_editable()
    assert widget.kernel.sum.value.endswith(" 1") and "17 x 17 x 17" in widget.kernel.note.value
    type_into(widget.kernel.size.parts[0], "3")
    assert "make it smaller" in widget.message.value and widget.form.by.value == "gaussian"
    np.save(tmp_path / "w.npy", noise((2, 1, 3, 3, 3)))
    gui.set("Filter", "weights file", weights=tmp_path / "w.npy")
    assert "first of the file's 2" in widget.kernel.note.value and not is_editable()
    for mode in ("median", "sobel_magnitude", "clip to a window"):
        gui.set("Filter", mode)
        assert widget.kernel.native.isHidden() and "weighted sum" not in widget.form.about.value
