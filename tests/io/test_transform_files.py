import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import Affine, Volume, read_transform, warp, write
from napari_interp._io.transforms.writing import write_field
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.volume import geometry_of
from tests.io.scans import FLIP, itk_image, noise, tilted

RANDOM = np.random.default_rng(0)
GRID = itk_image(np.zeros((5, 6, 7)))
VECTORS = RANDOM.normal(size=(5, 6, 7, 3))
LPS = np.array([GRID.TransformContinuousIndexToPhysicalPoint(i) for i in RANDOM.uniform(-1.5, 7, (200, 3))])


def assert_maps_like(found, transform):
    np.testing.assert_allclose(
        found(LPS * FLIP) * FLIP, [transform.TransformPoint(p) for p in LPS], atol=1e-4
    )


def field():
    return sitk.DisplacementFieldTransform(itk_image(VECTORS, vector=True))


def euler():
    return sitk.Euler3DTransform((4, 5, 6), 0.1, -0.3, 0.5, (1, -2, 3))


def bspline(order):
    transform = sitk.BSplineTransformInitializer(GRID, (2, 3, 1), order)
    transform.SetParameters(np.random.default_rng(1).normal(size=transform.GetNumberOfParameters()))
    return transform


def nifti(path, vectors, intent=0, affine=None, **fields):
    image = nib.Nifti1Image(np.asarray(vectors, "f4"), np.eye(4) if affine is None else affine)
    for name, value in {"intent_code": intent, **fields}.items():
        image.header[name] = value
    nib.save(image, path)
    return path


def test_the_centre_of_an_itk_affine(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(
        b"#Insight Transform File V1.0\r\n#Transform 0\r\nTransform: MatrixOffsetTransformBase_double_3_3\r\n"
        b"Parameters: 0 -1 0 1 0 0 0 0 1 1 2 3\r\nFixedParameters: 10 20 30\r\n"
    )
    np.testing.assert_allclose(read_transform(path)([[0, 0, 0]]) * FLIP, [[31, 12, 3]])


@pytest.mark.parametrize("suffix", [".tfm", ".txt", ".mat", ".h5"])
@pytest.mark.parametrize(
    "transform",
    [
        euler(),
        sitk.Similarity3DTransform(1.3, (0, 0.6, 0.8), 0.4, (1, 2, 3), (7, 8, 9)),
        sitk.TranslationTransform(3, (1, 2, 3)),
    ],
)
def test_linear_kinds(tmp_path, transform, suffix):
    sitk.WriteTransform(transform, str(path := tmp_path / f"a{suffix}"))
    found = read_transform(path)
    assert isinstance(found, Affine)
    assert_maps_like(found, transform)


@pytest.mark.parametrize("suffix", [".tfm", ".h5"])
@pytest.mark.parametrize(
    "make", [field, lambda: bspline(3), lambda: bspline(2), lambda: sitk.ScaleTransform(3, (1, 2, 3))]
)
def test_composites(tmp_path, make, suffix):
    transform = sitk.CompositeTransform([euler(), make()])
    sitk.WriteTransform(transform, str(path := tmp_path / f"a{suffix}"))
    assert_maps_like(read_transform(path), transform)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha", ".mhd"])
def test_itk_fields(tmp_path, suffix):
    sitk.WriteImage(itk_image(VECTORS, vector=True), path := tmp_path / f"a{suffix}")
    assert_maps_like(read_transform(path), field())


@pytest.mark.parametrize(("intent", "lands"), [(1007, (3, 2, 2)), (1006, (1, 2, 2))])
def test_field_signs(tmp_path, intent, lands):
    impulse = np.zeros((5, 5, 5))
    impulse[2, 2, 2] = 1
    path = nifti(tmp_path / "a.nii", np.ones((5, 5, 5, 1, 1)) * (1, 0, 0), intent)
    assert warp(Volume(impulse, np.eye(4)), read_transform(path), interpolation="linear").data[lands] == 1


@pytest.mark.parametrize("first", [False, True])
def test_a_field_with_no_intent_needs_a_convention(tmp_path, first):
    path = nifti(tmp_path / "a.nii", np.moveaxis(VECTORS, -1, 0) if first else VECTORS, affine=tilted())
    with pytest.raises(ValueError, match="give the convention"):
        read_transform(path)
    index = np.array([1, 4, 2])
    start, vector = map_points(tilted(), [index]), VECTORS[tuple(index)]
    ends = {
        "voxel": map_points(tilted(), [index + vector]),
        "ras": start + vector,
        "itk": start + vector * FLIP,
    }
    for convention, end in ends.items():
        np.testing.assert_allclose(read_transform(path, convention=convention)(start), end, atol=1e-4)


def test_other_programs_are_known_by_their_headers(tmp_path):
    shift = np.ones((2, 2, 2, 1, 3))
    with pytest.raises(ValueError, match="is an FSL warp"):
        read_transform(nifti(tmp_path / "a.nii", VECTORS, descrip="FSL5.0"))
    with pytest.raises(ValueError, match="NiftyReg"):
        read_transform(nifti(tmp_path / "b.nii", shift, 1007, intent_name="NREG_TRANS"))
    found = read_transform(nifti(tmp_path / "c.nii", shift, 1007, intent_name="NREG_TRANS", intent_p1=1))
    assert found([[0, 0, 0]]).tolist() == [[1, 1, 1]]


def test_refusals_give_the_reason(tmp_path, capfd):
    sitk.WriteTransform(sitk.AffineTransform(2), str(tmp_path / "flat.tfm"))
    sitk.WriteTransform(euler(), str(tmp_path / "one.tfm"))
    text = (tmp_path / "one.tfm").read_text()
    (tmp_path / "two.tfm").write_text(text + text.partition("\n")[2])
    (tmp_path / "other.h5").write_text("hello")
    write(noise(), tmp_path / "image.nrrd")
    reasons = {
        "flat.tfm": "2-D",
        "two.tfm": "2 separate",
        "other.h5": "not an ITK",
        "image.nrrd": "no 3-D field",
    }
    for intent, reason in {2006: "FSL warp", 2007: "coefficients", 2009: "coefficients"}.items():
        reasons[nifti(tmp_path / f"{intent}.nii", VECTORS, intent).name] = reason
    reasons[nifti(tmp_path / "both.nii", np.zeros((3, 4, 5, 3))).name] = "both have length 3"
    for name, reason in reasons.items():
        with pytest.raises(ValueError, match=f"{name}.*{reason}"):
            read_transform(tmp_path / name, convention="ras")
    with pytest.raises(ValueError, match="itk, ras, voxel"):
        read_transform(tmp_path / "one.tfm", convention="lps")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".tfm", ".mat", ".h5"])
