"""Segmentation objects that we write, decoded by hand with pydicom and read back."""

from dataclasses import replace

import numpy as np
import pydicom
import pytest
from pydicom.uid import EnhancedCTImageStorage

import napari_interp as ni
from napari_interp._cli.main import main
from napari_interp._io.files import load, save
from napari_interp._samples.synthetic_dicom import write_series
from napari_interp._spatial.geometry import per_axis
from tests.io.scans import assert_same, noise, tilted

# A frame of 35 bits does not end with a byte.
SHAPE = (6, 5, 7)
VALUES = np.array([0, 2, 5, 300], np.uint16)
LABELS = [
    {"value": 5, "name": "côte 肝", "colour": "#dd8265"},
    {"value": 300, "name": "liver", "colour": "#0000ff"},
]


def organs(affine=None, shape=SHAPE):
    data = VALUES[np.random.default_rng(0).integers(0, 4, shape)]
    data[[0, -1]] = 0
    return ni.Volume(data, tilted() if affine is None else affine, "labels", description={"labels": LABELS})


def edit(paths, **tags):
    for path in paths:
        image = pydicom.dcmread(path)
        image.update(tags)
        image.save_as(path)


@pytest.fixture
def out(tmp_path):
    """A place from which the reader does not find the series."""
    (tmp_path / "far/far/away").mkdir(parents=True)
    return tmp_path / "far/far/away/organs.dcm"


@pytest.fixture
def series(tmp_path):
    return write_series(noise(SHAPE, affine=tilted()), tmp_path / "ct")


