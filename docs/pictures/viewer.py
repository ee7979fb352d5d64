"""Screenshots of the viewer. They need a display of at least 1600 x 950."""

import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
from pictures import drawing
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QDockWidget, QPushButton

import napari_interp as ni
from napari_interp import ascend
from napari_interp._cli.main import main
from napari_interp._samples.phantom import LABELS, phantom

SAMPLES = Path(__file__).resolve().parents[2] / "sample_data"
CONV_BIAS = "2 21 8 32 48 19 3 3 3 2 1 1 1 2 2 1 2 2 float16"


class Scene:
    """A viewer with every widget, which is closed once its picture has been taken."""

    def __init__(self, size=(1366, 800)):
        import napari

        from napari_interp._gui.launch import prepare

        self.viewer = napari.Viewer()
        self.widgets = prepare(self.viewer, [], demo=False)
        self.wait()
        self.viewer.window.resize(*size)
        self.wait()

    def wait(self):
        QTest.qWait(100)
        while any(widget.busy for widget in self.widgets.values()):
            QTest.qWait(20)
        QTest.qWait(100)

    def front(self, name):
        self.widgets[name].native.parent().raise_()
        self.wait()
        return self.widgets[name]

    def open(self, path):
        self.widgets["Open"].path.line_edit.value = str(path)
        self.widgets["Open"].open()
        self.wait()
        return self.viewer.layers[-1]

    def open_sample_data(self):
        """Open the scan and the mask that the manual's examples read."""
        for name in ("phantom_ct.nii.gz", "phantom_labels.nii.gz"):
            self.open(SAMPLES / name)

    def save(self, path):
        self.wait()
        self.viewer.status = ""
        pixels = self.viewer.screenshot(canvas_only=False, flash=False)
        self.viewer.close()
        drawing.save(Image.fromarray(pixels[..., :3]), path)


def compare_modes():
    scene = Scene((1600, 950))
    for dock in scene.widgets["Open"].native.window().findChildren(QDockWidget):
        if dock.objectName() in ("layer list", "layer controls"):
            dock.hide()
    scene.viewer.open_sample("napari-interp", "phantom")
    scene.front("Compare modes").apply()
    return scene


def planes():
    from napari_interp._render.planes.marks import Mark

    scene = Scene()
    scene.open_sample_data()
    measure, planes = scene.front("Measure"), scene.widgets["Planes"]
    scene.wait()
    measure.go_to_row(LABELS.index("liver") - 1)
    scene.wait()
    axial = planes.panes["axial"].plane
    ends = (axial.to_patient(x * axial.size[0], y * axial.size[1]) for x, y in ((0.17, 0.45), (0.68, 0.56)))
    planes.state.marks.append(Mark("ruler", *ends, axial.normal))
    planes.go_to(planes.state.crosshair.position)
    return scene


def paint(scene, pane, *ends):
    """Drag the brush between two points, given in mm to the right of the crosshair and down from it."""
    planes = scene.widgets["Planes"]
    pane, at = planes.panes[pane], planes.state.crosshair.position
    pixels = [
        pane.plane.to_pixel(at + right * pane.plane.right + down * pane.plane.down) for right, down in ends
    ]
    points = [QPoint(*pixel.round().astype(int).tolist()) for pixel in pixels]
    QTest.mousePress(pane, Qt.MouseButton.LeftButton, pos=points[0])
    QTest.mouseMove(pane, points[1])
    QTest.mouseRelease(pane, Qt.MouseButton.LeftButton, pos=points[1])
    scene.wait()


def edit_labels():
    scene = Scene()
    scene.open_sample_data()
    measure = scene.front("Measure")
    scene.wait()
    measure.go_to_row(LABELS.index("liver") - 1)
    scene.widgets["Planes"].look.masks.value = "both"
    measure.list.add()
    QTest.keyClicks(measure.list.name.native, "lesion\r")
    for search in ("lung", "ribs", ""):
        measure.list.search.value = search
        scene.wait()
        if search:
            press(measure, "Hide all")
    measure.brush.diameter.value, measure.brush.ball.value = 30, True
    measure.brush.take_up("paint")
    scene.wait()
    paint(scene, "axial", (0, 0), (-14, 14))
    return scene


def score_view():
    """A prediction with a false island of spleen, and with a kidney that is a voxel to one side."""
    truth = ni.read(SAMPLES / "phantom_labels.nii.gz")
    data, kidney = truth.data.copy(), truth.data == LABELS.index("left kidney")
    data[kidney] = 0
    data[np.roll(kidney, 1, axis=2)] = LABELS.index("left kidney")
    middle = np.argwhere(kidney).mean(axis=0).round().astype(int)
    data[middle[0], 38:40, 30:32] = LABELS.index("spleen")
    ni.write(replace(truth, data=data), "prediction.nii.gz")
    scene = Scene()
    scene.open_sample_data()
    scene.open("prediction.nii.gz")
    measure = scene.front("Measure")
    measure.show_view("Score")
    scene.wait()
    measure.go_to_row(measure.table.order[0])
    return scene


