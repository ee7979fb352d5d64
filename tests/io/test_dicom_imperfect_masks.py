"""Masks as real tools write them: off their slices, with stale UIDs, or with tags left out."""

import shutil
from contextlib import contextmanager

import numpy as np
import pydicom
import pytest

from napari_interp import Volume, measure, read
from napari_interp._io.files import load
from napari_interp._samples.synthetic_dicom import write_series
from tests.io.scans import FLIP, assert_same, noise, position, tilted
from tests.io.test_dicom import AXIAL, at_heights, change
from tests.io.test_dicom_rtstruct import SCAN, SQUARE, box, contour, item, write_structures
from tests.io.test_dicom_seg import SHAPE, alone, edit_measures, label_map, segments, write_seg

CT = noise((8, 14, 22), affine=np.array([[0, 0, -1, 3], [0, -1, 0, 4], [3, 0, 0, 0], [0, 0, 0, 1]]))
"""It has pixels of 1 mm and slices of 3 mm."""
AT_HEIGHT = noise(affine=AXIAL)
"""A slice index of this is a height in mm, as `at_heights` takes them."""


@pytest.fixture
def study(tmp_path):
    """The search for a series goes up one folder, and must not reach those of other tests."""
    return tmp_path / "study"


@contextmanager
def edited(path):
    yield (tags := pydicom.dcmread(path))
    tags.save_as(path)


def drawn(study, contours, scan=SCAN):
    return write_structures(write_series(scan, study / "ct")[0], study / "ct" / "RS.dcm", {"a": contours})


def millilitres(path):
    return measure(load(path).volume)["volume_ml"].tolist()


def naming(source, outline):
    outline.ContourImageSequence = [item(ReferencedSOPInstanceUID=pydicom.dcmread(source).SOPInstanceUID)]
    return outline


def test_rt_utils_includes_the_rim(study):
    path = drawn(study, [contour(2, [(2, 3), (11, 3), (11, 12), (2, 12)], scan=CT)], CT)
    assert read(path).data.sum() == 81
    change(path, ManufacturerModelName="rt-utils")
    assert read(path).data[2, 2:12, 3:13].sum() == read(path).data.sum() == 100


def traced_shapes():
    """A ring with an island, a pixel, a diagonal line and a bay, with the outlines that OpenCV traces."""
    plane = np.zeros(SCAN.shape[1:], bool)
    plane[:7, :7] = True
    plane[1:6, 1:6] = False
    plane[3, 3] = plane[9, 1] = plane[[8, 9, 10], [3, 4, 5]] = plane[1:5, 9:14] = True
    plane[1:4, 10:13] = False
    ring = [(0, 0), (6, 0), (6, 6), (0, 6)]
    hole = [(1, 0), (0, 1), (0, 5), (1, 6), (5, 6), (6, 5), (6, 1), (5, 0)]
    bay = [(1, 9), (4, 9), (4, 13), (1, 13), (3, 13), (4, 12), (4, 10), (3, 9)]
    return plane, [ring, hole, [(3, 3)], [(9, 1)], [(8, 3), (10, 5)], bay]


@pytest.mark.parametrize("has_its_own_geometry", [False, True])
def test_rt_utils_shapes_on_a_tilted_series_with_oblong_pixels(study, has_its_own_geometry):
    plane, outlines = traced_shapes()
    # rt-utils ignores the tilt, and swaps the two sizes of a pixel.
    affine = tilted() @ np.diag([1, 1.25 / 0.8, 0.8 / 1.25, 1]) if has_its_own_geometry else SCAN.affine
    path = drawn(study, [contour(2, outline, scan=noise(affine=affine)) for outline in outlines])
    change(path, ManufacturerModelName="rt-utils")
    assert_same(read(path), Volume(plane * np.array([0, 0, 1, 0])[:, None, None], SCAN.affine))


@pytest.mark.parametrize(("kind", "expected"), [("CLOSED_PLANAR", 0.45), ("CLOSEDPLANAR_XOR", 0.3)])
def test_squares_that_cross(study, kind, expected):
    path = drawn(study, [contour(2, box(2, 12, left, left + 10), kind, CT) for left in (1, 6)], CT)
    assert millilitres(path) == pytest.approx([expected])


