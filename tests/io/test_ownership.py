"""A write replaces only what it owns, and never changes a volume in hand."""

import copy
import gc
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._cli.main import main
from napari_interp._io import atomic
from napari_interp._io.files import save
from tests.io.scans import assert_same, noise

zarr = pytest.importorskip("zarr")
pytest.importorskip("yaozarrs")

FORMATS = [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".ome.tif", ".ome.zarr", ".npy"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and signals")
pytestmark = pytest.mark.filterwarnings("ignore:.*(cannot hold|is assumed)")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def add_labels(store):
    zarr.create_group(store / "labels")
    save(noise(kind="labels"), store / "labels" / "liver.zarr")


@pytest.mark.parametrize(
    ("add", "named"),
    [
        (add_labels, "labels"),
        (lambda store: (store / "notes.txt").write_text("mine"), "notes.txt"),
        (lambda store: (store / "0" / "c" / "0" / "notes.txt").write_text("mine"), "0/c/0/notes.txt"),
        (lambda store: zarr.create_array(store / "7", shape=(2,), dtype="u1"), "7"),
        (lambda store: (store / "zarr.json").write_text("{"), "0"),
    ],
)
def test_a_store_that_holds_more_than_its_image_is_not_replaced(tmp_path, capsys, add, named):
    save(noise(), store := tmp_path / "a.ome.zarr")
    save(noise(), tmp_path / "b.nii")
    add(store)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=rf"what else it holds \({named}\)"):
        ni.write(noise(), store)
    assert main(["filter", str(tmp_path / "b.nii"), str(store), "--force"]) == 2
    assert f"({named})" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_what_a_killed_worker_of_zarr_left_does_not_block_a_write_or_stay(tmp_path):
    def leave_a_chunk(store):
        (store / "0" / f"0.{'0123456789abcdef' * 2}.partial").write_bytes(b"half")

    save(noise((2, 3, 4)), store := tmp_path / "a.ome.zarr")
    leave_a_chunk(store)
    save(noise(), store, lambda done: leave_a_chunk(next(tmp_path.glob(".partial-*"))))
    assert_same(ni.read(store), noise())
    assert not list(tmp_path.rglob("*partial*"))


def test_a_write_removes_the_debris_of_dead_writers_and_nothing_else(tmp_path, monkeypatch):
    def left_by(process, machine, hours_ago=0):
        with monkeypatch.context() as patch:
            patch.setattr(os, "getpid", lambda: process)
            if machine:
                patch.setattr(atomic.socket, "gethostname", lambda: machine)
            (folder := atomic.hidden_sibling(tmp_path / "b.zarr")).mkdir()
        (folder / "0").touch()
        for part in (folder / "0", folder):
            os.utime(part, (time.time() - 3600 * hours_ago,) * 2)
        return folder

    dead = 999_999_999
    left_by(dead, None)
    left_by(os.getpid(), "elsewhere", hours_ago=25)
    (tmp_path / ".partial-0123456789ab.gz").touch()
    (mine := tmp_path / ".partial-results.txt").touch()
    (busy := left_by(dead, "elsewhere", hours_ago=25)).joinpath("0").touch()
    kept = [mine, busy, left_by(os.getppid(), None, hours_ago=25), left_by(dead, "elsewhere")]
    # The second write starts while the first one's partial file is there.
    save(noise(), tmp_path / "a.nii", lambda done: save(noise(), tmp_path / "b.nii"))
    assert names_in(tmp_path) == sorted(["a.nii", "b.nii", *(path.name for path in kept)])


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_removes_debris(tmp_path, suffix):
    (debris := tmp_path / ".partial-0123456789ab.gz").touch()
    save(noise(), tmp_path / f"a{suffix}")
    assert not debris.exists()


def test_a_parent_group_is_not_replaced_by_its_child(tmp_path, capsys):
    zarr.create_group(study := tmp_path / "study.zarr")
    for name in ("1.zarr", "2.zarr"):
        save(noise(), study / name)
    before = contents(tmp_path)
    assert main(["filter", str(study / "1.zarr"), str(study), "--force"]) == 2
    assert "(1.zarr, 2.zarr)" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_labels_that_arrive_during_the_write_are_kept(tmp_path):
    save(noise(), store := tmp_path / "a.ome.zarr")
    with pytest.raises(FileExistsError, match="labels"):
        save(noise((3, 4, 5)), store, lambda done: (store / "labels").exists() or add_labels(store))
    assert_same(ni.read(store, series="labels/liver.zarr"), noise())


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_plain_array_is_replaced(tmp_path, zarr_format):
    zarr.create_array(tmp_path / "a.zarr", data=np.ones((4, 4, 4)), chunks=(2, 2, 2), zarr_format=zarr_format)
    save(noise(), tmp_path / "a.zarr")
    assert_same(ni.read(tmp_path / "a.zarr"), noise())


@pytest.mark.parametrize("suffix", FORMATS)
def test_volumes_in_hand_outlive_their_file(tmp_path, suffix):
    save(noise(), path := tmp_path / f"a{suffix}")
    names = names_in(tmp_path)
    first = ni.read(path)
    smooth, twin = ni.gaussian(first, sigma=1), copy.deepcopy(first)
    expected = np.array(smooth.data)
    ni.write(smooth, path)
    second = ni.read(path)
    ni.write(noise((2, 3, 4)), path)
    for volume, values in (
        (first, noise().data),
        (twin, noise().data),
        (smooth, expected),
        (second, expected),
    ):
        np.testing.assert_array_equal(volume.data, values)
    del first, smooth, twin, second, volume
    gc.collect()
    assert names_in(tmp_path) == names


