"""Align, worked with the mouse in the panes."""

import shlex
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._cli.main import main
from napari_interp._io.points import write_points
from napari_interp._render.planes.scene import Painter
from napari_interp._spatial.geometry import assumed_affine
from tests.gui import mouse
from tests.gui.driving import assert_same_volume, clipboard, noise, pump, volume_of
from tests.io.flirt_files import flirt_matrix
from tests.kernels.inputs import close

pytestmark = pytest.mark.unstyled

FIXED = ni.gaussian(ni.Volume(noise((14, 30, 36)), assumed_affine((2.5, 1.5, 1.25))), sigma=2)
POINTS = ni.Affine(FIXED.affine)([[3, 8, 9], [4, 22, 12], [10, 10, 27], [9, 20, 24], [6, 14, 6]])
PULL = ni.make_transform(FIXED, rotate=(4, -3, 12), shift=(2, -3, 1))
MOVING = ni.Volume(FIXED.data, PULL.matrix @ FIXED.affine)


def opened(gui, moving=MOVING):
    planes, align = gui["Planes"], gui["Align"]
    for name, volume in (("fixed", FIXED), ("moving", moving)):
        gui.add(volume, name).contrast_limits = (80, 120)
    gui.press("Align", "Blend")
    return planes, align


def picture(planes, name="axial"):
    return Painter().picture(planes.state.scene, planes.panes[name].plane)[..., :3].astype(int)


