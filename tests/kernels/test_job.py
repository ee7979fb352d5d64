"""Any box of the output, on any number of threads."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from napari_interp import Affine, Volume
from napari_interp._kernels import job, separable
from napari_interp._spatial.filtering import plan_convolve
from napari_interp._spatial.resizing import plan_resample_like, plan_resize
from napari_interp._spatial.warping import plan_warp
from tests.kernels.inputs import BACKENDS, PADDINGS, close, laid_out, noise, same, spoilt
from tests.kernels.plans import EDGES, EXACT, PLANS, ROUNDED, scan
from tests.kernels.stores import Recording

backends = pytest.mark.parametrize("backend", BACKENDS)


def boxes(shape):
    """Both corner voxels, a slice in each orientation, and a few others."""
    rng = np.random.default_rng(0)
    yield (slice(0, 1),) * 3
    yield tuple(slice(n - 1, n) for n in shape)
    for flat in range(3):
        yield tuple(
            slice(n // 2, n // 2 + 1) if axis == flat else slice(0, n) for axis, n in enumerate(shape)
        )
        yield tuple(slice(*sorted(rng.choice(n + 1, 2, replace=False).tolist())) for n in shape)


def on_each_backend(names):
    """The rarer edge rules find their taps alike in every back end, so there the back ends take turns."""
    for number, name in enumerate(names):
        shared = name in EDGES and name.split()[1] not in PADDINGS
        for backend in [BACKENDS[number % len(BACKENDS)]] if shared else BACKENDS:
            yield name, backend


@pytest.mark.parametrize(("name", "backend"), list(on_each_backend(PLANS)))
def test_a_box_equals_that_box_of_the_whole(name, backend):
    volume, equal = scan(2), close if name in ROUNDED else same
    volume = Volume(volume.data if "vote" in name else spoilt(volume.data), volume.affine)
    in_memory = PLANS[name](volume, backend=backend).job
    on_demand = PLANS[name](Volume(Recording(volume.data), volume.affine), backend=backend).job
    everything = in_memory.compute()
    for box in boxes(everything.shape[-3:]):
        equal(in_memory.compute(box), everything[(..., *box)])
        equal(on_demand.compute(box), everything[(..., *box)])


@backends
@pytest.mark.parametrize("name", EXACT | ROUNDED)
def test_box_size_and_thread_count_are_irrelevant(name, backend, monkeypatch):
    volume, equal = scan(dtype=np.int16), close if name in ROUNDED else same
    expected = PLANS[name](volume, backend=backend).job.compute()
    monkeypatch.setattr(job, "_FEWEST_VOXELS", 1)
    monkeypatch.setattr(job, "COPY_VOXELS", 1200)
    monkeypatch.setattr(separable, "_SLAB_VOXELS", 100)
    monkeypatch.setattr(job, "READ_VOXELS", 2000)
    for data in (laid_out(volume.data, "unaligned"), Recording(volume.data)):
        small = PLANS[name](Volume(data, volume.affine), backend=backend).job
        found = small.compute(threads=1)
        equal(found / np.abs(expected).max(), expected / np.abs(expected).max())
        same(small.compute(threads=3), found)


@backends
def test_concurrent_calls_agree_and_leave_blas_as_it_was(backend):
    jobs = [PLANS[name](scan(), backend=backend).job for name in EXACT | ROUNDED]
    expected = [each.compute() for each in jobs]
    # With one thread to start from, a limit that was never lifted would not show.
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        found = list(pool.map(lambda each: each.compute(), jobs * 3))
        assert threadpool_info() == before
    for result, answer in zip(found, expected * 3):
        same(result, answer)


@pytest.mark.parametrize("wrap", [np.asarray, Recording])
def test_progress_rises_to_one_on_the_calling_thread(wrap):
    plan = plan_resize(Volume(wrap(noise(40, 40, 40)), np.eye(4)), scale=2)
    for _ in range(20):
        seen = []
        plan.job.compute(
            progress=lambda share, seen=seen: seen.append((share, threading.get_ident())), threads=4
        )
        shares, threads = zip(*seen)
        assert shares == tuple(sorted(shares))
        assert shares.index(1) == len(shares) - 1
        assert set(threads) == {threading.get_ident()}


def test_cancel_stops_the_work_and_its_threads():
    done, before = [], set(threading.enumerate())

    def counting(points):
        done.append(len(points))
        return points

    def cancel(share):
        raise CancelledError

    volume = Volume(np.zeros((128, 128, 128), np.float32), np.eye(4))
    with pytest.raises(CancelledError):
        plan_warp(volume, counting).job.compute(progress=cancel, threads=2)
    assert sum(done) < volume.data.size
    assert set(threading.enumerate()) <= before


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        plan_warp(Volume(noise(64, 64, 64), np.eye(4)), lambda points: 1 / 0).run()


@backends
def test_indexing_past_two_to_the_31(backend):
    # The pages of np.zeros cost nothing until they are written.
    data, end = np.zeros((2100, 1024, 1024), np.uint8), noise(4, 5, 6, dtype=np.uint8)
    data[-4:, -5:, -6:] = end
    volume, box = Volume(data, np.eye(4)), tuple(slice(n - m, n) for n, m in zip(data.shape, end.shape))
    corner = np.eye(4)
    corner[:3, 3] = [part.start for part in box]
    like, options = Volume(end, corner), {"fill": 0, "backend": backend}
    for kernel in ("linear", "nearest", "cubic"):
        close(
            plan_warp(volume, Affine(np.eye(4)), like=like, interpolation=kernel, **options).run().data, end
        )
        close(plan_resample_like(volume, like, interpolation=kernel, **options).run().data, end)
    twice = Volume(np.broadcast_to(data, (2, *data.shape))[:, ::-1], np.diag([-1.0, 1, 1, 1]))
    back = Affine(np.eye(4) - 2099 * np.eye(4, k=3))
    close(plan_warp(twice, back, like=like, **options).run().data[1], end)
    close(plan_convolve(volume, [[[2]]], **options).job.compute(box), 2.0 * end)
