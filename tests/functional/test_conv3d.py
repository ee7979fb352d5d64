import numpy as np
import pytest

from napari_interp.functional import conv3d
from tests import references
from tests.kernels.inputs import BACKENDS, CONV_PADDINGS, close, noise, row, same, spoilt

paddings = pytest.mark.parametrize("padding_mode", CONV_PADDINGS)
METHODS = ["auto", "direct", "matrix", "separable", "fft"]


@pytest.fixture(params=[(b, m) for b in BACKENDS for m in METHODS], ids="-".join)
def form(request):
    return dict(zip(("backend", "method"), request.param))


def outer_products(count, kernel):
    lines = [noise(count, n, dtype=float, seed=axis) for axis, n in enumerate(kernel)]
    return np.einsum("ci,cj,ck->cijk", *lines)[:, None]


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [([1, 10], [0, 10, 1, 0, 0]), ([1, 2, 3], [0, 3, 2, 1, 0]), ([0, 0, 0], [0] * 5)],
)
def test_the_kernel_is_not_flipped_or_shifted(kernel, expected, form):
    close(conv3d(row([0, 0, 1, 0, 0]), row(kernel), padding="same", **form).ravel(), expected, 1e-12)


def test_integers_do_not_wrap(form):
    step = np.broadcast_to(np.array([-1024, -1024, 3071], np.int16), (1, 1, 3, 3, 3))
    sobel = np.einsum("i,j,k->ijk", [1, 2, 1], [1, 2, 1], [-1, 0, 1]).astype(np.int16)
    assert conv3d(step, sobel[None, None], **form).item() == pytest.approx(65520, rel=1e-6)


@paddings
@pytest.mark.parametrize(
    ("shape", "kernel", "options"),
    [
        ((4, 5, 21), (3, 2, 4), {"padding": "same"}),
        ((5, 6, 9), (2, 3, 3), {"padding": (1, 0, 3), "stride": (2, 1, 3), "dilation": (1, 2, 2)}),
        ((1, 2, 3), (3, 5, 3), {"padding": (2, 5, 4), "stride": (1, 2, 1)}),
        ((2, 2, 70), (1, 1, 1), {"padding": (0, 1, 2)}),
    ],
)
@pytest.mark.parametrize("prepare", [np.copy, spoilt])
def test_against_the_slow_loop(prepare, shape, kernel, options, padding_mode, form):
    source, weight = prepare(noise(1, 2, *shape, dtype=float)), outer_products(2, kernel)
    options = options | {"bias": noise(2), "groups": 2, "padding_mode": padding_mode}
    close(conv3d(source, weight, **options, **form), references.conv3d(source, weight, **options), 1e-11)


@paddings
@pytest.mark.parametrize(("cin", "cout", "groups"), [(1, 1, 1), (1, 3, 1), (2, 4, 2), (3, 9, 1), (4, 6, 2)])
def test_against_pytorch(cin, cout, groups, padding_mode, form):
    torch = pytest.importorskip("torch")
    source, kernel = noise(2, cin, 6, 7, 20), (3, 2, 3)
    weight = outer_products(cout, kernel) if cin == groups else noise(cout, cin // groups, *kernel)
    if form["method"] == "separable" and cin != groups:
        with pytest.raises(ValueError, match="one input channel per group"):
            conv3d(source, weight, groups=groups, **form)
        return
    options = {"stride": (1, 2, 1), "padding": (2, 1, 3), "dilation": (2, 1, 1), "groups": groups}
    layer = torch.nn.Conv3d(cin, cout, kernel, **options, padding_mode=padding_mode).requires_grad_(False)
    layer.weight[...], layer.bias[...] = torch.tensor(weight), torch.tensor(noise(cout))
    found = conv3d(source, weight, noise(cout), **options, padding_mode=padding_mode, **form)
    close(found, layer(torch.tensor(source)).numpy(), 2e-5)


def test_a_zero_in_the_kernel_is_a_tap(form):
    found = conv3d(row([1, 1, 1, np.nan, 1, 1, 1]), row([0, 1, 0]), **form)
    close(found.ravel(), [1, np.nan, np.nan, np.nan, 1])


def test_an_input_without_a_batch(form):
    source, weight = noise(1, 4, 5, 6), outer_products(2, (3, 3, 3))
    same(conv3d(source, weight, padding="valid", **form), conv3d(source[None], weight, **form)[0])


def test_a_long_stride_does_not_pad_the_space_between_outputs(form):
    expected = np.zeros((1, 1, 3, 3, 3))
    expected[..., 1, 1, 1] = 6
    close(conv3d(row([3]), row([2]), stride=10**5, padding=10**5, **form), expected)
