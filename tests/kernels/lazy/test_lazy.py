import math
import os
import signal
import time
import weakref

import dask
import dask.array as da
import numpy as np
import pytest
from dask.graph_manipulation import clone
from dask.task_spec import Task

from napari_interp import Volume, convolve, gaussian, jacobian, make_transform, reorient, resize, warp
from napari_interp._kernels import minimum
from napari_interp._kernels.lazy import graph as lazy
from tests.kernels.inputs import close, noise, same
from tests.kernels.plans import EXACT, PLANS, ROUNDED, scan
from tests.kernels.stores import Recording


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def as_dask(data):
    return da.from_array(data, (1,) * (data.ndim - 3) + (5, 7, 12))


def as_zarr(data):
    zarr = pytest.importorskip("zarr")
    return zarr.create_array({}, data=data, chunks=(1,) * (data.ndim - 3) + (4, 12, 12), compressors=None)


def recorded(data):
    store = Recording(data)
    return store, da.from_array(store, store.chunks, name=False, meta=np.empty((0,) * data.ndim, data.dtype))


def held(volume, wrap):
    return Volume(wrap(volume.data), volume.affine, volume.kind)


def turn(volume):
    return warp(volume, make_transform(volume, rotate=(5, 10, 20)), backend="numpy")


WRAPS = pytest.mark.parametrize("wrap", [as_dask, as_zarr])
FAR_TAPS = [name for name in PLANS if name.endswith(("reflection cubic", "circular linear", "zeros nearest"))]


@WRAPS
@pytest.mark.parametrize("name", [*EXACT, *ROUNDED, *FAR_TAPS])
def test_a_lazy_result_equals_the_one_in_memory(name, wrap):
    expected, found = PLANS[name](scan()).result(), PLANS[name](held(scan(), wrap)).result()
    assert found.data.npartitions > 1
    assert (found.data.dtype, found.kind) == (expected.data.dtype, expected.kind)
    same(found.affine, expected.affine)
    (close if name in ROUNDED else same)(found.data.compute(), expected.data)


@WRAPS
def test_reorient_and_jacobian_stay_lazy(wrap):
    volume, twist = scan(2), make_transform(scan(), twist=50, bulge=0.4)
    same(reorient(held(volume, wrap), "PRI").data.compute(), reorient(volume, "PRI").data)
    same(jacobian(twist, held(volume, wrap)).data.compute(), jacobian(twist, volume).data)


@pytest.mark.parametrize(
    "wrap", [as_dask, as_zarr, lambda data: da.from_array(data, ((2, 0, 1), 2, (4, 0, 5), 12, 11))]
)
def test_leading_axes_and_channels(wrap):
    volume = scan(3, 2)
    for operation in (
        turn,
        lambda v: convolve(v, noise(3, 2, 3, 3, 3)),
        lambda v: convolve(v, noise(2, 1, 2, 3)),
    ):
        close(operation(held(volume, wrap)).data.compute(), operation(volume).data)


@WRAPS
def test_chained_operations(wrap):
    def chain(volume):
        smooth = gaussian(turn(volume), sigma=1, padding_mode="zeros")
        return turn(reorient(resize(smooth, scale=(1.5, 0.7, 1)), "RAS"))

    close(chain(held(scan(), wrap)).data.compute(), chain(scan()).data)


def test_a_large_result_is_cut_into_bounded_chunks(monkeypatch):
    monkeypatch.setattr(lazy, "CHUNK_VOXELS", 2000)
    found = resize(held(scan(), as_dask), scale=2).data
    assert math.prod(found.chunksize) <= 2000
    close(found.compute(), resize(scan(), scale=2).data)


def test_nothing_is_read_on_the_call():
    store, array = recorded(scan().data)
    for data in (store, array):
        volume = Volume(data, scan().affine)
        for name in EXACT | ROUNDED:
            PLANS[name](volume).result()
        reorient(volume, "RAS")
        jacobian(make_transform(volume, twist=5), volume)
    assert store.reads == []


def test_a_task_reads_only_its_box():
    store, array = recorded(noise(16, 20, 32))
    convolve(Volume(store, np.eye(4)), noise(3, 3, 3)).data.blocks[1, 1, 1].compute()
    assert store.reads == [(6, 7, 10)]
    store.reads.clear()
    convolve(Volume(array, np.eye(4)), noise(3, 3, 3)).data.blocks[0, 0, 0].compute()
    assert store.reads == [(4, 5, 8)] * 8
    store.reads.clear()
    volume = Volume(store, np.eye(4))
    warp(volume, make_transform(volume, shift=[0.5] * 3)).data.blocks[1, 1, 1].compute()
    assert store.reads == [(5, 6, 9)]


