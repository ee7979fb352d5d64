"""Transforms that other programs save in their own ways."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.io import savemat

from napari_interp import read_transform
from napari_interp._spatial.geometry import map_points
from tests.io.scans import FLIP, tilted
from tests.io.test_transform_files import LPS, assert_maps_like, bspline, euler, nifti

MATRIX = [0, -1, 0, 1, 0, 0, 0, 0, 2]


def listed(kind, transform):
    return kind, transform.GetParameters(), transform.GetFixedParameters()


def saved(path, *entries):
    """Write (kind, parameters, fixed parameters) as ITK does, as text or in MATLAB's version 4."""
    with path.open("wb") as file:
        if path.suffix != ".mat":
            file.write(b"#Insight Transform File V1.0\n")
        for kind, *numbers in entries:
            if path.suffix == ".mat":
                parameters, fixed = (np.array(one, float)[:, None] for one in numbers)
                savemat(file, {f"{kind}_double_3_3": parameters, "fixed": fixed}, format="4")
                continue
            parameters, fixed = (" ".join(map(str, one)) for one in numbers)
            text = f"Transform: {kind}_double_3_3\nParameters: {parameters}\nFixedParameters: {fixed}\n"
            file.write(text.encode())
    return path


@pytest.mark.parametrize(
    "header", [{"intent": 1007, "intent_name": "Mapping"}, {"descrip": "Inverse Deformation"}]
)
def test_spm_deformations_hold_positions(tmp_path, header):
    own = map_points(tilted(), np.moveaxis(np.indices((5, 6, 7)), 0, -1))[:, :, :, None]
    anywhere = map_points(tilted(), np.random.default_rng(0).uniform(-5, 12, (200, 3)))
    identity = read_transform(nifti(tmp_path / "y_same.nii", own, affine=tilted(), **header))
    np.testing.assert_allclose(identity(anywhere), anywhere, atol=1e-4)
    doubled = read_transform(nifti(tmp_path / "y_double.nii", 2 * own, affine=tilted(), **header))
    inside, edge, outside = map_points(tilted(), [(1.5, 2.25, 3), (4, 2, 3), (9, 2, 3)])
    np.testing.assert_allclose(doubled([inside, outside]), [2 * inside, outside + edge], atol=1e-4)


def test_two_transforms_are_refused_in_every_format(tmp_path, capfd):
    two = [listed("Euler3DTransform", euler())] * 2
    hdf5 = Path(__file__).with_name("two_transforms.h5")  # Two AffineTransforms, written with h5py.
    for path in (saved(tmp_path / "a.tfm", *two), saved(tmp_path / "a.mat", *two), hdf5):
        with pytest.raises(ValueError, match="separate transforms"):
            read_transform(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".tfm", ".mat"])
def test_bspline_deformable_transform(tmp_path, suffix):
    spline, path = bspline(3), tmp_path / f"a{suffix}"
    old = listed("BSplineDeformableTransform", spline)
    assert_maps_like(read_transform(saved(path, old)), spline)
    with_bulk = read_transform(saved(path, old, listed("Euler3DTransform", euler())))
    added = [np.add(euler().TransformPoint(p), spline.TransformPoint(p)) - p for p in LPS]
    np.testing.assert_allclose(with_bulk(LPS * FLIP) * FLIP, added, atol=1e-9)


def test_the_oldest_bsplines_give_no_direction(tmp_path):
    spline = bspline(3)
    parameters, fixed = spline.GetParameters(), spline.GetFixedParameters()[:9]
    spline.SetFixedParameters([*fixed, *np.eye(3).ravel()])
    spline.SetParameters(parameters)
    path = saved(tmp_path / "a.tfm", ("BSplineDeformableTransform", parameters, fixed))
    assert_maps_like(read_transform(path), spline)


