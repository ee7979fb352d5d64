"""A file that says that it is a mask is believed, and labels come back whole."""

import struct

import dask.array as da
import nibabel as nib
import nrrd
import numpy as np
import pytest
import tifffile

import napari_interp as ni
from napari_interp._io.files import load, save
from napari_interp._spatial.description import Label
from tests.io.scans import assert_same, noise, tilted

XYZ = [2, 1, 0, 3]
MARKED = [".nii", ".nii.gz", ".nrrd", ".seg.nrrd", ".nhdr", ".mha", ".mhd", ".ome.tif", ".ome.zarr"]
NAMES = {"labels": [{"value": 3, "name": "liver"}]}
BLOCKS = np.broadcast_to(np.uint8([0, 1, 2, 7, 12])[:, None, None], (5, 6, 7))
SHARES = np.random.default_rng(0).random((5, 6, 7), np.float32)


@pytest.fixture(params=MARKED)
def path(request, tmp_path):
    if request.param == ".ome.zarr":
        pytest.importorskip("yaozarrs")
    return tmp_path / f"a{request.param}"


@pytest.mark.parametrize("description", [None, NAMES])
def test_a_mask_reads_back_as_a_mask_unless_an_image_is_asked_for(path, description):
    # Noise is never guessed to be a mask, so only the file can say that it is one.
    save(mask := ni.Volume(noise().data, tilted(), "labels", description=description), path)
    found, image = ni.read(path), ni.read(path, kind="image")
    assert (found.kind, found.description) == ("labels", mask.description)
    resized = np.asarray(ni.resize(found, scale=2, backend="numpy").data)
    np.testing.assert_array_equal(np.unique(resized), np.unique(mask.data))
    assert (image.kind, image.description.labels) == ("image", ())
    assert_same(image, mask)


def test_an_image_stays_one_however_much_it_looks_like_a_mask(path):
    save(ni.Volume(BLOCKS, tilted()), path)
    assert ni.read(path).kind == "image"


def test_probabilities_that_are_marked_as_a_mask_are_an_image(path):
    save(ni.Volume(SHARES, tilted(), "labels", description=NAMES), path)
    with pytest.warns(UserWarning, match=f"marked as a mask but holds {SHARES.flat[0]:g}"):
        found = ni.read(path)
    assert (found.kind, found.description.labels) == ("image", ())
    np.testing.assert_array_equal(found.data, SHARES)
    with pytest.raises(ValueError, match="labels are whole numbers; open it as an image"):
        ni.read(path, kind="labels")


def test_a_mask_of_floats_comes_back_as_integers(path):
    save(ni.Volume(BLOCKS + np.float32(0.004), tilted(), "labels"), path)
    found = load(path).volume
    assert found.data.dtype.kind in "iu"
    np.testing.assert_array_equal(found.data, BLOCKS)


def test_a_lazy_mask_refuses_a_fraction_when_its_chunk_is_read(tmp_path):
    pytest.importorskip("yaozarrs")
    data = np.ones((2, 3, 600), np.float32)
    data[1, 2, 599] = 0.5
    save(ni.Volume(da.from_array(data, 100), tilted(), "labels"), tmp_path / "a.zarr")
    mask = ni.read(tmp_path / "a.zarr").data
    assert np.asarray(mask[..., :500]).sum() == 3000
    with pytest.raises(ValueError, match=r"holds 0\.5"):
        np.asarray(mask)


@pytest.mark.parametrize("image_type", [nib.Nifti1Image, nib.Nifti2Image, nib.Nifti1Pair])
@pytest.mark.parametrize(
    ("intent", "kind"), [("label", "labels"), ("neuroname", "labels"), ("none", "image")]
)
def test_nifti_intents(tmp_path, image_type, intent, kind):
    image = image_type(BLOCKS.T, tilted()[:, XYZ])
    image.header.set_intent(intent)
    image.to_filename(path := tmp_path / f"a{image_type.valid_exts[0]}")
    assert ni.read(path).kind == kind


def by_pynrrd(path, data, pairs):
    grid = {"space": "left-posterior-superior", "space directions": np.diag([1, -2, 3])}
    nrrd.write(str(path), data, grid | pairs, index_order="C")
    return path


@pytest.mark.parametrize(
    ("name", "pairs", "kind"),
    [
        ("a.nrrd", {}, "image"),
        ("a.seg.nrrd", {}, "labels"),
        ("a.nrrd", {"Segment0_ID": "a"}, "labels"),
        ("a.nrrd", {"Segmentation_SourceRepresentation": "Binary labelmap"}, "labels"),
        ("a.nrrd", {"modality": "org.mitk.multilabel.segmentation"}, "labels"),
    ],
)
def test_nrrd_marks(tmp_path, name, pairs, kind):
    assert ni.read(by_pynrrd(tmp_path / name, noise().data, pairs)).kind == kind


def test_fractional_segments_of_slicer_are_an_image(tmp_path):
    pairs = {"Segment0_ID": "a", "Segmentation_MasterRepresentation": "Fractional labelmap"}
    path = by_pynrrd(tmp_path / "a.seg.nrrd", noise(dtype="i1").data, pairs)
    with pytest.warns(UserWarning, match="fractional"):
        assert ni.read(path).kind == "image"


