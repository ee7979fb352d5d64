"""Screenshots of the viewer. They need a display of at least 1600 x 950."""

import os
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from pictures import drawing
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QDockWidget, QPushButton
from scipy.spatial.transform import Rotation

import napari_interp as ni
from napari_interp import ascend
from napari_interp._cli.main import main
from napari_interp._gui.docks import open_widgets, show_widget
from napari_interp._samples.phantom import LABELS, phantom

SAMPLES = Path(__file__).resolve().parents[2] / "sample_data"
CONV_BIAS = "2 21 8 32 48 19 3 3 3 2 1 1 1 2 2 1 2 2 float16"


class Window:
    """Our window, which is closed once its picture has been taken."""

    def __init__(self, size=(1366, 800)):
        import napari

        from napari_interp._gui.launch import prepare

        self.viewer = napari.Viewer()
        self.planes = prepare(self.viewer, [], demo=False)["Planes"]
        self.wait()
        self.viewer.window.resize(*size)
        self.wait()

    def wait(self):
        QTest.qWait(100)
        while any(widget.busy for widget in open_widgets(self.viewer).values()):
            QTest.qWait(20)
        QTest.qWait(100)

    def front(self, name):
        widget = show_widget(self.viewer, name)
        self.wait()
        return widget

    def hide_layer_list(self):
        for dock in self.planes.native.window().findChildren(QDockWidget):
            if dock.objectName() in ("layer list", "layer controls"):
                dock.hide()

    def turn(self, about_spine=30, from_above=12, zoom=1.0):
        """Turn the 3-D pane away from the front, by these degrees."""
        self.wait()
        self.planes.in_3d.viewpoint.look_from("A")
        camera, turn = self.planes.in_3d.camera, Rotation.from_euler("xz", (from_above, about_spine), True)
        right, down = turn.apply([camera.plane.right, camera.plane.down])
        camera.look(
            replace(camera.plane, right=right, down=down, mm_per_pixel=camera.plane.mm_per_pixel / zoom)
        )

    def open(self, path):
        widget = self.front("Open")
        widget.path.line_edit.value = str(path)
        widget.open()
        self.wait()

    def open_sample_data(self):
        """Open the scan and the mask that the manual's examples read."""
        for name in ("phantom_ct.nii.gz", "phantom_labels.nii.gz"):
            self.open(SAMPLES / name)

    def picture(self):
        self.wait()
        self.viewer.status = ""
        pixels = self.viewer.screenshot(canvas_only=False, flash=False)
        self.viewer.close()
        return Image.fromarray(pixels[..., :3])


def compare_modes():
    window = Window((1600, 950))
    window.hide_layer_list()
    window.viewer.open_sample("napari-interp", "phantom")
    window.front("Compare modes").apply()
    return window


def planes():
    from napari_interp._render.planes.marks import Mark

    window = Window()
    window.open_sample_data()
    measure, planes = window.front("Measure"), window.planes
    window.wait()
    measure.go_to_row(LABELS.index("liver") - 1)
    window.wait()
    axial = planes.panes["axial"].plane
    ends = (axial.to_patient(x * axial.size[0], y * axial.size[1]) for x, y in ((0.17, 0.45), (0.68, 0.56)))
    planes.state.marks.append(Mark("ruler", *ends, axial.normal))
    planes.go_to(planes.state.crosshair.position)
    return window


def paint(window, pane, *ends):
    """Drag the brush between two points, given in mm to the right of the crosshair and down from it."""
    planes = window.planes
    pane, at = planes.panes[pane], planes.state.crosshair.position
    pixels = [
        pane.plane.to_pixel(at + right * pane.plane.right + down * pane.plane.down) for right, down in ends
    ]
    points = [QPoint(*pixel.round().astype(int).tolist()) for pixel in pixels]
    QTest.mousePress(pane, Qt.MouseButton.LeftButton, pos=points[0])
    QTest.mouseMove(pane, points[1])
    QTest.mouseRelease(pane, Qt.MouseButton.LeftButton, pos=points[1])
    window.wait()


