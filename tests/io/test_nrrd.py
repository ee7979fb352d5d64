import bz2
import gzip
import os

import dask.array as da
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import Volume, read, read_transform, write
from napari_interp._io.files import load, save
from napari_interp._io.formats.nrrd import vector_convention
from napari_interp._spatial.description import Axis, Label
from tests.io.scans import FLIP, assert_matches_itk, assert_same, itk_image, noise, spacing_assumed, tilted

LPS = "space: LPS\nspace directions: (1,0,0) (0,2,0) (0,0,3)"
VOXELS = np.arange(24, dtype="<i2").reshape(2, 3, 4)
TIME, CHANNEL, ITK = Axis("time", 2.5), Axis("channel"), Axis("vector", vectors="itk")


def made(folder, lines, data=VOXELS, *, encoding="raw", body=None, codec="utf-8"):
    """Write a NRRD by hand."""
    kind = "float" if data.dtype.kind == "f" else data.dtype.name
    header = (
        f"NRRD0005\ntype: {kind}\ndimension: {data.ndim}\nsizes: {' '.join(map(str, data.shape[::-1]))}\n"
    )
    header += f"endian: little\nencoding: {encoding}\n{lines}\n\n"
    (folder / "a.nrrd").write_bytes(header.encode(codec) + (data.tobytes() if body is None else body))
    return folder / "a.nrrd"


def described(shape, dtype="int16", kind="image", **description):
    return Volume(noise(shape, dtype).data, tilted(0.6), kind, description=description)


@pytest.mark.parametrize(
    ("lines", "step"),
    [
        (f'{LPS} none\nkinds: space space space time\nspacings: nan nan nan 2500\nunits: "" "" "" "ms"', 2.5),
        (f"{LPS} none\nkinds: space space space time", None),
        (f'{LPS} none\nkinds: domain domain domain list\nlabels: "" "" "" "time"', None),
        (
            "space: LPST\nspace directions: (1,0,0,0) (0,2,0,0) (0,0,3,0) (0,0,0,2)\n"
            'space units: "mm" "mm" "mm" "min"',
            120,
        ),
    ],
)
def test_a_time_axis(tmp_path, lines, step):
    volume = read(made(tmp_path, lines, data := noise((5, 2, 3, 4)).data))
    np.testing.assert_array_equal(volume.data, data)
    assert (volume.spacing, volume.description.axes) == ((3, 2, 1), (Axis("time", step),))


def test_time_as_the_fastest_axis(tmp_path):
    lines = "space: LPS\nspace directions: none (1,0,0) (0,2,0) (0,0,3)\nkinds: time space space space"
    volume = read(made(tmp_path, lines, data := noise((2, 3, 4, 5)).data))
    np.testing.assert_array_equal(volume.data, np.moveaxis(data, -1, 0))
    assert volume.spacing == (3, 2, 1)


def test_bzip2(tmp_path):
    data = np.zeros((40, 300, 300), "u1")  # It shrinks more than deflate ever could.
    data[7, 8, 9] = 5
    header = {"encoding": "bzip2", "space": "LPS", "space directions": np.eye(3)}
    nrrd.write(str(tmp_path / "a.nrrd"), data, header, index_order="C")
    np.testing.assert_array_equal(read(tmp_path / "a.nrrd").data, data)


def test_one_slice(tmp_path):
    lines = "space: LPS\nspace directions: (2,0,0) (0,0,-3)\nspace origin: (1,2,3)"
    scan = load(made(tmp_path, lines, VOXELS[0]))
    np.testing.assert_array_equal(scan.volume.data, VOXELS[:1])
    assert scan.volume.affine[:3].tolist() == [[0, 0, -2, -1], [-1, 0, 0, -2], [0, -3, 0, 3]]
    assert len(scan.notes) == 1 and "no distance between slices" in scan.notes[0]


def test_one_slice_at_several_times(tmp_path):
    lines = 'space: LPST\nspace directions: (2,0,0,0) (0,3,0,0) (0,0,0,2.5)\nspace units: "mm" "mm" "mm" "s"'
    volume = load(made(tmp_path, lines)).volume
    assert (volume.shape, volume.description.axes) == ((2, 1, 3, 4), (TIME,))


