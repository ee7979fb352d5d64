"""What the values and the leading axis of a DICOM series mean."""

import tracemalloc

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from napari_interp import read, resize
from napari_interp._io.files import load
from napari_interp._spatial.description import Axis
from tests.io.test_dicom import at_heights, change, group


def with_stored(folder, stored, dtype="<i2", heights=(0, 1), **values):
    """Slices that each repeat the stored values along their rows."""
    paths = at_heights(folder, heights)
    pixels = np.resize(np.array(stored, dtype), 20).tobytes()
    for path in paths:
        change(path, PixelData=pixels, PixelRepresentation=int("i" in dtype))
        change(path, **values)
    return paths


def add(paths, tag, vr, value, syntax=uid.ExplicitVRLittleEndian):
    for path in paths:
        tags = pydicom.dcmread(path)
        tags.add_new(tag, vr, value)
        tags.file_meta.TransferSyntaxUID = syntax
        tags.save_as(path)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(("vr", "value", "bits"), [("SS", -2000, 16), ("US", 63536, 16), ("US", 2096, 12)])
def test_padding(tmp_path, vr, value, bits, syntax):
    paths = with_stored(tmp_path, [-2000, 24, 24, 1024, 24], BitsStored=bits, HighBit=bits - 1)
    add(paths, "PixelPaddingValue", vr, value, syntax)
    volume = read(tmp_path)
    assert volume.data[0, 0].tolist() == [-3024, -1000, -1000, 0, -1000]
    assert (volume.description.padding, volume.description.unit) == ((-3024, -3024), "HU")
    assert resize(volume, size=(2, 4, 11)).data.min() == pytest.approx(-1000)


@pytest.mark.parametrize(
    ("stored", "value", "limit", "padding"),
    [
        ([-2000, -1600, 24, 900], -1500, -2000, (-3024, -2524)),
        ([24, 900, 4000], 4000, None, (2976, 2976)),
        ([-2000, 24, 900], 24, None, None),
        ([0, 1, 900], 0, None, None),
        ([24, 900], -2000, None, None),
        ([-2000], -2000, None, None),
    ],
)
def test_padding_must_lie_clear_of_real_values(tmp_path, stored, value, limit, padding):
    paths = with_stored(tmp_path, stored)
    add(paths, "PixelPaddingValue", "SS", value)
    add(paths, "PixelPaddingRangeLimit", "SS", limit)
    assert read(tmp_path).description.padding == padding


def test_float_padding(tmp_path):
    pixels = np.resize(np.array([-9.5, 0.25, np.nan, 3], "<f4"), 20).tobytes()
    for path in at_heights(tmp_path, [0, 1]):
        change(
            path, PixelData=None, BitsStored=None, HighBit=None, PixelRepresentation=None, BitsAllocated=32
        )
        change(path, FloatPixelData=pixels, FloatPixelPaddingValue=-9, FloatPixelPaddingRangeLimit=-10)
        change(path, RescaleIntercept=0)
    assert read(tmp_path).description.padding == (-10, -9)


def test_an_uneven_stack_does_not_blend_padding(tmp_path):
    paths = with_stored(tmp_path, [-2000, 100, 100], heights=[0, 1, 4], RescaleIntercept=0)
    change(paths[2], PixelData=np.resize(np.array([400, -2000, 400], "<i2"), 20).tobytes())
    add(paths, "PixelPaddingValue", "SS", -2000)
    blended = load(tmp_path).volume.data[2:4, 0, :3]
    assert blended.tolist() == [[-2000, 100, 200], [400, -2000, 300]]


def mapping(first=0, last=4095, unit="mm2/s", **values):
    item = group(MeasurementUnitsCodeSequence={"CodeValue": unit, "CodingSchemeDesignator": "UCUM"})
    item.add_new("RealWorldValueFirstValueMapped", "SS" if first < 0 else "US", first)
    item.add_new("RealWorldValueLastValueMapped", "US", last)
    item.update({f"RealWorldValue{name}": value for name, value in values.items()})
    return item


def test_a_real_world_mapping_replaces_the_rescale(tmp_path):
    with_stored(tmp_path, [1500], RealWorldValueMappingSequence=[mapping(Slope=0.001, Intercept=0.0)])
    volume = read(tmp_path)
    assert (np.unique(volume.data).tolist(), volume.description.unit) == ([1.5], "mm2/s")