@pytest.mark.parametrize("shear", [0, 0.9])
def test_each_frame_lies_on_the_image_that_it_refers_to(tmp_path, out, shear):
    paths, mask = write_series(noise(SHAPE, affine=tilted(shear)), tmp_path / "ct"), organs(tilted(shear))
    edit(paths, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Zoë")
    ni.write(ni.reorient(mask, "LIA"), out, source=tmp_path / "ct")

    seg, images = pydicom.dcmread(out), [pydicom.dcmread(path) for path in paths]
    uids, decoded = [image.SOPInstanceUID for image in images], np.zeros_like(mask.data)
    for frame, groups in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        index = uids.index(groups.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID)
        assert groups.PlanePositionSequence[0].ImagePositionPatient == images[index].ImagePositionPatient
        decoded[index] += frame * VALUES[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber]
    np.testing.assert_array_equal(decoded, mask.data)
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == ["Label 2", "côte 肝", "liver"]
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert seg.get(keyword) == images[0].get(keyword)
    (referred,) = seg.ReferencedSeriesSequence
    assert referred.SeriesInstanceUID == images[0].SeriesInstanceUID != seg.SeriesInstanceUID
    assert {item.ReferencedSOPInstanceUID for item in referred.ReferencedInstanceSequence} == set(uids)

    assert_same(ni.read(out.rename(tmp_path / "ct/organs.dcm")), mask)


def test_it_reads_back_whole_without_its_series(series, out):
    ni.write(organs(), out, source=series[3])
    found = ni.read(out)
    assert_same(found, organs())
    assert found.description.as_plain() == {"labels": [{"value": 2}, *LABELS]}


def test_overlapping_segments_keep_their_layers_and_may_share_a_value(series, out):
    data = np.zeros((3, *SHAPE), np.int16)
    data[0, 1:4], data[1, 2, 1:3], data[2, 5] = 1, -7, 1
    labels = [{"value": value, "name": "abc"[at], "layer": at} for at, value in enumerate([1, -7, 1])]
    mask = ni.Volume(data, tilted(), "labels", description={"labels": labels})
    ni.write(mask, out, source=series[0].parent)
    assert_same(ni.read(out), mask)
    assert ni.read(out).description.labels == mask.description.labels
    assert pydicom.dcmread(out).SegmentsOverlap == "YES"


def test_a_cropped_or_padded_mask_of_one_label_is_laid_on_the_series(series, out):
    inside = organs().data == 5
    inside[:, :2] = False
    other_view = np.pad(inside[:, 2:], [(0, 0), (0, 0), (3, 1)])
    ni.write(ni.Volume(other_view, tilted() @ per_axis(1, (0, 2, -3))), out, source=series[0].parent)
    np.testing.assert_array_equal(ni.read(out).data, inside)


def test_a_series_with_a_gap_loses_no_voxel(series, out):
    series[2].unlink()
    with pytest.warns(UserWarning, match="uneven gaps"):
        ni.write(organs(), out, source=series[0].parent)
    assert_same(ni.read(out), organs())
    assert_same(load(out.rename(series[0].with_name("organs.dcm"))).volume, organs())


def test_the_frames_of_a_multi_frame_image_are_referred_to(series, out, tmp_path):
    image, spacing = pydicom.dcmread(series[0]), np.linalg.norm(tilted()[:3, 0])
    image.SOPClassUID, image.NumberOfFrames, image.SpacingBetweenSlices = (
        EnhancedCTImageStorage,
        6,
        f"{spacing:.9g}",
    )
    image.PixelData *= 6
    (tmp_path / "one").mkdir()
    image.save_as(tmp_path / "one/ct.dcm")
    scan = ni.read(tmp_path / "one")
    mask = ni.Volume(np.indices(SHAPE)[0] == 4, scan.affine)
    ni.write(mask, out, source=tmp_path / "one")
    seg = pydicom.dcmread(out)
    sources = [
        one.DerivationImageSequence[0].SourceImageSequence[0] for one in seg.PerFrameFunctionalGroupsSequence
    ]
    assert [one.ReferencedFrameNumber for one, frame in zip(sources, seg.pixel_array) if frame.any()] == [5]
    assert {one.ReferencedSOPClassUID for one in sources} == {EnhancedCTImageStorage}


def test_what_an_anonymiser_blanked_or_dicom_cannot_hold_is_told(series, out):
    edit(series, StudyInstanceUID="", SeriesInstanceUID="", FrameOfReferenceUID="", SOPInstanceUID="")
    mask = replace(organs(), description={"labels": [{"value": 2, "name": "a\\b" + "é" * 40}]})
    missing, shortened = save(mask, out, source=series[0].parent)
    assert "no StudyInstanceUID or FrameOfReferenceUID" in missing and "64 bytes" in shortened
    assert ni.read(out).description.labels[0].name == "a/b" + "é" * 30
    assert_same(ni.read(out), mask)


@pytest.mark.parametrize(
    ("mask", "saying"),
    [
        (replace(organs(), data=np.zeros(SHAPE, np.uint8)), "is empty"),
        (noise(SHAPE, affine=tilted()), "is an image"),
        (organs(tilted() @ per_axis(1, (0, 0, 2))), "labelled voxels lie outside"),
        (organs(tilted() @ per_axis(1, (0, 0, 200))), "labelled voxels lie outside"),
        (organs(tilted() @ per_axis(1, (0, 0.5, 0))), "does not fit.*resample_like"),
        (organs(tilted() @ per_axis(0.5)), "does not fit.*resample_like"),
        (replace(organs(), data=np.stack([organs().data] * 2)), "is a series"),
    ],
)
def test_a_mask_that_does_not_suit_is_refused(series, out, mask, saying):
    with pytest.raises(ValueError, match=saying):
        ni.write(mask, out, source=series[0].parent)
    assert not any(out.parent.iterdir())


def test_a_source_that_does_not_suit_is_refused(series, out):
    folder, before = series[0].parent, series[1].read_bytes()
    for path, source, saying in [
        (out, None, "give that folder as source="),
        (out.with_suffix(".nii"), folder, "end the name in .dcm"),
        (out, out.parent, "holds no DICOM images"),
        (series[1], folder, "is an image of the source"),
    ]:
        with pytest.raises(ValueError, match=saying):
            ni.write(organs(), path, source=source)
    write_series(noise(SHAPE), folder, number=2)
    with pytest.raises(ValueError, match=r"holds 2 series.*one file"):
        ni.write(organs(), out, source=folder)
    assert not any(out.parent.iterdir()) and series[1].read_bytes() == before


def test_convert_writes_it(series, out, tmp_path):
    ni.write(organs(), tmp_path / "mask.nrrd")
    assert main(["convert", str(tmp_path / "mask.nrrd"), str(out), "--source", str(series[0].parent)]) == 0
    assert_same(ni.read(out), organs())
