"""Segmentation objects, written by highdicom from arrays that we know."""

import os
import shutil

import highdicom as hd
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.sr.codedict import codes

from napari_interp import Volume, read
from napari_interp._io.errors import ChoiceError
from napari_interp._io.files import load
from napari_interp._io.recognition import one_per_volume
from napari_interp._samples.synthetic_dicom import write_series
from napari_interp._spatial.description import Label
from tests.io.scans import assert_same, noise, position, spacing_assumed, tilted
from tests.io.test_dicom import at_heights, change

# A frame of 35 bits does not end with a byte.
SHAPE = (8, 5, 7)
NAMES = {"liver": (221, 130, 101), "côte =1+1": (10, 20, 30), "lesion": (255, 0, 0)}
REQUIRED_BLANKS = "PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime"


def segments(*, overlapping=False):
    """Three segments on the last axis. Slices 0, 3, 4 and 7 are empty."""
    values = np.random.default_rng(1).integers(0, 4, SHAPE)
    values[[0, 3, 4, 7]] = 0
    inside = values[..., None] == (1, 2, 3)
    inside[..., 2] |= overlapping & inside[..., 0]
    return inside


def label_map():
    return segments() @ np.array([1, 2, 3], "u1")


def write_seg(sources, pixels, path, kind="BINARY", **options):
    """Write it with its frames shuffled, unless they are compressed."""
    images = [pydicom.dcmread(source) for source in sources]
    for image in images:
        image.update(dict.fromkeys(REQUIRED_BLANKS.split(), ""))
    has_colours = "palette_color_lut_transformation" not in options
    described = [
        hd.seg.SegmentDescription(
            number,
            name,
            codes.SCT.Tissue,
            codes.SCT.Tissue,
            "MANUAL",
            display_color=hd.color.CIELabColor.from_rgb(*rgb) if has_colours else None,
        )
        for number, (name, rgb) in enumerate(NAMES.items(), 1)
    ]
    seg = hd.seg.Segmentation(
        images,
        pixels,
        kind,
        described,
        "1.2.9",
        1,
        f"1.2.9.{len(path.name)}",
        1,
        "a",
        "b",
        "c",
        "d",
        **options,
    )
    seg.SpecificCharacterSet = "ISO_IR 192"
    if not seg.file_meta.TransferSyntaxUID.is_compressed:
        order = np.random.default_rng(2).permutation(seg.NumberOfFrames)
        is_packed = kind == "BINARY"
        stored = (
            pydicom.pixels.unpack_bits(seg.PixelData) if is_packed else np.frombuffer(seg.PixelData, "u1")
        )
        frames = stored[: len(order) * seg.Rows * seg.Columns].reshape(len(order), -1)[order]
        seg.PixelData = pydicom.pixels.pack_bits(frames.ravel()) if is_packed else frames.tobytes()
        seg.PerFrameFunctionalGroupsSequence = [seg.PerFrameFunctionalGroupsSequence[at] for at in order]
    path.parent.mkdir(exist_ok=True)
    seg.save_as(path)
    return path


@pytest.fixture
def study(tmp_path):
    """The search for a series goes up one folder, and must not reach those of other tests."""
    return tmp_path / "study"


@pytest.fixture
def sources(study):
    return write_series(noise(SHAPE), study / "ct")


def alone(path):
    shutil.rmtree(path.parent.with_name("ct"))
    return path


@pytest.mark.parametrize("shear", [0, 0.9])
def test_binary_segments_lie_on_the_grid_of_their_series(study, shear):
    sources = write_series(noise(SHAPE, affine=tilted(shear)), study / "ct")
    mask = read(write_seg(sources, segments(), study / "seg" / "a.dcm"))
    assert_same(mask, Volume(label_map(), tilted(shear)))
    assert mask.kind == "labels"
    assert mask.description.labels == tuple(
        Label(number, name, "#" + bytes(rgb).hex()) for number, (name, rgb) in enumerate(NAMES.items(), 1)
    )


@pytest.mark.parametrize("shear", [0, 0.9])
def test_without_its_series_it_spans_its_own_frames(study, shear):
    sources = write_series(scan := noise(SHAPE, affine=tilted(shear)), study / "ct")
    mask = load(alone(write_seg(sources, segments(), study / "seg" / "a.dcm"))).volume
    np.testing.assert_array_equal(mask.data, label_map()[1:7])
    for z, y, x in [(0, 0, 0), (5, 4, 6)]:
        np.testing.assert_allclose(position(mask, (z, y, x)), position(scan, (z + 1, y, x)), atol=1e-4)


