import logging

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_interp import Volume, read
from napari_interp._io.files import load, save
from napari_interp._spatial.geometry import assumed_affine
from tests.io.scans import noise, spacing_assumed

DATA = noise(dtype="u2").data


@pytest.mark.parametrize(("unit", "mm"), [("\\u00B5m", 1e-3), ("micron", 1e-3), ("nm", 1e-6), ("cm", 10)])
def test_imagej_hyperstack(tmp_path, unit, mm):
    data = noise((2, 4, 3, 5, 6), "u2").data
    metadata = {"axes": "TZCYX", "unit": unit, "spacing": 3}
    tifffile.imwrite(tmp_path / "a.tif", data, imagej=True, resolution=(4, 2), metadata=metadata)
    volume = read(tmp_path / "a.tif")
    np.testing.assert_array_equal(volume.data, data.transpose(0, 2, 1, 3, 4))
    np.testing.assert_allclose(volume.affine, assumed_affine(np.array([3, 0.5, 0.25]) * mm))


def test_ome_units_differ_by_axis(tmp_path):
    metadata = {"axes": "ZYX", "PhysicalSizeX": 2, "PhysicalSizeY": 300, "PhysicalSizeYUnit": "nm"}
    tifffile.imwrite(
        tmp_path / "a.ome.tif", DATA, metadata=metadata | {"PhysicalSizeZ": 4, "PhysicalSizeZUnit": "mm"}
    )
    assert read(tmp_path / "a.ome.tif").spacing == pytest.approx((4, 0.0003, 0.002))


@pytest.mark.parametrize("shape", [(5, 6, 7), (3, 6, 7), (5, 6, 4)])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_plain_array_is_a_stack_even_if_saved_as_colour(tmp_path, shape):
    tifffile.imwrite(tmp_path / "a.tif", data := noise(shape).data.astype("u1"), resolution=(72, 72))
    scan = load(tmp_path / "a.tif")
    np.testing.assert_array_equal(scan.volume.data, data)
    assert spacing_assumed(scan) and scan.volume.spacing == (1, 1, 1)


def test_planes_appended_one_by_one(tmp_path):
    for plane in DATA:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    np.testing.assert_array_equal(load(tmp_path / "a.tif").volume.data, DATA)


def test_lzw_is_read(tmp_path):
    first, *rest = map(Image.fromarray, DATA)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, compression="tiff_lzw")
    np.testing.assert_array_equal(load(tmp_path / "a.tif").volume.data, DATA)


def test_a_folder_in_natural_order(tmp_path):
    for number, plane in enumerate(DATA, 8):
        tifffile.imwrite(tmp_path / f"z{number}.tif", plane, resolution=(20, 20), resolutionunit="centimeter")
    (tmp_path / "._z8.tif").write_text("fork")
    (tmp_path / "notes.txt").write_text("stray")
    with pytest.warns(UserWarning, match="no distance between slices"):
        volume = read(tmp_path)
    np.testing.assert_array_equal(volume.data, DATA)
    assert volume.spacing == (0.5, 0.5, 0.5)
    with pytest.raises(ValueError, match="open its folder"):
        read(tmp_path / "z8.tif")
    (tmp_path / "z10.tif").unlink()
    assert "from z9.tif to z11.tif" in load(tmp_path).notes[0]
    tifffile.imwrite(tmp_path / "z13.tif", DATA[0, 1:])
    with pytest.raises(ValueError, match=r"z13\.tif.*one size"):
        read(tmp_path)


@pytest.mark.parametrize("options", [{"imagej": True}, {"metadata": None}, {"compression": "zlib"}])
def test_a_stack_cut_short_does_not_lose_planes_in_silence(tmp_path, capfd, options):
    tifffile.imwrite(path := tmp_path / "a.tif", noise((9, 30, 31), "u2").data, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=r"a\.tif"):
        read(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "logged"),
    [({"metadata": None}, "invalid page offset"), ({"imagej": True}, "invalid page offset|corrupted file")],
)
def test_tifffile_still_logs_lost_planes_in_the_words_that_we_look_for(tmp_path, options, logged):
    tifffile.imwrite(path := tmp_path / "a.tif", noise((9, 30, 31), "u2").data, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=rf"lacks some of its planes \(({logged})\)"):
        read(path)