def test_holes_and_islands_among_contours_that_cross(study):
    left, right, hole = box(0, 10, 0, 10), box(1, 12, 3, 15), box(2, 7, 4, 9)
    bay = np.array([(0, 0), (0, 3), (6, 3), (6, 6), (0, 6), (0, 9), (9, 9), (9, 0)]) - 0.5
    slices = [
        [left, hole, right, box(4, 5, 6, 7)],
        [left, np.roll(left[::-1], 1, axis=0), box(0, 3, 2, 5)],
        [bay, box(1, 3, 1, 8)],
    ]
    expected = np.zeros(SCAN.shape)
    expected[:2, :10, :10] = expected[0, 1:, 3:] = expected[2, :9, :9] = 1
    expected[0, 2:7, 4:9] = expected[1, :3, 2:5] = expected[2, :6, 3:6] = 0
    expected[0, 4, 6] = expected[2, 1:3, 1:8] = 1
    path = drawn(study, [contour(z, outline) for z, outlines in enumerate(slices) for outline in outlines])
    np.testing.assert_array_equal(read(path).data, expected)


@pytest.mark.parametrize("off_mm", [0.5, -0.5, -1.4, 1.5])
def test_contours_off_the_centres_of_their_slices(study, off_mm):
    outlines = [contour(z + off_mm / 3, box(2, 12, 1, 11), scan=CT) for z in (0, 1, 2, 7)]
    mask = read(drawn(study, outlines, CT))
    assert (mask.kind, mask.data.sum(axis=(1, 2)).tolist()) == ("labels", [100, 100, 100, 0, 0, 0, 0, 100])


def test_a_contour_halfway_between_slices_goes_to_the_image_that_it_names(study):
    sources = write_series(CT, study / "ct")
    outline = naming(sources[3], contour(2.5, box(2, 12, 1, 11), scan=CT))
    assert read(drawn(study, [outline], CT)).data[3].sum() == 100


def test_contours_finer_than_the_slices_do_not_cancel(study):
    outlines = [contour(z / 3, box(0, 2, 0, z), scan=CT) for z in range(2, 9)]
    assert read(drawn(study, outlines, CT)).data.sum(axis=(1, 2)).tolist() == [0, 6, 12, 0, 0, 0, 0, 0]


def test_contours_on_every_second_slice_are_named(study):
    with pytest.warns(UserWarning, match="skip slices.*'a'"):
        assert (
            read(drawn(study, [contour(z, box(0, 2, 0, 3), scan=CT) for z in (1, 3, 5)], CT)).data.sum() == 18
        )


@pytest.mark.parametrize(
    ("kind", "returns_to_its_start"),
    [(None, False), ("PLANAR", False), ("OPEN_PLANAR", True), ("OPEN_NONPLANAR", True)],
)
def test_other_types_of_contour_that_enclose_an_area(study, kind, returns_to_its_start):
    corners = box(2, 9, 3, 11)
    outline = contour(1, [*corners, corners[0]] if returns_to_its_start else corners, kind)
    outline.NumberOfContourPoints = 5
    assert read(drawn(study, [outline])).data.sum() == 56


def test_a_contour_that_has_lost_points_is_refused(study):
    (outline := contour(1, box(2, 9, 3, 11))).NumberOfContourPoints = 40
    with pytest.raises(ValueError, match="does not hold the points"):
        read(drawn(study, [outline]))


UNEVEN = [0, 3, 6, 7, 10, 13, 16]
"""Its even grid has steps of 3 mm, and skips the slice at 7 mm."""


def test_a_structure_on_a_slice_that_the_even_grid_skips(study):
    sources = at_heights(study / "ct", UNEVEN)
    structures = {
        "rod": [contour(z, box(0, 2, 0, 2), scan=AT_HEIGHT) for z in UNEVEN],
        "node": [contour(7, box(2, 4, 2, 5), scan=AT_HEIGHT)],
    }
    scan = load(write_structures(sources[0], study / "RS.dcm", structures))
    assert (scan.volume.data == 1).sum(axis=(1, 2)).tolist() == [4] * 6
    assert (scan.volume.data == 2).sum(axis=(1, 2)).tolist() == [0, 0, 6, 0, 0, 0]
    assert scan.notes[-1].endswith("the nearest slice takes 'node'")


@pytest.mark.parametrize("kind", ["BINARY", "LABELMAP"])
def test_a_segment_on_a_slice_that_the_even_grid_skips(study, kind):
    values = np.zeros((len(UNEVEN), 4, 5), "u1")
    values[:, 0, 0], values[3, 3, 0], values[3, 2:, 2:] = 1, 1, 3
    scan = load(write_seg(at_heights(study / "ct", UNEVEN), values, study / "a.dcm", kind))
    np.testing.assert_array_equal(scan.volume.data, values[[0, 1, 3, 4, 5, 6]])
    assert scan.notes[-1].endswith("the nearest slice takes 'liver', 'lesion'")


def test_a_series_read_as_labels_names_those_that_its_grid_skips(study):
    at_heights(study, UNEVEN, [0, 1, 1, 7, 1, 0, 0])
    assert load(study, kind="labels").notes[-1].endswith("skips: 7")