def test_what_lies_in_the_labels_of_an_ome_zarr_is_a_mask(tmp_path):
    zarr = pytest.importorskip("zarr")
    pytest.importorskip("yaozarrs")
    save(noise(), store := tmp_path / "a.zarr")
    zarr.create_group(store / "labels", attributes={"ome": {"version": "0.5", "labels": ["liver"]}})
    unmarked = zarr.create_group(store / "labels/liver", attributes={"ome": zarr.open(store).attrs["ome"]})
    unmarked.create_array("0", data=noise().data)
    assert ni.read(store, series="labels/liver").kind == "labels"


def as_mgh(path, data, *, version=1, code=0, tags=b""):
    sizes, grid = (*data.shape[::-1], 1)[:4], (1, 2, 3, -1, 0, 0, 0, 0, -1, 0, 1, 0, 5, 6, 7)
    header = struct.pack(">7ih15f", version, *sizes, code, 0, 1, *grid)
    path.write_bytes(header.ljust(284, b"\0") + data.tobytes() + bytes(20) + tags)
    return path


@pytest.mark.parametrize(
    ("version", "kind"),
    [(1, "image"), (257, "labels"), (513, "image"), (0xFF01, "image"), (0xFFFF01, "image")],
)
def test_the_intent_in_the_version_of_an_mgh(tmp_path, version, kind):
    data = (noise().data.astype("u2") * 500).astype(">u2")
    volume = ni.read(as_mgh(tmp_path / "a.mgh", data, version=version, code=10))
    assert (volume.kind, volume.spacing) == (kind, (3, 2, 1))
    np.testing.assert_array_equal(volume.data, data)


def test_a_freesurfer_warp_is_named(tmp_path):
    with pytest.warns(UserWarning, match="a FreeSurfer warp"):
        volume = ni.read(as_mgh(tmp_path / "a.mgh", np.ones((3, 5, 6, 7), ">f4"), version=769, code=3))
    assert (volume.kind, volume.shape) == ("image", (3, 5, 6, 7))


def test_a_colour_table_marks_an_mgh_and_names_its_labels(tmp_path):
    entries = [
        (0, b"Unknown\0", (0, 0, 0)),
        (7, b"Left-Cerebellum\0", (220, 248, 164)),
        (9, b"x\0", (1, 2, 3)),
    ]
    tags = struct.pack(">iq4s", 41, 4, b"COL\0") + struct.pack(">4i4si", 1, -2, 10, 4, b"lut\0", len(entries))
    for value, name, colour in entries:
        tags += struct.pack(">2i", value, len(name)) + name + struct.pack(">4i", *colour, 0)
    volume = ni.read(as_mgh(tmp_path / "a.mgh", BLOCKS, tags=tags))
    assert (volume.kind, volume.description.labels) == ("labels", (Label(7, "Left-Cerebellum", "#dcf8a4"),))
    assert ni.read(as_mgh(tmp_path / "a.mgh", BLOCKS, tags=tags[:16])).kind == "image"


def scaled(path, values):
    """Store the values as bytes, with the slope that makes the highest of them 255."""
    slope = float(values.max()) / 255
    stored = np.rint(values / slope).astype("u1")
    if path.suffix == ".mha":
        header = "NDims = 3\nDimSize = 7 6 5\nElementSpacing = 1 2 3\nElementType = MET_UCHAR\n"
        header += f"ElementToIntensityFunctionSlope = {slope}\nElementDataFile = LOCAL\n"
        path.write_bytes(header.encode() + stored.tobytes())
    elif path.suffix == ".tif":
        tifffile.imwrite(path, stored, imagej=True, metadata={"axes": "ZYX", "cf": 0, "c0": 0.0, "c1": slope})
    else:
        image_type = {".nii": nib.Nifti1Image, ".hdr": nib.Nifti1Pair, ".img": nib.Spm2AnalyzeImage}[
            path.suffix
        ]
        image_type(values.T.astype("f4"), tilted()[:, XYZ], dtype="u1").to_filename(path)
    return path


@pytest.mark.parametrize("suffix", [".nii", ".hdr", ".img", ".mha", ".tif"])
def test_labels_saved_through_a_scale_are_whole_and_fractions_are_refused(tmp_path, suffix):
    path = scaled(tmp_path / f"a{suffix}", BLOCKS)
    assert load(path).volume.data[1, 0, 0] == pytest.approx(21 * 12 / 255)
    for kind in ("labels", None):
        scan = load(path, kind=kind)
        np.testing.assert_array_equal(scan.volume.data, BLOCKS, strict=True)
        assert any("away from whole numbers" in note for note in scan.notes)
    # The first is one step too far from 1. The last has steps of 8, so that it has lost its labels.
    for values in (np.where(BLOCKS == 1, 1.035, BLOCKS), SHARES, np.where(BLOCKS == 12, 2035, 40.0 * BLOCKS)):
        with pytest.raises(ValueError, match="labels are whole numbers"):
            load(scaled(path, values), kind="labels")
        assert load(path, kind=None).volume.kind == "image"
