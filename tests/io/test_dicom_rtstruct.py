"""RT structure sets. Contours are drawn in a series' indices, and stored as positions in the patient."""

import os

import numpy as np
import pydicom
import pytest
from matplotlib.path import Path as Polygon
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from napari_interp import Volume, read
from napari_interp._io.files import load
from napari_interp._samples.synthetic_dicom import write_series
from napari_interp._spatial.description import Label
from tests.io.scans import FLIP, assert_same, noise, position, tilted
from tests.io.test_dicom import AXIAL, change
from tests.io.test_dicom_choice import acquired

SCAN = noise((4, 12, 15), affine=tilted(shear=0.9))


def item(**values):
    tags = Dataset()
    tags.update(values)
    return tags


def contour(z, rows_and_columns, kind="CLOSED_PLANAR", scan=SCAN):
    points = [position(scan, (z, y, x)) * FLIP for y, x in rows_and_columns]
    data = [f"{number:.5f}" for number in np.ravel(points)]
    return item(ContourGeometricType=kind, NumberOfContourPoints=len(points), ContourData=data)


def box(top, bottom, left, right):
    """The outline of the pixels [top:bottom, left:right]."""
    return np.array([(top, left), (top, right), (bottom, right), (bottom, left)]) - 0.5


def write_structures(source, path, structures, *, first_number=1, syntax=uid.ImplicitVRLittleEndian):
    image = pydicom.dcmread(source)
    named = item(ReferencedSOPInstanceUID=image.SOPInstanceUID)
    series = item(SeriesInstanceUID=image.SeriesInstanceUID, ContourImageSequence=[named])
    frame = item(
        FrameOfReferenceUID=image.FrameOfReferenceUID,
        RTReferencedStudySequence=[item(RTReferencedSeriesSequence=[series])],
    )
    tags = item(
        StudyInstanceUID=image.StudyInstanceUID,
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID="1.2.8.1",
        SeriesInstanceUID="1.2.8",
        SeriesNumber=1,
        Modality="RTSTRUCT",
        ReferencedFrameOfReferenceSequence=[frame],
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=image.FrameOfReferenceUID)
            for number, name in enumerate(structures, first_number)
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=number, ROIDisplayColor=[255, 128, 0], ContourSequence=contours)
            for number, contours in enumerate(structures.values(), first_number)
        ][::-1],
    )
    tags.file_meta = FileMetaDataset(item(TransferSyntaxUID=syntax))
    path.parent.mkdir(parents=True, exist_ok=True)
    tags.save_as(path, enforce_file_format=True)
    return path


@pytest.fixture
def study(tmp_path):
    """The search for a series goes up one folder, and must not reach those of other tests."""
    return tmp_path / "study"


@pytest.fixture
def drawn(study):
    source = write_series(SCAN, study / "ct")[0]

    def write(structures, name="ct/RS.dcm", **options):
        return write_structures(source, study / name, structures, **options)

    return write


SQUARE = {"square": [contour(1, box(2, 9, 3, 11))]}


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_matplotlib_agrees_on_a_tilted_series(drawn, syntax):
    rng, angles = np.random.default_rng(3), np.linspace(0, 2 * np.pi, 17, endpoint=False)
    stars = [
        (5.5, 7) + rng.uniform(1, 5.5, (17, 1)) * np.c_[np.sin(angles), np.cos(angles)] for _ in range(4)
    ]
    centres = np.indices(SCAN.shape[1:]).reshape(2, -1).T
    expected = np.reshape([Polygon(star).contains_points(centres) for star in stars], SCAN.shape)
    path = drawn(
        {"côte\\1": [contour(z, star) for z, star in enumerate(stars)]}, first_number=7, syntax=syntax
    )
    assert_same(mask := read(path), Volume(7 * expected, SCAN.affine))
    assert (mask.kind, mask.description.labels) == ("labels", (Label(7, "côte\\1", "#ff8000"),))


def test_holes_by_inner_contours_and_by_a_keyhole(drawn):
    outer, hole, island = box(1, 11, 2, 13), box(3, 9, 4, 10), box(5, 7, 6, 7)
    # The channel runs through the centres of pixels, from a corner of the outline to one of the hole.
    keyhole = [*outer, outer[0], hole[0], *hole[::-1]]
    contours = [
        contour(0, keyhole),
        *(contour(1, outline) for outline in (hole, outer, outer)),
        *(contour(2, outline, "CLOSEDPLANAR_XOR") for outline in (island, outer, hole)),
    ]
    expected = np.zeros(SCAN.shape)
    expected[:3, 1:11, 2:13] = 1
    expected[:3, 3:9, 4:10] = 0
    expected[2, 5:7, 6:7] = 1
    np.testing.assert_array_equal(read(drawn({"ring": contours})).data, expected)


