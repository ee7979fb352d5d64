from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

import napari_interp as ni
from napari_interp._io.files import load
from napari_interp._io.transforms.writing import write_field
from napari_interp._spatial.description import Axis, Label
from napari_interp._spatial.volume import geometry_of
from tests.io.scans import assert_matches_itk, itk_image, noise, tilted
from tests.io.test_nifti import saved

TABLE = (
    b'<?xml version="1.0" encoding="UTF-8"?> <CaretExtension><VolumeInformation Index="0"><LabelTable>'
    b'<Label Key="0" Red="0" Green="0" Blue="0" Alpha="0">???</Label>'
    b'<Label Key="5" Red="0.0" Green="1.0" Blue="0.5019607843137255" Alpha="1"><![CDATA[liver & co]]></Label>'
    b"</LabelTable></VolumeInformation></CaretExtension>"
)


def by_nibabel(path, shape, *extensions, **fields):
    image = nib.Nifti1Image(noise(shape).data, tilted())
    for name, value in fields.items():
        image.header[name] = value
    image.header.extensions += [nib.nifti1.Nifti1Extension(0, content) for content in extensions]
    nib.save(image, path)
    return path


def resampled(path):
    finer = ni.resample(ni.read(path), spacing=0.4, interpolation="nearest")
    ni.write(finer, out := path.with_name("out.nii.gz"))
    return out


@pytest.mark.parametrize(("units", "step"), [(2 | 8, 2.5), (2 | 16, 2500), (2 | 24, 2.5e6)])
def test_the_time_step_and_the_space_are_kept(tmp_path, units, step):
    fields = {"xyzt_units": units, "pixdim": [1, 2.5, 0.8, 1.25, step, 1, 1, 1], "sform_code": 4}
    header = nib.load(resampled(by_nibabel(tmp_path / "a.nii", (4, 5, 6, 3), **fields))).header
    assert (header.get_zooms()[3], header.get_xyzt_units()) == (2.5, ("mm", "sec"))
    assert header["sform_code"] == header["qform_code"] == 4
    assert not header.extensions


@pytest.mark.parametrize(
    ("fields", "axis", "note"),
    [
        ({"pixdim": [1, 1, 1, 1, 2.5, 1, 1, 1]}, Axis("time", 2.5), "seconds are assumed"),
        ({"xyzt_units": 10, "toffset": 30}, Axis("time", 1), "starts at 30"),
        ({"xyzt_units": 2 | 40}, Axis("channel"), "ppm"),
        ({"intent_code": 3}, Axis(), "t test"),
        ({"intent_code": 2006}, Axis(), "2006"),
        ({"intent_code": 1007, "xyzt_units": 3}, Axis("channel"), "1007"),
        ({"xyzt_units": 5}, Axis(), "unknown code 5"),
    ],
)
def test_what_is_assumed_or_not_kept_is_named(tmp_path, fields, axis, note):
    with pytest.warns(UserWarning, match=note):
        volume = ni.read(by_nibabel(tmp_path / "a.nii", (4, 5, 6, 3), **fields))
    assert volume.description.axes == (axis,)


def test_diffusion_gradients_are_named(tmp_path):
    (tmp_path / "dwi.bvec").write_text("1 0\n0 1\n0 0\n")
    with pytest.warns(UserWarning, match=r"diffusion gradients \(dwi.bvec\)"):
        volume = ni.read(by_nibabel(tmp_path / "dwi.nii.gz", (4, 5, 6, 2), xyzt_units=10))
    assert volume.description.axes == (Axis("channel"),)


def test_a_resampled_itk_field_is_still_a_field(tmp_path):
    vectors = np.broadcast_to(np.float32([1, -2, 3]), (4, 5, 6, 3)).copy()
    sitk.WriteImage(itk_image(vectors, vector=True), tmp_path / "a.nii.gz")
    out = resampled(tmp_path / "a.nii.gz")
    assert nib.load(out).shape[3:] == (1, 3) and ni.read(out).shape[:-3] == (3,)
    field = sitk.ReadImage(out)
    assert field.GetDimension() == 3 and field.GetPixel(1, 2, 3) == (1, -2, 3)
    centre = (ni.read(out).affine @ (2, 2, 2, 1))[None, :3]
    np.testing.assert_allclose(ni.read_transform(out)(centre) - centre, [[-1, 2, 3]], atol=1e-6)


@pytest.mark.parametrize(("code", "name"), [(1006, b""), (1007, b"Mapping")])
def test_other_fields_keep_their_convention(tmp_path, code, name):
    path = by_nibabel(tmp_path / "a.nii", (4, 5, 6, 1, 3), intent_code=code, intent_name=name)
    header = nib.load(resampled(path)).header
    assert (header["intent_code"], header["intent_name"]) == (code, name)


def test_time_goes_on_the_fourth_axis_whatever_its_place(tmp_path):
    axes = [{"kind": "time", "step": 3}, {"kind": "channel"}]
    volume = ni.Volume(noise((2, 3, 4, 5, 6)).data, tilted(), description={"axes": axes})
    ni.write(volume, tmp_path / "a.nii")
    image = nib.load(tmp_path / "a.nii")
    np.testing.assert_array_equal(image.dataobj, volume.data.transpose(4, 3, 2, 0, 1))
    assert image.header.get_zooms()[3] == 3
    image.header["pixdim"][4] = 7
    nib.save(image, tmp_path / "b.nii")
    assert ni.read(tmp_path / "b.nii").description.axes == (Axis("time", 7), Axis("channel"))


