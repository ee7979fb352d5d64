import os
import shutil
import tracemalloc

import gdcm
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import Dataset, uid

from napari_interp import Volume, read
from napari_interp._io.errors import ChoiceError
from napari_interp._io.files import load
from napari_interp._io.recognition import can_read
from napari_interp._samples.synthetic_dicom import write_series
from tests.io.scans import assert_matches_itk, assert_same, noise, position, tilted

AXIAL = np.array([[0, 0, -0.5, 3], [0, -0.75, 0, 4], [1, 0, 0, 0], [0, 0, 0, 1]])


def change(path, **values):
    tags = pydicom.dcmread(path)
    for keyword, value in values.items():
        delattr(tags, keyword) if value is None else setattr(tags, keyword, value)
    tags.save_as(path)


def at_heights(folder, heights, values=None):
    """Slices that each hold one value: ten times their height, unless told otherwise."""
    values = np.rint(np.multiply(heights, 10) if values is None else values).astype("i2")
    paths = write_series(Volume(values[:, None, None] * np.ones((4, 5), "i2"), AXIAL), folder)
    for path, z in zip(paths, heights):
        change(path, ImagePositionPatient=[-3, -4, z])
    return paths


@pytest.fixture
def paths(tmp_path):
    return write_series(noise(), tmp_path / "Doe^Jane")


def test_simpleitk_agrees(paths):
    scan = load(paths[0].parent)
    assert_same(scan.volume, noise())
    assert_matches_itk(
        scan.volume, sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(paths[0].parent)))
    )
    assert (scan.name, scan.series, scan.notes, scan.volume.data.dtype) == ("CT series 1", "1", (), np.int16)


@pytest.mark.parametrize("count", [b"", b"  ", b"0 "])
def test_a_blank_number_of_frames_is_one_frame(paths, count):
    for path in paths:
        tags, tag = pydicom.dcmread(path), pydicom.tag.Tag("NumberOfFrames")
        tags[tag] = pydicom.dataelem.RawDataElement(tag, "IS", len(count), count, 0, False, True)
        tags.save_as(path)
    assert_same(read(paths[0].parent), noise())


def test_only_positions_count(tmp_path):
    volume = noise(affine=tilted(shear=0.9))
    for path, name in zip(write_series(volume, tmp_path), ["I10", "b.img", "1.2.3", "I9", "a b"]):
        change(
            path, InstanceNumber=len(name), SliceThickness=9, SpacingBetweenSlices=7, GantryDetectorTilt=-30
        )
        path.rename(tmp_path / name)
    (tmp_path / "readme.txt").write_text("stray")
    (tmp_path / "empty").touch()
    shutil.copy(tmp_path / "I9", tmp_path / "I9 copy")
    for path in (tmp_path, tmp_path / "1.2.3"):
        assert can_read(path)
        assert_same(read(path), volume)


def test_a_missing_slice(tmp_path):
    at_heights(tmp_path, [0, 1, 3])
    with pytest.warns(UserWarning, match="2 mm from slice 2 to 3"):
        volume = read(tmp_path)
    assert volume.data[:, 0, 0].tolist() == [0, 10, 20, 30]
    np.testing.assert_allclose(volume.affine, AXIAL, atol=1e-12)
    assert set(load(tmp_path, kind="labels").volume.data.ravel()) == {0, 10, 30}


def test_the_finest_gap_that_recurs(tmp_path):
    at_heights(tmp_path, [0, 2, 4, 6, 6.5, 11.5, 16.5])
    volume = load(tmp_path).volume
    assert volume.spacing[0] == 2
    assert volume.data[:, 0, 0].tolist() == [10 * position(volume, (z, 0, 0))[2] for z in range(9)]


def test_rounded_positions_are_even(tmp_path):
    at_heights(tmp_path, np.round(np.arange(9) * 0.625, 1).tolist())
    assert read(tmp_path).spacing[0] == 0.625


