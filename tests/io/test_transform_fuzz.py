"""Damaged transform files. For a longer run: python -m tests.io.test_transform_fuzz FOLDER ROUNDS SEED"""

import random
import re
import struct
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import read_transform
from tests.io.test_transform_files import LPS, bspline, euler, field

NUMBERS = [0, -1, 0.5, 3, 700, 1e5, 2**31, 2**64, 1e308, -1e308, 1e-320, np.nan, np.inf]
KINDS = ["Affine", "Similarity3D", "Versor", "QuaternionRigid", "BSpline", "Composite", "DisplacementField"]


def with_other_words(stored, pick):
    lines = stored.decode().splitlines()
    at = pick.randrange(1, len(lines))
    words = lines[at].split(" ")
    place = pick.randrange(min(len(words), 20))
    lines[at] = pick.choice(
        [
            " ".join([*words[:place], str(pick.choice(NUMBERS)), *words[place + 1 :]]),
            " ".join(words[:place]),
            re.sub(r"\w+(?=Transform_)", pick.choice(KINDS), lines[at]),
            lines[at] + pick.choice(["9", " 1", "x"]) * pick.choice([1, 300, 70000]),
            pick.choice(lines),
        ]
    )
    return "\n".join(lines).encode()


def with_other_bytes(stored, pick):
    changed = bytearray(stored)
    for _ in range(pick.choice([1, 1, 4])):
        at = pick.randrange(pick.choice([min(64, len(stored)), len(stored), len(stored)]))
        new = pick.choice([pick.randbytes(1), pick.randbytes(4), struct.pack("<d", pick.choice(NUMBERS))])
        changed[at : at + len(new)] = new
    return changed[: pick.randrange(1, len(stored))] if pick.random() < 0.1 else changed


def with_another_grid_size(stored, pick):
    # The field is 7 voxels wide, and the B-spline 5.
    return stored.replace(struct.pack("<d", pick.choice([5, 7])), struct.pack("<d", pick.choice(NUMBERS)))


def fuzz(folder, rounds, seed):
    """Read damaged files, and return how many gave a transform and how many were refused."""
    pick, read, refused = random.Random(seed), 0, 0
    simple = [euler(), sitk.Similarity3DTransform(), sitk.AffineTransform(3), bspline(3), field()]
    for suffix in (".tfm", ".txt", ".mat", ".h5"):
        path = folder / f"a{suffix}"
        mutations = [
            with_other_bytes,
            with_another_grid_size if suffix in (".mat", ".h5") else with_other_words,
        ]
        # Each HDF5 file takes a process of its own.
        for _ in range(rounds // 25 if suffix == ".h5" else rounds):
            composite = sitk.CompositeTransform([euler(), pick.choice(simple)])
            sitk.WriteTransform(pick.choice([*simple, composite]), str(path))
            path.write_bytes(pick.choice(mutations)(path.read_bytes(), pick))
            try:
                transform = read_transform(path)
            except ValueError as error:
                assert path.name in str(error)
                refused += 1
            else:
                assert transform(LPS[:9]).shape == (9, 3)
                read += 1
    return read, refused


def test_no_transform_file_crashes_or_prints(tmp_path):
    command = [sys.executable, "-m", "tests.io.test_transform_fuzz", str(tmp_path), "150", "0"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    read, refused = map(int, done.stdout.split())
    assert read > 50 and refused > 50


def test_a_small_hdf5_file_cannot_claim_a_huge_grid(tmp_path, capfd):
    sitk.WriteTransform(field(), str(path := tmp_path / "a.h5"))
    path.write_bytes(path.read_bytes().replace(struct.pack("<3d", 7, 6, 5), struct.pack("<3d", *[500] * 3)))
    with pytest.raises(ValueError, match="damaged"):
        read_transform(path)
    assert capfd.readouterr() == ("", "")


if __name__ == "__main__":
    warnings.simplefilter("error")
    print(*fuzz(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
