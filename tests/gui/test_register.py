"""Automatic registration in Align."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp._align.registration.report import RegisteredAffine
from napari_interp._render.planes.scene import Painter
from tests.align.visits import EARLIER, GROWTH, LATER, LATER_ORGANS, ORGANS, POINTS, true_places
from tests.gui.driving import assert_same_volume, clipboard, press, until, volume_of
from tests.gui.test_align import load_pairs
from tests.kernels.inputs import close

pytestmark = pytest.mark.unstyled

_found = {}
ELSEWHERE = ni.make_transform(EARLIER, shift=(9, 0, 0))


@pytest.fixture
def search(display, monkeypatch):
    """Notes each search's keywords, and makes each distinct one once. It waits while `gate` is clear."""
    from napari_interp._gui.aligning import registering

    real = registering.registered
    spy = SimpleNamespace(asked=[], gate=threading.Event(), verdict=None)

    def registered(fixed, moving, kind, *, progress, watch, **keywords):
        spy.asked.append({"fixed": fixed, **keywords})
        while not spy.gate.is_set():
            watch("rigid", ELSEWHERE)
            progress(0.4)
            spy.gate.wait(0.002)
        start = keywords["initial"] and keywords["initial"](POINTS).tobytes()
        key = kind, fixed.shape, moving.shape, start, tuple(keywords)
        if key not in _found:
            _found[key] = real(fixed, moving, kind, progress=progress, watch=watch, **keywords)
        if spy.verdict:
            report = replace(_found[key].report, verdict=spy.verdict, reasons=("They differ.",))
            return RegisteredAffine(_found[key].matrix, report)
        return _found[key]

    monkeypatch.setattr(registering, "registered", registered)
    spy.gate.set()
    yield spy
    spy.gate.set()


def opened(gui, masks="", panes=False):
    """Open the two visits. Without `panes`, Align is kept from opening Planes, which is slow."""
    if panes:
        gui["Planes"].in_3d.mode.value = "napari's slice"
    else:
        gui["Align"].tell_planes = lambda: None
    for name, scan, organs in (("earlier", EARLIER, ORGANS), ("later", LATER, LATER_ORGANS)):
        gui.add(scan, name)
        if name in masks:
            gui.add(organs, f"{name} organs")
    return gui["Align"]


def register(gui, kind):
    gui["Align"].registration.kind.value = kind
    assert gui.press("Align", "Register") == ""
    return gui["Align"].alignment.transform


def error_mm(transform):
    return np.linalg.norm(transform(POINTS) - true_places(POINTS), axis=1).mean()


def moved_by_itk(path, points):
    field = sitk.DisplacementFieldTransform(sitk.ReadImage(path, sitk.sitkVectorFloat64))
    return np.array([field.TransformPoint(point) for point in points * (-1, -1, 1)]) * (-1, -1, 1)


def assert_copied(gui, name):
    """Apply, and see that both the panes' transform and the copied code give that layer."""
    align = gui["Align"]
    gui.press("Align", "Apply")
    made, (fixed, moving) = volume_of(gui.layers[name]), map(volume_of, align.scans.layers)
    shown = ni.warp(moving, align.alignment.transform, like=fixed)
    assert np.percentile(np.abs(made.data - shown.data), 99) < 0.5
    gui.press("Align", "Copy as Python")
    exec(code := clipboard(), scope := {"viewer": gui.viewer})
    assert_same_volume(scope["result"], made, 1e-2)
    return code


def test_one_click_gives_what_the_library_does_and_undo_takes_it_back(gui, search):
    align = opened(gui)
    gui.press("Align", "Match centres")
    centred = align.alignment
    expected = ni.register(*map(volume_of, align.scans.layers))
    close(register(gui, "rigid").matrix, expected.matrix)
    assert align.registration.report.value == repr(expected.report) and "deformable" in align.hint.value
    assert error_mm(register(gui, "deformable")) < min(1.5, error_mm(expected) / 2)
    assert [asked["initial"] for asked in search.asked] == [None, None]
    gui.press("Align", "Undo"), gui.press("Align", "Undo")
    assert align.alignment is centred and not align.registration.report.value
    assert gui.names == ["earlier", "later"]