def test_mappings_in_functional_groups(tmp_path):
    (path,) = at_heights(tmp_path, [0])
    frames = [group(PlanePositionSequence={"ImagePositionPatient": [0, 0, z]}) for z in (0, 1)]
    frames[1].RealWorldValueMappingSequence = [mapping(Slope=2.0, Intercept=1.0)]
    (shared := Dataset()).RealWorldValueMappingSequence = [mapping(Slope=0.5, Intercept=0.0)]
    change(path, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=frames)
    change(path, NumberOfFrames=2, PixelData=np.full(40, 3, "<u2").tobytes())
    assert read(path).data[:, 0, 0].tolist() == [1.5, 7]


@pytest.mark.parametrize(
    ("mappings", "expected", "note"),
    [
        ([mapping(-1, 2, LUTData=[0.5, 1, 4, 9])], [0.5, 1, 9], None),
        ([mapping(1, 9, Slope=10.0), mapping(-9, 0, Slope=1.0, Intercept=0.5)], [-0.5, 0.5, 20], None),
        ([mapping(-9, Slope=2.0), mapping(-9, unit="ms", Slope=3.0)], [-2, 0, 4], "leaves out one to ms"),
        ([mapping(0, 1, LUTData=[5.0, 6.0])], [5, 5, 6], "26 of its voxels lie outside"),
        ([mapping()], [-1025, -1024, -1022], "no slope or table"),
    ],
)
def test_tables_and_several_mappings(tmp_path, mappings, expected, note):
    with_stored(tmp_path, [-1, 0, 2], RealWorldValueMappingSequence=mappings)
    scan = load(tmp_path)
    assert scan.volume.data[0, 0, :3].tolist() == expected
    assert [note in found for found in scan.notes] == ([True] if note else [])


@pytest.mark.parametrize(
    ("values", "unit"),
    [
        ({}, "HU"),
        ({"RescaleType": "US"}, None),
        ({"RescaleType": "MGML"}, "mg/ml"),
        ({"RescaleType": "Jane Doe"}, None),
        ({"Modality": "MR"}, None),
        ({"Modality": "PT", "Units": "BQML"}, "Bq/ml"),
        ({"Modality": "RTDOSE", "DoseUnits": "RELATIVE"}, "relative"),
        ({"RealWorldValueMappingSequence": [mapping(unit="g/ml{SUVbw}", Slope=1.0)]}, "g/ml (SUVbw)"),
        ({"RealWorldValueMappingSequence": [mapping(unit="ms{Jane}", Slope=1.0)]}, "ms"),
        ({"RealWorldValueMappingSequence": [mapping(unit="1", Slope=1.0)]}, None),
    ],
)
def test_units(tmp_path, values, unit):
    with_stored(tmp_path, [5], **values)
    assert read(tmp_path).description.unit == unit


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEGLSNearLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda plane: imagecodecs.jpeg2k_encode(plane, codecformat="j2k")),
        (uid.JPEGLossless, lambda plane: imagecodecs.jpeg8_encode(plane, lossless=True, bitspersample=16)),
    ],
)
@pytest.mark.parametrize(
    ("signed", "held", "expected"), [(1, 2923, -1173), (1, 64363, -1173), (0, 2923, 2923)]
)
def test_twelve_bits_in_a_stream_of_sixteen(tmp_path, syntax, encode, signed, held, expected):
    for path in with_stored(tmp_path, [0], BitsStored=12, HighBit=11, PixelRepresentation=signed):
        tags = pydicom.dcmread(path)
        tags.file_meta.TransferSyntaxUID, tags.RescaleIntercept = syntax, 0
        tags.add_new("PixelData", "OB", pydicom.encaps.encapsulate([encode(np.full((4, 5), held, "u2"))]))
        tags.save_as(path)
    assert np.unique(read(tmp_path).data).tolist() == [expected]


def repeated(folder, **series):
    """Two positions, with as many images at each as every keyword has values."""
    count = len(next(iter(series.values())))
    paths = at_heights(folder, [0] * count + [2] * count)
    for index, path in enumerate(paths):
        change(path, **{keyword: values[index % count] for keyword, values in series.items()})
    return paths


