"""Impatient hands. The `gui` fixture fails a test on an escaped error or a thread that is left."""

import gc
import threading
import weakref

import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import WIDGETS, Session, on_screen, press, pump, scan, until


def plans_alive():
    from napari_interp._spatial.plan import Plan

    gc.collect()
    return sum(type(one) is Plan for one in gc.get_objects())


def test_500_rapid_changes_end_on_the_last_and_keep_nothing(gui):
    volume, random = scan(), np.random.default_rng(0)
    gui.add(volume)
    gui.set("Warp", twist=1)
    before = plans_alive()
    for step in range(500):
        gui["Warp"].form.set({"rotate": (0, 0, angle := int(random.integers(-90, 90)))})
        if step % 20 == 0:
            pump()
        if step % 125 == 60:
            gui.viewer.dims.ndisplay = 5 - gui.viewer.dims.ndisplay
    gui.wait()
    assert gui.names == ["scan", f"scan, turned {angle}° and twisted 1° (preview)"]
    assert plans_alive() <= before
    expected = ni.warp(volume, ni.make_transform(volume, rotate=(0, 0, angle), twist=1)).data
    np.testing.assert_allclose(on_screen(gui.layers[1]), expected[gui.viewer.dims.current_step[0]], atol=1e-4)


def test_renaming_and_reordering_mid_run(gui, gate):
    other, source = gui.add(scan((3, 4, 5)), "other"), gui.add(scan())
    press(gui["Warp"], "Apply")
    source.name, other.name = "renamed", "scan"
    gui.layers.move(1, 0)
    pump()
    gate.set()
    gui.wait()
    assert gui["Warp"].source.value is source and gui["Warp"].source.current_choice == "renamed"
    np.testing.assert_allclose(gui.layers[-1].data, source.data, atol=1e-3)


def test_deleting_the_source_mid_run(gui, gate):
    gui.add(scan((3, 4, 5)), "other"), gui.add(scan())
    gui.set("Resize", scale=(1, 2, 3))
    press(gui["Resize"], "Apply")
    gui.layers.selection = gui.layers[1:]
    gui.layers.remove_selected()
    gate.set()
    gui.wait()
    assert gui.names == ["other"] and "'scan' was deleted" in gui["Resize"].message.value


def test_a_preview_comes_back_after_its_deletion_and_goes_with_its_source(gui):
    source = gui.add(scan())
    gui.set("Warp", twist=5)
    gui.layers.pop()
    gui.set("Warp", twist=6)
    assert len(gui.layers) == 2
    gui["Warp"].form.set({"twist": 7})
    gui.layers.remove(source)
    gui.wait()
    assert gui.names == []


def test_deleted_layers_free_their_voxels(gui):
    gui["Open"], gui["Probe"], gui["Diagnose"]
    voxels = [weakref.ref(gui.add(scan()).data)]
    gui.set("Warp", twist=5)
    voxels.append(weakref.ref(gui.apply("Warp").data))
    gui["Probe"].voxel.value = (1, 2, 3)
    gui.wait()
    gui.layers.clear()
    gui.wait(), pump(), gc.collect()
    assert [one() is None for one in voxels] == [True, True]


def test_closing_the_dock_mid_run(gui, gate):
    gui.add(scan())
    gui.set("Warp", twist=5)
    warp = weakref.ref(gui["Warp"])
    press(warp(), "Apply")
    gui.undock("Warp")
    until(lambda: not warp().busy)
    pump(), gc.collect()
    assert warp() is None
    gate.set()
    gui.add(scan(), "next")
    assert gui.names == ["scan", "next"]
    assert gui.apply("Warp").name == "next, twisted 5°"


def test_closed_widgets_are_collected_without_a_crash(gui):
    gui.add(scan())
    closed = [weakref.ref(gui[name]) for name in WIDGETS]
    gui.wait()
    for name in WIDGETS:
        gui.undock(name)
    pump(), gc.collect()
    assert [name for name, widget in zip(WIDGETS, closed) if widget() is not None] == []


@pytest.mark.usefixtures("gui")
def test_closing_the_viewer_mid_run(gate):
    import napari

    own = Session(napari.Viewer(show=False))
    own.add(scan())
    own["Compare modes"].operation.value = "resize"
    own.set("Warp", twist=5)
    press(own["Warp"], "Apply")
    own.viewer.close()
    until(lambda: not any(thread.name == "napari-interp" for thread in threading.enumerate()))
    pump()
    assert own.names == []


def test_grids_that_were_replaced_are_freed(gui):
    from vispy.scene import ViewBox

    def cells_after_a_tour():
        for view in ("modes", "precision"):
            gui["Compare modes"].view.value = view
            gui.press("Compare modes", "Apply")
        gui.press("Compare modes", "Clear")
        gc.collect()
        return sum(type(one) is ViewBox for one in gc.get_objects())

    gui.add(scan())
    first = cells_after_a_tour()
    assert 0 < cells_after_a_tour() <= first


@pytest.mark.parametrize("count", [1, 2])
def test_shaders_are_freed_in_the_context_of_the_canvas(shown, monkeypatch, count):
    from qtpy.QtGui import QOpenGLContext
    from vispy.gloo.glir import GlirProgram

    contexts, delete = [], GlirProgram.delete

    def recorded(program):
        contexts.append(QOpenGLContext.currentContext())
        delete(program)

    dock, canvas = shown["Open"], shown.viewer.window._qt_viewer.canvas.native
    layers = [shown.add(scan(), f"scan {number}") for number in range(count + 1)]
    canvas.grabFramebuffer()
    canvas.doneCurrent()
    monkeypatch.setattr(GlirProgram, "delete", recorded)
    dock.remove_layers(layers[1:])
    assert set(contexts) == {canvas.context()}