@pytest.mark.parametrize(
    "entry",
    [
        ("CenteredAffineTransform", [*MATRIX, 10, 20, 30, 1, 2, 3], [7, 7, 7]),
        ("CenteredEuler3DTransform", [0.1, 0.2, 0.3, 10, 20, 30, 1, 2, 3], [7, 7, 7]),
        ("Euler3DTransform", [0.1, 0.2, 0.3, 1, 2, 3], [7, 8, 9]),
        ("Euler3DTransform", [0.1, 0.2, 0.3, 1, 2, 3], [7, 8, 9, 1]),
        ("FixedCenterOfRotationAffineTransform", [*MATRIX, 1, 2, 3], [10, 20, 30]),
        ("ScalableAffineTransform", [*MATRIX, 1, 2, 3], [10, 20, 30]),
        ("QuaternionRigidTransform", [0.5, -0.5, 0.5, 0.5, 1, 2, 3], [7, 8, 9]),
        ("VersorTransform", [0.1, 0.2, 0.3], [7, 8, 9]),
        ("VersorRigid3DTransform", [0.1, 0.2, 0.3, 1, 2, 3], [7, 8, 9]),
        ("ScaleLogarithmicTransform", [0.1, 0.2, 0.3], [7, 8, 9]),
        ("ScaleVersor3DTransform", np.arange(1, 10) / 10, [7, 8, 9]),
        ("ScaleSkewVersor3DTransform", np.arange(1, 16) / 10, [7, 8, 9]),
        ("ComposeScaleSkewVersor3DTransform", np.arange(1, 13) / 10, [7, 8, 9]),
        ("IdentityTransform", [0], [0]),
    ],
    ids=lambda entry: entry[0],
)
def test_every_linear_class_as_itk_applies_it(tmp_path, entry):
    # SimpleITK can apply a class that it does not wrap, if that is inside a composite.
    composite = saved(tmp_path / "composite.tfm", ("CompositeTransform", [], []), entry)
    composite.write_text(composite.read_text().replace("Parameters: \nFixedParameters: \n", "", 1))
    assert_maps_like(read_transform(saved(tmp_path / "a.tfm", entry)), sitk.ReadTransform(str(composite)))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (("ThinPlateSplineKernelTransform", [0] * 12, [0] * 12), "ThinPlateSpline.*3D Slicer"),
        (("InverseDisplacementFieldTransform", [0] * 3, [1] * 18), "InverseDisplacement.*3D Slicer"),
        (("Euler3DTransform", [0.1, 0.2], [0, 0, 0]), "2 parameters and needs 6"),
        (("AffineTransform", [*MATRIX, 1, 2, 3], [0]), "1 fixed parameters and needs 3"),
        (("AffineTransform", [*MATRIX, 1, 2, "nan"], [0, 0, 0]), "NaN"),
        (("AffineTransform", [*MATRIX, 1, 2, "3,5"], [0, 0, 0]), "decimal point"),
        (("DisplacementFieldTransform", [0] * 24, [9000] * 18), "grid of 9000 x 9000 x 9000"),
    ],
)
def test_what_cannot_be_read_has_its_true_cause(tmp_path, entry, cause):
    with pytest.raises(ValueError, match=cause):
        read_transform(saved(tmp_path / "a.tfm", entry))


def test_other_files_are_named(tmp_path):
    savemat(tmp_path / "a_sn.mat", {"Affine": np.eye(4)})
    sitk.WriteTransform(sitk.CompositeTransform([euler(), euler()]), str(tmp_path / "both.mat"))
    (tmp_path / "wide.tfm").write_text("#Insight Transform File V1.0\n", "utf-16")
    (tmp_path / "a.lta").write_text("type = 1\n")
    causes = {"a_sn.mat": "SPM", "both.mat": "as .h5", "wide.tfm": "as UTF-8", "a.lta": "nxforms"}
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            read_transform(tmp_path / name)


@pytest.mark.parametrize("suffix", [".tfm", ".mat", ".h5"])
@pytest.mark.parametrize("name", ["plain", "Übergang 変換"])
def test_any_name_in_any_folder(tmp_path, suffix, name):
    sitk.WriteTransform(euler(), str(plain := tmp_path / f"a{suffix}"))
    (folder := tmp_path / "données 100%").mkdir()
    path = shutil.copy(plain, folder / (name + (suffix if name == "plain" else suffix.upper())))
    assert_maps_like(read_transform(path), euler())


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_byte_order_mark_and_other_line_ends(tmp_path, newline):
    sitk.WriteTransform(euler(), str(path := tmp_path / "a.tfm"))
    path.write_text(path.read_text(), "utf-8-sig", newline=newline)
    assert_maps_like(read_transform(path), euler())


def test_hdf5_with_another_kind_than_its_numbers_suit(tmp_path):
    sitk.WriteTransform(sitk.VersorTransform(), str(path := tmp_path / "a.h5"))
    path.write_bytes(path.read_bytes().replace(b"VersorTransform_double", b"Euler3DTransform_float"))
    with pytest.raises(ValueError, match="damaged"):
        read_transform(path)
