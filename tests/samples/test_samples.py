import hashlib
import runpy
from pathlib import Path

import numpy as np
import pooch
import pytest

from napari_interp import jacobian, read, read_transform, write
from napari_interp._samples import volumes as samples
from napari_interp._samples.phantom import LABELS
from napari_interp._spatial.geometry import map_points
from tests.io.scans import assert_same, noise

SAMPLE_DATA = Path(__file__).parents[2] / "sample_data"


def test_the_phantom_is_anatomically_right():
    ct, mask = samples.phantom()
    assert (ct.data.dtype, mask.data.dtype, mask.kind, ct.spacing) == (
        np.int16,
        np.uint8,
        "labels",
        (6, 2, 2),
    )
    inside = {name: mask.data == value for value, name in enumerate(LABELS)}
    at = {name: map_points(mask.affine, np.argwhere(voxels).mean(axis=0)) for name, voxels in inside.items()}
    assert all(at[name][0] > 30 for name in ("liver", "right lung", "right kidney"))
    assert all(at[name][0] < -10 for name in ("heart", "stomach", "spleen", "left lung", "left kidney"))
    assert at["heart"][1] > at["aorta"][1] > at["spine"][1]
    assert at["right lung"][2] > at["liver"][2] > at["right kidney"][2]
    for name, (low, high) in {"left lung": (-900, -700), "liver": (50, 130), "spine": (200, 900)}.items():
        assert low < np.median(ct.data[inside[name]]) < high


def test_the_tiny_samples():
    assert samples.ramp().data[1, 2, 3] == 234
    assert all((np.abs(np.diff(samples.checkerboard().data, axis=axis)) == 100).all() for axis in range(3))


def test_the_real_ct_is_fetched_once_and_a_failure_says_so(tmp_path, monkeypatch, capfd):
    write(scan := noise((3, 4, 5)), source := tmp_path / "served.nii.gz")
    served = {}

    def download(url, output, pooch, **options):
        if not served:
            raise ConnectionError
        Path(output).write_bytes(served["bytes"])

    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setattr(pooch.core, "choose_downloader", lambda *args, **options: download)
    monkeypatch.setattr(samples, "REAL_CT_ADDRESS", "http://127.0.0.1/")
    digest = hashlib.sha256(source.read_bytes()).hexdigest()
    monkeypatch.setattr(samples, "REAL_CT_HASHES", dict.fromkeys(samples.REAL_CT_HASHES, digest))
    with pytest.raises(OSError, match="could not be downloaded"):
        samples.real_ct()
    served["bytes"] = b"a login page"
    with pytest.raises(OSError, match="checksum"):
        samples.real_ct()
    served["bytes"] = source.read_bytes()
    assert_same(samples.real_ct()[0], scan)
    served.clear()
    assert samples.real_ct()[1].kind == "labels"
    assert capfd.readouterr() == ("", "")


def test_the_sample_files_are_what_the_script_writes(tmp_path):
    runpy.run_path(str(SAMPLE_DATA / "make.py"))["make"](tmp_path)
    for name in ("phantom_ct.nii.gz", "phantom_labels.nii.gz", "phantom_dicom"):
        made, kept = read(tmp_path / name), read(SAMPLE_DATA / name)
        np.testing.assert_allclose(made.affine, kept.affine)
        # Another processor may round a few voxels the other way.
        assert (made.data != kept.data).mean() < 1e-3
    points = np.random.default_rng(0).uniform(-150, 150, (500, 3))
    for name in ("phantom_warp.nii.gz", "phantom_affine.tfm"):
        made, kept = read_transform(tmp_path / name), read_transform(SAMPLE_DATA / name)
        np.testing.assert_allclose(made(points), kept(points), atol=1e-4)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 1.5e6


def test_the_sample_warp_folds_in_one_small_place():
    ct = read(SAMPLE_DATA / "phantom_ct.nii.gz")
    folded = np.argwhere(jacobian(read_transform(SAMPLE_DATA / "phantom_warp.nii.gz"), ct).data <= 0)
    assert len(folded) > 20
    assert np.ptp(map_points(ct.affine, folded), axis=0).max() < 60
