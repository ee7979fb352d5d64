"""The planes as arrays: where each pixel lies, what it holds, and what is read to get it."""

from dataclasses import replace
from functools import cache

import dask.array as da
import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

import napari_interp as ni
from napari_interp._render.planes.crosshair import UPRIGHT, Crosshair, along_slices
from napari_interp._render.planes.marks import Mark, caption_of
from napari_interp._render.planes.painting import ImageLook, MaskLook
from napari_interp._render.planes.plane import letters
from napari_interp._render.planes.readings import read_mark, read_series
from napari_interp._render.planes.readout import read_out
from napari_interp._render.planes.sampling import Slab, sample_plane, sample_slab
from napari_interp._render.planes.scene import Painter, Scene, Shown, Source
from napari_interp._samples.phantom import LABELS, phantom
from napari_interp._spatial.volume import geometry_of


def affine_of(linear, origin=(0, 0, 0)):
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = linear, origin
    return affine


TURN = Rotation.from_euler("xyz", (14, -9, 21), degrees=True).as_matrix()
AFFINES = {
    "flipped": affine_of(np.diag([-2.5, 0.8, -1.25]), (3, -7, 11)),
    "permuted": affine_of([[0, 0, -1.25], [2.5, 0, 0], [0, -0.8, 0]], (5, 1, -2)),
    "oblique": affine_of(TURN @ [[0, 0, -1.25], [0, -0.8, 0], [2.5, 0, 0]], (-4, 9, 30)),
    "gantry": affine_of([[0, 0, -1.25], [0, -0.76, 0], [2.5, -0.25, 0]], (1, 2, 3)),
}


def noisy(affine, shape=(7, 19, 13), kind="image"):
    return ni.Volume(np.random.default_rng(0).integers(1, 250, shape).astype(np.int16), affine, kind)


def crosshair_on(volume, size=(61, 47)):
    crosshair = Crosshair()
    for name in UPRIGHT:
        crosshair.set_size(name, *size)
    crosshair.set_volumes([geometry_of(volume)], geometry_of(volume))
    return crosshair


def pixel_positions(plane):
    width, height = plane.size
    return np.array([[plane.to_patient(x + 0.5, y + 0.5) for x in range(width)] for y in range(height)])


def grey(shares):
    return np.column_stack([shares, shares, shares, np.ones_like(shares)])


def red(values):
    return np.tile([1.0, 0, 0, 1], (len(values), 1))


@cache
def phantom_mask(storage):
    """The same patient, stored in another way. SimpleITK makes the oblique copy."""
    mask = phantom((32, 50, 60))[1]
    if storage != "oblique":
        return ni.reorient(mask, storage)
    image = sitk.GetImageFromArray(ni.reorient(mask, "SAR").data)
    image.SetSpacing(ni.reorient(mask, "SAR").spacing[::-1])
    image.SetOrigin(ni.reorient(mask, "SAR").affine[:3, 3].tolist())
    direction, spacing, size = TURN @ np.diag([-1, 1, 1]), np.array([6.0, 7.0, 9.0]), np.array([84, 70, 56])
    origin = -direction @ (spacing * (size - 1) / 2)
    place = origin.tolist(), spacing.tolist(), direction.ravel().tolist()
    turned = sitk.Resample(image, size.tolist(), sitk.Transform(), sitk.sitkNearestNeighbor, *place)
    return ni.Volume(
        sitk.GetArrayFromImage(turned), affine_of((direction * spacing)[:, ::-1], origin), "labels"
    )


