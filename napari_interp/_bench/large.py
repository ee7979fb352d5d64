"""A volume of 4 GB, disk to disk, through the command line."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from napari_interp._bench.measuring import Lines, Scale, heading, once, row, run_command
from napari_interp._core.arrays import Array
from napari_interp._io.files import load, save
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.steps import FromFile, Step
from napari_interp._spatial.geometry import assumed_affine
from napari_interp._spatial.volume import Volume

SHAPE = (1024, 1024, 1024)
_COMMANDS: dict[str, dict[str, tuple[float, ...]]] = {
    "resample": {"spacing": (1.1, 1.1, 1.1)},
    "warp": {"rotate": (5, 10, 15)},
    "filter": {"sigma": (2, 2, 2)},
}


def _noise(block: Array, block_id: tuple[int, ...]) -> Array:
    return np.random.default_rng(block_id).random(block.shape, np.float32)


def out_of_core(scale: Scale) -> Lines:
    """Time each command. The I/O is the time to copy the store, which reads and writes every voxel once."""
    columns = "Disk to disk, s", "Peak, GB", "In memory, s", "I/O, s", "Disk to disk / (memory + I/O)"
    yield from heading(f"{scale.text(*SHAPE)} float32", *columns)
    with tempfile.TemporaryDirectory(dir=".", prefix="napari-interp-bench-") as folder:
        source = Path(folder, "in.ome.zarr")
        out = Path(folder, "out.ome.zarr")
        empty: Any = da.empty(scale.shape(*SHAPE), chunks=256, dtype=np.float32)
        noise = empty.map_blocks(_noise, dtype=np.float32)
        save(Volume(noise, assumed_affine()), source)
        copy, _ = run_command("convert", source, out)
        part = Volume(np.asarray(load(source).volume.data[: len(noise) // 8]), assumed_affine())
        file = FromFile(source, "image")
        for command, settings in _COMMANDS.items():
            shutil.rmtree(out)
            flags = [word for name, values in settings.items() for word in (f"--{name}", *values)]
            plan = Step(OPERATIONS[command], file, settings).plan({file: part})
            in_memory = 8 * min(once(plan.run) for _ in range(2))
            seconds, peak = run_command(command, source, out, *flags)
            ratio = seconds / (in_memory + copy)
            parts = f"{in_memory:.1f}", f"{copy:.1f}"
            yield row(command, f"{seconds:.1f}", f"{peak / 1e9:.2f}", *parts, f"{ratio:.2f}")
