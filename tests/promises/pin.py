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


def pin(folder):
    folder.mkdir(parents=True)
    (folder / "surface.json").write_text(json.dumps(surface(), indent=1) + "\n", encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        np.savez_compressed(folder / "results.npz", **program.results(Path(scratch)))
    for name, make in STORED.items():
        for suffix in SUFFIXES:
            ni.write(make(), folder / f"{name}{suffix}")


if __name__ == "__main__":
    pin(RELEASES / sys.argv[1])
