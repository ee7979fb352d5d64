import numpy as np
import pytest
from scipy import ndimage

from napari_interp import Volume, apply_filter, convolve, gaussian
from tests import references
from tests.kernels.inputs import BACKENDS, close, noise, tilted
from tests.references import world

backends = pytest.mark.parametrize("backend", BACKENDS)
shears = pytest.mark.parametrize("shear", [0, 0.4])
SCAN = Volume(noise(6, 9, 20), tilted(1))
SCIPY_MODES = {
    "symmetric": "reflect",
    "zeros": "constant",
    "reflect": "mirror",
    "replicate": "nearest",
    "circular": "wrap",
}


def of_position(function, shear, shape=(7, 8, 9)):
    grid = Volume(np.zeros(shape), tilted(3, shear))
    return Volume(function(world(grid) - world(grid).mean(axis=(0, 1, 2))), grid.affine)


@backends
@pytest.mark.parametrize("method", ["gather", "matrix"])
@pytest.mark.parametrize("padding_mode", SCIPY_MODES)
@pytest.mark.parametrize("sigma", [1.5, (4, 0, 0.8)])
def test_gaussian_against_scipy(sigma, padding_mode, method, backend):
    widths = np.divide(sigma, SCAN.spacing)
    expected = ndimage.gaussian_filter(
        SCAN.data, widths, mode=SCIPY_MODES[padding_mode], cval=SCAN.data.min()
    )
    found = gaussian(SCAN, sigma=sigma, padding_mode=padding_mode, method=method, backend=backend)
    close(found.data, expected)
    close(found.affine, SCAN.affine, 1e-12)


@shears
def test_a_gaussian_is_round_in_the_patient(shear):
    impulse = of_position(lambda mm: 1.0 * (np.abs(mm).max(axis=-1) < 1e-6), shear, (31, 31, 31))
    weights = gaussian(impulse, sigma=2).data.ravel()
    close(np.cov(world(impulse).reshape(-1, 3).T, aweights=weights.clip(min=0), ddof=0), 4 * np.eye(3), 0.01)


@backends
@pytest.mark.parametrize("method", ["direct", "matrix", "separable", "fft"])
@pytest.mark.parametrize("fill", [None, 5, np.nan, -np.inf])
@pytest.mark.parametrize("shape", [(3, 4, 5), (1, 4, 1)])
def test_the_fill_under_zeros(shape, fill, method, backend):
    volume, kernel = Volume(noise(*shape), tilted()), np.einsum("i,j,k->ijk", [-1, 0, 1], [0, 1, 2], [1, 3])
    found = convolve(volume, kernel, bias=2, padding_mode="zeros", fill=fill, method=method, backend=backend)
    fill = volume.data.min() if fill is None else fill
    close(
        found.data,
        references.conv3d(volume.data[None, None], kernel[None, None], 2, padding="same", fill=fill)[0, 0],
    )


@pytest.mark.parametrize(
    "options", [{"padding": "valid"}, {"padding": 0, "stride": (2, 1, 3), "dilation": (1, 2, 2)}]
)
def test_each_output_lies_at_the_centre_of_its_kernel(options):
    volume = Volume(np.moveaxis(world(SCAN), -1, 0), SCAN.affine)
    for found in (
        convolve(volume, np.full((2, 3, 4), 1 / 24), **options),
        apply_filter(volume, "mean", size=2, **options),
    ):
        close(np.moveaxis(found.data, 0, -1), world(found), 1e-10)


@pytest.mark.parametrize(
    ("kernel", "channels"), [((3, 2, 2, 2), (4, 2, 3)), ((3, 2, 2, 2, 2), (4, 3)), ((1, 2, 2, 2, 2), (4, 1))]
)
def test_channels(kernel, channels):
    data, weight = noise(4, 2, 3, 4, 5), noise(*kernel)
    found = convolve(Volume(data, tilted()), weight, bias=range(len(weight)))
    if len(kernel) == 4:
        data, weight = data.reshape(8, 1, 3, 4, 5), weight[:, None]
    expected = references.conv3d(data, weight, range(len(weight)), padding="same", padding_mode="replicate")
    close(found.data, expected.reshape(*channels, 3, 4, 5))


@shears
@pytest.mark.parametrize("dilation", [1, 2])
def test_derivatives_are_per_millimetre(dilation, shear):
    slope, options = np.array([2.0, -3, 6]), {"dilation": dilation, "padding": "valid"}
    ramp = of_position(lambda mm: mm @ slope, shear)
    for axis, direction in enumerate((ramp.affine[:3, :3] / ramp.spacing).T):
        assert apply_filter(ramp, "sobel", axis=axis, **options).data == pytest.approx(slope @ direction)
    assert apply_filter(ramp, "sobel_magnitude", bias=1, **options).data == pytest.approx(8)
    form = np.array([[1, 4, 0], [0, 2, -3], [5, 0, 3]])
    bowl = of_position(lambda mm: (mm @ form * mm).sum(axis=-1), shear, (27, 28, 29))
    assert apply_filter(bowl, "laplacian", **options).data == pytest.approx(12)
    assert apply_filter(bowl, "laplacian_of_gaussian", sigma=1, **options).data == pytest.approx(12)


@shears
def test_sharpen_adds_the_difference_from_a_gaussian(shear):
    volume = Volume(SCAN.data, tilted(1, shear))
    expected = volume.data + 0.7 * (volume.data - gaussian(volume, sigma=1.2).data)
    close(apply_filter(volume, "sharpen", sigma=1.2, amount=0.7).data, expected)


def test_mean_and_laplacian_of_gaussian_against_scipy():
    volume = Volume(SCAN.data, np.diag([2, 2, -2, 1]))
    close(
        apply_filter(volume, "mean", size=(3, 1, 5)).data,
        ndimage.uniform_filter(SCAN.data, (3, 1, 5), mode="nearest"),
    )
    expected = ndimage.laplace(ndimage.gaussian_filter(SCAN.data, 1, mode="wrap"), mode="wrap") / 4
    close(apply_filter(volume, "laplacian_of_gaussian", sigma=2, padding_mode="circular").data, expected)


def test_an_int16_step_does_not_wrap():
    step = Volume(np.broadcast_to(np.array([-1024, -1024, 3071], np.int16), (3, 3, 3)), np.eye(4))
    sobel = np.einsum("i,j,k->ijk", [1, 2, 1], [1, 2, 1], [-1, 0, 1])
    assert convolve(step, sobel).data[1, 1, 1] == 65520
    with pytest.warns(UserWarning, match="clipped"):
        assert convolve(step, sobel, dtype="int16").data[1, 1, 1] == 32767