@pytest.mark.parametrize(
    ("series", "axis", "note"),
    [
        ({"AcquisitionTime": ["105958", "110000.5", "110003"]}, Axis("time", 2.5), None),
        (
            {"AcquisitionDate": ["20200101", "20200102"], "AcquisitionTime": ["235959", "000001"]},
            Axis("time", 2),
            None,
        ),
        ({"TriggerTime": [0, 40, 80]}, Axis("time", 0.04), None),
        ({"FrameReferenceTime": [5000, 15000, 45000]}, Axis("time"), "from 10 to 30 s apart"),
        ({"TemporalPositionIdentifier": [1, 2], "TemporalResolution": [1500] * 2}, Axis("time", 1.5), None),
        ({"TemporalPositionIdentifier": [1, 2]}, Axis("time"), None),
        ({"EchoTime": [5, 10], "AcquisitionTime": ["1000", "1001"]}, Axis("channel"), None),
        ({"ImageType": [["ORIGINAL", "PRIMARY", kind] for kind in "MP"]}, Axis("channel"), None),
        (
            {"DiffusionBValue": [0.0, 900.0, 900.0], "AcquisitionNumber": [1, 2, 3]},
            Axis("channel"),
            "gradient",
        ),
        ({"EchoTime": [5, 9, 5, 9], "AcquisitionNumber": [1, 1, 2, 2]}, Axis(), "mixes time with 2 echoes"),
        ({"InstanceNumber": [1, 2]}, Axis(), "instance number"),
    ],
)
def test_the_leading_axis(tmp_path, series, axis, note):
    repeated(tmp_path, **series)
    scan = load(tmp_path)
    assert scan.volume.description.axes == (axis,)
    assert [note in found for found in scan.notes] == ([True] if note else [])


def add_private(path, group_number, creator, place, vr, value):
    tags = pydicom.dcmread(path)
    tags.private_block(group_number, creator, create=True).add_new(place, vr, value)
    tags.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    tags.save_as(path)


def test_a_private_b_value(tmp_path):
    for path, b_value in zip(repeated(tmp_path, AcquisitionNumber=[1, 2]), [0, 1000] * 2):
        add_private(path, 0x0019, "SIEMENS MR HEADER", 0x0C, "IS", b_value)
    with pytest.warns(UserWarning, match="gradient directions are not kept"):
        assert read(tmp_path).description.axes == (Axis("channel"),)


def test_the_philips_scale_is_named_only_where_it_varies(tmp_path):
    paths = at_heights(tmp_path, [0, 1])
    for path in paths:
        add_private(path, 0x2005, "Philips MR Imaging DD 001", 0x0E, "FL", 0.25)
    assert load(tmp_path).notes == ()
    add_private(paths[1], 0x2005, "Philips MR Imaging DD 001", 0x0E, "FL", 0.5)
    with pytest.warns(UserWarning, match="Philips' private scale"):
        assert read(tmp_path).data[:, 0, 0].tolist() == [0, 10]


@pytest.mark.parametrize(
    ("values", "note"),
    [
        ({"FrameOfReferenceUID": "1.2.3"}, "2 frames of reference"),
        ({"RescaleType": "MGML"}, "differ in unit (HU, mg/ml)"),
        ({"AnatomicalOrientationType": "QUADRUPED"}, "QUADRUPED"),
    ],
)
def test_tags_that_are_not_applied_are_named(tmp_path, values, note):
    change(at_heights(tmp_path, [0, 1])[0], **values)
    assert [note in found for found in load(tmp_path).notes] == [True]


def test_the_spacing_at_the_detector_is_named(tmp_path):
    with_stored(tmp_path, [5], PixelSpacing=None, ImagerPixelSpacing=[0.2, 0.2])
    assert "ImagerPixelSpacing" in load(tmp_path).notes[0]


def test_a_deflated_neighbour_is_not_inflated(tmp_path):
    first, _, large = at_heights(tmp_path, [0, 1, 2])
    change(large, SeriesInstanceUID="1.2.3", Rows=4096, Columns=4096)
    add([large], "PixelData", "OW", bytes(2**25), uid.DeflatedExplicitVRLittleEndian)
    read(first)
    tracemalloc.start()
    try:
        assert read(first).shape == (2, 4, 5)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()
    assert load(large).volume.data.max() == -1024
    large.write_bytes(large.read_bytes()[:-9000])
    with pytest.raises(ValueError, match="cut short"):
        read(large)