def edit_labels():
    window = Window()
    window.open_sample_data()
    measure = window.front("Measure")
    window.wait()
    measure.go_to_row(LABELS.index("liver") - 1)
    window.planes.look.masks.value = "both"
    measure.list.add()
    QTest.keyClicks(measure.list.name.native, "lesion\r")
    for search in ("lung", "ribs", ""):
        measure.list.search.value = search
        window.wait()
        if search:
            press(measure, "Hide all")
    measure.brush.diameter.value, measure.brush.ball.value = 30, True
    measure.brush.take_up("paint")
    window.wait()
    paint(window, "axial", (0, 0), (-14, 14))
    return window


def score_view():
    """A prediction with a false island of spleen, and with a kidney that is a voxel to one side."""
    truth = ni.read(SAMPLES / "phantom_labels.nii.gz")
    data, kidney = truth.data.copy(), truth.data == LABELS.index("left kidney")
    data[kidney] = 0
    data[np.roll(kidney, 1, axis=2)] = LABELS.index("left kidney")
    middle = np.argwhere(kidney).mean(axis=0).round().astype(int)
    data[middle[0], 38:40, 30:32] = LABELS.index("spleen")
    ni.write(replace(truth, data=data), "prediction.nii.gz")
    window = Window()
    window.open_sample_data()
    window.open("prediction.nii.gz")
    measure = window.front("Measure")
    measure.show_view("Score")
    window.wait()
    measure.go_to_row(measure.table.order[0])
    return window


def change():
    window = Window()
    window.open_sample_data()
    resize = window.front("Resize")
    resize.form.by.value = "spacing"
    resize.form.set({"spacing": 8})
    resize.apply()
    window.wait()
    window.front("Measure")
    window.wait()
    window.front("Measure").go_to_row(LABELS.index("left kidney") - 1)
    return window


def probe():
    window = Window((1366, 900))
    window.open(SAMPLES / "phantom_ct.nii.gz")
    window.front("Resize").form.set({"scale": (1.5, 2.5, 2.5)})
    window.front("Resize").apply()
    window.wait()
    window.front("Probe")
    window.planes.go_to(np.array([-12.4, -10.3, 2.0]))
    window.planes.panes["axial"].pointed.emit(window.planes.state.crosshair.position)
    return window


def probe_from_input():
    window = probe()
    window.wait()
    window.front("Probe").start.value = "input"
    crosshair = window.planes.state.crosshair
    for name, plane in crosshair.planes.items():
        crosshair.planes[name] = replace(
            plane, centre=crosshair.position, mm_per_pixel=plane.mm_per_pixel / 8
        )
    window.planes.go_to(crosshair.position)
    return window


def crop():
    window = Window()
    window.open_sample_data()
    widget = window.front("Crop")
    widget.form.set(
        {
            "label": str(LABELS.index("left kidney")),
            "margin": 15,
            "around": window.viewer.layers["phantom_labels"],
        }
    )
    window.turn(zoom=0.85)
    return window


def diagnose():
    """A kernel whose tiles end on the wrong voxel."""
    ct, _ = phantom((32, 100, 120))
    output = ni.resize(ct, scale=2)
    output.data[..., 15::16] = output.data[..., 12::16]
    window = Window()
    for name, volume in (("input", ct), ("kernel output", output)):
        ni.write(volume, f"{name}.nii")
        window.open(f"{name}.nii")
    widget = window.front("Diagnose")
    widget.expect.value = "mode='trilinear'"
    widget.apply()
    return window


def folding():
    window = Window()
    window.open(SAMPLES / "phantom_ct.nii.gz")
    warp = window.front("Warp")
    warp.form.by.value = "transform files"
    warp.form.set({"transform": [SAMPLES / "phantom_warp.nii.gz"]})
    window.wait()
    warp.show_deformation()
    press(warp, "Inspect")
    window.turn(zoom=0.85)
    return window