@pytest.mark.parametrize("storage", ["IPL", "SAR", "IPR", "SPL", "LSA", "ARI", "RPS", "oblique"])
def test_the_phantoms_left_is_on_the_right_of_the_screen(storage):
    mask = phantom_mask(storage)
    crosshair = crosshair_on(mask, (120, 110))

    def places(pane, point, *organs):
        crosshair.move_to(np.array(point, float))
        labels = sample_plane(mask, (), crosshair.planes[pane])
        return [np.argwhere(labels == LABELS.index(organ)).mean(axis=0)[::-1] for organ in organs]

    right, left, heart, spine = places("axial", (0, 0, 30), "right lung", "left lung", "heart", "spine")
    assert right[0] < spine[0] < left[0] and heart[1] < spine[1]
    liver, stomach, right, left = places("coronal", (0, 0, 0), "liver", "stomach", "right lung", "left lung")
    assert liver[0] < stomach[0] and right[0] < left[0] and right[1] < liver[1]
    heart, spine, liver = places("sagittal", (5, 0, 0), "heart", "spine", "liver")
    assert heart[0] < spine[0] and heart[1] < liver[1]
    for x, seen, unseen in ((80, "right lung", "left lung"), (-80, "left lung", "right lung")):
        crosshair.move_to(np.array([x, 0, 0.0]))
        labels = sample_plane(mask, (), crosshair.planes["sagittal"])
        assert LABELS.index(seen) in labels and LABELS.index(unseen) not in labels


def test_letters_name_the_sides():
    sides = {name: letters(plane.right) + letters(plane.down) for name, plane in UPRIGHT.items()}
    assert sides == {"axial": "LP", "coronal": "LI", "sagittal": "PI"}
    assert letters(np.array([-0.8, 0.6, 0])) == "LA" and letters(np.array([0.1, 0, 0.995])) == "S"


@pytest.mark.parametrize("affine", AFFINES.values(), ids=AFFINES)
@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("lazy", [False, True])
def test_planes_hold_scipys_values(affine, smooth, lazy):
    volume = noisy(affine)
    crosshair = crosshair_on(volume)
    crosshair.turn("axial", 0.4)
    crosshair.move_to(crosshair.position + np.array([0.31, -0.47, 0.23]), snap=False)
    source = replace(volume, data=da.from_array(volume.data, 5)) if lazy else volume
    for plane in crosshair.planes.values():
        index = nib.affines.apply_affine(np.linalg.inv(affine), pixel_positions(plane))
        expected = map_coordinates(
            volume.data * 1.0, np.moveaxis(index, -1, 0), order=int(smooth), mode="nearest"
        )
        expected[((index < -0.5) | (index >= np.array(volume.shape) - 0.5)).any(axis=-1)] = np.nan
        # Positions are float32, so one that lies on a face may go to either side.
        is_clear = (np.abs(index % 1 - 0.5) > 1e-4).all(axis=-1)
        found = sample_plane(source, (), plane, smooth=smooth)
        assert np.isfinite(expected[is_clear]).sum() > 300
        np.testing.assert_allclose(found[is_clear], expected[is_clear], atol=0.01)


@pytest.mark.parametrize(
    ("projection", "reduce"), [("maximum", np.max), ("mean", np.mean), ("minimum", np.min)]
)
@pytest.mark.parametrize(("thickness", "slices"), [(1, slice(3, 4)), (7.5, slice(2, 5)), (900, slice(None))])
def test_a_slab_projects_whole_slices(projection, reduce, thickness, slices):
    volume = noisy(affine_of([[0, 0, -1], [0, -1, 0], [-2.5, 0, 0]]))
    plane = replace(UPRIGHT["axial"], centre=geometry_of(volume).centre, size=(13, 19))
    found = sample_slab(volume, (), plane, Slab(thickness, projection), smooth=True, check=lambda: None)
    np.testing.assert_allclose(found, reduce(volume.data[slices], axis=0), rtol=1e-5)


def test_an_oblique_slab_reaches_as_far_as_its_thickness():
    index = np.moveaxis(np.indices((40, 44, 48)), 0, -1)
    volume = ni.Volume(np.zeros(index.shape[:3]), AFFINES["oblique"])
    volume.data[...] = nib.affines.apply_affine(volume.affine, index)[..., 2]
    centre = geometry_of(volume).centre
    plane = replace(UPRIGHT["axial"], centre=centre, size=(5, 5))
    for projection, expected in (("maximum", 10), ("mean", 0), ("minimum", -10)):
        found = sample_slab(volume, (), plane, Slab(20, projection), smooth=True, check=lambda: None)
        # The outermost sample lies a quarter of a voxel inside the slab's face.
        np.testing.assert_allclose(found - centre[2], expected, atol=0.7 if expected else 1e-6)