def middle(pixels):
    height, width = pixels.shape[:2]
    return pixels[height // 3 : -height // 3, width // 3 : -width // 3]


def click_at(gui, point):
    """Step to the point's slice with the wheel, and click it."""
    planes, pane = gui["Planes"], gui["Planes"].panes["axial"]
    mouse.wheel(pane, round((point[2] - planes.state.crosshair.position[2]) / 2.5))
    mouse.click(pane, pane.plane.to_pixel(point).round())
    gui.wait()


def load_pairs(align, tmp_path, fixed=POINTS, moving=None):
    for side, points in (("fixed", fixed), ("moving", PULL(fixed) if moving is None else moving)):
        write_points(points, [f"{side}-{n}" for n in range(len(points))], tmp_path / "a.mrk.json")
        align.landmarks.open(side, tmp_path / "a.mrk.json")


def test_clicked_landmarks_align_two_scans_to_within_a_voxel(shown):
    planes, align = opened(shown)
    assert np.ptp(middle(picture(planes)), axis=-1).mean() > 10
    shown.press("Align", "Landmarks")
    for number, pair in enumerate(zip(POINTS, PULL(POINTS)), 1):
        for side, point in zip(("fixed", "moving"), pair):
            assert f"point {number} in the {side.upper()} scan" in align.hint.value
            assert [shown.source.name for shown in planes.state.scene.layers] == [side]
            click_at(shown, point)
        if number == 2:
            assert "too few pairs of points: 2" in shown.press("Align", "Fit")
    assert shown.press("Align", "Fit") == ""
    assert np.linalg.norm(align.alignment.transform(POINTS) - PULL(POINTS), axis=1).max() < 1.25
    residuals = np.linalg.norm(
        align.alignment.transform(align.alignment.points("fixed")) - align.alignment.points("moving"), axis=1
    )
    assert [row[1] for row in align.landmarks.table.rows] == [f"{residual:.2f}" for residual in residuals]
    assert (planes.state.scene.fusion, planes.state.tool) == ("blend", "crosshair")


def test_a_point_is_dragged_in_its_own_scan_and_undone(shown, tmp_path):
    planes, align = opened(shown)
    load_pairs(align, tmp_path)
    for text in ("Fit", "Landmarks", "Moving"):
        shown.press("Align", text)
    align.landmarks.go_to(2)
    pane = planes.panes["coronal"]
    start = pane.plane.to_pixel(POINTS[2])
    mouse.drag(pane, start, start + np.array([20, 0]))
    shown.wait()
    close(
        align.alignment.points("moving")[2],
        PULL(POINTS[2] + 20 * pane.plane.mm_per_pixel * pane.plane.right),
        1e-3,
    )
    assert len(align.alignment.pairs) == 5 and align.style == "moving"
    shown.press("Align", "Undo")
    close(align.alignment.points("moving"), PULL(POINTS))


@pytest.mark.parametrize("name", ["axial", "coronal", "sagittal"])
def test_what_is_grabbed_follows_the_pointer(shown, name):
    planes, align = opened(shown)
    pane, plane = planes.panes[name], planes.panes[name].plane
    centre = plane.to_pixel(planes.state.crosshair.position)
    for tool, start, end in (
        ("Drag to shift", (40, 50), (70, 35)),
        ("Drag to turn", *(centre + np.array([[50, 0], [30, 40]]))),
    ):
        shown.press("Align", tool)
        grabbed = align.alignment.transform(plane.to_patient(*start))
        mouse.drag(pane, start, end)
        shown.wait()
        close(align.alignment.transform(plane.to_patient(*end)), grabbed, 1e-4)
        assert pane.plane.key == plane.key
    assert "turned by 53.1°" in align.summary.value
    shown.press("Align", "Reset")
    close(align.alignment.transform.matrix, np.eye(4))


@pytest.mark.parametrize("kind", ["rigid", "spline"])
def test_each_view_shows_agreement_before_and_after_apply(shown, kind, tmp_path):
    planes, align = opened(shown)
    load_pairs(align, tmp_path)
    align.landmarks.kind.value = kind
    for action in ("Fit", "Apply"):
        shown.press("Align", action)
        pictures = {}
        for style in ("Fixed", "Blend", "Checker", "Difference"):
            shown.press("Align", style)
            pictures[style] = middle(picture(planes))
        assert pictures["Fixed"].std() > 10 and pictures["Difference"].min() > 240
        assert max(np.abs(pictures[style] - pictures["Fixed"]).max() for style in ("Blend", "Checker")) <= 1
    assert planes.state.scene.layers[1].source.name == "moving, aligned to fixed"
    assert_same_volume(volume_of(shown.layers["moving, aligned to fixed"]), FIXED, 1e-3)


def test_the_views_tell_the_two_scans_apart(shown):
    planes, _ = opened(shown, ni.Volume(FIXED.data + 100, FIXED.affine))
    red, green, blue = np.moveaxis(middle(picture(planes)), -1, 0)
    assert (green == 255).all() and (red == blue).all() and red.mean() < 200
    shown.press("Align", "Checker")
    assert 0.3 < (middle(picture(planes)) == 255).mean() < 0.7
    shown.press("Align", "Difference")
    assert (middle(picture(planes)) == (128, 0, 26)).all() and "to 20" in planes.state.legend


def test_the_panes_go_back_to_the_layers_behind_another_tab_or_without_a_scan(shown):
    planes, align = opened(shown)
    shown.press("Align", "Drag to shift")
    for widget, fusion in ((planes, None), (align, "blend")):
        widget.native.parent().raise_()
        pump()
        shown.wait()
        assert (planes.state.scene.fusion, planes.state.tool) == (fusion, "crosshair")
    shown.layers.remove("moving")
    shown.wait()
    assert planes.state.pair is None and "open two scans" in shown.press("Align", "Apply")


def test_scans_that_lie_apart_start_with_their_centres_matched(gui):
    _, align = opened(gui, ni.Volume(FIXED.data, FIXED.affine + np.eye(4, k=3) * 900))
    assert "centres were matched" in align.message.value and "shifted by 900 mm" in align.summary.value


def test_lists_are_paired_by_name_and_a_bad_pair_or_a_mirror_shows(gui, tmp_path):
    _, align = opened(gui)
    moved = PULL(POINTS)
    moved[3] += (0, 9, 0)
    write_points(POINTS, list("abcde"), tmp_path / "f.mrk.json")
    write_points(moved[::-1][:4], list("edcb"), tmp_path / "m.mrk.json")
    align.landmarks.open("moving", tmp_path / "m.mrk.json")
    align.landmarks.open("fixed", tmp_path / "f.mrk.json")
    assert "paired them by their names" in align.message.value
    gui.press("Align", "Fit")
    rows = {row[0]: row[1:] for row in align.landmarks.table.rows}
    assert rows["a"] == ("no moving", "") and rows["d"][1] == "9.00"
    align.landmarks.save(tmp_path / "both")
    close(ni.read_points(tmp_path / "both_fixed.mrk.json")[0], POINTS[[4, 3, 2, 1, 0]])
    gui.press("Align", "Remove all")
    load_pairs(align, tmp_path, moving=POINTS * (-1, 1, 1))
    assert "left and right swapped" in gui.press("Align", "Fit")


def test_files_and_copied_code_give_what_apply_does(gui, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    align = gui["Align"]
    for name, volume in (("fixed", ni.reorient(FIXED, "RAS")), ("moving", ni.reorient(MOVING, "SLA"))):
        ni.write(volume, f"{name}.nii")
        gui.open(tmp_path / f"{name}.nii")
    align.transforms.convention.value = "fsl"
    align.transforms.open(flirt_matrix({"moving": "moving.nii", "fixed": "fixed.nii"}, Path("a.mat"), PULL))
    gui.wait()
    close(align.alignment.transform.matrix, PULL.matrix, 1e-4)
    for inverted, expected in ((False, PULL), (True, ni.invert(PULL))):
        align.transforms.saving.save(Path("a.h5" if inverted else "a.tfm"), inverted=inverted)
        gui.wait()
        close(ni.read_transform("a.h5" if inverted else "a.tfm").matrix, expected.matrix, 1e-4)
    load_pairs(align, tmp_path, moving=PULL(POINTS) + noise((5, 3)) / 200)
    align.landmarks.kind.value = "spline"
    gui.press("Align", "Fit")
    align.change(align.alignment.shifted(np.array([1.0, 0, -2])))
    gui.press("Align", "Apply")
    made = volume_of(gui.layers["moving, aligned to fixed"])
    assert_same_volume(made, ni.warp(MOVING, align.alignment.transform, like=FIXED), 1e-3)
    gui.press("Align", "Copy as Python")
    exec(clipboard(), scope := {})
    gui.press("Align", "Copy as command")
    assert main(shlex.split(clipboard())[1:]) == 0
    for copied in (scope["result"], ni.read("result.nii.gz")):
        assert_same_volume(copied, made, 1e-3)
    align.transforms.saving.save(Path("back.nii.gz"), inverted=True)
    gui.wait()
    assert "The inverse is numerical, with an error of" in align.message.value
    assert np.abs(ni.read_transform("back.nii.gz")(align.alignment.transform(POINTS)) - POINTS).max() < 0.1


def test_a_double_click_fills_the_space_and_leaves_no_point(shown):
    planes, align = opened(shown)
    shown.press("Align", "Landmarks")
    mouse.double_click(planes.panes["axial"], (100, 100))
    shown.wait()
    assert (planes.stage.filled_by, align.alignment.pairs, align.style) == ("axial", (), "fixed")


def test_points_and_the_transform_go_and_come_back_with_their_scan(gui, tmp_path):
    _, align = opened(gui)
    load_pairs(align, tmp_path)
    for text in ("Fit", "Apply"):
        gui.press("Align", text)
    align.scans.moving.value = gui.layers["moving, aligned to fixed"]
    assert {row[1] for row in align.landmarks.table.rows} == {"no moving"} and not align.summary.value
    assert "nothing to undo" in gui.press("Align", "Undo")
    align.scans.moving.value = gui.layers["moving"]
    close(align.alignment.transform.matrix, PULL.matrix)


def test_a_transform_that_is_saved_over_its_own_file_is_applied_once(gui, tmp_path):
    _, align = opened(gui)
    ni.write_transform(ni.make_transform(FIXED, shift=(900, 0, 0)), path := tmp_path / "a.tfm")
    align.transforms.open(path)
    gui.wait()
    assert "It misses these scans" in align.message.value
    align.change(align.alignment.shifted(np.array([-897.0, 0, 0])))
    align.transforms.saving.save(path)
    gui.wait()
    gui.press("Align", "Apply")
    expected = ni.warp(MOVING, ni.make_transform(FIXED, shift=(3, 0, 0)), like=FIXED)
    assert_same_volume(volume_of(gui.layers["moving, aligned to fixed"]), expected, 1e-3)