@pytest.mark.parametrize(
    ("encoding", "lines", "body"),
    [
        ("raw", "line skip: 2\nbyte skip: 3", b"a\nb\nxyz" + VOXELS.tobytes() + b"more"),
        ("raw", "byte skip: -1", b"a foreign header" + VOXELS.tobytes()),
        ("gzip", "line skip: 1\nbyte skip: 3", b"a\n" + gzip.compress(b"xyz" + VOXELS.tobytes()) + b"\n"),
        ("gzip", "byte skip: -1", gzip.compress(b"xyz" + VOXELS.tobytes())),
        ("gz", "# two members", b"".join(gzip.compress(plane.tobytes()) for plane in VOXELS)),
        ("gzip", "# not compressed after all", VOXELS.tobytes()),
        ("hex", "# in short lines", VOXELS.tobytes().hex("\n", 5).encode()),
        ("text", "# with commas", ", ".join(map(str, VOXELS.ravel())).encode() + b"\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_encodings_and_skips_are_read_as_itk_reads_them(tmp_path, encoding, lines, body):
    path = made(tmp_path, f"{LPS}\n{lines}", encoding=encoding, body=body)
    np.testing.assert_array_equal(read(path).data, VOXELS)
    assert_matches_itk(read(path), sitk.ReadImage(path))


@pytest.mark.parametrize("word", [b"70000", b"x"])
def test_text_that_the_type_cannot_hold_is_refused(tmp_path, word):
    with pytest.raises(ValueError, match="not the int16 numbers"):
        read(made(tmp_path, LPS, encoding="text", body=b"1 " * 23 + word))


@pytest.mark.parametrize("encoding", ["text", "hex"])
def test_numbers_that_straddle_blocks_stay_exact(tmp_path, encoding):
    data = np.random.default_rng(0).integers(2**62, size=(10, 100, 100))
    body = " ".join(map(str, data.ravel())) if encoding == "text" else " " + data.tobytes().hex()
    path = made(tmp_path, LPS, data, encoding=encoding, body=body.encode())
    np.testing.assert_array_equal(read(path).data, data)


@pytest.mark.parametrize(
    ("encoding", "pack", "at"), [("gzip", gzip.compress, -6), ("bzip2", bz2.compress, 11)]
)
def test_a_wrong_checksum_is_found(tmp_path, encoding, pack, at):
    body = bytearray(pack(VOXELS.tobytes()))
    body[at] ^= 1
    with pytest.raises(ValueError, match="damaged"):
        read(made(tmp_path, LPS, encoding=encoding, body=body))


@pytest.mark.parametrize(
    ("units", "codec", "spacing"),
    [
        ('"µm" "µm" "µm"', "utf-8-sig", (3e-3, 2e-3, 1e-3)),
        ('"µm" "µm" "µm"', "utf-8", (3e-3, 2e-3, 1e-3)),
        ('"dm" "dm" "dm"', "ascii", (300, 200, 100)),
        ('"um" "mm" "cm"', "ascii", (30, 2, 1e-3)),
    ],
)
def test_space_units(tmp_path, monkeypatch, units, codec, spacing):
    path = made(
        tmp_path, f"{LPS}\nspace units: {units}\ncontent: Jos\xe9", codec=codec.replace("ascii", "cp1252")
    )
    # This is how Windows decodes a file name.
    monkeypatch.setattr(os, "fsdecode", lambda text: os.fspath(text).decode("utf-8", "surrogatepass"))
    assert read(path).spacing == pytest.approx(spacing)


def test_an_unknown_unit_is_named(tmp_path):
    scan = load(made(tmp_path, f'{LPS}\nspace units: "furlong" "furlong" "furlong"'))
    assert "'furlong'" in scan.notes[0] and spacing_assumed(scan)
    assert scan.volume.spacing == (3, 2, 1)


@pytest.mark.parametrize("centers", ["cell node ???", "node node node"])
def test_axis_mins_place_the_grid(tmp_path, centers):
    path = made(tmp_path, f"spacings: 2 -3 4\naxis mins: 1 5 -7\ncenters: {centers}")
    assert_matches_itk(load(path).volume, sitk.ReadImage(path))


def test_the_ends_of_an_axis_give_its_step(tmp_path):
    scan = load(made(tmp_path, "axis mins: 0 0 0\naxis maxs: 8 8 8\ncenterings: cell node cell"))
    assert scan.volume.spacing == (4, 4, 2) and not spacing_assumed(scan)
    assert scan.volume.affine[:3, 3].tolist() == [-1, 0, 2]


@pytest.mark.parametrize(
    ("lines", "length", "named"),
    [
        ("kinds: space space space list\nDWMRI_gradient_0000:=1 0 0", 2, "diffusion gradients"),
        ("kinds: space space space list\nold min: -3\nold max: 9", 2, "old min"),
        ("kinds: space space space time\naxis mins: nan nan nan 40", 2, "starts at 40"),
        ('kinds: space space space list\nspacings: nan nan nan 5\nunits: "" "" "" "nm"', 2, "'nm'"),
        ("kinds: space space space list\naxis 3 index values:=0 7", 2, "frames"),
        ("kinds: space space space 3D-symmetric-matrix", 6, "3d-symmetric-matrix"),
        ("kinds: space space space covariant-vector", 3, "covariant-vector"),
        ("kinds: space space space point", 3, "point"),
        (
            "kinds: space space space vector\nmeasurement frame: (0,1,0) (1,0,0) (0,0,1)",
            3,
            "measurement frame",
        ),
        ("kinds: space space space list\nspace orign: (1,2,3)", 2, "space orign"),
    ],
)
def test_what_is_not_applied_is_named(tmp_path, lines, length, named):
    scan = load(made(tmp_path, f"{LPS} none\n{lines}", noise((length, 2, 3, 4), "f4").data))
    assert len(scan.notes) == 1 and named in scan.notes[0]
    assert not scan.volume.description.is_field


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("type: float", "gives type twice"),
        ("space directions: (1,0,0) (0,1,0)", "space directions as"),
        ("space: LPS\nspace origin: (1,two,3)", "space origin as"),
        ("kinds: complex domain domain", "complex"),
        ("kinds: list list domain", "fewer than two"),
        ("byte skip: -7", "byte skip as '-7'"),
    ],
)
def test_a_refusal_names_the_field(tmp_path, lines, cause):
    with pytest.raises(ValueError, match=cause):
        read(made(tmp_path, lines))


@pytest.mark.parametrize(
    ("dtype", "length", "space", "axis"),
    [
        ("f4", 3, "LPS", ITK),
        ("f4", 3, "RAS", Axis("vector", vectors="ras")),
        ("f4", 2, "LPS", CHANNEL),
        ("u1", 3, "LPS", CHANNEL),
    ],
)
def test_only_three_floats_are_a_field(tmp_path, dtype, length, space, axis):
    lines = f"{LPS.replace('LPS', space)} none\nkinds: space space space vector"
    assert read(made(tmp_path, lines, noise((length, 2, 3, 4), dtype).data)).description.axes == (axis,)


@pytest.mark.parametrize("unit", ["HU", '"HU"'])
def test_sample_units(tmp_path, unit):
    volume = read(made(tmp_path, f"{LPS}\nsample units: {unit}"))
    write(volume, tmp_path / "b.nrrd")
    assert volume.description.unit == nrrd.read_header(str(tmp_path / "b.nrrd"))["sample units"] == "HU"


@pytest.mark.parametrize("shape", [(1, 4, 5, 6), (2, 3, 4, 5, 6), (1, 1, 4, 5, 6)])
def test_every_shape_has_a_space(tmp_path, shape):
    write(volume := described(shape), path := tmp_path / "a.nrrd")
    data, header = nrrd.read(str(path), index_order="C")
    np.testing.assert_array_equal(data, volume.data, strict=True)
    assert header["space"] == "left-posterior-superior"
    np.testing.assert_allclose(header["space directions"][2::-1] * FLIP, volume.affine[:3, :3].T)
    assert_same(read(path), volume)


def test_others_read_our_time_step(tmp_path):
    write(volume := described((2, 4, 5, 6), axes=[TIME]), path := tmp_path / "a.nrrd")
    header, image = nrrd.read_header(str(path)), sitk.ReadImage(path)
    assert (header["kinds"][3], header["space units"][3], image.GetSpacing()[3]) == ("time", "s", 2.5)
    assert "napari_interp" not in header
    assert_matches_itk(Volume(volume.data[1], volume.affine), image[:, :, :, 1])


def test_itk_reads_our_channels_in_time(tmp_path):
    write(volume := described((2, 3, 4, 5, 6), axes=[TIME, CHANNEL]), tmp_path / "a.nrrd")
    image = sitk.ReadImage(tmp_path / "a.nrrd")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), np.moveaxis(volume.data, 1, -1))