def test_contours_where_the_series_lacks_slices(study):
    sources = write_series(CT, study / "ct")
    structures = {
        "cone": [contour(z, box(0, 1, 0, z + 1), scan=CT) for z in range(8)],
        "disc": [contour(2, box(5, 7, 5, 8), scan=CT)],
    }
    path = write_structures(sources[0], study / "RS.dcm", structures)
    for source in sources[3:6]:
        source.unlink()
    mask = load(path).volume
    assert (mask.data == 1).sum(axis=(1, 2)).tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert (mask.data == 2).sum(axis=(1, 2)).tolist() == [0, 0, 6, 0, 0, 0, 0, 0]


def make_stale(path, *keywords):
    with edited(path) as tags:
        for element in tags.iterall():
            if element.keyword in keywords:
                element.value = "1.2.3.4"


SERIES, IMAGES = ["SeriesInstanceUID"], ["ReferencedSOPInstanceUID"]
FRAMES = ["FrameOfReferenceUID", "ReferencedFrameOfReferenceUID"]


@pytest.mark.parametrize("stale", [SERIES + FRAMES, IMAGES + FRAMES, SERIES + IMAGES])
def test_any_uid_that_still_holds_finds_the_series(study, stale):
    source = write_series(SCAN, study / "ct")[0]
    write_series(noise((4, 12, 15), affine=SCAN.affine @ np.diag([1.3, 2, 2, 1])), study / "a_pet", number=2)
    make_stale(path := write_structures(source, study / "rt" / "RS.dcm", SQUARE), *stale)
    scan = load(path)
    np.testing.assert_allclose(scan.volume.affine, SCAN.affine, atol=2e-5)
    assert scan.volume.data[1, 2:9, 3:11].sum() == scan.volume.data.sum() == 56
    assert ["grid of CT series 1" in note for note in scan.notes] == [True] * (stale == SERIES + IMAGES)
    assert load(study, series=1).masks == ("mask1",)


@pytest.mark.parametrize("stale", [FRAMES, ["StudyInstanceUID"]])
def test_a_scan_is_not_taken_for_its_geometry_alone(study, stale):
    make_stale(path := drawn(study, SQUARE["square"]), *SERIES, *IMAGES, *stale)
    with pytest.raises(ValueError, match="put that series beside it"):
        read(path)
    assert load(path.parent).masks == ()


@pytest.mark.parametrize("planes", [(1, 3, 5), (1, 1.3, 1.6, 2)])
def test_a_series_with_other_slices_does_not_stand_in(study, planes):
    make_stale(
        path := drawn(study, [contour(z, box(0, 2, 0, 3), scan=CT) for z in planes], CT), *SERIES, *IMAGES
    )
    with pytest.raises(ValueError, match="put that series beside it"):
        read(path)


def test_a_set_with_no_references_goes_by_its_study_and_keeps_unlisted_structures(study):
    change(
        path := drawn(study, SQUARE["square"]),
        ReferencedFrameOfReferenceSequence=None,
        StructureSetROISequence=None,
    )
    mask = read(path)
    assert (mask.data.sum(), mask.description.labels[0].name) == (56, "")


def test_a_structure_with_a_stale_frame_is_kept_by_the_images_that_it_names(study):
    sources = write_series(SCAN, study / "ct")
    structures = {**SQUARE, "stale": [naming(sources[2], contour(2, box(0, 2, 0, 3)))]}
    with edited(path := write_structures(sources[0], study / "RS.dcm", structures)) as tags:
        tags.StructureSetROISequence[1].ReferencedFrameOfReferenceUID = "1.2.3"
    assert (read(path).data == 2).sum() == 6


def test_structures_in_the_frame_of_a_missing_series_are_not_put_on_the_other(study):
    with edited(path := drawn(study, SQUARE["square"])) as tags:
        tags.ReferencedFrameOfReferenceSequence.append(item(FrameOfReferenceUID="1.2.3"))
        tags.StructureSetROISequence[0].ReferencedFrameOfReferenceUID = "1.2.3"
    with pytest.raises(ValueError, match="another frame of reference"):
        read(path)


def cropped_seg(study, slices):
    """A SEG of CT whose frames hold only the square [2:12, 5:15] of these slices, with no spacing."""
    values = np.zeros(CT.shape, "u1")
    values[slices, 2:12, 5:15] = 1
    with edited(path := write_seg(write_series(CT, study / "ct"), values, study / "seg" / "a.dcm")) as tags:
        tags.Rows = tags.Columns = 10
        tags.PixelData = pydicom.pixels.pack_bits(np.ones(100 * len(slices), "u1"))
        for frame in tags.PerFrameFunctionalGroupsSequence:
            plane = frame.PlanePositionSequence[0]
            plane.ImagePositionPatient = np.add(plane.ImagePositionPatient, (5, 2, 0)).tolist()
    edit_measures(path, SpacingBetweenSlices=None)
    return path, values


