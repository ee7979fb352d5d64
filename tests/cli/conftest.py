from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from napari_interp._cli import main
from tests.cli.running import AFFINE, CT, MASK, Shell, write_case, write_recipe


@pytest.fixture(scope="session")
def parser():
    """Making it takes longer than most commands do on these small files."""
    return main.make_parser()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys, parser):
    """The command, in a folder that holds ct.nii.gz and mask.nii.gz as nibabel writes them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(main, "make_parser", lambda: parser)
    for name, data in (("ct", CT), ("mask", MASK)):
        nib.save(nib.Nifti1Image(data.T, np.array(AFFINE)[:, [2, 1, 0, 3]]), f"{name}.nii.gz")
    return Shell(capsys)


@pytest.fixture
def run(cli):
    """The command, beside one case and a recipe whose result is its input."""
    Path("cases").mkdir()
    write_recipe()
    write_case("a")
    return cli
