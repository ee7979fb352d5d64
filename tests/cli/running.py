"""Run the command as a user does, and read what it wrote with nibabel."""

import shlex
from pathlib import Path
from types import SimpleNamespace

import nibabel as nib
import numpy as np

import napari_interp as ni
from napari_interp._cli.main import main
from tests.kernels.inputs import noise, tilted

CT = noise(6, 9, 8, dtype=np.int16) * np.int16(10)
MASK = np.kron(np.uint8([[[0, 3], [7, 7]], [[200, 3], [0, 7]]]), np.ones((3, 5, 4), np.uint8))[:, :9]
AFFINE = tilted(1).astype(np.float32).astype(float)
SPACING = np.linalg.norm(AFFINE[:3, :3], axis=0)
SAMPLES = Path(__file__).parents[2] / "sample_data"
SCAN, ORGANS = ni.Volume(CT, AFFINE), ni.Volume(MASK, AFFINE, "labels")


def write_case(name, scan=SCAN, mask=ORGANS, suffix=".nii.gz"):
    ni.write(scan, f"cases/{name}{suffix}")
    if mask:
        ni.write(mask, f"cases/{name}_mask{suffix}")


def write_recipe(steps='{"operation": "crop", "settings": {"size": [6, 9, 8]}}'):
    Path("recipe.json").write_text(f'{{"format": "napari-interp recipe", "version": 1, "steps": [{steps}]}}')


def files():
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def load(path):
    """Slowest axis first, as the package has it."""
    image = nib.load(path)
    data = np.asarray(image.dataobj).T.copy()
    return SimpleNamespace(data=data, shape=data.shape, affine=image.affine[:, [2, 1, 0, 3]])


class Shell:
    def __init__(self, capsys):
        self.capsys = capsys

    def status(self, line, *words):
        try:
            status = main([*shlex.split(line), *map(str, words)])
        except SystemExit as stop:
            status = stop.code
        self.out, self.err = self.capsys.readouterr()
        return status

    def __call__(self, line, *words):
        assert self.status(line, *words) == 0, self.err
        return self.out

    def result(self, command, flags="", *words, source="ct.nii.gz"):
        self(f"{command} {source} out.nii --force {flags}", *words)
        return load("out.nii")

    def refuses(self, line, *words, saying):
        """It fails with one line that holds each phrase, and changes no file."""
        before = files()
        assert self.status(line, *words) != 0
        (message,) = (line for line in self.err.splitlines() if "warning:" not in line)
        assert all(phrase in message for phrase in saying), message
        assert not self.out
        assert files() == before
