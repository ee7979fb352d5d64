"""Other tools' transform files, and poor fits, in Warp and Align."""

from pathlib import Path

import numpy as np
import pytest
from qtpy.QtWidgets import QFileDialog, QMessageBox

import napari_interp as ni
from tests.gui.driving import assert_same_volume, volume_of
from tests.gui.test_align import FIXED, MOVING, POINTS, PULL, load_pairs, opened
from tests.kernels.inputs import close


def test_warp_asks_for_a_convention_and_inverts_a_file(gui, tmp_path):
    np.savetxt(path := tmp_path / "greedy.mat", np.linalg.inv(PULL.matrix))
    layer = gui.add(FIXED)
    gui.set("Warp", "transform files", transform=[path])
    assert "give the convention" in gui.press("Warp", "Apply")
    made = gui.apply("Warp", "transform files", convention="ras", invert="1")
    close(made.data, ni.warp(volume_of(layer), PULL).data, 1e-2)


def test_a_registration_goes_onto_the_only_other_scan_until_the_user_chooses(gui, tmp_path):
    ni.write_transform(PULL, path := tmp_path / "pull.tfm")
    fixed, moving, warp = gui.add(FIXED, "fixed"), gui.add(MOVING, "moving"), gui["Warp"]
    choice = warp.form.controls["like"]
    assert warp.source.value is moving and choice.value is None
    made = gui.apply("Warp", "transform files", transform=[path])
    assert made.name == "moving, warped onto fixed" and choice.native.isVisibleTo(warp.native)
    assert_same_volume(volume_of(made), ni.warp(MOVING, PULL, like=FIXED), 1e-2)
    warp.source.value = fixed
    assert choice.value is moving
    gui.set("Warp", "sliders")
    assert choice.value is None
    gui.set("Warp", "typed landmarks")
    assert choice.value is moving
    choice.value = None
    gui.set("Warp", "transform files")
    assert choice.value is None


def test_warp_and_align_say_that_a_fit_is_poor(gui, tmp_path):
    _, align = opened(gui)
    load_pairs(align, tmp_path, moving=1.5 * POINTS)
    assert "far apart" in gui.press("Align", "Fit")
    assert "far apart" in gui.press("Align", "Apply")
    gui.set("Warp", "typed landmarks", landmarks=str(np.hstack([POINTS, 1.5 * POINTS]).tolist()))
    assert "far apart" in gui.press("Warp", "Apply")


def test_align_names_the_pairs_that_its_fit_leaves_out(gui, tmp_path):
    _, align = opened(gui)
    load_pairs(align, tmp_path, moving=np.vstack([POINTS[:4], [np.nan] * 3]))
    assert f"left out of the fit: {align.alignment.pairs[4].name}." in gui.press("Align", "Fit")


def test_align_asks_for_a_convention_and_never_overrides_a_file(gui, tmp_path):
    np.savetxt(path := tmp_path / "greedy.mat", PULL.matrix)
    _, align = opened(gui)
    align.transforms.open(path)
    gui.wait()
    assert "give the convention" in align.message.value
    align.transforms.convention.value = "ras"
    align.transforms.open(path)
    gui.wait()
    gui.press("Align", "Apply")
    close(gui.viewer.layers["moving, aligned to fixed"].data, ni.warp(MOVING, PULL, like=FIXED).data, 1e-2)
    ni.write_transform(PULL, field := tmp_path / "warp.nii", like=FIXED)
    align.transforms.open(field)
    gui.wait()
    close(align.alignment.transform(POINTS), PULL(POINTS), 1e-3)


@pytest.mark.parametrize("replaces", [False, True])
def test_saving_a_transform_asks_about_the_name_with_its_suffix(gui, tmp_path, monkeypatch, replaces):
    (taken := Path(tmp_path, "case7.tfm")).write_text("mine")
    typed = iter([str(tmp_path / "case7"), ""])
    answer = QMessageBox.StandardButton.Yes if replaces else QMessageBox.StandardButton.No
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *args: (next(typed), ""))
    monkeypatch.setattr(QMessageBox, "warning", lambda *args: answer)
    opened(gui)
    gui.press("Align", "Save transform…")
    assert (taken.read_text() != "mine") == replaces