def test_only_segments_that_overlap_get_another_layer(sources, study):
    inside = segments(overlapping=True)
    mask = read(write_seg(sources, inside, study / "a.dcm"))
    assert [(label.value, label.layer) for label in mask.description.labels] == [(1, 0), (2, 0), (3, 1)]
    np.testing.assert_array_equal(mask.data, [inside[..., :2] @ (1, 2), 3 * inside[..., 2]])


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLSLossless])
def test_fractions_are_inside_from_a_half(sources, study, syntax):
    fractions = np.where(segments(), 0.5, 0.49)
    path = write_seg(
        sources,
        fractions,
        study / "a.dcm",
        "FRACTIONAL",
        max_fractional_value=100,
        transfer_syntax_uid=syntax,
    )
    with pytest.warns(UserWarning, match="half of their maximum, 100"):
        np.testing.assert_array_equal(read(path).data, label_map())


def test_a_label_map_with_a_palette(sources, study):
    palette = hd.PaletteColorLUTTransformation.from_colors(["black", "red", "blue", "#102030"])
    path = write_seg(
        sources, label_map(), study / "a.dcm", "LABELMAP", palette_color_lut_transformation=palette
    )
    assert_same(mask := read(path), Volume(label_map(), tilted()))
    named = [(label.name, label.colour) for label in mask.description.labels if label.value]
    assert named == list(zip(NAMES, ["#ff0000", "#0000ff", "#102030"]))


def test_uneven_frames_need_their_series(study):
    sources = at_heights(study / "ct", [0, 2, 4, 7])
    values = np.array([1, 2, 3, 1], "u1")[:, None, None] * np.ones((4, 5), "u1")
    path = write_seg(sources, values, study / "seg" / "a.dcm")
    mask = load(path).volume
    np.testing.assert_array_equal(mask.affine, load(study / "ct").volume.affine)
    assert mask.data[:, 0, 0].tolist() == [1, 2, 3, 1, 1]
    edit_measures(path, SliceThickness=2)
    with pytest.raises(ValueError, match=r"no even grid.*put the series"):
        read(alone(path))


def edit_measures(path, **values):
    tags = pydicom.dcmread(path)
    tags.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].update(values)
    tags.save_as(path)


def test_two_distant_frames_go_by_the_stated_spacing(sources, study):
    values = label_map()
    values[[2, 6]] = 0
    path = write_seg(sources, values, study / "seg" / "a.dcm")
    edit_measures(path, SpacingBetweenSlices=5)
    assert read(path).spacing[0] == pytest.approx(5)
    edit_measures(alone(path), SpacingBetweenSlices=None)
    assert spacing_assumed(load(path))


def test_other_pixels_than_the_series_keep_their_own_grid(sources, study):
    edit_measures(path := write_seg(sources, segments(), study / "a.dcm"), PixelSpacing=[0.4, 1.25])
    assert read(path).spacing == pytest.approx((2.5, 0.4, 1.25))


def test_a_folder_gives_its_scan_and_offers_its_masks(sources, study):
    paths = [write_seg(sources, segments(), study / "seg" / name) for name in ("a.dcm", "bb.dcm")]
    with pytest.warns(UserWarning, match="also holds mask1, mask2"):
        assert_same(read(study), noise(SHAPE))
    assert load(study).masks == ("mask1", "mask2")
    # The masks have the same series number as the scan.
    assert load(study, series=1).name == "CT series 1"
    assert read(study, series="mask2").kind == "labels"
    assert one_per_volume(paths) == paths
    write_series(noise(), study / "other", number=2)
    assert load(study, series=2).others == ()
    with pytest.raises(ChoiceError, match=r"2: CT.*; mask1: SEG, series 1, 3 segments; mask2"):
        read(study)
    change(paths[1], SeriesNumber=300)
    assert load(study, series=300).series == "mask2"
    paths[1].unlink()
    assert read(study / "seg").kind == "labels"


def test_a_damaged_segmentation(sources, study):
    tags = pydicom.dcmread(path := write_seg(sources, segments(), study / "a.dcm"))
    os.truncate(path, path.stat().st_size - 10)
    with pytest.raises(ValueError, match="cut short"):
        read(path)
    frames = tags.PerFrameFunctionalGroupsSequence
    for frame in frames:
        frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber = 1
    tags.save_as(path)
    with pytest.raises(ValueError, match="several frames on one slice"):
        read(path)
    del frames[0].PlanePositionSequence, frames[0].DerivationImageSequence
    tags.save_as(path)
    with pytest.raises(ValueError, match="place in the patient"):
        read(path)
