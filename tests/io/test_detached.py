import errno
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import read, write
from napari_interp._io.formats.text_header import folder_lock
from tests.io.scans import assert_matches_itk, assert_same, noise, tilted

each_suffix = pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
FIRST, SECOND = noise(), noise((3, 4, 9), "f4", tilted(0.6))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(("first", "second"), [("k.mhd", "k.nhdr"), ("k.nhdr", "k.mhd")])
def test_two_headers_of_one_stem_keep_their_own_voxels(tmp_path, first, second):
    for _ in range(3):
        write(FIRST, tmp_path / first)
        write(SECOND, tmp_path / second)
        assert_matches_itk(FIRST, sitk.ReadImage(tmp_path / first))
        assert_matches_itk(SECOND, sitk.ReadImage(tmp_path / second))
        assert names(tmp_path) == sorted([first, second, "k.raw", f"{second}.raw"])


@each_suffix
def test_files_of_the_user_are_left_alone(tmp_path, suffix):
    theirs = [tmp_path / "k.raw", tmp_path / f"k{suffix}.raw"]
    for path in theirs:
        path.write_text("mine")
    for volume in (FIRST, SECOND):
        write(volume, tmp_path / f"k{suffix}")
        assert_same(read(tmp_path / f"k{suffix}"), volume)
    assert [path.read_text() for path in theirs] == ["mine", "mine"]
    assert len(names(tmp_path)) == 4


@each_suffix
@pytest.mark.parametrize("entry", ["k.raw", "./k.raw", "LIST 3\nk.raw"])
def test_data_that_a_copied_header_shares_is_left_alone(tmp_path, suffix, entry):
    write(FIRST, path := tmp_path / f"k{suffix}")
    (copy := tmp_path / f"copy{suffix}").write_text(path.read_text().replace("k.raw", entry))
    write(SECOND, path)
    assert_same(read(copy), FIRST)
    assert_same(read(path), SECOND)


def test_a_header_whose_data_is_missing_does_not_get_ours(tmp_path):
    write(FIRST, tmp_path / "k.mhd")
    (tmp_path / "k.raw").unlink()
    write(FIRST, tmp_path / "k.nhdr")
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "k.mhd")


def test_the_plain_name_is_taken_again_once_it_is_free(tmp_path):
    (tmp_path / "k.raw").touch()
    write(FIRST, tmp_path / "k.nhdr")
    (tmp_path / "k.raw").unlink()
    write(SECOND, tmp_path / "k.nhdr")
    assert names(tmp_path) == ["k.nhdr", "k.raw"]
    np.testing.assert_array_equal(nrrd.read(str(tmp_path / "k.nhdr"), index_order="C")[0], SECOND.data)


@each_suffix
@pytest.mark.parametrize(
    ("data_name", "failing"), [*product(["k.raw"], range(3)), *product(["old.img"], range(2))]
)
@pytest.mark.parametrize("stop", [OSError(errno.EIO, "Input/output error"), KeyboardInterrupt()])
def test_a_failed_rename_leaves_the_old_pair_whole(tmp_path, monkeypatch, suffix, data_name, failing, stop):
    write(FIRST, path := tmp_path / f"k{suffix}")
    (tmp_path / "k.raw").rename(tmp_path / data_name)
    path.write_text(path.read_text().replace("k.raw", data_name))
    calls, replace = iter(range(99)), Path.replace

    def fail_once(source, destination):
        if next(calls) == failing:
            raise stop
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", fail_once)
    with pytest.raises(type(stop)):
        write(SECOND, path)
    assert_same(read(path), FIRST)
    assert names(tmp_path) == [path.name, data_name]


@each_suffix
def test_a_link_is_written_through(tmp_path, suffix):
    (store := tmp_path / "store").mkdir()
    write(FIRST, store / f"k{suffix}")
    (tmp_path / "k.raw").write_text("mine")
    (link := tmp_path / f"latest{suffix}").symlink_to(Path("store", f"k{suffix}"))
    write(SECOND, link)
    assert link.is_symlink() and names(store) == [f"k{suffix}", "k.raw"]
    assert (tmp_path / "k.raw").read_text() == "mine"
    assert_same(read(link), SECOND)