@pytest.mark.parametrize("kept", [0.3, 0.6, 0.93])
def test_a_transform_cut_short(tmp_path, capfd, suffix, kept):
    sitk.WriteTransform(euler(), str(path := tmp_path / f"a{suffix}"))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(ValueError, match=path.name):
        read_transform(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
@pytest.mark.parametrize("shear", [0, 0.9])
def test_simpleitk_resamples_by_our_field_as_we_do(tmp_path, suffix, shear):
    volume = noise((8, 9, 10), "f4", tilted(shear))
    matrix = np.eye(4) + np.vstack([np.random.default_rng(2).normal(0, 0.01, (3, 4)), np.zeros(4)])
    notes = write_field(Affine(matrix), geometry_of(volume), path := tmp_path / f"u{suffix}")
    assert bool(notes) == (shear > 0 and suffix != ".nrrd")
    write(volume, tmp_path / "image.nrrd")
    transform = sitk.DisplacementFieldTransform(sitk.ReadImage(path, sitk.sitkVectorFloat64))
    theirs = sitk.GetArrayFromImage(sitk.Resample(sitk.ReadImage(tmp_path / "image.nrrd"), transform))
    inner = (slice(2, -2),) * 3
    np.testing.assert_allclose(theirs[inner], warp(volume, Affine(matrix)).data[inner], atol=2e-3)
    every = map_points(volume.affine, np.argwhere(np.ones(volume.shape)))
    np.testing.assert_allclose(read_transform(path)(every), Affine(matrix)(every), atol=1e-4)


def test_nothing_to_read_is_marked_as_ants_does(tmp_path):
    def half(points):
        return np.where(points[:, :1] < 2, points + 0.5, np.nan)

    write_field(half, Geometry((4, 3, 2), np.eye(4)), path := tmp_path / "u.nii")
    image = nib.load(path)
    assert (image.shape, image.header["intent_code"]) == ((2, 3, 4, 1, 3), 1007)
    assert image.dataobj[0, 0, 3, 0, 0] == np.finfo("f4").max
    np.testing.assert_array_equal(read_transform(path)([[1, 1, 1], [2, 1, 1]]), [[1.5] * 3, [np.nan] * 3])


@pytest.mark.parametrize(
    "extra", [{"measurement frame": np.diag([-1.0, -1, 1])}, {"space units": ["microns"] * 3}]
)
def test_nrrd_vectors_that_may_not_be_lps_mm(tmp_path, extra):
    sitk.WriteImage(itk_image(VECTORS, vector=True), path := str(tmp_path / "a.nrrd"))
    data, header = nrrd.read(path)
    nrrd.write(path, data, header | {"measurement frame": np.eye(3), "space units": ["mm"] * 3})
    assert_maps_like(read_transform(path), field())
    nrrd.write(path, data, header | extra)
    with pytest.raises(ValueError, match="give the convention"):
        read_transform(path)


def test_a_nifti_field_in_microns_does_not_state_millimetres(tmp_path):
    path = nifti(tmp_path / "a.nii", VECTORS[:, :, :, None], 1006, xyzt_units=3)
    with pytest.raises(ValueError, match="give the convention"):
        read_transform(path)
