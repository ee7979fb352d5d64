"""The panel of our own window, and messages that fold."""

import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import PLUGIN, WIDGETS, organs, pump, scan, until

pytestmark = pytest.mark.usefixtures("display")


def in_sight(gui):
    from napari_interp._gui.docks import open_widgets

    pump()
    return [name for name, one in open_widgets(gui.viewer).items() if not one.native.parent().isHidden()]


def click(gui, text):
    from qtpy.QtWidgets import QPushButton

    (front,) = in_sight(gui)
    buttons = gui[front].native.parent().titleBarWidget().findChildren(QPushButton)
    next(button for button in buttons if button.text() == text).click()


def choose_in_menu(gui, name):
    (ours,) = [action for action in gui.viewer.window.plugins_menu.actions() if action.text() == PLUGIN]
    next(action for action in ours.menu().actions() if action.text().startswith(name)).trigger()


def test_every_widget_is_in_one_group():
    from napari_interp._gui.panel import GROUPS

    assert sorted(name for names in GROUPS.values() for name in names) == sorted(WIDGETS)


def test_one_widget_is_in_sight_however_it_was_chosen(shown):
    from napari_interp._gui.docks import front_widget, open_widgets, widgets_closed

    shown.launch()
    assert list(shown.widgets) == ["Planes", "Open"] and in_sight(shown) == ["Open"]
    click(shown, "Transform")
    assert in_sight(shown) == ["Resize"]
    click(shown, "Crop"), click(shown, "View")
    assert in_sight(shown) == ["Open"]
    click(shown, "Transform")
    assert in_sight(shown) == ["Crop"]
    for name in ("Probe", "Probe", "Crop"):
        choose_in_menu(shown, name)
        until(lambda: in_sight(shown))
        assert in_sight(shown) == [name]
    recipe = shown.viewer.window.add_plugin_dock_widget(PLUGIN, "Recipe")[1]
    assert in_sight(shown) == ["Recipe"] and shown["Recipe"] is recipe
    click(shown, "View")
    with widgets_closed(shown.viewer):
        assert not open_widgets(shown.viewer) and front_widget(shown.viewer) == ""
    assert in_sight(shown) == ["Open"] and front_widget(shown.viewer) == "Open"
    assert list(open_widgets(shown.viewer)) == ["Planes", "Open", "Resize", "Crop", "Probe", "Recipe"]
    assert shown.viewer.window.geometry()[2:] == (1366, 768)


def test_the_panes_follow_the_widget_in_front(shown, tmp_path):
    for name, volume in {"a": scan(), "b": scan(), "organs": organs()}.items():
        ni.write(volume, tmp_path / f"{name}.nii")
    shown.launch(*sorted(tmp_path.iterdir()))
    state, grid = shown["Planes"].state, shown.viewer.canvas.grid
    click(shown, "Transform"), click(shown, "Align")
    until(lambda: state.pair is not None)
    click(shown, "View")
    until(lambda: state.pair is None)
    grid.enabled = True
    click(shown, "Planes")
    until(lambda: not grid.enabled)


def test_a_long_message_shows_two_lines_until_the_rest_is_asked_for(shown):
    from qtpy.QtWidgets import QToolButton

    widget, text = shown["Recipe"], "\n".join(f"<b>line {number}" for number in range(6))
    label = widget.message.native
    more, line = label.findChild(QToolButton), label.fontMetrics().lineSpacing()
    widget.say(text)
    until(lambda: more.isVisible() and label.height() < 3 * line)
    more.click()
    until(lambda: more.text() == "less" and label.height() >= 6 * line)
    assert widget.message.value == text
    widget.say(""), widget.say("Short.")
    until(lambda: not more.isVisible() and label.height() < 3 * line)


def is_amber(widget):
    from napari_interp._gui.layers.colours import WARNING

    return WARNING in widget.message.native.styleSheet()


def test_only_what_is_wrong_is_amber_and_it_comes_first(gui):
    from napari_interp._gui.qt.messages import Remark

    widget = gui["Recipe"]
    widget.say_with_notes("Made it.", [Remark("It is lazy.")])
    assert not is_amber(widget)
    widget.say_with_notes("Made it.", [Remark("It is lazy."), "It folds."])
    assert is_amber(widget) and widget.message.value == "Made it. It folds. It is lazy."


@pytest.mark.parametrize(("shift_mm", "is_wrong"), [(1.25 * 4, False), (1.25 * 8, True)])
def test_a_warp_that_trims_a_label_is_amber_only_if_it_takes_most(gui, shift_mm, is_wrong):
    mask = organs()
    mask.data[mask.data == 9] = 0
    gui.add(scan()), gui.add(mask, "organs")
    gui.apply("Warp", shift=(shift_mm, 0, 0))
    assert "1 was cut" in gui["Warp"].message.value and is_amber(gui["Warp"]) == is_wrong


def test_the_demo_shows_the_scan_before_it_starts_the_tour(shown, tmp_path):
    from napari_interp._gui.launch import prepare
    from napari_interp._gui.qt.images import as_pixels

    ni.write(scan(), tmp_path / "ct.nii")
    widgets = prepare(shown.viewer, [tmp_path / "ct.nii"], demo=True)
    assert list(widgets) == ["Planes"]
    for pane in widgets["Planes"].panes.values():
        assert np.mean(as_pixels(pane.grab().toImage())[..., :3].min(axis=-1) > 30) > 0.2
    shown.wait()
    assert shown.viewer.canvas.grid.enabled and widgets["Planes"].in_3d.mode.value == "surfaces"


def test_a_resize_is_amber_if_it_loses_a_label_but_not_if_it_only_softens_one(gui):
    mask = organs()
    gui.add(ni.Volume(np.where(mask.data == 9, 1000, 0).astype("f4"), mask.affine)), gui.add(mask, "organs")
    gui["Resize"].mask_interpolation.value = "nearest"
    gui.apply("Resize", "scale", scale=3)
    assert "1 changed much" in gui["Resize"].message.value and not is_amber(gui["Resize"])
    gui["Resize"].source.value = gui.layers["scan"]
    gui.apply("Resize", "size", size=(2, 2, 2))
    assert "lost" in gui["Resize"].message.value and is_amber(gui["Resize"])


def test_a_window_at_rest_paints_nothing(shown):
    from qtpy.QtTest import QTest

    from napari_interp._gui.qt.events import when_painted

    widget, paints = shown["Open"], []
    for text in ("A short message.", "A message that is folded. " * 20):
        widget.say(text)
        QTest.qWait(100)
    when_painted(widget.message.native, lambda: paints.append(1))
    QTest.qWait(100)
    assert widget.message.native.isVisible() and not paints
