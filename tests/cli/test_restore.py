"""`restore`: predictions go back onto the scans that a recipe prepared."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

import napari_interp as ni
from tests.cli.running import AFFINE, load
from tests.cli.test_run_cases import put
from tests.kernels.inputs import close, noise, same

TRUTH = np.zeros((14, 16, 18), np.uint8)
TRUTH[3:7, 4:12, 9:14], TRUTH[8:11, 5:9, 4:8] = 1, 4
NAMES = {"labels": [{"value": 4, "name": "spleen"}]}
RESTORE = "restore recipe.json predicted data --out back"
CROPPED = [
    {"operation": "resize", "settings": {"scale": 3}},
    {"operation": "crop", "settings": {"around": "mask", "margin": 2}, "output_orientation": "LIA"},
]


@pytest.fixture
def predict(cli):
    """Prepares a case by some steps, and gives its prepared mask as a perfect prediction."""
    Path("predicted").mkdir()
    put("imagesTr/a_1_0000.nii", ni.Volume(noise(*TRUTH.shape) + 9.0 * TRUTH, AFFINE))
    put("labelsTr/a_1.nii", ni.Volume(TRUTH, AFFINE, "labels", description=NAMES))

    def predicted(steps):
        steps = [{**step, "mask_interpolation": "nearest"} for step in steps]
        Path("recipe.json").write_text(
            json.dumps({"format": "napari-interp recipe", "version": 2, "steps": steps})
        )
        return ni.read_recipe("recipe.json")("data/imagesTr/a_1_0000.nii", "data/labelsTr/a_1.nii")[1]

    return predicted


def dice(name="a_1.nii.gz"):
    back = load(f"back/{name}")
    close(back.affine, AFFINE, 1e-5)
    return 2 * ((back.data == TRUTH) & (TRUTH > 0)).sum() / ((back.data > 0).sum() + (TRUTH > 0).sum())


def test_a_prediction_gets_its_scans_grid_and_keeps_its_names(cli, predict):
    ni.write(predict(CROPPED), "predicted/a_1_pred.nii.gz")
    assert "1 done. See" in cli(RESTORE) and dice("a_1_pred.nii.gz") > 0.99
    assert ni.read("back/a_1_pred.nii.gz").description.labels[-1].name == "spleen"
    assert "1 skipped" in cli(RESTORE)


@pytest.mark.parametrize("steps", [CROPPED, [*CROPPED, {"operation": "crop", "settings": {"size": 44}}]])
def test_a_prediction_with_no_geometry_is_placed_by_the_recipe(cli, predict, steps):
    data = predict(steps).data
    np.save("predicted/a_1.npy", data)  # Ours are the slowest axis first, and nibabel's the fastest.
    nib.save(nib.Nifti1Image(data, np.eye(4)), "predicted/a_1_seg.nii")
    assert "2 done" in cli(RESTORE) and "does not have the geometry" in cli.err
    assert dice() > 0.99 and dice("a_1_seg.nii") > 0.99


def test_class_scores_and_a_wrong_header(cli, predict):
    scores = np.stack([predict(CROPPED).data == label for label in range(5)]).astype(np.float32)
    ni.write(ni.Volume(scores, AFFINE), "predicted/a_1.nii.gz")
    cli(RESTORE)
    same(load("back/a_1.nii.gz").data, TRUTH)


def test_warps_are_undone_in_the_right_order(cli, predict):
    moves = [{"rotate": [0, 0, 25]}, {"shift": [2, -1, 0], "twist": 10}]
    ni.write(
        predict([CROPPED[0], *({"operation": "warp", "settings": move} for move in moves)]),
        "predicted/a_1.nii.gz",
    )
    cli(RESTORE)
    assert dice() > 0.98


def test_what_cannot_be_placed_fails_and_is_not_written(cli, predict):
    prediction = predict(CROPPED)
    np.save("predicted/a_1.npy", prediction.data[1:])
    ni.write(prediction, "predicted/a_2.nii")
    ni.write(ni.Volume(prediction.data / 5, prediction.affine), "predicted/a_1_liver.nii")
    assert cli.status(RESTORE) == 1 and "3 failed" in cli.out and not list(Path("back").glob("a_*"))
    for cause in ("does not place it", "No scan has its name", "fractions"):
        assert cause in cli.err


def test_a_warp_by_a_bare_grid_is_refused(cli, predict):
    np.save("grid.npy", np.random.default_rng(0).uniform(-1, 1, (4, 5, 6, 3)))
    ni.write(predict([{"operation": "warp", "settings": {"grid": "grid.npy"}}]), "predicted/a_1.nii")
    assert cli.status(RESTORE) == 1 and "cannot be undone" in cli.err


def test_the_prepared_scans_are_not_taken_for_the_originals(cli, predict):
    ni.write(predict([{"operation": "resample", "settings": {"spacing": 1}}]), "predicted/a_1.nii.gz")
    cli("run recipe.json data --out prepared")
    assert cli.status("restore recipe.json predicted prepared --out back") == 1
    assert "give the folder of the original scans" in cli.err and not Path("back/a_1.nii.gz").exists()