@pytest.mark.parametrize("level", [logging.NOTSET, logging.CRITICAL])
def test_planes_that_ome_lists_and_the_file_lacks_are_not_read_as_zeros(tmp_path, caplog, level):
    caplog.set_level(level, "tifffile")
    tifffile.imwrite(path := tmp_path / "a.ome.tif", DATA, metadata={"axes": "ZYX"})
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeZ="5"', 'SizeZ="7"').encode())
    with pytest.raises(ValueError, match=r"lacks some of its planes \(missing\)"):
        read(path)
    assert tifffile.logger().level == level


def test_others_see_our_spacing_and_an_edit_voids_our_record(tmp_path):
    save(noise(), path := tmp_path / "a.ome.tif")
    xml = tifffile.tiffcomment(path)
    pixels = tifffile.xml2dict(xml)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "ZYX"] == pytest.approx([2500, 800, 1250])
    with Image.open(path) as image:
        image.seek(3)
        np.testing.assert_array_equal(image, noise().data[3])
    tifffile.tiffcomment(path, xml.replace('PhysicalSizeX="', 'PhysicalSizeX="1').encode())
    with pytest.warns(UserWarning, match="orientation are dropped"):
        assert read(path).spacing[2] == pytest.approx(11.25, abs=1e-6)


def test_labels_too_wide_for_ome(tmp_path):
    with pytest.raises(ValueError, match="64-bit"):
        save(Volume(np.full((2, 2, 2), 2**40), np.eye(4), "labels"), tmp_path / "a.tif")


def from_imagej(path, data, *lines):
    """As ImageJ itself describes a stack."""
    count = [f"images={len(data)}", f"slices={len(data)}"] if data.ndim == 3 else []
    description = "\n".join(["ImageJ=1.54f", *count, "unit=mm", *lines, ""])
    tifffile.imwrite(path, data, description=description, metadata=None, resolution=(4, 4))
    return path


@pytest.mark.parametrize(("lines", "step"), [((), 1), (("spacing=-2.5",), 2.5)])
def test_imagej_omits_a_spacing_of_one_and_ignores_its_sign(tmp_path, lines, step):
    assert read(from_imagej(tmp_path / "a.tif", DATA, *lines)).spacing == (step, 0.25, 0.25)


def test_a_spacing_that_tifffile_was_not_given_is_assumed(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DATA, imagej=True, metadata={"axes": "ZYX", "unit": "mm"})
    assert spacing_assumed(load(tmp_path / "a.tif"))


@pytest.mark.parametrize(
    ("stored", "offset", "slope"),
    [(DATA, -1024, 1), (DATA, 3, 0.5), (DATA.astype("i2") - 60, -32768, 1), (DATA.astype("i2"), -33792, 1)],
)
def test_imagej_calibrated_values(tmp_path, stored, offset, slope):
    lines = ("cf=0", f"c0={offset:.1f}", f"c1={slope:.1f}", "vunit=Gray Value")
    expected = offset + slope * (stored.astype(float) + 32768 * (stored.dtype.kind == "i"))
    np.testing.assert_array_equal(read(from_imagej(tmp_path / "a.tif", stored, *lines)).data, expected)
    (folder := tmp_path / "slices").mkdir()
    for index, plane in enumerate(stored):
        from_imagej(folder / f"{index}.tif", plane, *lines)
    scan = load(folder)
    assert spacing_assumed(scan)
    np.testing.assert_array_equal(scan.volume.data, expected)


def test_a_curved_imagej_calibration_is_stated(tmp_path):
    with pytest.warns(UserWarning, match="calibration"):
        volume = read(from_imagej(tmp_path / "a.tif", DATA, "cf=1", "c0=1", "c1=2", "c2=3", "vunit=OD"))
    np.testing.assert_array_equal(volume.data, DATA)


def test_three_slices_in_time_that_were_saved_as_colour(tmp_path):
    data = noise((2, 3, 6, 7), "u1").data
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(load(tmp_path / "a.tif").volume.data, data)