def test_the_panes_follow_a_search_and_anything_that_ends_it_does_no_harm(shown, search):
    align, planes = opened(shown, panes=True), shown["Planes"]
    before = align.alignment
    search.gate.clear()

    def started():
        press(align, "Register")
        until(lambda: planes.state.pair and planes.state.pair.transform is ELSEWHERE)

    started()
    press(align, "Apply")
    assert "still running" in align.message.value
    for text in ("Cancel", "Undo", "Drag to shift"):
        assert "cancelled" in shown.press("Align", text)
        assert align.alignment is before and planes.state.pair.transform is before.transform
        started()
    align.scans.moving.value = shown.add(LATER, "third")
    shown.wait()
    assert align.alignment.base is None and not planes.state.pair.stage
    started()
    shown.layers.remove("third")
    shown.wait()
    align.scans.moving.value = shown.layers["later"]
    started()
    shown.undock("Align")
    search.gate.set()
    until(lambda: not align.worker.busy)
    assert align.session.align.alignment is before and planes.state.pair is None


def test_a_failure_is_not_applied_unless_the_user_insists(gui, search):
    from napari_interp._gui.layers.colours import ERROR, WARNING

    align = opened(gui)
    report, search.verdict = align.registration.report, "failed"
    assert "was not moved" in gui.press("Align", "Register") and align.alignment.base is None
    assert "failed. They differ." in report.value and ERROR in report.native.styleSheet()
    gui.press("Align", "Use it anyway")
    assert align.alignment.report.verdict == "failed" and ERROR in report.native.styleSheet()
    gui.press("Align", "Copy as Python")
    assert "keep_failed=True" in clipboard()
    search.verdict = "doubtful"
    register(gui, "rigid")
    assert align.alignment.report.verdict == "doubtful" and WARNING in report.native.styleSheet()


def test_landmarks_masks_and_drags_reach_the_search_and_the_copied_code(gui, search, tmp_path):
    align = opened(gui, "earlier")
    rough = ni.make_transform(EARLIER, rotate=(0, 0, -8), shift=(-4, 4, -2))
    load_pairs(align, tmp_path, POINTS, rough(POINTS))
    align.registration.masks[0].value = gui.layers["earlier organs"]
    register(gui, "affine")
    close(search.asked[0]["initial"].matrix, rough.matrix)
    assert_same_volume(search.asked[0]["fixed_mask"], ORGANS)
    align.change(align.alignment.shifted(np.array([1.0, 0, -2])))
    assert "ni.register(" in assert_copied(gui, "later, aligned to earlier")
    # The same call would now give another result.
    gui.layers["earlier organs"].data[:10] = 1
    gui.press("Align", "Copy as Python")
    assert "ni.register(" not in clipboard()


def test_a_swap_inverts_a_deformation_and_its_copy_and_file_agree(gui, search, tmp_path):
    align = opened(gui, "earlier")
    forward, mask = register(gui, "deformable"), gui.layers["earlier organs"]
    registration, align.registration.masks[0].value = align.alignment, mask
    gui.press("Align", "Swap")
    assert [layer.name for layer in align.scans.layers] == ["later", "earlier"]
    assert align.visits.masks == [one.value for one in align.registration.masks] == [None, mask]
    assert np.abs(align.alignment.transform(forward(POINTS)) - POINTS).max() < 0.1
    assert "ni.invert(" in assert_copied(gui, "earlier, aligned to later")
    assert "earlier organs, aligned to later" in gui.names and "mismatch" not in gui.names
    align.transforms.saving.save(tmp_path / "back.nii")
    gui.wait()
    assert np.abs(moved_by_itk(tmp_path / "back.nii", forward(POINTS)) - POINTS).max() < 0.1
    gui.press("Align", "Undo")
    assert align.alignment is registration and align.visits.masks == [mask, None]
    align.transforms.saving.save(tmp_path / "there.nii")
    gui.wait()
    close(moved_by_itk(tmp_path / "there.nii", POINTS), forward(POINTS), 1e-3)


def test_a_swapped_spline_is_applied_and_copied(gui, tmp_path):
    align = opened(gui)
    load_pairs(align, tmp_path, POINTS, true_places(POINTS))
    align.landmarks.kind.value = "spline"
    gui.press("Align", "Fit"), gui.press("Align", "Swap")
    close(align.alignment.points("moving"), POINTS)
    assert align.alignment.residuals_mm.max() < 0.2
    assert_copied(gui, "earlier, aligned to later")


