"""No dialog replaces a file unasked, and no window closes on unsaved work without offering to save it."""

from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import assert_same_volume, noise, organs, scan
from tests.gui.test_align import POINTS, load_pairs, opened
from tests.gui.test_session import draw_ruler


@pytest.mark.parametrize(
    ("widget", "button", "written"),
    [
        ("Warp", "Save transform…", "case7.nii.gz"),
        ("Warp", "Save ITK field…", "case7.nii.gz"),
        ("Warp", "Save PyTorch grid…", "case7.npy"),
        ("Planes", "Save figure…", "case7.png"),
        ("Measure", "Save CSV…", "case7.csv"),
        ("Align", "Save both…", "case7_moving.mrk.json"),
    ],
)
def test_a_save_dialog_asks_about_the_file_that_it_writes(gui, dialogs, tmp_path, widget, button, written):
    if widget == "Align":
        load_pairs(opened(gui)[1], tmp_path)
    else:
        gui.add(organs())
    if widget == "Warp":
        gui[widget].live.value = False
        gui.set("Warp", twist=5)
    gui[widget], gui.wait()
    (tmp_path / written).write_bytes(b"mine")
    for answer in ("No", "Yes"):
        dialogs.types, dialogs.answers = [tmp_path / "case7"], [answer]
        gui.press(widget, button)
        assert written in dialogs.asked.pop()
        assert ((tmp_path / written).read_bytes() == b"mine") == (answer == "No")


def test_naparis_save_asks_before_an_added_suffix_replaces_a_file(shown, dialogs, tmp_path):
    layer = shown.add(scan(), "scan at 0.8 mm")
    dialogs.answers = ["No", "Yes"]
    for added, name in enumerate(("scan at 0.8 mm", "scan at 0.8 mm (2)", "scan at 0.8 mm")):
        layer.data, dialogs.types = noise() + added, [tmp_path / layer.name]
        shown.viewer.window._qt_viewer._save_layers_dialog(selected=True)
        assert_same_volume(ni.read(tmp_path / f"{name}.nii.gz"), ni.Volume(noise() + added, scan().affine))
    assert len(dialogs.asked) == 2 and len(list(tmp_path.iterdir())) == 2


def test_save_all_layers_makes_a_folder_and_replaces_nothing(gui, dialogs, tmp_path, notices):
    gui.add(scan(), "ct/1"), gui.add(organs(), "CT:1")
    gui.viewer.add_points([[1, 2, 3]], name="seed", units="mm")

    def save_all(name):
        dialogs.types = [tmp_path / name]
        gui.viewer.window._qt_viewer._save_layers_dialog(selected=False)
        return {file.name for file in (tmp_path / "case7").iterdir()}

    first = save_all("case7")
    assert first == {"ct_1.nii.gz", "CT_1 (2).nii.gz", "seed.csv"}
    assert_same_volume(ni.read(tmp_path / "case7/ct_1.nii.gz"), scan())
    assert_same_volume(ni.read(tmp_path / "case7/CT_1 (2).nii.gz"), organs())
    gui.viewer.add_vectors(np.ones((1, 2, 3)), name="arrows", units="mm")
    drawn = {"napari_interp": {"drawn_in_3d": True, "transient": True}}
    gui.viewer.add_surface((np.eye(3), np.array([[0, 1, 2]])), name="organs", units="mm", metadata=drawn)
    assert save_all("case7.nrrd") - first == {"ct_1.nrrd", "CT_1 (2).nrrd", "seed (2).csv"}
    assert any("Not saved" in notice and notice.endswith(": 'arrows'") for notice in notices)


def test_closing_offers_to_save_and_asks_once(shown, dialogs, tmp_path):
    from qtpy.QtGui import QCloseEvent

    from napari_interp._gui.watching import watch

    window, align, watcher = shown.viewer.window._qt_window, opened(shown)[1], watch(shown.viewer)
    mask = shown.add(organs(), "liver")

    def may_close():
        is_refused = watcher.eventFilter(window, QCloseEvent())
        watcher.recovery.timer.start()
        return not is_refused

    load_pairs(align, tmp_path)
    assert may_close()
    mask.paint((2, 5, 5), 3)
    align.change(align.alignment.with_list("fixed", POINTS[:2] + 1, ["fixed-0", "fixed-1"]))
    dialogs.answers = ["Cancel"]
    # This is napari's Close Window, whose own question would wait for ever if it were shown.
    assert not window.close(quit_app=False, confirm_need=True) and window.isVisible()
    assert "the paint on 'liver'" in dialogs.asked[0] and "2 landmarks in Align" in dialogs.asked[0]
    mask.save(tmp_path / "liver.nii")
    align.landmarks.save(Path(tmp_path, "points"))
    assert may_close()

    draw_ruler(shown)
    result = shown.apply("Resize")
    dialogs.answers = ["Save", "Discard", "Save"]
    assert not may_close(), "the save dialog was cancelled"
    assert "1 ruler" in dialogs.asked[1] and f"the layer '{result.name}'" in dialogs.asked[1]
    assert may_close()
    dialogs.types = [tmp_path / "monday"]
    assert may_close() and (tmp_path / "monday.scene").exists() and may_close()


def test_an_ordinary_save_never_proposes_to_replace_a_packed_scene(gui, tmp_path, monkeypatch):
    from qtpy.QtWidgets import QFileDialog

    from napari_interp._gui.scenes.commands import ask_to_save

    proposed = []
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *asked: proposed.append(asked[2]) or ("", ""))
    gui.add(scan())
    ni.save_scene(gui.viewer, tmp_path / "work.scene")
    ni.save_scene(gui.viewer, tmp_path / "for a colleague.scene", pack=True)
    ask_to_save(gui.viewer)
    assert proposed == [str(tmp_path / "work.scene")]