def test_label_names_are_kept_and_other_extensions_are_not(tmp_path):
    path = by_nibabel(tmp_path / "a.nii.gz", (4, 5, 6), b"PatientName=Somebody", TABLE, descrip=b"Somebody")
    assert load(path).volume.kind == "labels"
    assert ni.read(path).description.labels == (Label(5, "liver & co", "#00ff80"),)
    header = nib.load(resampled(path)).header
    (extension,) = header.extensions
    (entry,) = ElementTree.fromstring(extension.get_content()).iter("Label")
    assert (entry.text, entry.get("Key"), entry.get("Green")) == ("liver & co", "5", "1.0")
    assert b"Somebody" not in header.binaryblock


@pytest.mark.parametrize(
    "table", [TABLE[:-9], TABLE.replace(b'"5"', b'"x"'), TABLE.replace(b'"1.0"', b'"nan"')]
)
def test_a_damaged_label_table_is_named(tmp_path, table):
    with pytest.warns(UserWarning, match="label names is damaged"):
        assert not ni.read(by_nibabel(tmp_path / "a.nii", (4, 5, 6), table)).description.labels


def test_itk_reads_a_file_with_our_record(tmp_path):
    volume = ni.Volume(noise().data, tilted(), description={"unit": "HU", "padding": -3024})
    ni.write(volume, tmp_path / "a.nii.gz")
    assert_matches_itk(volume, sitk.ReadImage(tmp_path / "a.nii.gz"))


def test_a_rounded_half_turn_is_read_as_itk_reads_it(tmp_path):
    path = saved(tmp_path / "a.nii", sform_code=0, quatern_b=0, quatern_c=0.707107, quatern_d=0.707107)
    assert_matches_itk(ni.read(path), sitk.ReadImage(path))
    with pytest.raises(ValueError, match="no rotation"):
        ni.read(saved(path, sform_code=0, quatern_b=1, quatern_c=1))


def test_cifti_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="CIFTI"):
        ni.read(by_nibabel(tmp_path / "a.nii", (1, 1, 1, 1, 5, 6), intent_code=3006))


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii"])
def test_a_field_that_we_saved_is_still_one_after_conversion(tmp_path, suffix):
    volume = noise()
    write_field(transform := ni.make_transform(volume, twist=20), geometry_of(volume), tmp_path / "a.nii.gz")
    ni.write(field := ni.read(tmp_path / "a.nii.gz"), out := tmp_path / f"b{suffix}")
    assert field.shape == (3, *volume.shape) and sitk.ReadImage(out).GetDimension() == 3
    point = (volume.affine @ (1, 2, 3, 1))[None, :3]
    np.testing.assert_allclose(ni.read_transform(out)(point), transform(point), atol=1e-4)


def test_a_colour_image_from_itk_is_no_field(tmp_path):
    sitk.WriteImage(itk_image(np.ones((4, 5, 6, 3), np.uint8), vector=True), tmp_path / "a.nii")
    assert ni.read(tmp_path / "a.nii").description.axes == (Axis("channel"),)


def test_a_field_in_microns_is_refused_for_its_unit(tmp_path):
    with pytest.raises(ValueError, match="not in mm"):
        ni.read_transform(by_nibabel(tmp_path / "a.nii", (4, 5, 6, 1, 3), intent_code=1006, xyzt_units=3))


def test_a_mask_keeps_its_intent(tmp_path):
    path = by_nibabel(tmp_path / "a.nii", (4, 5, 6), intent_code=1002)
    assert nib.load(resampled(path)).header.get_intent()[0] == "label"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_itk_does_not_take_an_undefined_vector_for_no_shift(tmp_path, dtype):
    vectors = np.ones((3, 4, 5, 6), dtype)
    vectors[:, 1, 2, 3] = np.nan
    field = ni.Volume(vectors, tilted(), description={"axes": [{"kind": "vector", "vectors": "itk"}]})
    ni.write(field, tmp_path / "a.nii")
    image = sitk.ReadImage(tmp_path / "a.nii")
    assert image.GetPixel(3, 2, 1) == (np.finfo("float32").max,) * 3 and image.GetPixel(2, 2, 1) == (1, 1, 1)
    assert np.isnan(field.data[:, 1, 2, 3]).all()


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii"])
def test_a_field_that_the_first_release_saved_keeps_its_shape_and_is_still_a_field(tmp_path, suffix):
    path = by_nibabel(tmp_path / "a.nii", (4, 5, 6, 1, 3), intent_code=1007, descrip=b"napari-interp")
    ni.write(field := ni.read(path), out := tmp_path / f"b{suffix}")
    assert field.shape == ni.read(out).shape == (3, 1, 6, 5, 4)
    point = (field.affine @ (1, 2, 3, 1))[None, :3]
    np.testing.assert_allclose(ni.read_transform(out)(point), ni.read_transform(path)(point), atol=1e-4)
