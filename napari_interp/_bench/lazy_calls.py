"""How long a call on a large lazy volume takes to return, and then to give one plane."""

from functools import partial
from typing import Any

import dask.array as da

from napari_interp._bench.measuring import Lines, Scale, heading, ms, row, run_python
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.filtering import gaussian
from napari_interp._spatial.geometry import assumed_affine
from napari_interp._spatial.jacobian import jacobian
from napari_interp._spatial.resizing import resize
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import warp

SHAPE, CHUNK = (1024, 1024, 1024), 64
_FIRST_CALL = """
import time, dask.array, numpy, napari_interp as ni
volume = ni.Volume(dask.array.ones({shape}, chunks={chunk}, dtype="float32"), numpy.eye(4))
start = time.perf_counter()
ni.warp(volume, ni.make_transform(volume, twist=30))
print(time.perf_counter() - start)
"""


def _middle_plane(data: Any) -> Any:
    return data[len(data) // 2].compute()


def lazy_calls(scale: Scale) -> Lines:
    volume = Volume(da.ones(scale.shape(*SHAPE), chunks=CHUNK, dtype="float32"), assumed_affine())
    twist = make_transform(volume, twist=30)
    calls = {
        "twist": lambda: warp(volume, twist),
        "jacobian of that twist": lambda: jacobian(twist, volume),
        "Gaussian, resize and twist in a chain": lambda: warp(
            resize(gaussian(volume, sigma=2), scale=1.1), twist
        ),
    }
    yield from heading(f"A lazy call on {scale.text(*SHAPE)} in chunks of {CHUNK} cubed", "ms")
    first_call = run_python("-c", _FIRST_CALL.format(shape=volume.shape, chunk=CHUNK))
    yield row("twist, the first call of a process", ms(float(first_call)))
    for name, call in calls.items():
        yield row(name, ms(scale.seconds(call)))
    plane = partial(_middle_plane, warp(volume, twist, fill=0).data)
    yield row("computing one plane of the twist, with a given fill", ms(scale.seconds(plane)))
