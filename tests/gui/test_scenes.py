"""Scenes in a window: the widgets' state, the ways to open one, and work that outlives a killed process."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import PLUGIN, assert_same_volume, clipboard, press, until, volume_of
from tests.gui.test_align import PULL, load_pairs, opened
from tests.gui.test_scene_files import CT, MASK, case, save  # noqa: F401
from tests.gui.test_session import draw_ruler
from tests.kernels.inputs import close

_KILLED = """
import os, sys, time
from pathlib import Path
from qtpy.QtCore import QCoreApplication
from napari_interp._gui.scenes.recovery import Recovery
from napari_interp._gui.session import session_of
from tests.gui.test_scene_files import new_viewer, save

app, case = QCoreApplication([]), Path(sys.argv[1])
viewer = new_viewer(case / "ct.nii.gz", case / "mask.nrrd")
save(viewer, case / "work.scene")
recovery = Recovery(app, viewer)
viewer.layers["mask"].data[2, 3, 4] = 77
session_of(viewer).record(viewer.layers["mask"]).has_unsaved_paint = True
while not (recovery.folder and (recovery.folder / "scene.json").exists()):
    app.processEvents()
    time.sleep(0.01)
print("written", flush=True)
time.sleep(60)
"""


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("NAPARI_INTERP_STATE", str(tmp_path / "state"))
    return tmp_path / "state"


def widgets_now(gui):
    """Opening a scene makes every widget anew."""
    from napari_interp._gui.docks import open_widgets

    gui.widgets = open_widgets(gui.viewer)
    gui.wait()


def test_the_planes_the_alignment_and_the_forms_come_back_in_a_moved_folder(gui, case, tmp_path):  # noqa: F811
    from napari_interp._gui.docks import front_widget, show_widget

    planes, align = opened(gui)
    load_pairs(align, tmp_path)
    gui.press("Align", "Fit")
    gui.undock("Align")
    ni.write(MASK, case / "mask.nii.gz")
    gui.open(case / "ct.nii.gz"), gui.open(case / "mask.nii.gz")
    gui["Warp"].source.value, gui["Warp"].mask.value = gui.layers["ct"], gui.layers["mask"]
    warped = gui.apply("Warp", "transform files", transform=[case / "shift.tfm"])
    crosshair = planes.state.crosshair
    crosshair.turn("axial", np.radians(30))
    crosshair.zoom("coronal", 3, 10, 10)
    planes.go_to(point := (CT.affine @ [1, 2.3, 3.4, 1])[:3], snap=False)
    ruler = draw_ruler(gui)
    planes.state.marks.append(replace(ruler, kind="angle", corner=point + 1))
    planes.look.thickness.value = 5
    show_widget(gui.viewer, "Warp"), gui.wait()
    zoom = crosshair.planes["coronal"].mm_per_pixel
    save(gui.viewer, case / "work.scene")
    gui.reset()

    moved = case.rename(tmp_path / "moved")
    gui.viewer.open(moved / "work.scene", plugin=PLUGIN)
    widgets_now(gui)
    assert front_widget(gui.viewer) == "Warp" and gui["Warp"].source.value is gui.layers["ct"]
    state = gui["Planes"].state
    close(state.crosshair.position, point)
    close(state.crosshair.obliquity("coronal"), 30)
    assert state.crosshair.planes["coronal"].mm_per_pixel == zoom and state.scene.slab.thickness_mm == 5
    close([state.marks[0].end, state.marks[1].corner], [ruler.end, point + 1])
    gui.press("Warp", "Copy as Python")
    assert str(moved / "shift.tfm") in clipboard()
    exec(clipboard(), variables := {})
    assert_same_volume(variables["result"], volume_of(warped))
    gui["Measure"].mask.value = gui["Measure"].mask.choices[-1]
    gui.press("Measure", "What did it change?")
    expected = ni.measure_change(MASK, ni.warp(MASK, ni.read_transform(moved / "shift.tfm")))
    close(gui["Measure"].sheet.saved["volume_after_ml"], expected["volume_after_ml"])
    close(gui["Align"].alignment.transform.matrix, PULL.matrix)
    assert gui["Align"].scans.moving.value is gui.layers["moving"] and gui["Align"].alignment.is_fit_current


def test_a_comparison_is_not_saved_and_hides_nothing_for_good(gui, tmp_path):
    from tests.gui.test_scene_files import opened

    gui.add(CT)
    gui["Compare modes"].live.value = False
    gui.press("Compare modes", "Apply")
    assert not gui.layers["scan"].visible
    (layer,) = opened(save(gui.viewer, tmp_path / "work.scene")).layers
    assert layer.visible


def test_paint_survives_a_kill_and_a_move_of_the_folder(shown, case, tmp_path, state):  # noqa: F811
    from qtpy.QtWidgets import QMessageBox

    from napari_interp._gui.docks import main_window
    from napari_interp._gui.scenes.abandoned import abandoned_on, all_abandoned

    with subprocess.Popen([sys.executable, "-c", _KILLED, case], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"written") and not all_abandoned()
        process.kill()
    assert sys.platform == "win32" or state.stat().st_mode & 0o077 == 0
    moved = case.rename(tmp_path / "moved")
    assert abandoned_on(moved / "ct.nii.gz").locate(str(case / "work.scene")) == moved / "work.scene"

    shown.viewer.open(moved / "work.scene", plugin=PLUGIN)
    question = main_window(shown.viewer).findChild(QMessageBox, "recovery")
    assert "the paint on 'mask'" in question.text() and shown.layers["mask"].data.max() == 9
    question.defaultButton().click()
    until(lambda: shown.layers["mask"].data[2, 3, 4] == 77)
    assert shown.names == ["ct", "mask"] and not all_abandoned()
    assert_same_volume(volume_of(shown.layers["ct"]), CT)
    save(shown.viewer, moved / "work.scene")
    until(lambda: not list((state / "recovery").iterdir()))


def test_a_stroke_rewrites_only_its_mask_and_the_start_page_offers_it(gui, case, state):  # noqa: F811
    from napari_interp._gui.watching import watch

    recovery = watch(gui.viewer).recovery
    recovery.clear()
    gui.add(CT), gui.add(replace(MASK, data=MASK.data.copy()), "mask")
    save(gui.viewer, case / "R&D.scene")

    def arrays_after(value):
        gui.layers["mask"].paint((2, 5, 5), value)
        recovery.look()
        recovery._writing[1].join()
        return {file.name: file.stat().st_ino for file in recovery.folder.glob("*x*x*")}

    first, second = arrays_after(3), arrays_after(4)
    assert len(second) == 2 and [name[:5] for name, _ in first.items() & second.items()] == ["int16"]
    shutil.copytree(recovery.folder, state / "recovery" / "left")
    gui.reset()
    press(gui["Planes"]._welcome, "Recover")
    until(lambda: len(gui.layers) >= 2)
    assert gui.layers["mask"].data[2, 5, 5] == 4
    gui.reset()
    press(gui["Planes"]._welcome, "R&&D.scene, in Doe")
    until(lambda: len(gui.layers) >= 2)
    assert_same_volume(volume_of(gui.layers["mask"]), MASK)