@each_suffix
def test_a_pair_of_links_to_objects_with_other_names(tmp_path, suffix):
    (objects := tmp_path / "objects").mkdir()
    write(FIRST, tmp_path / f"k{suffix}")
    for index, path in enumerate([tmp_path / f"k{suffix}", tmp_path / "k.raw"]):
        path.symlink_to(path.rename(objects / str(index)))
    assert_same(read(tmp_path / f"k{suffix}"), FIRST)


@each_suffix
def test_a_data_file_whose_name_is_not_utf_8_is_explained(tmp_path, suffix):
    write(FIRST, path := tmp_path / f"é{suffix}")
    path.write_bytes(path.read_text(encoding="utf-8").encode("latin-1"))
    with pytest.raises(ValueError, match=r"data file.* is not UTF-8"):
        read(path)


@each_suffix
def test_a_data_file_that_is_a_link_stays_and_so_does_its_target(tmp_path, suffix):
    write(FIRST, path := tmp_path / f"k{suffix}")
    (link := tmp_path / "k.raw").symlink_to(link.rename(tmp_path / "scanner.bin"))
    write(SECOND, path)
    assert_same(read(path), SECOND)
    assert link.is_symlink() and link.read_bytes() == FIRST.data.tobytes()


WRITER = """
import pathlib, sys, time
import numpy as np
import napari_interp as ni
value, replace = int(sys.argv[1]), pathlib.Path.replace
# A pause before each rename makes the writers overlap.
pathlib.Path.replace = lambda *paths: time.sleep(0.002 * value) or replace(*paths)
for line in sys.stdin:
    ni.write(ni.Volume(np.full((2, 3, 4), value), np.diag([value, 1, 1, 1])), line.strip())
    print(flush=True)
"""


def started(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize("suffixes", [(".nhdr", ".nhdr"), (".mhd", ".nhdr")])
def test_racing_writers_pair_each_header_with_its_own_voxels(tmp_path, suffixes):
    with started(WRITER, 1) as one, started(WRITER, 2) as two:
        for turn in range(20):
            paths = [tmp_path / f"{turn // 2}{suffix}" for suffix in suffixes]
            for writer, path in zip((one, two), paths):
                print(path, file=writer.stdin, flush=True)
            assert one.stdout.readline() and two.stdout.readline()
            for volume in map(read, paths):
                assert (volume.data == volume.spacing[0]).all()
    assert len(names(tmp_path)) == 20 * len(set(suffixes))


def test_the_lock_ends_with_its_holder(tmp_path, monkeypatch):
    script = """
import pathlib, sys
from napari_interp._io.formats.text_header.folder_lock import locked
with locked(pathlib.Path(sys.argv[1])):
    print(flush=True)
    input()
"""
    monkeypatch.setattr(folder_lock, "_TRIES", 3)
    with started(script, tmp_path) as holder:
        holder.stdout.readline()
        with pytest.raises(TimeoutError, match="locked"):
            write(FIRST, tmp_path / "k.nhdr")
        holder.kill()
    write(FIRST, tmp_path / "k.nhdr")
    assert names(tmp_path) == ["k.nhdr", "k.raw"]


def test_the_lock_of_windows_admits_one_writer(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "O_TEMPORARY", getattr(os, "O_TEMPORARY", 0), raising=False)
    monkeypatch.setattr(folder_lock, "_TRIES", 3)
    with folder_lock.locked(tmp_path), pytest.raises(TimeoutError, match="locked"):
        write(FIRST, tmp_path / "k.nhdr")


def test_a_file_system_without_locks_is_still_written_to(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    write(FIRST, tmp_path / "k.nhdr")
    assert_same(read(tmp_path / "k.nhdr"), FIRST)


@each_suffix
def test_a_header_that_an_editor_saved_with_other_line_ends(tmp_path, suffix):
    write(FIRST, path := tmp_path / f"k{suffix}")
    path.write_text(path.read_text(), newline="\r\n")
    assert_same(read(path), FIRST)
    path.write_text(path.read_text(), newline="\r")
    with pytest.raises(ValueError, match="carriage return alone"):
        read(path)
