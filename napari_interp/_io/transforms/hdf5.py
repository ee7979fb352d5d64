"""Read an HDF5 transform file in a process of its own.

Given a damaged file, HDF5 and ITK can crash, loop for ever, fill the memory or print pages.
"""

import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from napari_interp._core.sizes import format_bytes
from napari_interp._io.errors import DEFLATE_RATIO
from napari_interp._io.transforms import hdf5_script
from napari_interp._io.transforms.hdf5_script import Listed

_DAMAGED = "it is damaged, or is an HDF5 file that holds no ITK transform; export it again"
_STARTING_BYTES = 2**29
"""More memory than Python and SimpleITK take before any file is read."""


def _check_usage(child: psutil.Process, file_bytes: int, free_bytes: int) -> None:
    """Refuse a file on which the child has spent more memory or processor time than its size can explain."""
    most_bytes = _STARTING_BYTES + 8 * DEFLATE_RATIO * file_bytes
    most_seconds = 5 + min(20 * file_bytes / 2**20, 600)
    with suppress(psutil.Error):
        # On Windows, a virtual environment's python.exe is a launcher for the real one.
        for process in (child, *child.children()):
            used_bytes, seconds = process.memory_info().rss, sum(process.cpu_times()[:2])
            if used_bytes > most_bytes or seconds > most_seconds:
                raise ValueError(_DAMAGED)
            if used_bytes > free_bytes:
                raise MemoryError(
                    f"its transform needs more than the {format_bytes(free_bytes)} of memory that are free; "
                    "save it on a coarser grid"
                )


def _run_script(path: Path) -> tuple[bytes, str]:
    """Return the script's answer, which is empty if it failed, and what it printed."""
    file_bytes, free_bytes = path.stat().st_size, psutil.virtual_memory().available
    command = [sys.executable, "-P", hdf5_script.__file__, path.name]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    pipe = subprocess.PIPE
    with psutil.Popen(
        command, cwd=path.parent, env=environment, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    ) as child:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    answer, printed = child.communicate(timeout=0.05)
                    return b"" if child.returncode else answer, printed.decode(errors="replace")
                _check_usage(child, file_bytes, free_bytes)
        finally:
            with suppress(psutil.Error):
                child.kill()


def listed_transforms(path: Path) -> list[Listed]:
    """Return the transforms in the file, as a text file would list them."""
    if not re.fullmatch(r"[ -~]+\.(h5|hdf5)", path.name):
        # ITK picks its reader by the suffix, and cannot open every name.
        with tempfile.TemporaryDirectory() as folder:
            return listed_transforms(Path(shutil.copyfile(path, Path(folder, "transform.h5"))))
    answer, printed = _run_script(path)
    # SimpleITK tells of these two in its text alone.
    if "more than one transform" in printed:
        raise ValueError("it lists several separate transforms, as for a time series; save the one you need")
    if unknown := re.search(r'Could not create an instance of "(\w+)_(float|double)_\d_\d"', printed):
        raise ValueError(
            f"it holds a {unknown[1]}, which SimpleITK cannot read from HDF5; convert it to a displacement "
            "field, for example in 3D Slicer's Transforms module"
        )
    if not answer:
        raise ValueError(_DAMAGED)
    return pickle.loads(answer)
