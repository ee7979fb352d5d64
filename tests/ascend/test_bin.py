import struct

import numpy as np
import pytest
from ml_dtypes import bfloat16

from napari_interp import ascend
from napari_interp.ascend._bin import DTYPES, LAYOUTS, parse_shape

STORE = {
    "NDHWC": lambda array: array.transpose(0, 2, 3, 4, 1),
    "NDC1HWC0": ascend.to_ndc1hwc0,
    "FRACTAL_Z_3D": ascend.to_fractal_z_3d,
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_dtype_comes_back_as_ncdhw(tmp_path, layout, dtype):
    values = np.random.default_rng(0).normal(size=(2, 19, 3, 4, 5)).astype(dtype)
    (tmp_path / "a.bin").write_bytes(STORE.get(layout, np.asarray)(values).tobytes())
    read = ascend.read_bin(tmp_path / "a.bin", values.shape, dtype, layout)
    assert (read.dtype, read.shape, read.tobytes()) == (values.dtype, values.shape, values.tobytes())


def test_bytes_are_little_endian_and_three_numbers_are_one_volume(tmp_path):
    (tmp_path / "a.bin").write_bytes(struct.pack("<2H", 0x3F80, 0xC000))
    assert ascend.read_bin(tmp_path / "a.bin", (1, 1, 2), bfloat16).tolist() == [[[[[1, -2]]]]]
    assert ascend.read_bin(tmp_path / "a.bin", (1, 2, 1), "float16").tolist() == [[[[[1.875], [-2]]]]]


@pytest.mark.parametrize(
    ("size", "shape", "message"),
    [
        (48, (2, 3, 4), r"has 48 bytes.*take 96 bytes \(the size would fit float16 or bfloat16\)"),
        (1536, (2, 3, 4), "would fit NDC1HWC0"),
        (0, (2, 3, 4), "has 0 bytes.*take 96 bytes; check"),
        (97, (10**5,) * 3, "has 97 bytes.*take 4000000000000000 bytes"),
        (96, (24,), r"give \(N, C, D, H, W\)"),
        (96, (2, -3, -4), "at least 1"),
    ],
)
def test_a_size_that_does_not_fit(tmp_path, size, shape, message):
    (tmp_path / "a.bin").write_bytes(bytes(size))
    with pytest.raises(ValueError, match=message):
        ascend.read_bin(tmp_path / "a.bin", shape, "float32")


def test_bad_names(tmp_path):
    with pytest.raises(FileNotFoundError):
        ascend.read_bin(tmp_path / "a.bin", (1, 1, 1), "float32")
    for dtype, layout, message in (
        ("float32", "ND", "not a file"),
        ("half", "ND", "choose one of float16"),
        ("float32", "NZ", "choose one of NCDHW"),
    ):
        with pytest.raises(ValueError, match=message):
            ascend.read_bin(tmp_path, (1, 1, 1), dtype, layout)


def test_shapes_as_typed():
    for text in ("2 3 4", " (2, 3, 4)", "[2,3,4]", "2x3X4", "2 \N{MULTIPLICATION SIGN} 3 x 4"):
        assert parse_shape(text) == (2, 3, 4)
    for text in ("", "2 3.5 4", "2 -3 4"):
        with pytest.raises(ValueError, match="whole numbers"):
            parse_shape(text)
