import os
import re
import subprocess
import sys
import tracemalloc
from itertools import product
from pathlib import Path

import dask.array as da
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import Volume, read, read_transform, resample, write
from napari_interp._io.files import load, save
from napari_interp._io.formats.text_header import payload
from napari_interp._spatial.description import Axis, Label
from tests.io.scans import (
    FLIP,
    assert_matches_itk,
    assert_same,
    itk_image,
    noise,
    position,
    spacing_assumed,
    tilted,
)

SUFFIXES = [".nrrd", ".nhdr", ".mha", ".mhd"]


def edit(path, pattern, replacement):
    content, count = re.subn(pattern.encode(), replacement.encode(), path.read_bytes(), count=1)
    assert count
    path.write_bytes(content)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("packed", [False, True])
def test_what_itk_writes(tmp_path, suffix, packed):
    sitk.WriteImage(image := itk_image(noise().data), path := tmp_path / f"a{suffix}", packed)
    assert_matches_itk(read(path), image)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_itk_reads_ours(tmp_path, suffix):
    write(volume := noise(affine=tilted(0.6)), path := tmp_path / f"a{suffix}")
    assert_matches_itk(volume, sitk.ReadImage(path))


def test_pynrrd_reads_ours(tmp_path):
    write(volume := noise((2, 4, 5, 6), affine=tilted(0.6)), tmp_path / "a.nrrd")
    data, header = nrrd.read(str(tmp_path / "a.nrrd"), index_order="C")
    np.testing.assert_array_equal(data, volume.data)
    np.testing.assert_allclose(header["space directions"][2::-1] * FLIP, volume.affine[:3, :3].T)
    np.testing.assert_allclose(header["space origin"] * FLIP, volume.affine[:3, 3])


@pytest.mark.parametrize("encoding", ["raw", "gzip", "ascii"])
def test_nrrd_in_ras_and_microns(tmp_path, encoding):
    header = {"space": "right-anterior-superior", "space units": ["microns"] * 3, "encoding": encoding}
    header |= {"space directions": tilted()[:3, 2::-1].T, "space origin": tilted()[:3, 3]}
    nrrd.write(str(tmp_path / "a.nrrd"), noise(dtype=">i2").data, header, index_order="C")
    volume = read(tmp_path / "a.nrrd")
    np.testing.assert_array_equal(volume.data, noise().data)
    np.testing.assert_allclose(volume.affine[:3], tilted()[:3] / 1000, atol=1e-12)