@pytest.mark.parametrize(("slope", "intercept", "dtype"), [(2, -3000, "i2"), (40, 0, "i4"), (0.5, 1, "f4")])
def test_one_slice_with_its_own_rescale(paths, slope, intercept, dtype):
    change(paths[3], RescaleSlope=slope, RescaleIntercept=intercept)
    expected = noise().data.astype(float)
    expected[3] = (expected[3] + 1024) * slope + intercept
    np.testing.assert_array_equal(read(paths[0]).data, expected.astype(dtype), strict=True)


def test_bits_above_those_stored_are_dropped(tmp_path):
    for path in at_heights(tmp_path, [0, 1]):
        bits = np.full((4, 5), 0x5FFE, "<u2").tobytes()
        change(path, PixelData=bits, BitsStored=12, HighBit=11, PixelRepresentation=1, RescaleIntercept=0)
    assert (read(tmp_path).data == -2).all()


def test_repeated_positions_are_time(tmp_path):
    paths = at_heights(tmp_path, [0, 0, 2, 2, 4, 4], [5, 1, 6, 2, 7, 3])
    for path, time in zip(paths, [10, 9] * 3):
        change(path, TemporalPositionIdentifier=time)
    assert read(tmp_path).data[..., 0, 0].tolist() == [[1, 2, 3], [5, 6, 7]]
    paths[0].unlink()
    with pytest.raises(ValueError, match="hold 1 images and others 2"):
        read(tmp_path)


@pytest.mark.parametrize(
    "syntax",
    [
        *(
            "JPEGLosslessProcess14_1",
            "JPEGLosslessProcess14",
            "JPEGLSLossless",
            "JPEG2000Lossless",
            "RLELossless",
        ),
        *("ImplicitVRLittleEndian", "ExplicitVRBigEndian", "DeflatedExplicitVRLittleEndian"),
    ],
)
@pytest.mark.parametrize("signed", [False, True])
def test_lossless_syntaxes(tmp_path, syntax, signed):
    data = noise((2, 40, 48)).data - 60
    for path, plane in zip(write_series(Volume(data, AXIAL), tmp_path), data):
        if signed:
            change(path, PixelData=plane.tobytes(), PixelRepresentation=1, RescaleIntercept=0)
        reader, changer, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        changer.SetTransferSyntax(wanted := gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
        changer.SetInput(reader.GetImage())
        assert changer.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(changer.GetOutput())
        assert writer.Write()
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID == wanted.GetString()
    np.testing.assert_array_equal(read(tmp_path).data, data)
    if syntax.startswith("JPEG"):
        for path in tmp_path.iterdir():
            change(path, Rows=50)
        with pytest.raises(ValueError, match=r"says 50 x 48 .* holds 40 x 48"):
            read(tmp_path)


def test_high_throughput_jpeg_2000(tmp_path):
    # 0, 50, ..., 950 as 4 x 5 uint16, encoded by OpenJPH
    stream = bytes.fromhex(
        "ff4fff5100294000000000050000000400000000000000000000000500000004000000000000000000010f0101ff5000"
        "0800020000000aff52000c00020001000504044001ff5c00132088909090909090909090909090888888ff6400170001"
        "4f70656e4a50482056657220302e32362e332eff90000a00000000003a0001ff93c0002603fd050774000000c0001280"
        "8e01877400a00009c06424e300a23400a0001520f2e5e5000840775600ffd9"
    )
    for path in at_heights(tmp_path, [0, 1]):
        tags = pydicom.dcmread(path)
        tags.file_meta.TransferSyntaxUID = uid.HTJ2KLossless
        tags.add_new("PixelData", "OB", pydicom.encaps.encapsulate([stream]))
        tags.save_as(path)
    assert read(tmp_path).data[1].ravel().tolist() == list(range(-1024, -24, 50))


def test_old_files_with_no_preamble(paths):
    for path in paths:
        pydicom.dcmwrite(
            path, Dataset(dict(pydicom.dcmread(path).items())), implicit_vr=True, little_endian=True
        )
        assert b"DICM" not in path.read_bytes()
    assert_same(read(paths[0].parent), noise())


def group(**sequences):
    item = Dataset()
    for name, values in sequences.items():
        setattr(item, name, [Dataset()])
        getattr(item, name)[0].update(values)
    return item


@pytest.mark.parametrize("packed", [False, True])
def test_enhanced_frames_in_any_order(paths, tmp_path, packed):
    slices = [pydicom.dcmread(paths[index]) for index in (3, 0, 4, 1, 2)]
    tags = pydicom.dcmread(paths[0])
    tags.set_pixel_data(np.array([one.pixel_array + n for n, one in enumerate(slices)]), "MONOCHROME2", 16)
    tags.SharedFunctionalGroupsSequence = [
        group(
            PlaneOrientationSequence={"ImageOrientationPatient": tags.ImageOrientationPatient},
            PixelMeasuresSequence={"PixelSpacing": tags.PixelSpacing},
        )
    ]
    tags.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence={"ImagePositionPatient": one.ImagePositionPatient},
            PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -1024 - n},
        )
        for n, one in enumerate(slices)
    ]
    del tags.ImagePositionPatient, tags.ImageOrientationPatient, tags.PixelSpacing
    if packed:
        tags.compress(uid.RLELossless, encoding_plugin="pydicom")
    tags.save_as(tmp_path / "enhanced")
    assert_same(read(tmp_path / "enhanced"), noise())


