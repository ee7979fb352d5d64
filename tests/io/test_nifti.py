import gzip

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import read, write
from napari_interp._io.files import load
from tests.io.scans import assert_matches_itk, noise, tilted

DATA = noise().data


def saved(path, data=DATA, **fields):
    """With header fields that nibabel would mend or overwrite."""
    header = nib.Nifti1Image(data, tilted()).header
    header.set_qform(tilted(), 1)
    header["vox_offset"], header["scl_slope"], header["scl_inter"] = 352, 1, 0
    for name, value in fields.items():
        header[name] = value
    content = header.binaryblock + bytes(4) + data.tobytes("F")
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("name", ["a.nii", "A.NII.GZ"])
def test_what_nibabel_writes(tmp_path, kind, order, name):
    data = noise((4, 5, 6, 2)).data
    image = kind(data, tilted(), kind.header_class(endianness=order), dtype="i2")
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"moves the voxels along"))
    nib.save(image, tmp_path / name)
    volume = read(tmp_path / name)
    np.testing.assert_array_equal(volume.data, data.T, strict=True)
    np.testing.assert_allclose(volume.affine, tilted()[:, [2, 1, 0, 3]], atol=1e-5)


def test_others_read_ours(tmp_path):
    write(volume := noise(), tmp_path / "a.nii.gz")
    assert_matches_itk(volume, sitk.ReadImage(tmp_path / "a.nii.gz"))
    image = nib.load(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(image.get_fdata(), volume.data.T)
    for form in (image.get_sform(), image.get_qform()):
        np.testing.assert_allclose(form, volume.affine[:, [2, 1, 0, 3]], atol=1e-5)


def test_shear_goes_in_the_sform_only(tmp_path):
    with pytest.warns(UserWarning, match="sheared"):
        write(noise(affine=tilted(0.6)), tmp_path / "a.nii")
    image = nib.load(tmp_path / "a.nii")
    assert image.header["qform_code"] == 0
    np.testing.assert_allclose(image.affine, tilted(0.6)[:, [2, 1, 0, 3]], atol=1e-5)


def test_a_long_axis_needs_nifti2(tmp_path):
    write(noise((1, 2, 40000)), tmp_path / "a.nii")
    assert isinstance(image := nib.load(tmp_path / "a.nii"), nib.Nifti2Image) and image.shape == (40000, 2, 1)


@pytest.mark.parametrize(
    ("slope", "intercept", "dtype"),
    [(1, -1024, "i2"), (1000, 0, "i4"), (0.25, 3, "f4"), (0, 5, "i2"), (np.nan, 0, "i2")],
)
def test_scaling(tmp_path, slope, intercept, dtype):
    path = saved(tmp_path / "a.nii", scl_slope=slope, scl_inter=intercept)
    np.testing.assert_array_equal(read(path).data, nib.load(path).get_fdata().T.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("fields", "note"),
    [({"sform_code": 0}, ""), ({"qoffset_x": 90}, "differ"), ({"sform_code": 0, "qform_code": 0}, "assumed")],
)
def test_the_form_that_nibabel_picks(tmp_path, fields, note):
    scan = load(path := saved(tmp_path / "a.nii", **fields))
    np.testing.assert_allclose(scan.volume.affine, nib.load(path).affine[:, [2, 1, 0, 3]], atol=1e-5)
    assert [note in one for one in scan.notes] == [True] * bool(note)


@pytest.mark.parametrize(("code", "mm"), [(0, 1), (1, 1000), (2 + 8, 1), (3 + 16, 0.001)])
def test_units(tmp_path, code, mm):
    affine = read(saved(tmp_path / "a.nii", xyzt_units=code)).affine
    np.testing.assert_allclose(affine[:3], mm * tilted()[:3, [2, 1, 0, 3]], rtol=1e-6)


def test_padding_axes_are_dropped(tmp_path):
    assert read(saved(tmp_path / "a.nii", DATA[..., None])).shape == (7, 6, 5)
    assert read(saved(tmp_path / "b.nii", DATA[..., 0])).shape == (1, 6, 5)


@pytest.mark.parametrize("name", ["bad.nii", "bad.nii.gz"])
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dim": [3, 30000, 30000, 30000, 1, 1, 1, 1]}, "54 TB"),
        ({"dim": [3, 5, -6, 7, 1, 1, 1, 1]}, "sizes"),
        ({"srow_x": 0}, "singular"),
        ({"srow_y": np.nan}, "not finite"),
        ({"sform_code": 0, "pixdim": [1, 1, 0, 1, 1, 1, 1, 1]}, "spacing"),
        ({"sform_code": 0, "pixdim": [1, 1e20, 1, np.nan, 1, 1, 1, 1]}, "spacing"),
        ({"datatype": 128}, "RGB"),
        ({"datatype": 999}, "damaged"),
    ],
)
def test_bad_headers(tmp_path, name, fields, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read(saved(tmp_path / name, **fields))


def test_a_given_spacing_rescues_a_zero_one(tmp_path):
    path = saved(tmp_path / "a.nii", sform_code=0, pixdim=[1, 0, 0, 0, 0, 0, 0, 0])
    assert read(path, spacing=2).spacing == pytest.approx((2, 2, 2))


def test_a_wrong_checksum(tmp_path):
    content = bytearray(saved(path := tmp_path / "a.nii.gz").read_bytes())
    content[-6] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="CRC"):
        read(path)


@pytest.mark.parametrize("fields", [{"sform_code": 99, "srow_x": 9}, {"sform_code": 0, "qform_code": 99}])
def test_a_form_with_an_unknown_code_is_not_set(tmp_path, fields):
    path = saved(tmp_path / "a.nii", **fields)
    np.testing.assert_allclose(load(path).volume.affine, nib.load(path).affine[:, [2, 1, 0, 3]], atol=1e-5)
