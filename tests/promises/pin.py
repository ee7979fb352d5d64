"""Pin a release: with it installed, run `python -m tests.promises.pin COMMIT`, and commit the new folder."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import napari_interp as ni
from tests.promises import program
from tests.promises.surface import surface

RELEASES = Path(__file__).with_name("releases")
STORED = {"scan": program.scan, "mask": program.mask, "series": program.series}
SUFFIXES = (".ome.tif", ".ome.zarr")
WORK = [
    "resample cases/a.nrrd 1.nrrd --spacing 2 1 1 --mask cases/a_mask.nrrd 1_mask.nrrd --recipe prepare.json",
    "crop 1.nrrd 2.nrrd --around 1_mask.nrrd --label 100 --margin 1 --recipe prepare.json",
    "filter 2.nrrd 3.nrrd --name mean --size 3 --recipe prepare.json",
    "normalise 3.nrrd 4.nrrd --by range --recipe prepare.json",
    "warp cases/a.nrrd 5.nrrd --rotate 5 5 5 --shift 1 1 1 --padding-mode border --recipe turn.json",
    "warp cases/a.nrrd 6.nrrd --transform flirt.mat --like cases/a.nrrd --padding-mode border "
    "--convention fsl --recipe flirt.json",
    "run prepare.json cases --out prepare",
    "run turn.json cases --out turn",
    "run flirt.json cases --out flirt",
    "ascend gen-upsample --input-shape 1 2 3 4 5 --output-size 4 7 6 --data upsample",
    "ascend gen-grid-sampler --input-shape 1 2 3 4 5 --output-size 2 3 4 --padding-mode 2 --data sampler",
]
"""Commands that leave recipes, the ledgers of runs, and Ascend's cases."""


def store_work(folder):
    (folder / "cases").mkdir(parents=True)
    ni.write(program.scan(), folder / "cases/a.nrrd")
    ni.write(program.mask(), folder / "cases/a_mask.nrrd")
    np.savetxt(folder / "flirt.mat", np.eye(4) + np.eye(4, k=3) / 2, "%g")
    for line in WORK:
        program.command(line, folder)
    for unneeded in [*folder.glob("[0-9]*.nrrd"), *folder.glob("*/report.*")]:
        unneeded.unlink()


def pin(folder):
    folder.mkdir(parents=True)
    (folder / "surface.json").write_text(json.dumps(surface(), indent=1) + "\n", encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        np.savez_compressed(folder / "results.npz", **program.results(Path(scratch)))
    for name, make in STORED.items():
        for suffix in SUFFIXES:
            ni.write(make(), folder / f"{name}{suffix}")
    store_work(folder / "work")


if __name__ == "__main__":
    pin(RELEASES / sys.argv[1])
