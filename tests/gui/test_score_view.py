"""Measure's view of scores, and the mistakes that it shows in the panes."""

from dataclasses import replace

import numpy as np
import pandas as pd

import napari_interp as ni
from tests.gui import mouse
from tests.gui.driving import organs
from tests.gui.test_labels import TILTED, stroke
from tests.gui.test_measure import cells


def masks():
    """The prediction numbers its labels otherwise. Its spleen has an island, and its liver lacks a side."""
    true = np.zeros((12, 30, 40), np.uint8)
    true[2:9, 4:20, 2:12], true[2:9, 4:20, 16:22] = 1, 2
    predicted = np.array([0, 7, 3], np.uint8)[true]
    predicted[5, 10, 36], predicted[:, :, 21] = 7, 0

    def named(data, spleen, liver):
        labels = [{"value": spleen, "name": "spleen"}, {"value": liver, "name": "liver"}]
        return ni.reorient(ni.Volume(data, TILTED, "labels", description={"labels": labels}))

    return named(predicted, 7, 3), named(true, 1, 2)


def colour_at(pane, point):
    x, y = pane.plane.to_pixel(point).astype(int).tolist()
    red, _, blue, _ = pane.grab().toImage().pixelColor(x, y).getRgb()
    return "orange" if red > blue + 30 else "blue" if blue > red + 30 else "none"


def test_a_false_island_is_found_from_its_score_and_erased(shown, tmp_path):
    prediction, truth = masks()
    expected = ni.evaluate(prediction, truth, tolerance=3)
    planes, measure = shown["Planes"], shown["Measure"]
    shown.add(truth, "case_gt"), shown.add(prediction, "an older prediction")
    mask = shown.add(replace(prediction, data=prediction.data.copy()), "mine")
    planes.look.crosshair.value, measure.scores.tolerance.value = False, 3
    shown.press("Measure", "Score")
    assert measure.scores.truth.value.name == "case_gt"
    assert cells(measure)["name"] == ["spleen", "liver"] and cells(measure)["Dice"][0] == "1.00"
    assert cells(measure)["HD mm"] == ["75.0", "3.00"] and "spleen (75.0 mm)" in measure.title.value
    measure.exports.save_table(tmp_path / "scores.csv")
    mouse.click(measure.table.viewport(), (70, 10))
    shown.wait()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scores.csv"), expected, check_dtype=False)

    island, side, body = ((TILTED @ [5, 10, column, 1])[:3] for column in (36, 21, 6))
    np.testing.assert_allclose(planes.state.crosshair.position, island, atol=1e-4)
    found = [colour_at(planes.panes["coronal"], point) for point in (island, side, body)]
    assert found == ["orange", "blue", "none"] and mask.selected_label == 7

    shown.press("Measure", "Erase")
    stroke(shown, "sagittal", island)
    assert cells(measure)["name"] == ["liver", "spleen"] and cells(measure)["HD mm"] == ["3.00", "0.00"]
    shown.press("Measure", "Labels")
    assert planes.state.scene.mistakes is None


def test_masks_that_cannot_be_scored_get_plain_messages(gui):
    measure = gui["Measure"]
    gui.add(organs(), "organs")
    gui.press("Measure", "Score")
    assert "open the true mask" in measure.title.value
    empty = gui.add(replace(organs(), data=np.zeros_like(organs().data)), "empty")
    gui.wait()
    assert measure.scores.truth.value is empty and "the truth is empty" in measure.title.value
    far = organs().affine.copy()
    far[:3, 3] += 500
    gui.add(replace(organs(), affine=far), "far")
    assert measure.scores.truth.value is None
    measure.scores.truth.value = gui.layers["organs"]
    gui.wait()
    assert "do not overlap" in measure.title.value and measure.sheet is None
    gui.undock("Measure")
    assert (gui["Measure"].view, gui["Measure"].scores.truth.value.name) == ("Score", "organs")