def test_missing_spacing_is_stated(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), noise().data)
    write(noise(), tmp_path / "a.mha")
    edit(tmp_path / "a.mha", "ElementSpacing.*\n", "")
    assert spacing_assumed(load(tmp_path / "a.nrrd")) and spacing_assumed(load(tmp_path / "a.mha"))


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
@pytest.mark.parametrize("entry", ["s%d.raw 0 4 1", "LIST\ns0.raw\ns1.raw\ns2.raw\ns3.raw\ns4.raw"])
def test_a_file_for_each_slice(tmp_path, suffix, entry):
    write(volume := noise(), path := tmp_path / f"a{suffix}")
    for index, plane in enumerate(volume.data):
        plane.tofile(tmp_path / f"s{index}.raw")
    edit(path, r"a\.raw", entry)
    np.testing.assert_array_equal(read(path).data, volume.data)


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
def test_the_data_file_must_be_whole_and_beside_its_header(tmp_path, capfd, suffix):
    (tmp_path / "in").mkdir()
    write(noise(), path := tmp_path / "in" / f"a{suffix}")
    os.truncate(data := path.with_suffix(".raw"), 300)
    with pytest.raises(ValueError, match=path.name):
        read(path)
    data.rename(tmp_path / "a.raw")
    with pytest.raises(FileNotFoundError, match=r"a\.raw"):
        read(path)
    for outside in ("../a.raw", str(tmp_path / "a.raw")):
        edit(path, r"\S*a\.raw", outside)
        with pytest.raises(ValueError, match="outside its folder"):
            read(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
@pytest.mark.parametrize("sizes", ["7 6 6", "70000 60000 50000", "7 0 5"])
def test_a_compressed_file_that_claims_too_much(tmp_path, capfd, suffix, sizes):
    sitk.WriteImage(itk_image(noise().data), path := tmp_path / f"a{suffix}", True)
    edit(path, "7 6 5", sizes)
    with pytest.raises(ValueError, match=path.name):
        read(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("suffix", "pattern", "replacement"),
    [
        (".mha", "ElementSpacing.*", "ElementSpacing = 1 0 1"),
        (".mha", "ElementSpacing.*", "ElementSpacing = 1 nan 1"),
        (".mha", "TransformMatrix.*", "TransformMatrix = 1 0 0 1 0 0 0 0 1"),
        (".mha", "TransformMatrix.*", "TransformMatrix = 1 0 0 0 nan 0 0 0 1"),
        (".mha", "Offset.*", "Offset = 1 nan 0"),
        (".nrrd", "space directions.*", "space directions: (1,0,0) (0,0,0) (0,0,1)"),
        (".nrrd", "space directions.*", "space directions: (1,0,0) (1,0,0) (0,0,1)"),
        (".nrrd", "space directions.*", "space directions: (1,0,0) (0,1e12,0) (0,0,1)"),
    ],
)
def test_impossible_geometry(tmp_path, capfd, suffix, pattern, replacement):
    write(noise(), path := tmp_path / f"a{suffix}")
    edit(path, pattern, replacement)
    with pytest.raises(ValueError, match=path.name):
        read(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("space", "signs"),
    [("right-anterior-superior-time", (1, 1, 1)), ("LAST", (-1, 1, 1)), ("LPST", (-1, -1, 1))],
)
def test_nrrd_spaces_with_time(tmp_path, space, signs):
    directions = np.eye(4)
    directions[:3, :3] = tilted()[:3, 2::-1].T * signs
    header = {"space": space, "space directions": directions, "space origin": [*tilted()[:3, 3] * signs, 0]}
    nrrd.write(str(tmp_path / "a.nrrd"), noise((2, 5, 6, 7)).data, header, index_order="C")
    np.testing.assert_allclose(read(tmp_path / "a.nrrd").affine, tilted(), atol=1e-12)


@pytest.mark.parametrize("space", ["space: scanner-xyz", "space: 3D-left-handed", "space dimension: 3"])
def test_a_nrrd_space_with_no_patient_is_stated(tmp_path, space):
    sitk.WriteImage(image := itk_image(noise().data), path := tmp_path / "a.nrrd")
    edit(path, "space: .*", space)
    with pytest.warns(UserWarning, match="LPS is assumed"):
        assert_matches_itk(read(path), image)


def test_nrrd_free_pairs_are_not_fields(tmp_path):
    write(noise(), path := tmp_path / "a.nrrd")
    edit(path, "encoding: gzip", 'encoding: gzip\nsizes:=large\nunits:="m"\nspace:=RAST')
    np.testing.assert_allclose(read(path).affine, tilted())


@pytest.mark.parametrize(
    ("lines", "mm"),
    [
        ('Space Units: "CM" "cm" "cm"', 10),
        ('spaceunits: "µm""µm""µm"', 1e-3),
        ("space origin: ( 0, 0 ,0 )\nmeasurement frame: (1, 0, 0)(0, 1, 0)(0, 0, 1)", 1),
        ("note:=1\nnote:=2\n# sizes: 1", 1),
    ],
)
def test_nrrd_headers_that_pynrrd_alone_would_refuse_or_misread(tmp_path, lines, mm):
    header = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 4 3 2\nencoding: raw\nspace: LPS\n"
    header += f"space directions: (1, 0, 0) (0, 2, 0) (0, 0, 3)\n{lines}\n\n"
    (tmp_path / "a.nrrd").write_bytes(os.fsencode(header) + bytes(24))
    assert read(tmp_path / "a.nrrd").spacing == pytest.approx((3 * mm, 2 * mm, mm))


def test_metaimage_fields_that_itk_ignores(tmp_path):
    write(noise(), path := tmp_path / "a.mha")
    edit(
        path, "DimSize", "ElementToIntensityFunctionSlope = 2\nElementToIntensityFunctionOffset = -9\nDimSize"
    )
    np.testing.assert_array_equal(read(path).data, 2 * noise().data - 9, strict=True)
    edit(path, "TransformMatrix.*", "AnatomicalOrientation = RAI")
    assert load(path).notes == ()
    edit(path, "= RAI", "= ASL")
    assert "AnatomicalOrientation ASL" in load(path).notes[0]


AXES = [
    Axis(),
    Axis("time"),
    Axis("time", 1),
    Axis("time", 2.5),
    Axis("channel"),
    *(Axis("vector", vectors=vectors) for vectors in ("itk", "ras", "positions")),
]


@pytest.mark.parametrize("suffix", [".nrrd", ".mhd"])
@pytest.mark.parametrize("axes", [(), *product(AXES), *product(AXES, AXES)], ids=lambda axes: str(len(axes)))
def test_the_whole_description_comes_back(tmp_path, suffix, axes):
    random = np.random.default_rng([AXES.index(axis) for axis in axes])
    for dtype in ("f4", "i2"):
        leading = [3 if axis.kind == "vector" else random.integers(1, 4) for axis in axes]
        data = noise((*leading, 4, 3, 2), dtype).data
        labels = [Label(1, "a", "#102030", layer=0 if axes and random.integers(2) else None)]
        description = {"axes": axes, "unit": "µGy", "space": "mni", "padding": (-9, -7), "labels": labels}
        volume = Volume(
            da.from_array(data, 2) if random.integers(2) else data, tilted(0.6), description=description
        )
        save(volume, path := tmp_path / f"a{suffix}")
        assert_same(read(path), volume)
        assert read(path).description == volume.description


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_resampled_field_is_still_a_field(tmp_path, suffix):
    shift = np.float64([1, 2, 3])
    sitk.WriteImage(itk_image(np.ones((6, 7, 8, 1)) * shift, vector=True), tmp_path / f"a{suffix}")
    field = resample(read(tmp_path / f"a{suffix}"), spacing=1.5)
    write(field, path := tmp_path / f"b{suffix}")
    inside = position(field, (2, 2, 2))
    theirs = sitk.DisplacementFieldTransform(sitk.ReadImage(path))
    np.testing.assert_allclose(theirs.TransformPoint(inside * FLIP), inside * FLIP + shift)
    np.testing.assert_allclose(read_transform(path)([inside]), [inside + shift * FLIP])


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_a_large_read_reports_progress_and_holds_one_copy(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(payload, "_INFLATED_AT_ONCE", 2**20)
    save(volume := noise((40, 400, 400)), path := tmp_path / f"a{suffix}")
    seen = []
    tracemalloc.start()
    try:
        load(path, kind="image", progress=seen.append)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * volume.data.nbytes
    assert len(set(seen)) > 10 and seen == sorted(seen)


def test_no_header_can_crash_the_process(tmp_path):
    command = [sys.executable, "-m", "tests.io.header_fuzz", str(tmp_path), "2000"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    opened, refused = map(int, (tmp_path / "counts").read_text().split())
    assert opened > 300 and refused > 300
