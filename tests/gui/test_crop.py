"""The Crop widget."""

import numpy as np

from tests.gui.driving import assert_same_volume, clipboard, on_screen, organs, scan, volume_of


def test_to_a_label_with_its_mask_carried_along(gui):
    source, mask = gui.add(scan()), gui.add(organs(), "organs")
    widget = gui["Crop"]
    widget.source.value = source
    gui.wait()
    assert widget.summary.value.startswith("Result: 5 x 7 x 8 ") and not widget.message.value
    gui.set("Crop", label="5", margin=0.8)
    preview = gui.layers["scan, cropped to label 5 + 0.8 mm (preview)"]
    assert widget.mask.value is mask and preview.bounding_box.visible
    assert widget.summary.value.startswith("Result: 3 x 5 x 8 ")
    at = gui.viewer.dims.current_step[0]
    assert at in (3, 4, 5)
    np.testing.assert_array_equal(on_screen(preview), source.data[at, 1:6, 2:10])
    gui.press("Crop", "Copy as Python")
    exec(clipboard(), scope := {"viewer": gui.viewer})
    names = [f"{name}, cropped to label 5 + 0.8 mm" for name in ("scan", "organs")]
    assert gui.press("Crop", "Apply").startswith(f"Made '{names[0]}'.")
    assert [layer.name for layer in gui.layers if layer.visible] == names
    for layer, whole, copied in zip(list(gui.layers)[2:], (source, mask), (scope["result"], scope["mask"])):
        np.testing.assert_array_equal(layer.data, whole.data[3:, 1:6, 2:10], strict=True)
        np.testing.assert_allclose(layer.data_to_world((0, 0, 0)), whole.data_to_world((3, 1, 2)))
        assert_same_volume(copied, volume_of(layer))


def test_to_a_box_and_to_a_size(gui):
    source = gui.add(scan())
    gui["Crop"].form.by.value = "a box"
    assert gui["Crop"].form.settings()["box"] == (0, 6, 0, 10, 0, 12)
    np.testing.assert_array_equal(gui.apply("Crop", box=(1, 3, 2, 9, 0, 5)).data, source.data[1:3, 2:9, :5])
    padded = gui.apply("Crop", "a size", size=(8, 10, 4), fill="-1")
    np.testing.assert_array_equal(padded.data, np.pad(source.data, 1, constant_values=-1)[:, 1:-1, 5:9])
    gui["Probe"].voxel.value = (0, 1, 1)
    gui.wait()
    assert gui["Probe"].table.rows == [("-1, 1, 5 → fill", "-1", "1")]


def test_an_empty_mask_or_a_wrong_label_gets_a_plain_message(gui):
    gui.add(scan())
    gui["Crop"].live.value = False
    gui.wait()
    assert gui["Crop"].summary.value.startswith("Choose the mask") and not gui["Crop"].message.value
    assert gui.press("Crop", "Apply") == "choose the mask to crop to, under 'around mask'"
    mask = gui.add(organs(), "organs")
    gui.set("Crop", label="liver")
    assert gui.press("Crop", "Apply") == "only labels is 'liver'; type a whole number"
    gui.set("Crop", label="9, 5")
    assert gui["Crop"].summary.value.startswith("Result: 5 x 7 x 8 ")
    gui.set("Crop", label="5 6")
    assert not gui["Crop"].summary.value
    assert gui.press("Crop", "Apply") == "the mask has no label 6; it holds 5, 9"
    mask.data = np.zeros_like(mask.data)
    assert gui.press("Crop", "Apply").startswith("the mask is empty")
    assert gui.names == ["scan", "organs"]