def test_overlaps_get_layers_and_no_structure_is_the_background(drawn):
    outlines = {"body": box(0, 12, 0, 15), "left": box(2, 5, 2, 6), "right": box(2, 5, 6, 9)}
    mask = read(drawn({name: [contour(2, outline)] for name, outline in outlines.items()}, first_number=0))
    areas = {one.name: (mask.data[one.layer] == one.value).sum() for one in mask.description.labels}
    assert (len(mask.data), areas) == (2, {"body": 180, "left": 12, "right": 9})


@pytest.mark.parametrize(
    ("contours", "said"),
    [
        ([contour(1, [(3, 3)], "POINT")], "points and open contours"),
        ([contour(1, box(1, 5, 1, 5), "OPEN_PLANAR")], "points and open contours"),
        ([contour(-0.7, box(1, 5, 1, 5)), contour(4, box(1, 5, 1, 5))], "lie on no slice"),
        ([contour(1, box(-9, -2, 1, 5))], "beyond the edge"),
        ([contour(1, [(1.2, 1.2), (1.2, 1.8), (1.8, 1.5)])], "no voxel"),
    ],
)
def test_what_is_left_out_is_named(drawn, contours, said):
    scan = load(drawn({**SQUARE, "odd": contours}))
    assert said in scan.notes[0] and scan.notes[0].endswith(" 'odd'")
    assert np.count_nonzero(scan.volume.data) == 56


def test_a_contour_is_cut_at_the_edge(drawn):
    with pytest.warns(UserWarning, match="beyond the edge"):
        assert read(drawn({"couch": [contour(0, box(-4, 3, 10, 40))]})).data[0, :3, 10:].all()


def test_a_structure_in_another_frame_of_reference(drawn):
    tags = pydicom.dcmread(path := drawn({**SQUARE, "MR": SQUARE["square"]}))
    tags.StructureSetROISequence[1].ReferencedFrameOfReferenceUID = "1.2.3"
    tags.save_as(path)
    with pytest.warns(UserWarning, match="another frame of reference.*'MR'"):
        assert read(path).shape == SCAN.shape


@pytest.mark.parametrize(
    ("contours", "said"),
    [
        ([contour(3.7, box(1, 5, 1, 5))], "none of its contours"),
        ([contour(1, [(3, 3)], "POINT")], "no closed"),
    ],
)
def test_a_set_that_gives_no_mask(drawn, contours, said):
    with pytest.raises(ValueError, match=said):
        read(drawn({"odd": contours}))


@pytest.mark.parametrize("name", ["RS.dcm", "rt/RS.dcm", "ct/rt/RS.dcm"])
def test_the_series_is_found_in_a_neighbouring_folder(drawn, study, name):
    write_series(noise(), study / "another", number=2)
    (study / "another" / "a.dcm").write_bytes(b"cut")
    assert read(drawn(SQUARE, name)).data[1, 2:9, 3:11].all()


def test_a_missing_series_is_named(drawn, study):
    path = drawn(SQUARE, "far/away/from/it/RS.dcm")
    for other in write_series(SCAN, path.parent, number=2):
        change(other, FrameOfReferenceUID="1.2.3")
    with pytest.raises(ValueError, match=r"drawn on \(1\.2\..*put that series beside it"):
        read(path)


def test_a_set_that_names_no_series_goes_by_the_frame_of_reference(drawn):
    tags = pydicom.dcmread(path := drawn(SQUARE))
    del tags.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence
    tags.save_as(path)
    assert read(path).shape == SCAN.shape
    write_series(SCAN, path.parent, number=2)
    assert read(path).data.sum() == 56
    write_series(noise((4, 20, 20), affine=SCAN.affine), path.parent, number=2)
    with pytest.raises(ValueError, match="2 series share"):
        read(path)


def test_the_acquisition_that_it_names_is_used(study):
    sources = acquired(study / "ct", [0, 5, 10, 2.5, 7.5], [1, 1, 1, 2, 2])
    outline = contour(7.5, box(0, 2, 0, 3), scan=noise(affine=AXIAL))
    mask = read(write_structures(sources[-1], study / "ct" / "RS.dcm", {"a": [outline]}))
    assert mask.data.sum(axis=(1, 2)).tolist() == [0, 6]


def test_the_folder_gives_the_scan_unless_the_mask_is_asked_for(drawn):
    folder = drawn(SQUARE).parent
    with pytest.warns(UserWarning, match="also holds mask1"):
        assert_same(read(folder), SCAN)
    assert (load(folder).series, load(folder).masks) == ("1", ("mask1",))
    assert_same(read(folder / "s1_0001.dcm"), SCAN)
    assert read(folder, series="mask1").data.sum() == 56


@pytest.mark.parametrize("lost", [4, 100, 400, 700, 900])
def test_a_set_that_is_cut_short_is_refused_and_spares_the_scan(drawn, lost):
    path = drawn({"tall": [contour(z, box(2, 9, 3, 11)) for z in range(4)]})
    os.truncate(path, path.stat().st_size - lost)
    with pytest.raises(ValueError, match=r"RS\.dcm"):
        read(path)
    assert_same(load(path.parent).volume, SCAN)
