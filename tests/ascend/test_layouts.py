import numpy as np
import pytest
from ml_dtypes import bfloat16

from napari_interp import ascend

MAP, WEIGHT = (2, 21, 3, 4, 5), (19, 21, 2, 3, 4)


def one_at(shape, at):
    array = np.zeros(shape, np.float32)
    array[at] = 1
    return array


# The strides of [2, 3, 2, 4, 5, 16] are 1920, 640, 320, 80, 16 and 1.
@pytest.mark.parametrize(
    ("at", "offset"),
    [((0, 15, 0, 0, 1), 31), ((0, 16, 0, 0, 0), 320), ((0, 0, 1, 1, 0), 720), ((1, 20, 2, 1, 3), 3652)],
)
def test_ndc1hwc0_positions_worked_by_hand(at, offset):
    assert np.flatnonzero(ascend.to_ndc1hwc0(one_at(MAP, at))).tolist() == [offset]
    stored = one_at(3840, offset).reshape(2, 3, 2, 4, 5, 16)
    np.testing.assert_array_equal(ascend.from_ndc1hwc0(stored, 21), one_at(MAP, at), strict=True)


# The strides of [kd 2, cin1 2, kh 3, kw 4, n1 2, 16, 16] are 12288, 6144, 2048, 512, 256, 16 and 1.
@pytest.mark.parametrize(
    ("at", "offset"),
    [
        ((1, 2, 0, 0, 0), 18),
        ((16, 0, 0, 0, 1), 768),
        ((0, 16, 0, 1, 0), 8192),
        ((0, 0, 1, 0, 0), 12288),
        ((18, 20, 1, 2, 3), 24356),
    ],
)
def test_fractal_positions_worked_by_hand(at, offset):
    packed = ascend.to_fractal_z_3d(one_at(WEIGHT, at))
    assert packed.shape == (48, 2, 16, 16)
    assert np.flatnonzero(packed).tolist() == [offset]
    stored = one_at(24576, offset).reshape(48, 2, 16, 16)
    np.testing.assert_array_equal(ascend.from_fractal_z_3d(stored, WEIGHT), one_at(WEIGHT, at), strict=True)


def test_padding_is_zero_and_the_dtype_stays():
    for packed, shape in (
        (ascend.to_ndc1hwc0(np.ones(MAP, bfloat16)), MAP),
        (ascend.to_fractal_z_3d(np.ones(WEIGHT, bfloat16)), WEIGHT),
    ):
        assert packed.dtype == bfloat16
        assert packed.flags.c_contiguous
        assert np.count_nonzero(packed) == np.prod(shape)
    assert ascend.from_ndc1hwc0(ascend.to_ndc1hwc0(np.ones((0, 21, 1, 2, 3)))).shape == (0, 32, 1, 2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ascend.to_ndc1hwc0(np.ones((2, 3, 4))), r"\(2, 3, 4\); give \(N, C, D, H, W\)"),
        (lambda: ascend.from_ndc1hwc0(np.ones((1, 1, 2, 1, 1, 8))), "16 channels"),
        (lambda: ascend.from_ndc1hwc0(np.ones((1, 1, 2, 1, 1, 16)), 16), "C1 = 1, but array has C1 = 2"),
        (lambda: ascend.from_fractal_z_3d(np.ones((24, 4, 16, 16)), WEIGHT), r"as \(48, 2, 16, 16\)"),
        (lambda: ascend.from_fractal_z_3d(np.ones((1, 1, 16, 16)), [1]), "Cout, Cin"),
    ],
)
def test_wrong_shapes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
