"""The formats that are only read, through nibabel: .hdr with .img, and MGH."""

import gzip
import os
import struct

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import Volume, read
from napari_interp._io.files import load
from napari_interp._io.recognition import one_per_volume
from napari_interp._samples.synthetic_dicom import write_series
from napari_interp._spatial.description import Axis
from tests.io.scans import assert_matches_itk, assert_same, itk_image, noise, position, spacing_assumed

XYZ = [2, 1, 0, 3]


def saved(image_type, volume, path):
    image_type(volume.data.T, volume.affine[:, XYZ]).to_filename(path)
    return path


def analyze(path, data, **fields):
    """A big-endian pair with no .mat file."""
    header = nib.Spm2AnalyzeHeader(endianness=">")
    header.set_data_dtype(data.dtype)
    header.set_data_shape(data.shape[::-1])
    header["pixdim"][1:4] = (0.5, 2, 3)
    for name, value in fields.items():
        header[name] = value
    path.write_bytes(header.binaryblock)
    path.with_suffix(".img").write_bytes(data.astype(data.dtype.newbyteorder(">")).tobytes())
    return path


@pytest.mark.parametrize("image_type", [nib.Nifti1Pair, nib.Nifti2Pair])
@pytest.mark.parametrize(
    "names", [("a.b.hdr", "a.b.img"), ("a.b.hdr.gz", "a.b.img.gz"), ("a.b.HDR", "a.b.IMG")]
)
def test_either_file_of_a_nifti_pair(tmp_path, image_type, names):
    paths = [tmp_path / name for name in names]
    saved(image_type, noise(), paths[0])
    for path in paths:
        assert_same(read(path), noise())
        assert load(path).name == "a.b"
    assert one_per_volume(paths) == paths[:1]


def test_a_pair_from_itk_with_only_its_voxels_gzipped(tmp_path):
    sitk.WriteImage(image := itk_image(noise().data), tmp_path / "a.hdr")
    (tmp_path / "a.img.gz").write_bytes(gzip.compress((tmp_path / "a.img").read_bytes()))
    (tmp_path / "a.img").unlink()
    assert_matches_itk(read(tmp_path / "a.hdr"), image)


def test_voxels_that_start_like_gzip(tmp_path):
    volume = noise(dtype="uint8")
    volume.data[0, 0, :2] = (0x1F, 0x8B)
    assert_same(read(saved(nib.Nifti1Pair, volume, tmp_path / "a.img")), volume)


def test_analyze_is_las_about_its_origin_and_says_so(tmp_path, capfd):
    data = noise((1, 5, 6, 7)).data
    pixdim = [1, -0.5, 2, 3, 0, 0, 0, 0]
    scan = load(analyze(tmp_path / "a.hdr", data, origin=[2, 3, 4, 0, 0], scl_slope=2, pixdim=pixdim))
    np.testing.assert_array_equal(scan.volume.data, 2 * data[0])
    # The origin counts from 1, and x grows to the left.
    assert position(scan.volume, (4, 4, 4)).tolist() == [-1.5, 4, 3]
    assert ["left may be right" in note for note in scan.notes] == [True]
    assert capfd.readouterr().err == ""


def test_what_analyze_leaves_open_is_named(tmp_path):
    fields = {"orient": b"\x01", "vox_units": b"um", "pixdim": [1, 1, 1, 0, 2.5, 0, 0, 0]}
    scan = load(analyze(tmp_path / "a.hdr", noise((2, 5, 6, 7)).data, **fields))
    assert scan.volume.shape == (2, 5, 6, 7) and spacing_assumed(scan)
    assert all(said in " ".join(scan.notes) for said in ("orient field is 1", "'um'", "step of 2.5"))


def test_the_matrix_of_spm_places_analyze(tmp_path):
    with pytest.warns(UserWarning, match=r"SPM's a\.mat"):
        assert_same(read(saved(nib.Spm2AnalyzeImage, noise(), tmp_path / "a.img")), noise())
    (tmp_path / "a.mat").write_text("1 0 0 0")
    with pytest.raises(ValueError, match=r"a\.mat beside it"):
        read(tmp_path / "a.img")


def test_a_broken_pair(tmp_path):
    header = saved(nib.Nifti1Pair, noise(), tmp_path / "a.hdr")
    os.truncate(tmp_path / "a.img", 100)
    with pytest.raises(ValueError, match="cut short"):
        read(header)
    header.write_text("ENVI\nsamples = 7\n" * 40)
    with pytest.raises(ValueError, match="neither Analyze nor NIfTI"):
        read(header)
    header.unlink()
    with pytest.raises(ValueError, match=r"\.hdr file is missing"):
        read(tmp_path / "a.img")


def test_dicom_files_named_img(tmp_path):
    paths = [path.rename(path.with_suffix(".img")) for path in write_series(noise(), tmp_path)]
    assert_same(read(paths[0]), noise())


@pytest.mark.parametrize(("name", "dtype"), [("a.mgz", "int16"), ("a.mgh", "float32"), ("a.mgh", "uint8")])
def test_mgh(tmp_path, name, dtype):
    volume = read(saved(nib.MGHImage, noise(dtype=dtype), tmp_path / name))
    assert_same(volume, noise(dtype=dtype))
    assert volume.data.dtype == dtype


def test_mgh_frames_with_a_repetition_time(tmp_path):
    volume = noise((3, 5, 6, 7))
    image = nib.MGHImage(volume.data.T, volume.affine[:, XYZ])
    image.header["tr"] = 2500
    image.to_filename(tmp_path / "a.mgz")
    assert_same(found := read(tmp_path / "a.mgz"), volume)
    assert found.description.axes == (Axis("time", 2.5),)


@pytest.mark.parametrize(
    ("at", "number", "said"),
    [
        (0, 2, "no MGH header"),
        (4, 0, "sizes"),
        (4, 2**30, "more than"),
        (20, 6, "type 6"),
        (28, 0, "geometry"),
    ],
)
def test_a_doubtful_mgh_header(tmp_path, at, number, said):
    path = saved(nib.MGHImage, Volume(noise().data, np.eye(4)), tmp_path / "a.mgh")
    block = bytearray(path.read_bytes())
    struct.pack_into(">i", block, at, number)
    path.write_bytes(block)
    # Under pytest, a warning is raised too.
    with pytest.raises((ValueError, UserWarning), match=said):
        read(path)