@pytest.mark.parametrize("through_dask", [False, True])
def test_the_minimum_is_found_once(through_dask, monkeypatch):
    seen, lowest = [], minimum.lowest
    monkeypatch.setattr(
        minimum, "lowest", lambda block, padding: seen.append(block.size) or lowest(block, padding)
    )
    data = noise(9, 12, 22)
    data[:4], data[-1, -1, -2:] = np.nan, (-np.inf, -50)
    volume = Volume(recorded(data)[through_dask], np.eye(4))
    with pytest.warns(UserWarning, match="overlap"):
        found = warp(volume, make_transform(volume, shift=(100, 0, 0))).data.compute()
    assert (found == -50).all()
    assert sum(seen) == data.size


def test_each_minimum_of_a_chain_is_found_once(monkeypatch):
    found, fills = [], minimum.FillSearch.fills
    monkeypatch.setattr(minimum.FillSearch, "fills", lambda *args: found.append(args) or fills(*args))
    turn(turn(turn(held(scan(), as_dask)))).data.compute()
    assert len(found) == 3


@pytest.mark.parametrize(
    "derive",
    [
        lambda data: data[::-1, 1:],
        lambda data: (data - data.mean()).transpose(2, 0, 1),
        lambda data: np.concatenate([data, 2 * data]),
        lambda data: np.stack([data, -data]),
    ],
)
def test_the_default_fill_of_a_derived_dask_array(derive):
    data, affine = scan().data, scan().affine
    for array in derive(as_dask(data)), derive(recorded(data)[1]).rechunk(6):
        close(turn(Volume(array, affine)).data.compute(), turn(Volume(derive(data), affine)).data)


@pytest.mark.parametrize(
    "derive", [lambda data: data, lambda data: data[::-1], lambda data: np.concatenate([data, data], axis=1)]
)
def test_finding_the_minimum_does_not_hold_the_source_in_memory(derive):
    made, alive = [], []

    def make(block):
        made.append(weakref.ref(chunk := block - 3))
        alive.append(sum(reference() is not None for reference in made))
        return chunk

    source = da.ones((128, 8, 8), chunks=(2, 8, 8)).map_blocks(make, meta=np.empty((0, 0, 0)))
    volume = Volume(derive(source), np.eye(4))
    assert warp(volume, make_transform(volume, shift=(0, 0, 3))).data.max().compute() == -2
    assert max(alive) < source.npartitions / 2


def test_dask_still_cannot_clone_a_sliced_array():
    """Once it can, `clone` may take the place of `lazy._add_copy`."""
    with pytest.raises(ValueError, match="Missing dependency"):
        clone((as_dask(scan().data) + 1)[::-1, 1:]).compute()


def test_dask_still_builds_tasks_as_tuples():
    """Once it does not, `lazy._with_keys` needs only its first case."""
    assert tuple in map(type, dict(as_dask(scan().data).mean().dask).values())


def test_only_a_rechunk_on_a_cluster_has_a_task_class_of_its_own():
    pytest.importorskip("distributed")

    def special(method):
        nodes = dict(as_dask(scan().data).rechunk(6, method=method).dask).values()
        return [node for node in nodes if isinstance(node, Task) and type(node) is not Task]

    assert special("p2p") and not special("tasks")


# Whether dask warns of the lost worker's open connections depends on when it dies.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_that_loses_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    zarr = pytest.importorskip("zarr")
    volume = scan()
    stored = Volume(zarr.create_array(tmp_path / "scan", data=volume.data, chunks=(3, 4, 8)), volume.affine)

    def slowly(points):
        time.sleep(0.02)
        return points + 0.4

    def chain(source):
        return turn(convolve(warp(source, slowly, backend="numpy"), noise(3, 3, 3), backend="numpy")).data

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victim = next(iter(cluster.workers.values()))
        future = client.compute(chain(stored))
        while not (client.has_what().get(victim.worker_address) or future.done()):
            time.sleep(0.01)
        assert not future.done()
        os.kill(victim.pid, signal.SIGTERM)
        close(future.result(timeout=120), chain(volume))
        for array in client.persist(as_dask(volume.data)), as_dask(volume.data).rechunk(6, method="p2p"):
            found = client.compute(turn(Volume(array, volume.affine)).data)
            close(found.result(timeout=120), turn(volume).data)