@pytest.mark.parametrize(("vectors", "convention"), [("ras", "ras"), ("positions", None)])
def test_other_vectors_are_written_in_ras(tmp_path, vectors, convention):
    volume = described((3, 4, 5, 6), "f4", axes=[Axis("vector", vectors=vectors)])
    (note,) = save(volume, path := tmp_path / "a.nrrd")
    header = nrrd.read_header(str(path))
    assert "ITK" in note and vector_convention(path) == convention
    assert header["space"] == "right-anterior-superior" and "napari_interp" not in header
    np.testing.assert_allclose(header["space directions"][:0:-1], volume.affine[:3, :3].T)


def test_a_changed_standard_field_outranks_the_record(tmp_path):
    write(described((2, 3, 4, 5, 6), axes=[TIME, CHANNEL], space="mni"), path := tmp_path / "a.nhdr")
    path.write_text(path.read_text().replace(",2.5)", ",4)"))
    assert (read(path).description.axes, read(path).description.space) == ((Axis("time", 4), CHANNEL), "mni")


def test_what_the_first_release_wrote_with_no_space(tmp_path):
    lines = "space dimension: 5\nkinds: " + "domain " * 5 + "\nnapari_interp_kind:=labels\nspace directions: "
    lines += " ".join(str(tuple(row)) for row in np.diag([1, 2, 3, 1, 1]).tolist())
    scan = load(made(tmp_path, lines, data := noise((3, 2, 2, 3, 4)).data))
    np.testing.assert_array_equal(scan.volume.data, data)
    assert (scan.notes, scan.volume.kind, scan.volume.description.as_plain()) == ((), "labels", {})