def test_dask_tells_a_store_from_the_one_that_replaced_it(tmp_path):
    save(noise(), path := tmp_path / "a.zarr")
    old = ni.reorient(ni.read(path), "RAS").data
    save(ni.Volume(noise().data + 1, noise().affine), path)
    assert ((ni.reorient(ni.read(path), "RAS").data - old) == 1).all().compute()


def test_a_store_that_another_program_replaces_or_removes_is_not_read(tmp_path):
    save(noise(), path := tmp_path / "a.zarr")
    volume = ni.read(path)
    sent = pickle.loads(pickle.dumps(volume))
    shutil.rmtree(path)
    with pytest.raises(OSError, match="replaced or removed"):
        np.asarray(volume.data)
    zarr.create_array(path / "0", data=noise().data + 1)
    with pytest.raises(OSError, match="replaced or removed"):
        np.asarray(sent.data)


@posix_only
@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_link_stays_and_its_target_is_written(tmp_path, suffix, exists):
    (tmp_path / "real").mkdir()
    target, link = tmp_path / "real" / f"t{suffix}", tmp_path / f"link{suffix}"
    if exists:
        save(noise((2, 3, 4)), target)
    link.symlink_to(Path("real", target.name))
    save(noise(), link)
    assert link.is_symlink() and names_in(tmp_path) == [link.name, "real"]
    for path in (link, target):
        np.testing.assert_array_equal(ni.read(path).data, noise().data)


@posix_only
def test_a_loop_of_links_and_a_pipe_are_refused(tmp_path):
    (tmp_path / "loop.nii").symlink_to("loop.nii")
    os.mkfifo(tmp_path / "pipe.nii")
    with pytest.raises(OSError, match="leads back to itself"):
        ni.write(noise(), tmp_path / "loop.nii")
    with pytest.raises(OSError, match="A pipe"):
        ni.write(noise(), tmp_path / "pipe.nii")


TERMINATED = """
import os, signal, sys
import numpy as np
from napari_interp import Volume
from napari_interp._io.files import save
for path in sys.argv[1:]:
    if not (child := os.fork()):
        save(Volume(np.ones((3, 4, 5)), np.eye(4)), path, lambda done: signal.raise_signal(signal.SIGTERM))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@posix_only
def test_sigterm_leaves_everything_as_it_was_and_still_ends_the_process(tmp_path):
    paths = [tmp_path / f"{index}{suffix}" for index, suffix in enumerate(FORMATS)]
    for path in paths:
        save(noise(), path)
    before, names = contents(tmp_path), names_in(tmp_path)
    ended = subprocess.run([sys.executable, "-c", TERMINATED, *paths], capture_output=True, text=True)
    assert (ended.stdout.split(), ended.stderr) == ([str(-signal.SIGTERM)] * len(paths), "")
    assert (contents(tmp_path), names_in(tmp_path)) == (before, names)


def test_a_program_keeps_its_own_handler(tmp_path):
    seen, before = [], signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        save(noise(), tmp_path / "a.nii", lambda done: seen.append(signal.getsignal(signal.SIGTERM)))
    finally:
        signal.signal(signal.SIGTERM, before)
    save(noise(), tmp_path / "a.nii")
    assert set(seen) == {signal.SIG_IGN} and signal.getsignal(signal.SIGTERM) == before


@pytest.mark.parametrize("name", ["a.nii", "a.npy"])
def test_on_windows_a_small_file_is_not_mapped_and_a_locked_one_is_explained(tmp_path, monkeypatch, name):
    def locked(partial, destination):
        raise PermissionError(13, "Access is denied", str(partial), None, str(destination))

    save(noise(), path := tmp_path / name)
    monkeypatch.setattr(sys, "platform", "win32")
    data = ni.read(path).data
    assert data.base is None and not data.flags.writeable
    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(PermissionError, match="a volume still maps it") as raised:
        ni.write(noise((2, 3, 4)), path)
    assert raised.value.filename == str(path) and names_in(tmp_path) == [name]


@posix_only
@pytest.mark.parametrize(
    ("link", "target"), [("a.nrrd", "b.nii.gz"), ("a.nii", "b.nii.gz"), ("a.mhd", "b.mha")]
)
def test_a_link_to_a_file_of_another_format_is_refused(tmp_path, link, target):
    save(noise(), tmp_path / target)
    (tmp_path / link).symlink_to(target)
    with pytest.raises(ValueError, match="names another format"):
        save(noise((2, 3, 4)), tmp_path / link)
    assert_same(ni.read(tmp_path / target), noise())


@posix_only
@pytest.mark.parametrize("name", ["scan.img", "scan.hdr.gz", "aseg.mgz", "slice.dcm", "notes.txt"])
def test_a_link_to_a_file_that_we_never_write_is_refused(tmp_path, name):
    (tmp_path / name).write_text("mine")
    (tmp_path / "a.nii").symlink_to(name)
    with pytest.raises(ValueError, match="names another format"):
        save(noise(), tmp_path / "a.nii")
    assert (tmp_path / name).read_text() == "mine"


@posix_only
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_private_file_stays_private(tmp_path, suffix):
    save(noise(), path := tmp_path / f"a{suffix}")
    path.chmod(0o700)
    save(noise(), path)
    assert path.stat().st_mode & 0o777 == 0o700
