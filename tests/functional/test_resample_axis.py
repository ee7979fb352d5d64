import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage

from napari_interp.functional import interpolate, resample_axis
from tests.diagnose.peers import itk_resample, onnx_resize
from tests.kernels.inputs import close, noise, same

X = noise(2, 1, 5, 9, 14)


@pytest.mark.parametrize(("mode", "order"), [("nearest", 0), ("linear", 1), ("spline", 3)])
@pytest.mark.parametrize("axis", [2, 3, -1])
def test_it_reads_where_scipy_does(mode, order, axis):
    steps, starts, shape = np.ones(3), np.zeros(3), list(X.shape)
    steps[axis % 5 - 2], starts[axis % 5 - 2], shape[axis] = 0.83, -1.3, 19
    options = {"order": order, "mode": "grid-constant", "cval": 2}
    expected = [[ndimage.affine_transform(item[0], steps, starts, shape[2:], **options)] for item in X]
    ours = resample_axis(X, axis, 19, start=-1.3, step=0.83, mode=mode, padding_mode="zeros", fill=2)
    close(ours, expected, 1e-5)


@pytest.mark.parametrize("size", [5, 23])
def test_lanczos_is_pillows(size):
    image, step = X[0, 0, 0].astype(np.float32), 14 / size
    expected = Image.fromarray(image).resize((size, 9), Image.Resampling.LANCZOS)
    options = {"mode": "lanczos", "antialias": True, "padding_mode": "exclude"}
    ours = resample_axis(image[None, None], 3, size, start=(step - 1) / 2, step=step, **options)
    close(ours[0, 0], np.asarray(expected), 1e-5)


def test_sinc_is_itks_and_the_cubic_constant_is_onnxs():
    expected = itk_resample((5, 9, 19), (1, 1, 0.7), sitk.sitkLanczosWindowedSinc)(X)
    close(resample_axis(X, 4, 19, step=0.7, mode="sinc", lobes=5), expected, 1e-5)
    image = X[:, :, 0].astype(np.float32)
    expected = onnx_resize((9, 28), mode="cubic", cubic_coeff_a=-0.6)(image)
    close(resample_axis(image, 3, 28, start=-0.25, step=0.5, mode="cubic", cubic_a=-0.6), expected, 1e-5)


def test_area_weighs_by_overlap():
    close(resample_axis([[[3.0, 6, 12]]], 2, 2, start=0.25, step=1.5, mode="area").ravel(), [4, 10], 1e-12)


@pytest.mark.parametrize("wrong", [{"axis": 1}, {"axis": 5}, {"step": 0}, {"mode": "x"}, {"lobes": 99}])
def test_refusals(wrong):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} is"):
        resample_axis(X, **{"axis": 2, "size": 3} | wrong)


@pytest.mark.parametrize(("part", "mode"), [(np.s_[:, :, 0, 0], "linear"), (np.s_[:, :, 0], "bilinear")])
def test_interpolate_needs_no_mode_for_a_line_or_an_image(part, mode):
    same(interpolate(X[part], 11), interpolate(X[part], 11, mode=mode))
    with pytest.raises(ValueError, match="does not fit"):
        interpolate(X[part], 11, mode="trilinear")


@pytest.mark.parametrize("mode", ["trilinear", "nearest", "nearest-exact"])
def test_a_recomputed_scale_factor_is_pytorchs(mode):
    torch = pytest.importorskip("torch")
    options = {"scale_factor": (1.7, 0.6, 1.33), "mode": mode, "recompute_scale_factor": True}
    close(interpolate(X, **options), torch.nn.functional.interpolate(torch.from_numpy(X), **options), 1e-5)
    with pytest.raises(ValueError, match="recompute_scale_factor has no meaning"):
        interpolate(X, 4, recompute_scale_factor=True)