SEGMENTS = "space: LPS\nspace directions: none (1,0,0) (0,2,0) (0,0,3)\nkinds: list domain domain domain\n"


def test_overlapping_segments_both_ways(tmp_path):
    lines = SEGMENTS + "\n".join(
        f"Segment{n}_ID:=s{n}\nSegment{n}_Name:={name}\nSegment{n}_Color:=1 0.2 0\n"
        f"Segment{n}_LabelValue:={value}\nSegment{n}_Layer:={layer}"
        for n, (name, value, layer) in enumerate([("rib", 1, 0), ("lung", 7, 0), ("ball", 1, 1)])
    )
    volume = load(made(tmp_path, lines, data := noise((2, 3, 4, 2)).data % 2)).volume
    assert (volume.kind, volume.shape) == ("labels", (2, 2, 3, 4))
    assert volume.description.labels == tuple(
        Label(value, name, "#ff3300", layer)
        for name, value, layer in [("rib", 1, 0), ("lung", 7, 0), ("ball", 1, 1)]
    )
    write(volume, tmp_path / "b.seg.nrrd")
    stored, header = nrrd.read(str(tmp_path / "b.seg.nrrd"), index_order="C")
    np.testing.assert_array_equal(stored, data)
    assert header["kinds"][0] == "list" and "napari_interp" not in header
    fields = [header[f"Segment2_{key}"] for key in ("Name", "Color", "LabelValue", "Layer", "Extent")]
    assert fields == ["ball", "1 0.2 0", "1", "1", "0 3 0 2 0 1"]


