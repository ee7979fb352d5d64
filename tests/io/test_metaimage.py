import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import Volume, read, write
from napari_interp._io.files import load, save
from napari_interp._io.formats.metaimage import vector_convention
from napari_interp._spatial.description import Axis, Label
from tests.io.scans import assert_matches_itk, noise, spacing_assumed, tilted

VOXELS = np.arange(24, dtype="<i2").reshape(2, 3, 4)


def made(folder, lines, body=None, codec="utf-8"):
    """Write a MetaImage by hand. Of two fields with one name, the later counts."""
    header = "NDims = 3\nDimSize = 4 3 2\nElementType = MET_SHORT\nElementSpacing = 1 2 3\n"
    header += f"{lines}\nElementDataFile = LOCAL\n"
    (folder / "a.mha").write_bytes(header.encode(codec) + (VOXELS.tobytes() if body is None else body))
    return folder / "a.mha"


@pytest.mark.parametrize("field", ["Name", "Comment", "ObjectSubType", "x" * 600])
@pytest.mark.parametrize("length", [300, 100_000])
def test_a_long_field(tmp_path, field, length):
    np.testing.assert_array_equal(read(made(tmp_path, f"{field} = {'n' * length}")).data, VOXELS)


@pytest.mark.parametrize(
    "line",
    [
        *("NDims = -1", "NDims = 0", "NDims = 5000", "NDims = 2.5", "DimSize = 4 3", "DimSize = 4 -3 2"),
        *("ElementNumberOfChannels = 0", "HeaderSize = -2", "Offset = 1 2", "TransformMatrix = one"),
    ],
)
def test_a_refusal_names_the_field(tmp_path, line):
    with pytest.raises(ValueError, match="gives {} as '{}'".format(*line.split(" = "))):
        read(made(tmp_path, line))


@pytest.mark.parametrize(
    ("lines", "body"),
    [
        ("Origin = 1 2 3\nOffset = 4 5 6\nPosition = 7 8 9", None),
        ("ImagePosition: 1 2 3\nOrigin = 4 5 6", None),
        ("Rotation = 0 1 0\n-1 0 0\n0 0 1\nOrientation = 1 0 0 0 1 0 0 0 1", None),
        ("ElementSpacing = -1 2 3\nElementSize = 5 5 5", None),
        ("ElementByteOrderMSB = True", VOXELS.astype(">i2").tobytes()),
        ("HeaderSize = -1", b"a foreign header" + VOXELS.tobytes()),
        ("BinaryData = False", " ".join(map(str, VOXELS.ravel() + 0.5)).encode() + b"\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_synonyms_and_encodings_are_read_as_itk_reads_them(tmp_path, lines, body):
    volume = read(path := made(tmp_path, lines, body))
    np.testing.assert_array_equal(volume.data, VOXELS)
    assert_matches_itk(volume, sitk.ReadImage(path))


@pytest.mark.parametrize(
    ("unit", "codec", "mm"),
    [("µm", "utf-8-sig", 1e-3), ("dm", "ascii", 100), ("?", "ascii", 1)],
)
def test_distance_units(tmp_path, unit, codec, mm):
    assert read(made(tmp_path, f"DistanceUnits = {unit}", codec=codec)).spacing == pytest.approx(
        (3 * mm, 2 * mm, mm)
    )


def test_a_header_without_end_is_refused(tmp_path):
    with pytest.raises(ValueError, match="header does not end within"):
        read(made(tmp_path, "Comment = " + "n" * 2**25))


def test_an_unknown_unit_is_named(tmp_path):
    scan = load(made(tmp_path, "DistanceUnits = furlong"))
    assert "'furlong'" in scan.notes[0] and spacing_assumed(scan)


def test_a_spacing_of_zero_can_be_replaced(tmp_path):
    assert read(made(tmp_path, "ElementSpacing = 1 0 1"), spacing=2).spacing == (2, 2, 2)


def test_a_time_origin_is_named(tmp_path):
    scan = load(made(tmp_path, "NDims = 4\nDimSize = 4 3 1 2\nElementSpacing = 1 1 1 2.5\nOffset = 0 0 0 40"))
    assert scan.volume.description.axes == (Axis("time", 2.5),)
    assert len(scan.notes) == 1 and "40" in scan.notes[0]


def test_itk_reads_our_time_and_channels(tmp_path):
    axes = [Axis("time", 2.5), Axis("channel")]
    volume = Volume(noise((2, 3, 4, 5, 6)).data, tilted(), description={"axes": axes})
    write(volume, tmp_path / "a.mha")
    image = sitk.ReadImage(tmp_path / "a.mha")
    assert image.GetSpacing()[3] == 2.5
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), np.moveaxis(volume.data, 1, -1))


@pytest.mark.parametrize(("vectors", "convention"), [("ras", "ras"), ("positions", None)])
def test_other_vectors_are_not_called_itk(tmp_path, vectors, convention):
    axes = [Axis("vector", vectors=vectors)]
    (note,) = save(
        Volume(noise((3, 4, 5, 6), "f4").data, tilted(), description={"axes": axes}), tmp_path / "a.mha"
    )
    assert "ITK" in note and vector_convention(tmp_path / "a.mha") == convention


def test_a_long_table_of_labels_survives_itk(tmp_path):
    labels = [Label(value, f'= "organ" {value}\n' + " " * (value % 300) + "é") for value in range(1, 1500)]
    volume = Volume(noise().data, tilted(), "labels", description={"labels": labels})
    write(volume, tmp_path / "a.mha")
    assert_matches_itk(volume, image := sitk.ReadImage(tmp_path / "a.mha"))
    sitk.WriteImage(image, tmp_path / "b.mha")
    assert read(tmp_path / "b.mha").description == volume.description