class Counted:
    """A lazy array of zeros that counts the voxels read."""

    def __init__(self, shape):
        self.shape, self.dtype, self.chunks, self.read = shape, np.dtype("int16"), (64, 64, 64), 0

    def __getitem__(self, box):
        block = np.broadcast_to(np.int16(0), self.shape)[box]
        self.read += block.size
        return np.array(block)


def test_a_lazy_volume_is_read_only_where_the_planes_cut_it():
    data = Counted((600, 700, 800))
    volume = ni.Volume(data, AFFINES["flipped"])
    crosshair = crosshair_on(volume, (200, 200))
    for plane in crosshair.planes.values():
        sample_plane(volume, (), plane, smooth=True)
    assert 0 < data.read <= 600 * 700 + 600 * 800 + 700 * 800
    crosshair.turn("coronal", 0.5)
    crosshair.turn("sagittal", 0.4)
    data.read = 0
    sample_plane(volume, (), crosshair.planes["axial"], smooth=True)
    assert data.read < 0.1 * np.prod(data.shape)


def test_a_new_window_reads_no_voxel_again():
    data = Counted((20, 30, 40))
    source = Source("scan", ni.Volume(data, np.eye(4)))
    painter, plane = Painter(), crosshair_on(source.volume).planes["axial"]
    pictures, reads = [], []
    for window in ((-1, 1), (-3, 1)):
        pictures.append(painter.picture(Scene((Shown(source, ImageLook(window, grey)),)), plane))
        reads.append(data.read)
    assert reads[0] == reads[1] > 0
    assert [picture[23, 30, 0] for picture in pictures] == [128, 191]


@pytest.mark.parametrize(
    ("style", "inner"),
    [("outline", [100, 100, 100]), ("thick outline", [255, 0, 0]), ("filled", [255, 0, 0])],
)
def test_a_mask_on_another_grid_is_drawn_where_it_lies(style, inner):
    scan = ni.Volume(np.full((5, 20, 20), 100.0), affine_of([[0, 0, -1], [0, -1, 0], [1, 0, 0]]))
    # One voxel of 6 x 4 mm, from 3.5 to 9.5 mm to the left, and from 9.5 to 13.5 mm to the back.
    mask = ni.Volume(np.ones((1, 1, 1), np.uint8), affine_of(np.diag([6, 4, 9]), (-6.5, -11.5, 2)), "labels")
    layers = (
        Shown(Source("scan", scan), ImageLook((0, 255), grey)),
        Shown(Source("mask", mask), MaskLook(red)),
    )
    plane = replace(UPRIGHT["axial"], centre=geometry_of(scan).centre, size=(20, 20))
    expected = np.full((20, 20, 3), 100)
    expected[10:14, 4:10], expected[11:13, 5:9] = (255, 0, 0), inner
    np.testing.assert_array_equal(
        Painter().picture(Scene(layers, mask_style=style), plane)[..., :3], expected
    )


@pytest.mark.parametrize("affine", [AFFINES["flipped"], AFFINES["permuted"]], ids=["flipped", "permuted"])
@pytest.mark.parametrize(("pane", "axis"), [("sagittal", 0), ("coronal", 1), ("axial", 2)])
def test_a_step_goes_one_slice_and_stops_at_the_last(affine, pane, axis):
    volume = noisy(affine)
    crosshair, spacing = crosshair_on(volume), np.abs(affine[axis, :3]).max()
    start = crosshair.position
    crosshair.step(pane, 1)
    np.testing.assert_allclose(crosshair.position - start, spacing * np.eye(3)[axis], atol=1e-9)
    crosshair.step(pane, 1000)
    assert crosshair.position[axis] == pytest.approx(geometry_of(volume).corners[:, axis].max() - spacing / 2)