def test_two_cropped_frames_far_apart(study):
    path, values = cropped_seg(study, [1, 6])
    assert_same(read(path), Volume(values, CT.affine))
    assert millilitres(path) == pytest.approx([0.6])
    assert millilitres(alone(path)) == pytest.approx([0.6])
    np.testing.assert_allclose(position(load(path).volume, (5, 0, 0)), position(CT, (6, 2, 5)), atol=1e-6)


@pytest.mark.parametrize(
    ("slices", "thickness", "step"), [([1, 6], 3.1, 3), ([1, 2, 3, 4], 1, 3), ([1, 2], 2, 3)]
)
def test_a_thickness_that_is_not_the_spacing(study, slices, thickness, step):
    edit_measures(path := alone(cropped_seg(study, slices)[0]), SliceThickness=thickness)
    with pytest.warns(UserWarning, match="set the spacing"):
        assert read(path).spacing[0] == pytest.approx(step)


def test_frames_with_other_pixels_take_the_spacing_of_their_series(study):
    edit_measures(path := cropped_seg(study, [1, 6])[0], PixelSpacing=[0.5, 0.5], SliceThickness=None)
    assert read(path).spacing == pytest.approx((3, 0.5, 0.5))


@pytest.fixture
def seg(study):
    return write_seg(write_series(noise(SHAPE), study / "ct"), segments(), study / "seg" / "a.dcm")


def test_flipped_frames_lie_on_the_grid_of_their_series(seg):
    last_row = (position(noise(), (0, SHAPE[1] - 1, 0)) - position(noise(), (0, 0, 0))) * FLIP
    with edited(seg) as tags:
        shared = tags.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0]
        shared.ImageOrientationPatient[3:] = [
            f"{-cosine:.8f}" for cosine in shared.ImageOrientationPatient[3:]
        ]
        for frame in tags.PerFrameFunctionalGroupsSequence:
            plane = frame.PlanePositionSequence[0]
            plane.ImagePositionPatient = (plane.ImagePositionPatient + last_row).round(6).tolist()
    assert_same(read(seg), Volume(label_map()[:, ::-1], tilted()))


@pytest.mark.parametrize("stale", [SERIES + FRAMES, SERIES + IMAGES])
def test_a_segmentation_with_stale_uids_keeps_the_grid_of_its_series(seg, stale):
    make_stale(seg, *stale)
    assert_same(read(seg), Volume(label_map(), tilted()))


def test_frames_without_a_place_take_that_of_their_source_images(seg, study):
    with edited(seg) as tags:
        del tags.SharedFunctionalGroupsSequence, tags.SegmentationType, tags.ReferencedSeriesSequence
        for frame in tags.PerFrameFunctionalGroupsSequence:
            del frame.PlanePositionSequence
    assert_same(read(seg), Volume(label_map(), tilted()))
    shutil.rmtree(study / "ct")
    with pytest.raises(ValueError, match="put its series beside it"):
        read(seg)


def test_a_segment_that_is_not_listed_is_kept(seg):
    with edited(seg) as tags:
        del tags.SegmentSequence[2]
    with pytest.warns(UserWarning, match="no name for the segment 3"):
        np.testing.assert_array_equal(read(seg).data, label_map())


def test_frames_need_not_name_the_only_segment(study):
    path, values = cropped_seg(study, [1, 2])
    with edited(path) as tags:
        for frame in tags.PerFrameFunctionalGroupsSequence:
            del frame.SegmentIdentificationSequence
    with pytest.raises(ValueError, match="which of the segments"):
        read(path)
    with edited(path) as tags:
        del tags.SegmentSequence[1:]
        tags.SegmentSequence[0].SegmentNumber = 0
    np.testing.assert_array_equal(read(path).data, values)


def test_the_background_of_a_label_map_becomes_zero(study):
    sources = write_series(noise(SHAPE), study / "ct")
    values = np.resize(np.array([0, 1, 2, 3], "u1"), SHAPE)
    change(path := write_seg(sources, values, study / "a.dcm", "LABELMAP"), PixelPaddingValue=2)
    np.testing.assert_array_equal(read(path).data, np.array([2, 1, 0, 3])[values])


def test_fractions_that_are_all_or_nothing_need_no_note(study):
    sources = write_series(noise(SHAPE), study / "ct")
    scan = load(write_seg(sources, segments().astype(float), study / "a.dcm", "FRACTIONAL"))
    np.testing.assert_array_equal(scan.volume.data, label_map())
    assert scan.notes == ()