def test_a_dose_grid(tmp_path):
    (path,) = at_heights(tmp_path, [5])
    pixels = np.arange(60, dtype="<u2")
    change(
        path,
        NumberOfFrames=3,
        PixelData=pixels.tobytes(),
        GridFrameOffsetVector=[0, 2, 4],
        DoseGridScaling=0.5,
    )
    change(path, RescaleSlope=None, RescaleIntercept=None)
    volume = read(path)
    assert (volume.data.ravel().tolist(), position(volume, (2, 0, 0))[2]) == ((pixels / 2).tolist(), 9)


def test_several_series(paths, tmp_path):
    (scout,) = write_series(noise((1, 4, 4)), tmp_path / "a" / "b", number=7)
    directory = pydicom.dcmread(scout, specific_tags=["PatientID"])
    directory.file_meta.MediaStorageSOPClassUID = uid.MediaStorageDirectoryStorage
    directory.save_as(tmp_path / "DICOMDIR")
    for path in (tmp_path, tmp_path / "DICOMDIR"):
        with pytest.raises(ChoiceError) as raised:
            read(path)
        assert list(raised.value.choices.values()) == [
            "1: CT, 5 x 6 x 7, 2.5 x 0.8 x 1.25 mm",
            "7: CT, 1 image, not a volume",
        ]
        for key in (1, "1", pydicom.dcmread(paths[0]).SeriesInstanceUID):
            assert_same(read(path, series=key), noise())
    with pytest.raises(ValueError, match=r"no series 3.*7: CT"):
        read(tmp_path, series=3)
    change(scout, SeriesNumber=1)
    with pytest.raises(ChoiceError):
        read(tmp_path, series=1)
    series_uid = pydicom.dcmread(paths[0]).SeriesInstanceUID
    assert load(tmp_path, series=series_uid).series == series_uid


def test_a_localiser_inside_the_series(paths):
    shutil.copy(paths[0], scout := paths[0].with_name("scout"))
    change(scout, ImageOrientationPatient=[1, 0, 0, 0, 0, -1], SOPInstanceUID="1.2.3")
    with pytest.warns(UserWarning, match="1 of its images"):
        assert_same(read(scout.parent), noise())


@pytest.mark.parametrize("kept", [0, 60, 140, 200, 400, 700, -100, -3])
def test_an_end_slice_cut_short_is_not_skipped(paths, kept):
    os.truncate(paths[-1], kept % paths[-1].stat().st_size)
    with pytest.raises(ValueError, match=paths[-1].name):
        read(paths[0].parent)


