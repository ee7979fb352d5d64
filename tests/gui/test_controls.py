"""Words, axes, sliders and typed numbers, worked with the mouse and the keys."""

import numpy as np
import pytest

from tests.gui.driving import noise, pump, scan


def type_into(number, text):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    number.box.native.selectAll()
    QTest.keyClicks(number.box.native, text)
    QTest.keyClick(number.box.native, Qt.Key.Key_Return)


def texts(control):
    from qtpy.QtWidgets import QLabel

    return [label.text() for label in control.native.findChildren(QLabel) if label.text()]


def test_controls_read_as_words_and_keep_their_keywords_at_hand(gui):
    controls = gui["Warp"].form.controls
    assert controls["align_corners"].native.text().startswith("align_corners")
    assert controls["padding_mode"].label == "outside the scan"
    assert controls["padding_mode"].current_choice == "automatic"
    controls["padding_mode"].value = "zeros"
    assert controls["padding_mode"].current_choice == "constant (zeros padding)"
    for name, control in controls.items():
        assert name in control.tooltip and f"--{name.replace('_', '-')}" in control.tooltip


def test_boxes_name_the_axes_of_their_source(gui):
    gui.add(scan())
    sigma, axis = (gui["Filter"].form.controls[name] for name in ("sigma", "axis"))
    box, axis.value = gui["Crop"].form.controls["box"], 1
    assert texts(sigma) == texts(box) == ["S-I", "A-P", "R-L"] and axis.current_choice == "A-P (1)"
    gui.viewer.add_image(noise(), axis_labels=("depth", "row", "column"))
    assert texts(sigma) == texts(box) == ["depth", "row", "column"] and axis.current_choice == "row (1)"
    gui.viewer.add_image(noise())
    assert texts(sigma) == ["axis -3", "axis -2", "axis -1"]


def test_a_short_drag_turns_a_scan_a_little_and_the_arrow_keys_step(shown):
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest
    from qtpy.QtWidgets import QShortcut, QSlider

    about_z = shown["Warp"].form.controls["rotate"].parts[2]
    pump(), pump()
    slider = about_z.native.findChild(QSlider)
    start = slider.rect().center()
    QTest.mousePress(slider, Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseMove(slider, start + QPoint(14, 0))
    QTest.mouseRelease(slider, Qt.MouseButton.LeftButton, pos=start + QPoint(14, 0))
    turned = about_z.value
    assert 0 < turned <= 10
    about_z.native.findChildren(QShortcut)[0].activated.emit()
    assert about_z.value == turned + 0.5


def test_a_typed_number_is_used_as_typed_or_refused_aloud(gui):
    gui.add(scan())
    warp = gui["Warp"]
    about_z = warp.form.controls["rotate"].parts[2]
    type_into(about_z, "170.123456789")
    gui.wait()
    assert gui.layers[-1].metadata["napari_interp"]["settings"]["rotate"] == [0, 0, 170.123456789]
    assert about_z.slider.value == about_z.slider.max
    type_into(about_z, "1,5")
    assert "is '1,5'; type one number" in warp.message.value
    gui.press("Warp", "Reset")
    assert about_z.value == about_z.slider.value == 0 and not warp.message.value
    type_into(warp.form.controls["shear"].parts[0], "95")
    assert "between -90 and 90" in gui.press("Warp", "Apply")


def test_a_box_is_typed_or_dragged(gui):
    source, crop = gui.add(scan()), gui["Crop"]
    gui.set("Crop", "a box")
    slices, rows, _ = crop.form.controls["box"].parts
    type_into(slices.ends[1], "4")
    rows.slider.value = (2, 7)
    assert slices.slider.value == (0, 4)
    np.testing.assert_array_equal(gui.apply("Crop").data, source.data[:4, 2:7])
    type_into(slices.ends[1], "60")
    assert crop.form.settings()["box"][1] == 60


@pytest.mark.parametrize("typed", ["-1", "x"])
def test_the_probe_refuses_a_voxel_that_is_none(gui, typed):
    gui.add(scan()), gui.apply("Resize")
    type_into(gui["Probe"].voxel.parts[0], typed)
    gui.wait()
    assert gui["Probe"].message.value.startswith("voxel ")


def test_apply_follows_a_short_form_and_stays_in_sight_of_a_long_one(shown):
    from qtpy.QtWidgets import QPushButton, QScrollArea

    def laid_out(name):
        widget = shown[name]
        for heading in widget.native.findChildren(QPushButton):
            if heading.text().startswith("▸"):
                heading.click()
        widget.native.parent().raise_()
        widget.say("a message")
        for _ in range(5):
            pump()
        return widget, widget.native.findChild(QScrollArea)

    crop, scroll = laid_out("Crop")
    assert scroll.verticalScrollBar().maximum() == 0
    assert scroll.height() < 250 and crop.message.native.y() < scroll.height() + 100
    warp, scroll = laid_out("Warp")
    assert scroll.verticalScrollBar().maximum() > 0
    assert (
        warp.native.rect().contains(warp.message.native.geometry()) and warp.native.window().height() == 768
    )


def test_long_names_that_differ_at_their_ends_look_different(shown):
    layers = [shown.add(scan(), f"{'ct_abdomen_long_name ' * 3}{end}") for end in ("resized", "warped")]
    choice, pictures = shown["Filter"].source, []
    for layer in layers:
        choice.value = layer
        pump()
        pictures.append(choice.native.grab().toImage())
    assert pictures[0] != pictures[1]
