import errno
import os
import threading
import warnings

import dask.array as da
import ml_dtypes
import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import Volume, read, write
from napari_interp._io.atomic import replacing
from napari_interp._io.errors import reading
from napari_interp._io.files import check_destination, load, save
from napari_interp._io.formats.npy import read_array, write_array
from napari_interp._io.quiet import no_warnings
from napari_interp._io.recognition import can_read
from napari_interp._samples.volumes import phantom
from napari_interp._spatial.geometry import assumed_affine
from tests.full_disk import file_size_limit
from tests.io.scans import assert_same, noise, tilted

SINGLE = [".nii", ".nii.gz", ".nrrd", ".mha", ".ome.tif"]
GEOMETRIC = [*SINGLE, ".nhdr", ".mhd", ".ome.zarr"]
EVERY = [*GEOMETRIC, ".npy"]


def written_paths(path):
    return (path, path.with_suffix(".raw")) if path.suffix in (".nhdr", ".mhd") else (path,)


class Cancelled(ValueError):
    pass


def cancel(fraction):
    raise Cancelled


@pytest.fixture(params=EVERY)
def path(request, tmp_path):
    if "zarr" in request.param:
        pytest.importorskip("yaozarrs")
    (tmp_path / "мои 扫描").mkdir()
    return tmp_path / "мои 扫描" / f"scan é 1.5{request.param}"


@pytest.mark.parametrize("shape", [(5, 6, 7), (1, 4, 3), (2, 5, 6, 3), (1, 3, 4, 5), (2, 3, 4, 5, 6)])
def test_a_sheared_volume_comes_back(path, shape):
    volume = noise(shape, affine=assumed_affine() if path.suffix == ".npy" else tilted(shear=0.6))
    save(volume, path)
    scan = load(path)
    assert_same(scan.volume, volume)
    assert (scan.name, scan.volume.data.dtype) == ("scan é 1.5", np.int16)
    assert set(path.parent.iterdir()) == set(written_paths(path))
    assert can_read(path)


@pytest.mark.parametrize("dtype", ["bool", "i1", "u4", "i8", "u8", "f2", ml_dtypes.bfloat16, ">f8", ">i2"])
def test_every_dtype_keeps_its_values(path, dtype):
    volume = noise(dtype=dtype)
    notes = save(volume, path)
    found = load(path, kind="image").volume.data
    np.testing.assert_array_equal(np.asarray(found, float), volume.data.astype(float))
    assert (found.dtype.name != volume.data.dtype.name) == any("stored as" in note for note in notes)


def test_labels_are_exact_and_known_again(path):
    data = noise(dtype="i8").data + 2**31 - 200
    save(Volume(data, tilted(), "labels"), path)
    found = load(path).volume
    np.testing.assert_array_equal(found.data, data)
    assert found.kind == ("image" if path.suffix == ".npy" else "labels")


def test_lazy_and_strided_data_are_written(path):
    volume = noise((2, 7, 6, 5))
    for data in (da.from_array(volume.data, (1, (2, 4, 1), 4, 3)), np.asfortranarray(volume.data)):
        seen = []
        save(Volume(data, volume.affine), path, seen.append)
        np.testing.assert_array_equal(load(path).volume.data, volume.data)
        assert seen == sorted(seen) and seen[-1] == pytest.approx(1)


def test_writing_over_the_source(path):
    save(noise(), path)
    source = load(path).volume
    save(
        Volume(da.from_array(source.data)[::-1] if "zarr" in path.name else source.data[::-1], tilted()), path
    )
    np.testing.assert_array_equal(load(path).volume.data, noise().data[::-1])