def test_a_damaged_file_spoils_only_its_own_series(paths):
    other = write_series(noise(), paths[0].parent, number=2)
    os.truncate(other[0], other[0].stat().st_size - 30)
    assert_same(read(paths[0]), noise())


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"Rows": 60000, "Columns": 60000}, "7.2 GB"),
        ({"ImagePositionPatient": None}, "no slice positions"),
        ({"ImageOrientationPatient": [0] * 6}, "orientation"),
        ({"PixelSpacing": [0, 1]}, "spacing"),
        ({"SamplesPerPixel": 3}, "colour"),
        ({"RescaleSlope": 0}, "slope"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "colour"),
        ({"BitsStored": 12, "HighBit": 15}, "high bit"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "MOSAIC"]}, "mosaic"),
    ],
)
def test_bad_headers(paths, values, cause):
    for path in paths:
        change(path, **values)
    with pytest.raises(ValueError, match=cause):
        read(paths[0].parent)


def test_a_slice_absurdly_far_away(tmp_path):
    at_heights(tmp_path, [0, 1, 2, 1e7], [0] * 4)
    with pytest.raises(ValueError, match="cannot belong to one volume"):
        read(tmp_path)


def test_slices_off_the_line(tmp_path):
    change(at_heights(tmp_path, [0, 1, 2])[1], ImagePositionPatient=[5, -4, 1])
    with pytest.raises(ValueError, match="stray up to 8 mm"):
        read(tmp_path)


def test_the_peak_is_under_twice_the_array(tmp_path):
    write_series(noise((40, 256, 256)), tmp_path)
    read(tmp_path)
    tracemalloc.start()
    try:
        size = read(tmp_path).data.nbytes
        assert tracemalloc.get_traced_memory()[1] < 2 * size
    finally:
        tracemalloc.stop()


def test_dose_scaling_outranks_an_idle_rescale(tmp_path):
    (path,) = at_heights(tmp_path, [0], [8 - 1024])
    change(path, DoseGridScaling=0.25, RescaleSlope=1, RescaleIntercept=0)
    assert (load(path).volume.data == 2).all()


@pytest.mark.parametrize(("entries", "first"), [(300, -10), (2**16, -(2**15))])
def test_a_modality_table_of_signed_pixels(tmp_path, entries, first):
    table = Dataset()
    table.add_new("LUTDescriptor", "SS", [entries % 2**16, first, 16])
    table.add_new("LUTData", "OW", np.arange(entries, dtype="<u2").tobytes())
    stored = np.resize(np.array([-20, -3, 7, 32767], "<i2"), 20)
    for path in at_heights(tmp_path, [0, 1]):
        change(path, ModalityLUTSequence=[table], PixelRepresentation=1, PixelData=stored.tobytes())
    expected = np.clip(stored.astype(int) - first, 0, entries - 1)
    np.testing.assert_array_equal(read(tmp_path).data[1].ravel(), expected)


def test_monochrome1_keeps_its_values_and_says_so(paths):
    for path in paths:
        change(path, PhotometricInterpretation="MONOCHROME1")
    with pytest.warns(UserWarning, match="MONOCHROME1"):
        assert_same(read(paths[0]), noise())


@pytest.mark.parametrize(
    ("keyword", "early", "late"),
    [("EchoTime", 4.6, 11), ("ImageType", ["ORIGINAL", "PRIMARY", "M"], ["ORIGINAL", "PRIMARY", "P"])],
)
def test_jumbled_instance_numbers_do_not_mix_echoes_or_phase(tmp_path, keyword, early, late):
    paths = at_heights(tmp_path, [0, 0, 2, 2], [1, 5, 6, 2])
    with pytest.warns(UserWarning, match="instance number"):
        assert read(tmp_path).data[..., 0, 0].tolist() == [[1, 6], [5, 2]]
    for path, value in zip(paths, [early, late, late, early]):
        change(path, **{keyword: value})
    assert read(tmp_path).data[..., 0, 0].tolist() == [[1, 2], [5, 6]]
