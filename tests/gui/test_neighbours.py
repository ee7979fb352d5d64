"""The widgets beside other layers and beside each other, and what is left when layers go."""

import gc
import random
import weakref

import dask.array as da
import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import WIDGETS, noise, on_screen, organs, press, pump, scan, until

NEIGHBOURS = {
    "2-D": lambda viewer: viewer.add_image(noise((8, 9)), units="mm"),
    "4-D": lambda viewer: viewer.add_image(noise((3, 6, 10, 12)), scale=(2.5, 1, 1, 1), units="mm"),
    "RGB": lambda viewer: viewer.add_image(noise((4, 8, 9, 3), "uint8"), rgb=True, units="mm"),
    "points and shapes": lambda viewer: (
        viewer.add_points([[0, 1, 2, 3, 4]], units="mm"),
        viewer.add_shapes(ndim=2, units="mm"),
    ),
}


def far_scan(path):
    affine = scan().affine.copy()
    affine[:3, 3] = 700
    ni.write(scan(affine=affine), path)
    return path


@pytest.mark.parametrize("neighbour", NEIGHBOURS)
def test_every_widget_works_beside_another_layer(gui, tmp_path, neighbour):
    from napari_interp._gui.pane3d.modes import SLICE

    NEIGHBOURS[neighbour](gui.viewer)
    [gui[name] for name in WIDGETS], gui.wait()
    gui["Planes"].in_3d.mode.value = SLICE
    source = gui.open(far_scan(tmp_path / "far.nii"))
    assert not gui["Open"].message.value and on_screen(source).all()
    camera = gui.viewer.scene.camera
    np.testing.assert_allclose(camera.center[1:], source.extent.world.mean(0)[1:])
    assert (camera.zoom * np.array([8, 15]) / gui.viewer.canvas.size).max() == pytest.approx(0.95)
    gui.press("Open", "coronal")
    gui["Compare modes"].operation.value, gui["Compare modes"].view.value = "resize", "matrix"
    assert not gui.press("Compare modes", "Apply")
    assert on_screen(gui.layers["matrix"]).all()
    gui.press("Open", "axial"), gui.press("Compare modes", "Clear")
    assert "folded" in gui.press("Warp", "Show deformation")
    for name in ("Warp", "Resize", "Filter"):
        assert on_screen(gui.apply(name)).all()
    assert on_screen(gui.apply("Crop", "a size", size=(2, 4, 4))).all()
    gui["Probe"].voxel.value = (1, 2, 3)
    assert not gui.press("Probe", "Show on the source")
    gui["Diagnose"].input.layer.value = gui["Diagnose"].output.layer.value = source
    assert gui.press("Diagnose", "Apply") == "A convention matches."


def test_a_scan_that_opens_takes_the_place_of_a_comparison(gui, tmp_path):
    first = gui.add(scan())
    gui["Compare modes"].operation.value = "resize"
    gui.wait()
    gui.open(far_scan(tmp_path / "far.nii"))
    far = gui.layers["far"]
    assert gui.names == ["scan", "far"] and first.visible and not gui.viewer.canvas.grid.enabled
    assert gui.layers.selection.active is far is gui["Compare modes"].source.value
    assert on_screen(far).all()
    np.testing.assert_allclose(gui.viewer.scene.camera.center[1:], far.extent.world.mean(0)[1:])


@pytest.mark.parametrize("how", ["untick", "delete", "coarser"])
def test_the_slider_stays_in_place_when_a_finer_preview_goes(gui, how):
    gui.add(scan((21, 10, 12)))
    gui.set("Resize", "spacing", spacing=(1, 1, 1))
    assert gui.viewer.dims.nsteps[0] > 50
    if how == "untick":
        gui["Resize"].live.value = False
    elif how == "delete":
        gui.layers.pop()
    else:
        gui.set("Resize", spacing=(2.5, 1, 1))
    gui.wait()
    assert gui.viewer.dims.point[0] == pytest.approx(25, abs=0.51)


@pytest.mark.parametrize("then", ["Apply", "untick"])
def test_the_result_line_follows_a_change_whose_preview_was_cut_short(gui, then):
    gui.add(scan())
    gui.set("Resize", scale=(1, 1, 2))
    gui["Resize"].form.set({"scale": (1, 1, 3)})
    if then == "Apply":
        press(gui["Resize"], "Apply")
    else:
        gui["Resize"].live.value = False
    gui.wait()
    assert gui["Resize"].summary.value.startswith("Result: 6 x 10 x 36 ")


def test_a_cancelled_task_frees_its_arrays_without_the_collector(gui):
    made = []

    def work(progress):
        half_made = np.empty(8)
        made.append(weakref.ref(half_made))
        while True:
            progress(0.5)

    gc.disable()
    try:
        gui["Open"].run(work, print)
        until(lambda: made)
        gui.press("Open", "Cancel")
        assert made[0]() is None
    finally:
        gc.enable()


def test_a_deleted_lazy_layer_leaves_no_chunks_in_naparis_cache(gui):
    from napari.utils import resize_dask_cache

    gui["Open"]
    layer = gui.add(ni.Volume(da.from_array(noise(), chunks=4) + 1, scan().affine))
    assert resize_dask_cache().cache.total_bytes > 0
    gui.layers.remove(layer)
    assert resize_dask_cache().cache.total_bytes == 0


def test_a_random_walk_leaves_nothing_behind(gui):
    from napari_interp._spatial.plan import Plan

    rng, seen = random.Random(3), []
    [gui[name] for name in WIDGETS]

    def watch(event):
        seen.append(weakref.ref(event.value))

    def operation():
        return gui[rng.choice(["Warp", "Resize", "Filter"])]

    actions = [
        lambda: gui.add(rng.choice([scan, organs])()),
        lambda: gui["Warp"].form.set({"twist": rng.randrange(90)}),
        lambda: gui["Resize"].form.set({"scale": (rng.choice([1, 1.5, 2]),) * 3}),
        lambda: press(operation(), "Apply"),
        lambda: press(operation(), "Cancel"),
        lambda: press(gui["Warp"], "Show deformation"),
        lambda: press(gui["Diagnose"], "Apply"),
        lambda: setattr(gui["Compare modes"].operation, "value", "resize"),
        lambda: setattr(gui["Probe"].voxel, "value", (rng.randrange(4), 2, 3)),
        lambda: gui.viewer.dims.set_current_step(0, rng.randrange(6)),
        lambda: gui.layers.remove(rng.choice(list(gui.layers))),
    ]
    gui.layers.events.inserted.connect(watch)
    for action in [*rng.sample(actions * 2, 2 * len(actions)), actions[1], actions[5]]:
        if not gui.layers:
            gui.add(scan())
        action(), gui.wait()
    gui.layers.events.inserted.disconnect(watch)
    gui.layers.clear()
    gui.wait(), pump(), gc.collect()
    assert len(seen) > 10 and [layer().name for layer in seen if layer()] == []
    assert not any(type(one) is Plan for one in gc.get_objects())
