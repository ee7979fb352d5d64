"""Working memory on a 300 x 512 x 512 scan. Its pages are never written, so they cost nothing."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

from napari_interp import Volume, make_transform
from napari_interp._spatial.filtering import plan_convolve, plan_gaussian
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.warping import plan_warp
from tests.kernels.inputs import BACKENDS, noise

SHAPE = (300, 512, 512)


def flipped():
    return np.zeros(SHAPE, np.int16)[::-1, ::-1, ::-1]


def unaligned():
    return np.zeros(2 * np.prod(SHAPE) + 1, np.uint8)[1:].view(np.int16).reshape(SHAPE)


def turned(volume, **options):
    return plan_warp(volume, make_transform(volume, rotate=(10, 20, 30)), **options)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("data", "planner"),
    [
        pytest.param(flipped, partial(plan_resize, size=1, antialias=True), id="to a point"),
        pytest.param(flipped, partial(plan_gaussian, sigma=0.2, padding_mode="circular"), id="circular"),
        pytest.param(flipped, partial(plan_convolve, kernel=noise(3, 3, 3), stride=100), id="long stride"),
        pytest.param(flipped, partial(plan_convolve, kernel=noise(32, 3, 3, 3)), id="channels"),
        pytest.param(flipped, turned, id="warp"),
        pytest.param(unaligned, turned, id="unaligned warp"),
    ],
)
def test_one_slice_needs_less_than_a_copy_of_the_scan(data, planner, backend):
    volume = Volume(data(), np.eye(4))
    plan = planner(volume, fill=0, backend=backend)
    box = (slice(0, 1), *(slice(0, n) for n in plan.shape[-2:]))
    # Compiling under tracemalloc is slow.
    planner(Volume(np.zeros((3, 3, 3), np.int16), np.eye(4)), backend=backend).run()
    tracemalloc.start()
    try:
        found = plan.job.compute(box, threads=2)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak - found.nbytes < volume.data.nbytes
