"""The session: what outlives a widget, what it is made of, and whose it is."""

import gc
import weakref
from pathlib import Path

import numpy as np

from napari_interp._recipes.operation import Operation
from napari_interp._render.planes.marks import Mark
from tests.gui.driving import WIDGETS, Session, organs, scan, until
from tests.gui.test_align import PULL, load_pairs, opened
from tests.gui.test_controls import type_into
from tests.kernels.inputs import close


def reopened(gui, name):
    gui.undock(name)
    widget = gui[name]
    gui.wait()
    return widget


def draw_ruler(gui):
    planes = gui["Planes"]
    start = planes.state.crosshair.position
    planes.state.marks.append(
        ruler := Mark("ruler", start, start + np.array([3, 4, 0]), np.array([0, 0, 1.0]))
    )
    return ruler


def test_a_form_comes_back_as_it_was_typed_and_starts_no_preview(gui):
    gui.add(scan((3, 4, 5)), "other")
    source, _ = gui.add(scan()), gui.add(organs(), "organs")
    crop = gui["Crop"]
    crop.source.value, crop.mask.value = source, None
    gui.set("Crop", "a box", box=(1, 3, 2, 9, 0, 5))
    crop = reopened(gui, "Crop")
    assert (crop.source.value, crop.mask.value) == (source, None) and len(gui.layers) == 3
    np.testing.assert_array_equal(gui.apply("Crop").data, source.data[1:3, 2:9, :5])

    compare = gui["Compare modes"]
    compare.live.value, compare.operation.value, compare.view.value = False, "resize", "matrix"
    type_into(compare.operations["resize"].controls["scale"].parts[0], "1.23456789012")
    settings = compare.snapshot().step.settings
    assert reopened(gui, "Compare modes").snapshot().step.settings == settings


def test_a_widget_catches_up_with_what_happened_while_it_was_closed(gui):
    first = gui.add(scan())
    gui["Crop"].live.value = False
    gui.set("Crop", "a box", box=(1, 3, 2, 9, 0, 5))
    gui["Resize"], gui["Measure"]
    gui.add(organs(), "old")
    for name in ("Crop", "Resize", "Measure"):
        gui.undock(name)
    second, mask = gui.add(scan((3, 4, 5)), "second"), gui.add(organs(), "new")
    assert gui["Resize"].source.value is second and gui["Measure"].mask.value is mask
    gui.layers.remove(first)
    assert gui["Crop"].form.settings()["box"] == (0, 3, 0, 4, 0, 5)


def test_the_crosshair_and_the_rulers_outlive_planes_but_not_the_last_scan(gui):
    gui.add(scan())
    planes = gui["Planes"]
    planes.look.thickness.value = 5
    planes.state.crosshair.turn("axial", np.radians(30))
    planes.go_to(point := (scan().affine @ [1, 2.3, 3.4, 1])[:3], snap=False)
    ruler = draw_ruler(gui)
    gui.wait()
    state = reopened(gui, "Planes").state
    close(state.crosshair.position, point)
    close(state.crosshair.obliquity("coronal"), 30)
    assert state.marks == [ruler] and state.scene.slab.thickness_mm == 5
    gui["Measure"], gui.wait()
    assert gui["Measure"].marks.list.native.currentText().startswith("ruler, 5.0")
    gui.undock("Planes")
    gui.layers.clear()
    gui.add(scan())
    assert gui["Planes"].state.marks == []


def test_an_alignment_outlives_align_but_not_its_scan(gui, tmp_path):
    load_pairs(opened(gui)[1], tmp_path)
    gui.press("Align", "Fit")
    align = reopened(gui, "Align")
    close(align.alignment.transform.matrix, PULL.matrix)
    gui.press("Align", "Undo")
    assert align.alignment.origin is None and len(align.landmarks.table.rows) == 5
    gui.undock("Align")
    gui.layers.remove("moving")
    assert {row[1] for row in gui["Align"].landmarks.table.rows} == {"no moving"}


def test_a_layer_that_is_put_back_keeps_its_origin(gui):
    source = gui.add(scan())
    result = gui.apply("Resize")
    gui.layers.insert(0, gui.layers.pop())
    gui["Diagnose"].layer_selected(result)
    assert gui["Diagnose"].input.layer.value is source


def values_in(value):
    """Every value that a session is made of. A recipe's operation stands for its name."""
    if isinstance(value, dict):
        parts = [*value, *value.values()]
    elif isinstance(value, list | tuple | set):
        parts = value
    elif isinstance(value, Operation):
        parts = [value.name]
    elif type(value).__module__.startswith("napari_interp"):
        parts = vars(value).values()
    else:
        return [value]
    return [one for part in parts for one in values_in(part)]


def test_a_session_holds_only_plain_data(gui, tmp_path):
    from napari_interp._gui.session import session_of

    load_pairs(opened(gui)[1], tmp_path)
    gui.press("Align", "Fit")
    [gui[name] for name in WIDGETS]
    draw_ruler(gui)
    gui.add(organs(), "organs").save(path := tmp_path / "Doe.nii")
    gui.open(path).paint((2, 5, 5), 3)
    gui["Resize"].source.value, gui["Resize"].mask.value = gui.layers["fixed"], gui.layers["Doe"]
    gui.apply("Resize")
    session = session_of(gui.viewer)
    values = values_in(session)
    plain = str | int | float | np.generic | np.ndarray | Path | None
    assert [value for value in values if not isinstance(value, plain)] == []
    assert len(session.widgets) == len(WIDGETS) and path in [one for one in values if isinstance(one, Path)]
    assert max(value.size for value in values if isinstance(value, np.ndarray)) < scan().data.size


def test_two_viewers_share_nothing_and_a_closed_one_frees_its_session(gui):
    import napari

    from napari_interp._gui.session import session_of

    def use_another_viewer():
        other = Session(napari.Viewer(show=False))
        other.add(scan())
        assert other["Resize"].form.settings()["scale"] == (2, 2, 2) and other["Planes"].state.marks == []
        other.wait()
        assert session_of(other.viewer).layers == {} and len(session_of(gui.viewer).layers) == 1
        other.viewer.close()
        return weakref.ref(session_of(other.viewer))

    gui.add(scan())
    gui.apply("Resize", scale=3)
    draw_ruler(gui)
    session = use_another_viewer()

    def is_freed():
        gc.collect()
        return session() is None

    until(is_freed)
    assert len(gui["Planes"].state.marks) == 1
