"""The start page after a crash. It needs a display."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from pictures import drawing
from PIL import Image
from qtpy.QtTest import QTest

import napari_interp as ni


def _leave_work_behind(viewer, scratch: Path) -> None:
    """Save a scene, paint, and copy the recovery data to where no viewer holds it, as a crash leaves it."""
    from napari_interp._gui.watching import watch

    viewer.open_sample("napari-interp", "phantom")
    (scratch / "case 7").mkdir()
    ni.save_scene(viewer, scratch / "case 7" / "monday.scene")
    viewer.layers["phantom labels"].paint((20, 40, 40), 1)
    recovery = watch(viewer).recovery
    while not (recovery.folder and (recovery.folder / "scene.json").exists()):
        QTest.qWait(100)
    shutil.copytree(recovery.folder, recovery.folder.with_name("left"))
    viewer.layers.clear()


def make(folder: Path) -> None:
    import napari

    from napari_interp._gui.launch import prepare

    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, NAPARI_INTERP_STATE=scratch):
        viewer = napari.Viewer()
        prepare(viewer, [], demo=False)
        viewer.window.resize(1366, 640)
        _leave_work_behind(viewer, Path(scratch))
        QTest.qWait(1000)
        pixels = viewer.screenshot(canvas_only=False, flash=False)
        viewer.close()
    drawing.save(Image.fromarray(pixels[..., :3]), folder / "start-page.png")
