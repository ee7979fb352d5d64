import nibabel
import numpy as np
import pytest

from napari_interp._cli.main import main
from napari_interp._recipes.tensors import read_tensor
from tests.diagnose.peers import onnx_grid, onnx_resize, scipy_map

X = np.random.default_rng(0).standard_normal((1, 2, 6, 7, 8), np.float32)
Y = onnx_resize((9, 11, 5), mode="linear", coordinate_transformation_mode="asymmetric")(X)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, **arrays):
        for name, array in arrays.items():
            np.save(name, array)
        code = main(["diagnose", *line.split()])
        return code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("part", [np.s_[:], np.s_[0, 0]])
def test_tensors_and_lone_volumes(run, part):
    code, text = run("x.npy y.npy", x=X[part], y=Y[part])
    assert code == 0 and "linear, asymmetric coordinates" in text


def test_four_axes_are_images_in_npy_and_volumes_elsewhere(tmp_path):
    np.save(tmp_path / "a.npy", X[0])
    nibabel.save(nibabel.Nifti1Image(X[0].T, np.eye(4)), tmp_path / "a.nii")
    np.testing.assert_array_equal(read_tensor(tmp_path / "a.npy"), X[0], strict=True)
    np.testing.assert_array_equal(read_tensor(tmp_path / "a.nii"), X, strict=True)


def test_no_match_writes_the_residual_and_keeps_an_existing_file(run):
    faulty = Y.copy()
    faulty[0, 1, 2, 3, 4] += 1
    code, text = run("x.npy y.npy --residual r.npy", x=X, y=faulty)
    assert code == 1 and "No match" in text and "(0, 1, 2, 3, 4)" in text
    np.testing.assert_allclose(np.load("r.npy"), faulty - Y, atol=1e-5)
    assert "--force" in run("x.npy y.npy --residual r.npy", y=Y)[1]
    assert np.load("r.npy").max() > 0.9
    assert run("x.npy y.npy --residual r.npy --force")[0] == 0
    assert np.load("r.npy").max() < 1e-5


def test_scipy_coordinates_as_they_are_saved(run):
    at = np.random.default_rng(1).uniform(-1, 8, (3, 4, 5, 6))
    output = scipy_map(order=1)(X, np.moveaxis(at, 0, -1)[None])
    code, text = run("x.npy y.npy --grid g.npy", x=X[0, 0], y=output[0, 0], g=at)
    assert code == 0 and "map_coordinates(v, np.moveaxis(g, -1, 0), order=1, mode='constant')" in text


def test_raw_dumps_with_channels_last(run):
    grid = np.random.default_rng(1).uniform(-1.2, 1.2, (1, 4, 5, 6, 3)).astype("<f4")
    x = X.astype("<f2")
    np.moveaxis(x, 1, -1).tofile("x.bin")
    np.moveaxis(onnx_grid(align_corners=1)(x.astype("f4"), grid), 1, -1).astype("<f2").tofile("y.bin")
    grid.tofile("g.bin")
    shapes = "--input-shape 1 2 6 7 8 --output-shape 1 2 4 5 6"
    code, text = run(f"x.bin y.bin --grid g.bin {shapes} --dtype float16 --grid-dtype float32 --layout NDHWC")
    assert code == 0 and "align_corners=True, zeros padding" in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x.bin y.npy --dtype float32", "give the shape"),
        ("x.bin y.npy --input-shape 6 7 8", "give the dtype"),
        ("x.npy y.npy --dtype float16", "--dtype is only for a raw"),
        ("x.npy y.npy --residual r.nii", "end its name in .npy"),
        ("x.npy y.npy --residual y.npy --force", "one of the files to compare"),
        ("x.npy missing.npy", "missing.npy"),
        ("x.npy one.npy", "channels"),
    ],
)
def test_refusals(run, line, message):
    X.tofile("x.bin")
    code, text = run(line, x=X, y=Y, one=Y[:, :1])
    assert code != 0 and "error" in text and message in text