@pytest.mark.parametrize("name", ["oblique", "gantry"])
def test_planes_turned_to_a_scans_slices_show_them_unblended(name):
    volume = noisy(AFFINES[name])
    crosshair = crosshair_on(volume)
    crosshair.face(along_slices(geometry_of(volume), 0))
    crosshair.step("axial", 2)
    index = nib.affines.apply_affine(np.linalg.inv(volume.affine), pixel_positions(crosshair.planes["axial"]))
    np.testing.assert_allclose(index[..., 0], 5, atol=1e-9)
    np.testing.assert_allclose(np.ptp(index[..., 1], axis=1), 0, atol=1e-9)
    normals = np.array([plane.normal for plane in crosshair.planes.values()])
    np.testing.assert_allclose(normals @ normals.T, np.eye(3), atol=1e-12)


def test_a_scan_far_from_the_first_is_shown_as_if_it_were_alone():
    first, far = noisy(AFFINES["oblique"]), noisy(affine_of(np.eye(3), (0, 50, 1300)))
    crosshair, alone = crosshair_on(first), crosshair_on(far)
    crosshair.turn("axial", 0.3)
    crosshair.set_volumes([geometry_of(first), geometry_of(far)], geometry_of(far))
    for name, plane in crosshair.planes.items():
        np.testing.assert_allclose(plane.key, alone.planes[name].key, atol=1e-9)


def test_the_outline_of_a_scan_encloses_just_its_pixels():
    volume = noisy(AFFINES["oblique"])
    for plane in crosshair_on(volume, (300, 300)).planes.values():
        x, y = plane.outline_of(geometry_of(volume)).T
        area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
        assert area == pytest.approx(np.isfinite(sample_plane(volume, (), plane)).sum(), rel=0.005)


@pytest.mark.filterwarnings("ignore:.*the grid is sheared")
@pytest.mark.parametrize("affine", AFFINES.values(), ids=AFFINES)
def test_the_readout_gives_the_index_that_nibabel_has(affine, tmp_path):
    ni.write(noisy(affine), tmp_path / "scan.nii")
    stored, theirs = ni.read(tmp_path / "scan.nii"), nib.load(tmp_path / "scan.nii")
    orientation = geometry_of(stored).orientation
    scan = Source("scan", ni.reorient(stored), stored_orientation=orientation, unit="HU", is_file=True)
    named = {"labels": [{"value": 4, "name": "liver"}]}
    mask = Source("mask", ni.Volume(np.full(stored.shape, 4), affine, "labels", description=named))
    scene = Scene((Shown(scan, ImageLook((0, 1), grey)), Shown(mask, MaskLook(red))), subject=scan)
    point = nib.affines.apply_affine(theirs.affine, (11.2, 2.9, 5.3))
    assert read_out(scene, point).splitlines() == [
        f"{theirs.dataobj[11, 3, 5]} HU  |  liver",
        "R {:.1f}  A {:.1f}  S {:.1f} mm  |  voxel i 11  j 3  k 5 in the file".format(*point),
    ]
    assert read_out(scene, point + 500).startswith("outside  |  no label")


def test_a_ruler_measures_the_patient_and_not_the_voxels():
    source = Source("scan", noisy(AFFINES["gantry"]))
    mark = Mark("ruler", np.zeros(3), np.array([60.0, 80, 0]), UPRIGHT["axial"].normal)
    assert caption_of(mark, source) == "100.0 mm"
    assert read_mark(replace(mark, start=mark.end * 9), source).text == "800.0 mm, outside 'scan'."


def test_a_series_gives_a_time_curve():
    data = np.float32([10, 30, 20])[:, None, None, None] + np.zeros((3, 4, 9, 9))
    series = ni.Volume(data, np.eye(4), description={"axes": [{"kind": "time", "step": 1.5}]})
    source, centre = Source("scan", series, (1,)), np.array([2.0, 4, 4])
    region = read_mark(Mark("region", centre, centre + np.array([0, 1, 0]), np.eye(3)[0]), source)
    assert region.text == "Mean 30 ± 0, from 30 to 30.\n5 mm², 5 voxels of 'scan'."
    for curve in (region.curve, read_series(centre, source).curve):
        assert curve.as_table()[["time s", "value"]].to_numpy().tolist() == [[0, 10], [1.5, 30], [3, 20]]