def align():
    """Four pairs have been marked, and are about to be fitted."""
    from napari_interp._align.alignment import SIDES

    ct = ni.read(SAMPLES / "phantom_ct.nii.gz")
    pull = ni.make_transform(ct, rotate=(0, 0, 9), shift=(8, -12, 0))
    ni.write(ni.warp(ct, pull, dtype="int16"), "follow-up.nii")
    window = Window()
    window.open(SAMPLES / "phantom_ct.nii.gz")
    window.open("follow-up.nii")
    organs = ni.measure(ni.read(SAMPLES / "phantom_labels.nii.gz", kind="labels")).set_index("name")
    points = np.array(organs.loc[["liver", "spleen", "left kidney", "right kidney"], ["x", "y", "z"]])
    widget = window.front("Align")
    for side, listed in zip(SIDES, (points, ni.invert(pull)(points))):
        widget.change(widget.alignment.with_list(side, listed, "1234"))
    window.wait()
    widget.landmarks.go_to(2)
    return window


def align_register():
    """A later visit, in another posture and with a new lesion, after a deformable registration."""
    ct, organs = (ni.read(SAMPLES / f"phantom_{name}.nii.gz") for name in ("ct", "labels"))
    lesion = np.argwhere(organs.data == LABELS.index("liver")).mean(axis=0)
    apart = (np.moveaxis(np.indices(ct.shape), 0, -1) - lesion) * ct.spacing
    later = replace(ct, data=np.where(np.linalg.norm(apart, axis=-1) < 18, -60, ct.data))
    pull = ni.make_transform(ct, rotate=(0, 0, 9), shift=(8, -12, 0), elastic=4)
    ni.write(ni.warp(later, pull, dtype="int16"), "follow-up.nii")
    window = Window()
    window.open_sample_data()
    window.open("follow-up.nii")
    widget = window.front("Align")
    widget.registration.kind.value = "deformable"
    widget.registration.register()
    window.wait()
    widget.go_to(ni.Affine(ct.affine)(lesion))
    return window


def two_visits():
    """The case of docs/how-to/compare-two-visits.md."""
    ct = ni.read(SAMPLES / "phantom_ct.nii.gz")
    pull = ni.make_transform(ct, rotate=(0, 0, 6), shift=(5, -8, 0), bulge=0.1)
    ni.write(ni.warp(ct, pull, interpolation="spline"), "visit2.nii")
    window = Window()
    window.open_sample_data()
    window.open("visit2.nii")
    press(window.front("Align"), "Change of each organ")
    for _ in range(4):
        window.wait()
    return window


def press(widget, title):
    next(button for button in widget.native.findChildren(QPushButton) if title in button.text()).click()


def wrong_block():
    """The case of docs/how-to/ascend-convolution.md."""
    main(["ascend", "gen-data", *CONV_BIAS.split(), "--data", "data"])
    output = ascend.read_bin("data/golden.bin", (2, 19, 4, 32, 48), "float32", "NDC1HWC0")
    output[1, 16:, 2, 8:16, 16:32] = 0
    ascend.to_ndc1hwc0(output).astype("<f2").tofile("out.bin")
    window = Window()
    fields = window.front("Open").conv_bias
    fields.arguments.value, fields.dump.line_edit.value = CONV_BIAS, "out.bin"
    window.open("data")
    return window


def kernel_slices():
    window = Window()
    window.open(SAMPLES / "phantom_ct.nii.gz")
    window.front("Filter").form.by.value = "sobel"
    return window


def surfaces():
    window = Window((1100, 640))
    window.hide_layer_list()
    window.open_sample_data()
    window.planes.bar.filled_by.value = "3-D"
    window.planes.look.crosshair.value = False
    window.front("Measure")
    window.turn()
    return window


PICTURES = {
    "kernel-slices": kernel_slices,
    "surfaces": surfaces,
    "planes": planes,
    "edit-labels": edit_labels,
    "score-view": score_view,
    "change": change,
    "compare-modes": compare_modes,
    "probe": probe,
    "probe-from-input": probe_from_input,
    "crop": crop,
    "diagnose": diagnose,
    "folding": folding,
    "align": align,
    "align-register": align_register,
    "two-visits": two_visits,
    "ascend": wrong_block,
}


def picture_of(stage):
    """Take a screenshot in a folder of its own, which also keeps the user's recent scenes out of it."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(scratch),
        mock.patch.dict(os.environ, NAPARI_INTERP_STATE=scratch),
    ):
        return stage().picture()


def make(folder: Path) -> None:
    for name, stage in PICTURES.items():
        drawing.save(picture_of(stage), folder / f"{name}.png")