def test_slicer_gets_a_segment_for_a_value_painted_into_a_layer(tmp_path):
    data = np.zeros((2, 3, 4, 5), "u1")
    data[0, 0], data[1, 1], data[1, 2] = 1, 2, 1
    labels = [Label(1, "rib", layer=0), Label(2, "ball", layer=1)]
    write(Volume(data, tilted(), "labels", description={"labels": labels}), path := tmp_path / "a.seg.nrrd")
    header = nrrd.read_header(str(path))
    segments = [(header[f"Segment{n}_Layer"], header[f"Segment{n}_LabelValue"]) for n in range(3)]
    assert segments == [("0", "1"), ("1", "2"), ("1", "1")]
    scan = load(path)
    assert (scan.name, scan.volume.kind, scan.volume.description.labels) == ("a", "labels", tuple(labels))


@pytest.mark.parametrize("volume", [noise(), noise((2, 3, 4, 5), kind="labels")])
def test_what_is_no_segmentation_to_slicer_is_noted(tmp_path, volume):
    assert "3D Slicer" in save(volume, tmp_path / "a.seg.nrrd")[0]
    assert save(volume, tmp_path / "a.nrrd") == ()


def test_one_layer_alone_keeps_the_names_of_all(tmp_path):
    volume = described((4, 5, 6), labels=[Label(1, "rib", layer=0), Label(1, "ball", layer=1)])
    write(volume, tmp_path / "a.nrrd")
    assert read(tmp_path / "a.nrrd").description == volume.description


def test_old_segments_have_a_layer_each(tmp_path):
    lines = SEGMENTS + "Segment0_ID:=a\nSegment0_Name:=côte\nSegment1_ID:=b\nSegment1_DefaultColor:=0 0 1"
    volume = read(made(tmp_path, lines, noise((2, 3, 4, 2)).data % 2, codec="utf-8"))
    assert volume.description.labels == (Label(1, "côte", None, 0), Label(1, "", "#0000ff", 1))


@pytest.mark.parametrize("lines", ['space units: "µm" "µm" "µm"', "Segment0_ID:=a\nSegment0_Name:=côte"])
def test_text_that_we_use_and_that_is_not_utf_8_is_named(tmp_path, lines):
    assert "is not UTF-8" in load(made(tmp_path, f"{LPS}\n{lines}", codec="latin-1")).notes[0]


def test_a_damaged_segment_is_named(tmp_path):
    scan = load(made(tmp_path, f"{LPS}\nSegment0_ID:=a\nSegment0_LabelValue:=x"))
    assert "segments [0] are damaged" in scan.notes[0]


@pytest.mark.parametrize("name", ["\"a\" 'b'", r"C:\new\\", "a\n\nsizes: 1 1 1", "a:=b: c", "肝臓 é", "# x"])
def test_a_name_stays_text(tmp_path, name):
    volume = described((4, 5, 6), "bool", "labels", labels=[Label(1, name)])
    save(volume, path := tmp_path / "a.nrrd")
    assert read(path).description == volume.description
    assert sitk.ReadImage(path).GetMetaData("Segment0_Name") == name


def test_slicer_gets_a_segment_for_every_value_but_the_background(tmp_path):
    labels = [Label(0, "air", "#000000"), Label(2, " a\r\nb\t\0")]
    volume = Volume(da.from_array(VOXELS % 4, 2), tilted(), "labels", description={"labels": labels})
    write(volume, path := tmp_path / "a.nrrd")
    image = sitk.ReadImage(path)
    values = [
        image.GetMetaData(key) for key in image.GetMetaDataKeys() if key[:7] + key[8:] == "Segment_LabelValue"
    ]
    assert values == ["2", "1", "3"]
    assert read(path).description == volume.description


def test_three_channels_are_not_taken_for_a_field(tmp_path):
    write(described((3, 4, 5, 6), "f4", axes=[CHANNEL]), tmp_path / "a.nrrd")
    with pytest.raises(ValueError, match="give the convention"):
        read_transform(tmp_path / "a.nrrd")


def test_the_fourth_spacing_of_itk_is_time(tmp_path):
    series = sitk.JoinSeries([itk_image(VOXELS)] * 2, 0, 2.5)
    sitk.WriteImage(series, tmp_path / "a.nrrd")
    assert load(tmp_path / "a.nrrd").volume.description.axes == (TIME,)