def test_the_mismatch_and_the_jacobian_show_in_the_panes(shown, search):
    align, planes = opened(shown, panes=True), shown["Planes"]
    register(shown, "deformable"), register(shown, "deformable")
    assert shown.names == ["earlier", "later", "mismatch"]
    layer, fixed = shown.layers["mismatch"], volume_of(shown.layers["earlier"])
    close(volume_of(layer).affine[:3, :3] / volume_of(layer).spacing, fixed.affine[:3, :3] / fixed.spacing)
    pictures, plane = {}, planes.panes["axial"].plane

    def picture():
        shown.wait()
        return Painter().picture(planes.state.scene, plane)[..., :3].astype(int)

    for value in (0, 1):
        layer.data = np.full_like(layer.data, value)
        pictures[value] = picture()
    align.overlays.mismatch.value = False
    plain = picture()
    assert (pictures[0] == plain).all() and (pictures[1] - plain)[..., 0].max() > 150
    align.overlays.jacobian.value = True
    assert np.abs(picture() - plain).max() > 20 and "No voxel is folded" in align.message.value
    align.change(align.alignment.shifted(np.ones(3)))
    shown.wait()
    assert (
        shown.names == ["earlier", "later"]
        and "before the scan was dragged" in align.registration.report.value
    )


@pytest.mark.parametrize("masks", ["earlier", "earlier later"])
def test_one_button_gives_each_organs_change(gui, search, masks):
    opened(gui, masks)
    gui.press("Align", "Change of each organ")
    measure = gui["Measure"]
    truth = ni.measure_change(ORGANS, LATER_ORGANS, images=(EARLIER, LATER))
    table, is_carried = measure.sheet.saved, masks == "earlier"
    assert truth["volume_percent"][0] == pytest.approx(GROWTH, abs=5) and "dice" not in table
    close(table["volume_percent"], truth["volume_percent"], 12 if is_carried else 1e-6)
    close(table["mean_change"], truth["mean_change"], 12 if is_carried else 1e-4)
    assert measure.sheet.title.startswith("From 'earlier' to 'later'") and len(search.asked) == is_carried
    assert volume_of(measure.mask.value).shape == volume_of(gui.layers["later"]).shape


def test_a_moving_scans_mask_is_measured_on_the_fixed_scan_but_not_taken_for_its_own(gui, search):
    opened(gui, "earlier later").visits.fixed.choice.value = None
    truth = ni.measure_change(LATER_ORGANS, ORGANS, images=(LATER, EARLIER))
    for buttons in (["Change of each organ"], ["Apply", "What did it change?"]):
        [gui.press("Align", text) for text in buttons]
        sheet = gui["Measure"].sheet
        assert sheet.title.startswith("From 'later' to 'earlier'")
        close(sheet.saved[["volume_percent", "mean_change"]], truth[["volume_percent", "mean_change"]], 12)
    gui["Measure"].before.value = gui.layers["earlier organs"]
    gui.wait()
    assert "'later organs, aligned to earlier' was deformed" in gui["Measure"].message.value


def test_a_mask_that_fits_both_scans_is_never_guessed_at(gui):
    align = gui["Align"]
    align.tell_planes = lambda: None
    gui.add(EARLIER, "earlier"), gui.add(EARLIER, "later"), gui.add(ORGANS, "organs")
    assert "chosen for both scans" in gui.press("Align", "Change of each organ")
    gui.layers.clear()
    gui.add(EARLIER, "earlier"), gui.add(ORGANS, "organs"), gui.add(EARLIER, "later")
    assert align.visits.masks == [gui.layers["organs"], None]


def test_a_registration_is_unsaved_work_until_a_file_or_a_scene_keeps_it(gui, search, tmp_path, monkeypatch):
    from napari_interp._gui.docks import open_widgets
    from napari_interp._gui.scenes.unsaved import unsaved_work
    from napari_interp._recipes import planning

    align = opened(gui)
    gui.press("Align", "Match centres")
    assert unsaved_work(gui.viewer) == []
    align.change(align.alignment.shifted(np.ones(3)))
    assert unsaved_work(gui.viewer) == ["the alignment of 'later' to 'earlier'"]
    align.transforms.saving.save(tmp_path / "a.tfm")
    gui.wait()
    assert unsaved_work(gui.viewer) == []
    gui.press("Align", "Reset")
    found, report = register(gui, "deformable"), align.registration.report.value
    assert unsaved_work(gui.viewer) == ["the registration of 'later' to 'earlier'"]
    monkeypatch.setattr(planning, "registered", None)
    gui.press("Align", "Apply")
    ni.save_scene(gui.viewer, tmp_path / "a.scene")
    ni.open_scene(gui.viewer, tmp_path / "a.scene")
    gui.widgets = open_widgets(gui.viewer)
    gui.wait()
    assert unsaved_work(gui.viewer) == [] and gui["Align"].registration.report.value == report
    assert gui.names == ["earlier", "later", "later, aligned to earlier", "mismatch"]
    close(gui["Align"].alignment.transform(POINTS), found(POINTS))
    gui.press("Align", "Copy as Python")
    assert "ni.register(" in clipboard()
