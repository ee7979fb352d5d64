"""What the window shows and says is of the layers as they are."""

import numpy as np

import napari_interp as ni
from tests.gui import mouse
from tests.gui.driving import noise, organs, pump, scan


def test_a_deleted_scan_is_not_shown_while_the_next_is_drawn(shown, monkeypatch):
    from napari_interp._gui.planes.drawing import Drawing

    pane = shown["Planes"].panes["axial"]

    def is_middle_black():
        width, height = pane.width(), pane.height()
        return pane.grab().toImage().pixelColor(width // 2 + 9, height // 2 + 9).value() == 0

    shown.add(scan()).contrast_limits = (-200, 200)
    shown.wait()
    assert not is_middle_black()
    shown.layers.clear()
    # The window is laid out anew before the panes have read the layers again.
    pane.resize(pane.width() + 4, pane.height())
    shown.wait()
    monkeypatch.setattr(Drawing, "_start", lambda drawing: None)
    shown.add(scan(), "next")
    shown.wait()
    assert is_middle_black()


def test_measures_table_takes_the_wheel_and_keeps_its_colours_under_show_selected(shown):
    measure = shown["Measure"]
    mask = shown.add(ni.Volume(noise(dtype="uint8"), scan().affine, "labels"))
    colours = [mask.get_color(value)[:3] for value in np.unique(mask.data)]
    mask.show_selected_label = True
    shown.wait(), pump(), shown.wait()
    found = [list(bytes.fromhex(colour[1:])) for colour in measure.sheet.saved["colour"]]
    np.testing.assert_allclose(found, 255 * np.array(colours), atol=0.51)
    assert list(measure.sheet.rows.colours) == list(measure.sheet.saved["colour"])
    mouse.wheel(measure.table.viewport(), -2)
    assert measure.table.verticalScrollBar().value() > 0


def test_a_filtered_scan_and_its_preview_lie_under_the_scans_mask(gui):
    from napari_interp._gui.layers.pairing import mask_for, scan_for

    planes, source, mask = gui["Planes"], gui.add(scan()), gui.add(organs(), "mask")
    gui.set("Filter", sigma=(3, 3, 3))
    assert len(gui.names) == 3 and gui.names[-1] == "mask"
    result = gui.apply("Filter")
    assert gui.names == ["scan", result.name, "mask"]
    assert scan_for(gui.viewer, mask) is source and mask_for(gui.viewer, result) is mask
    assert [shown.source.name for shown in planes.state.scene.layers] == ["scan", result.name, "mask"]
    gui["Warp"].source.value, gui["Warp"].mask.value = source, None
    assert gui.apply("Warp", shift=(3, 0, 0)).name == gui.names[-1]


def test_align_says_which_labels_its_apply_lost_and_cut(gui):
    labels = organs().data.copy()
    labels[2:, 7, 10] = 3
    gui["Planes"], gui["Align"]
    gui.add(ni.Volume(noise((4, 10, 12)), scan().affine), "fixed")
    gui.add(scan(), "moving"), gui.add(ni.Volume(labels, scan().affine, "labels"), "mask")
    message = gui.press("Align", "Apply")
    assert set(np.unique(gui.layers["mask, aligned to fixed"].data)) == {0, 3, 9}
    assert "1 was lost and 1 was cut" in message
    gui.press("Align", "What did it change?")
    assert gui["Measure"].mask.value.name == "mask, aligned to fixed"