def change():
    scene = Scene()
    scene.open_sample_data()
    resize = scene.front("Resize")
    resize.form.by.value = "spacing"
    resize.form.set({"spacing": 8})
    resize.apply()
    scene.wait()
    scene.front("Measure")
    scene.wait()
    scene.widgets["Measure"].go_to_row(LABELS.index("left kidney") - 1)
    return scene


def probe():
    scene = Scene((1366, 900))
    scene.open(SAMPLES / "phantom_ct.nii.gz")
    scene.widgets["Resize"].form.set({"scale": (1.5, 2.5, 2.5)})
    scene.widgets["Resize"].apply()
    scene.wait()
    result, index = scene.viewer.layers[-1], (47, 139, 158)
    scene.widgets["Planes"].bar.filled_by.value = "napari"
    scene.front("Probe")
    scene.viewer.dims.point = scene.viewer.cursor.position = tuple(result.data_to_world(index))
    scene.viewer.scene.camera.update({"center": scene.viewer.cursor.position, "zoom": 7})
    return scene


def crop():
    scene = Scene()
    scene.open_sample_data()
    widget = scene.front("Crop")
    widget.form.set(
        {"label": str(LABELS.index("left kidney")), "margin": 15, "around": scene.viewer.layers[1]}
    )
    scene.viewer.reset_view()
    return scene


def diagnose():
    """A kernel whose tiles end on the wrong voxel."""
    ct, _ = phantom((32, 100, 120))
    output = ni.resize(ct, scale=2)
    output.data[..., 15::16] = output.data[..., 12::16]
    scene = Scene()
    for name, volume in (("input", ct), ("kernel output", output)):
        ni.write(volume, f"{name}.nii")
        scene.open(f"{name}.nii")
    widget = scene.front("Diagnose")
    widget.expect.value = "mode='trilinear'"
    widget.apply()
    return scene


def folding():
    scene = Scene()
    scene.open(SAMPLES / "phantom_ct.nii.gz")
    scene.widgets["Planes"].bar.filled_by.value = "napari"
    warp = scene.front("Warp")
    warp.form.by.value = "transform files"
    warp.form.set({"transform": [SAMPLES / "phantom_warp.nii.gz"]})
    scene.wait()
    warp.show_deformation()
    press(warp, "Inspect")
    return scene


def align():
    """Four pairs have been marked, and are about to be fitted."""
    from napari_interp._align.alignment import SIDES

    ct = ni.read(SAMPLES / "phantom_ct.nii.gz")
    pull = ni.make_transform(ct, rotate=(0, 0, 9), shift=(8, -12, 0))
    ni.write(ni.warp(ct, pull, dtype="int16"), "follow-up.nii")
    scene = Scene()
    scene.open(SAMPLES / "phantom_ct.nii.gz")
    scene.open("follow-up.nii")
    organs = ni.measure(ni.read(SAMPLES / "phantom_labels.nii.gz", kind="labels")).set_index("name")
    points = np.array(organs.loc[["liver", "spleen", "left kidney", "right kidney"], ["x", "y", "z"]])
    widget = scene.front("Align")
    for side, listed in zip(SIDES, (points, ni.invert(pull)(points))):
        widget.change(widget.alignment.with_list(side, listed, "1234"))
    scene.wait()
    widget.landmarks.go_to(2)
    return scene


def press(widget, title):
    next(button for button in widget.native.findChildren(QPushButton) if title in button.text()).click()


def wrong_block():
    """The case of docs/how-to/ascend-convolution.md."""
    main(["ascend", "gen-data", *CONV_BIAS.split(), "--data", "data"])
    output = ascend.read_bin("data/golden.bin", (2, 19, 4, 32, 48), "float32", "NDC1HWC0")
    output[1, 16:, 2, 8:16, 16:32] = 0
    ascend.to_ndc1hwc0(output).astype("<f2").tofile("out.bin")
    scene = Scene()
    fields = scene.widgets["Open"].conv_bias
    fields.arguments.value, fields.dump.line_edit.value = CONV_BIAS, "out.bin"
    scene.open("data")
    return scene


PICTURES = {
    "planes": planes,
    "edit-labels": edit_labels,
    "score-view": score_view,
    "change": change,
    "compare-modes": compare_modes,
    "probe": probe,
    "crop": crop,
    "diagnose": diagnose,
    "folding": folding,
    "align": align,
    "ascend": wrong_block,
}


def make(folder: Path) -> None:
    folder = folder.resolve()
    for name, stage in PICTURES.items():
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            stage().save(folder / f"{name}.png")