@pytest.mark.parametrize("stop", [Cancelled(), KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_changes_nothing(path, stop):
    def fail(fraction):
        raise stop

    save(noise(), path)
    with pytest.raises(type(stop)) as raised:
        save(noise((3, 3, 4)), path, fail)
    assert not isinstance(stop, OSError) or raised.value.filename == str(written_paths(path)[-1])
    assert set(path.parent.iterdir()) == set(written_paths(path))
    np.testing.assert_array_equal(load(path).volume.data, noise().data)


def test_a_full_disk_is_named_and_leaves_nothing(path):
    volume = Volume(np.random.default_rng(0).random((16, 200, 200)), tilted())
    with file_size_limit(2**20), pytest.raises(OSError, match="scan é"):
        save(volume, path)
    assert not list(path.parent.iterdir())


def test_a_short_write_by_numpy_is_a_full_disk(tmp_path):
    """This fails if NumPy rewords the error, which has no errno."""
    with file_size_limit(2**16), pytest.raises(OSError, match=r"grid\.npy") as raised:
        write_array(np.zeros(2**16), tmp_path / "grid.npy")
    assert raised.value.errno == errno.ENOSPC


def test_cancelling_a_read_passes_through(path):
    save(noise(), path)
    with pytest.raises(Cancelled):
        load(path, progress=cancel)


def test_a_given_spacing_keeps_directions(path):
    save(noise(), path)
    before, after = load(path), load(path, spacing=(3, 2, 0.5))
    assert after.volume.spacing == pytest.approx((3, 2, 0.5))
    scale = np.append(np.divide((3, 2, 0.5), before.volume.spacing), 1)
    np.testing.assert_allclose(after.volume.affine, before.volume.affine * scale, atol=1e-12)
    assert not after.notes


@pytest.mark.parametrize("suffix", [*SINGLE, ".npy"])
@pytest.mark.parametrize("kept", [0, 0.002, 0.02, 0.5, 0.9])
def test_a_file_cut_short_is_named_and_nothing_is_printed(tmp_path, capfd, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    save(noise((9, 30, 31)), path)
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(ValueError, match=r"cut\.") as raised:
        read(path)
    assert "\n" not in str(raised.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [*EVERY, ".dcm", ".xyz"])
def test_a_mislabelled_file_is_named(tmp_path, suffix):
    path = tmp_path / f"wrong{suffix}"
    path.write_bytes(b"%PDF" + bytes(range(256)) * 9)
    with pytest.raises((ValueError, ImportError), match="wrong"):
        read(path)


def test_formats_without_a_patient_frame_say_so(tmp_path):
    for name in ("a.npy", "a.ome.tif"):
        with pytest.warns(UserWarning, match="cannot hold"):
            write(noise(), tmp_path / name)
        write(noise(affine=assumed_affine()), tmp_path / name)
    with pytest.warns(UserWarning, match="1 x 1 x 1 mm is assumed"):
        np.testing.assert_array_equal(read(tmp_path / "a.npy").affine, assumed_affine())


@pytest.mark.parametrize("name", ["a.nii", "a.npy"])
def test_plain_files_are_mapped_read_only(tmp_path, name):
    save(noise(), tmp_path / name)
    data = load(tmp_path / name).volume.data
    assert isinstance(data, np.memmap) and not data.flags.writeable


def test_bad_arguments(tmp_path):
    save(noise(), path := tmp_path / "a.nii")
    for options in ({"spacing": 0}, {"spacing": np.nan}, {"spacing": 1e9}, {"kind": "mask"}, {"series": 2}):
        with pytest.raises(ValueError, match=next(iter(options))):
            read(path, **options)
    with pytest.raises(FileNotFoundError, match="absent"):
        read(tmp_path / "absent.nii")
    with pytest.raises(TypeError, match="give a Volume"):
        write(np.zeros((2, 3, 4)), path)
    with pytest.raises(ValueError, match="6 axes"):
        write(noise((2,) * 6), tmp_path / "a.mha")
    assert not can_read(tmp_path / "absent.nii") and not can_read(tmp_path)


def test_each_format_is_held_to_its_number_of_axes(path):
    most = {".npy": 8, ".nii": 7, ".gz": 7}.get(path.suffix, 5)
    save(noise((2,) * most), path)
    assert load(path).volume.shape == (2,) * most
    if path.suffix != ".npy":
        with pytest.raises(ValueError, match=rf"{most + 1} axes.*{path.suffix} is {most}"):
            save(noise((2,) * (most + 1)), path)


def test_destinations_are_checked_in_advance(tmp_path, monkeypatch):
    (tmp_path / "notes.zarr").mkdir()
    with pytest.raises(ValueError, match=r"\.nii\.gz"):
        check_destination(tmp_path / "a.png")
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        check_destination(tmp_path / "no" / "a.nii")
    with pytest.raises(IsADirectoryError):
        write(noise(), tmp_path / "notes.zarr")
    monkeypatch.setattr(os, "access", lambda *args: False)  # permission bits do not bind root
    with pytest.raises(PermissionError, match="read-only"):
        check_destination(tmp_path / "a.nii")


def test_replacing_keeps_the_suffix_and_the_permissions(tmp_path):
    (path := tmp_path / "a.png").write_text("old")
    path.chmod(0o600)
    with replacing(path) as partial:
        partial.write_text("new")
        assert (partial.suffix, partial.parent, path.read_text()) == (".png", tmp_path, "old")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_arrays_of_any_shape_but_never_pickles(tmp_path):
    write_array(np.arange(4).astype(ml_dtypes.bfloat16), tmp_path / "grid")
    assert read_array(tmp_path / "grid").tolist() == [0, 1, 2, 3]
    np.save(tmp_path / "objects.npy", np.array([{}], object))
    with pytest.raises(ValueError, match=r"objects\.npy.*pickled"):
        read_array(tmp_path / "objects.npy")
    np.save(tmp_path / "flat.npy", np.zeros((4, 5)))
    with pytest.raises(ValueError, match=r"flat\.npy.*three spatial axes"):
        read(tmp_path / "flat.npy")


def test_masks_are_told_from_images(tmp_path):
    ct, labels = phantom((16, 80, 96))
    windowed = np.clip((ct.data + 160) * 0.64, 0, 255).astype("u1")
    cases = [(ct.data, "image"), (windowed, "image"), (labels.data / 11, "image"), (labels.data, "labels")]
    for data, kind in [*cases, (labels.data.astype("f4"), "labels")]:
        np.save(tmp_path / "a.npy", data)
        assert (found := load(tmp_path / "a.npy", kind=None).volume).kind == kind
    assert found.data.dtype == np.uint8
    np.save(tmp_path / "a.npy", labels.data / 2)
    with pytest.raises(ValueError, match="whole numbers"):
        read(tmp_path / "a.npy", kind="labels")


def test_only_the_reading_thread_is_silenced():
    heard = []

    def warn():
        try:
            warnings.warn("loud", stacklevel=1)
        except UserWarning:
            heard.append(threading.current_thread())

    with no_warnings():
        pass
    warnings.simplefilter("error")  # A filter that is added between two reads must not win.
    with no_warnings():
        with no_warnings():
            warn()
        warn()
        (other := threading.Thread(target=warn)).start()
        other.join()
    warn()
    assert heard == [other, threading.current_thread()]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("a.mnc", "MINC.*mnc2nii"),
        ("a.MNC.gz", "MINC"),
        ("a.mrc", "MRC.*mrc2tif"),
        ("a.PAR", "PAR/REC.*dcm2niix"),
        ("a.REC", "PAR/REC"),
        ("a.raw", r"\.nhdr or \.mhd"),
    ],
)
def test_a_known_format_that_is_not_read_is_named_with_a_converter(tmp_path, name, said):
    (tmp_path / name).write_bytes(b"x" * 300)
    with pytest.raises(ValueError, match=said):
        read(tmp_path / name)


def test_a_tomogram_is_not_taken_for_a_philips_file(tmp_path):
    (tmp_path / "a.rec").write_bytes(b"x" * 208 + b"MAP " + bytes(900))
    with pytest.raises(ValueError, match="it is MRC"):
        read(tmp_path / "a.rec")


@pytest.mark.parametrize("name", ["~nobody-by-this-name/a.nii", "x" * 300 + ".nii", "a\0.nii"])
def test_a_name_that_cannot_be_a_file_is_a_plain_error(name):
    assert not can_read(name)
    for attempt in (read, lambda path: write(noise(), path)):
        with pytest.raises((OSError, ValueError)):
            attempt(name)


def test_an_error_of_itk_is_cut_down_to_its_cause(tmp_path):
    with pytest.raises(ValueError, match=r"says \(Transform expected 12 parameters"), reading(tmp_path):
        sitk.AffineTransform(3).SetParameters([1.0])
