"""A lazy call does no work that grows with the volume, and a slice of its result does only its own."""

import math
import pickle
from collections import Counter

import dask
import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from napari_interp._kernels.lazy import graph as lazy
from napari_interp._kernels.points import Points
from napari_interp._kernels.stencil import Stencil
from napari_interp._kernels.weights import AxisWeights
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.transforms import DisplacementField
from tests.kernels.inputs import close, noise, same, tilted
from tests.kernels.plans import scan
from tests.kernels.stores import Recording


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def large_dask():
    return da.zeros((1024,) * 3, chunks=64, dtype="int32") + 1


def large_zarr():
    return pytest.importorskip("zarr").create_array({}, shape=(1024,) * 3, chunks=(64,) * 3, dtype="f4")


@pytest.mark.parametrize("source", [large_dask, large_zarr])
def test_a_chain_of_calls_at_1024_cubed_plans_no_chunk(source, monkeypatch):
    volume, points, planned = ni.Volume(source(), tilted(1)), [], []
    for kind in Points, Stencil, AxisWeights:
        monkeypatch.setattr(kind, "needs", lambda *arguments: planned.append(arguments))
    monkeypatch.setattr(lazy, "Task", lambda *arguments: planned.append(arguments))

    def anything(positions):
        points.append(len(positions))
        return positions

    field = DisplacementField(noise(3, 4, 5, 6), Geometry((4, 5, 6), np.diag([200.0, 200, 200, 1])))
    deformation = ni.make_transform(volume, twist=30, bulge=0.3, elastic=4)
    for transform in ni.make_transform(volume, rotate=(1, 2, 3)), deformation, field, anything:
        volume = ni.warp(volume, transform)
        assert ni.jacobian(transform, volume).shape == volume.shape
    volume = ni.gaussian(ni.resize(volume, scale=1.1), sigma=2, padding_mode="zeros")
    volume = ni.crop(ni.convolve(volume, noise(3, 3, 3)), box=[(1, 1100)] * 3, size=1200)
    assert ni.reorient(volume, "IPL").data[600].shape == (1200, 1200)
    assert ni.warp(volume, np.zeros((2, 3, 4, 3))).shape == (2, 3, 4)
    assert planned == []
    assert sum(points) < 2**16


def counted(data, chunks):
    """A dask array, and how often each of its chunks is computed."""
    made = Counter()

    def make(block, block_id):
        made[block_id] += 1
        return block

    return da.from_array(data, chunks).map_blocks(make, meta=data[:0, :0, :0]), made


def test_a_transform_that_jumps_at_one_voxel_is_exact_and_each_chunk_is_made_once():
    def jumping(points):
        return np.where((points == (13, 5, 7)).all(axis=1)[:, None], (0.5, 19, 31), points * 0.9 + 0.3)

    data = noise(16, 20, 32)
    source, made = counted(data, (4, 5, 8))
    found = ni.warp(ni.Volume(source, np.eye(4)), jumping, fill=0).data.compute()
    positions = jumping(np.indices(data.shape).reshape(3, -1).T).T
    close(found, ndimage.map_coordinates(data, positions, order=1).reshape(data.shape))
    assert set(made.values()) == {1}


@pytest.mark.parametrize("chained", [False, True])
def test_a_plane_needs_its_own_positions_and_the_chunks_under_them(chained, monkeypatch):
    monkeypatch.setattr(lazy, "CHUNK_VOXELS", 16**3)
    data, heights = noise(32, 32, 32), set()
    source, made = counted(data, 4)

    def bend(points):
        heights.update(points[:, 0].tolist())
        return points * (1, 0.9, 0.9) + (0.25, 1, 1)

    def operate(array):
        volume = ni.Volume(array, np.eye(4))
        return ni.warp(ni.apply_filter(volume, "mean") if chained else volume, bend).data

    expected, result = operate(data)[13], operate(source)
    heights.clear()
    close(result[13].compute(), expected)
    assert heights == {13}
    assert {place[0] for place in made} == {3}


@pytest.mark.parametrize(("fill", "source_tasks"), [(0, 1), (None, 1 + 64)])
def test_the_graph_of_one_chunk_holds_what_it_needs_and_no_more(fill, source_tasks):
    volume = ni.Volume(da.ones((16, 16, 16), chunks=4), np.eye(4))
    result = ni.warp(volume, ni.make_transform(volume, shift=(0.5, 0.5, 0.5)), fill=fill).data
    graph = dict(result.dask.cull([(result.name, 0, 0, 0)]))
    assert {key for task in graph.values() for key in task.dependencies} <= graph.keys()
    assert sum(key[0].startswith(("ones", "again")) for key in graph) == source_tasks


def test_a_plane_of_a_store_reads_only_the_planes_under_it():
    store = Recording(noise(16, 20, 32))
    ni.convolve(ni.Volume(store, np.eye(4)), noise(3, 3, 3)).data[:, 7].compute()
    assert {shape[1] for shape in store.reads} == {3}


@pytest.mark.parametrize(
    "index",
    [
        np.s_[1, 2, 3, 4, 5],
        np.s_[..., -1],
        np.s_[0, 1:, 7:2:-2, ..., np.int64(3)],
        np.s_[:, ::2, -100:100, 5:6],
        np.s_[:, :, 4:4],
        np.s_[None, 1, :, [0, 3], 2],
        np.s_[..., ::-1],
    ],
)
def test_any_index_gives_what_numpy_gives(index):
    volume, kernel = scan(2), noise(3, 2, 3, 3)[:, None]
    held = ni.Volume(da.from_array(volume.data, (2, 5, 7, 12)), volume.affine)
    result = ni.convolve(held, kernel, padding_mode="zeros").data
    expected = ni.convolve(volume, kernel, padding_mode="zeros").data
    plain = da.from_array(expected, result.chunks)[index]
    assert result[index].chunks == plain.chunks
    close(result[index].compute(), plain.compute())
    close(result[:, :, 1:3][..., 1, 2:5, :].compute(), expected[:, :, 2, 2:5])


def test_an_index_outside_is_refused():
    result = ni.resize(ni.Volume(da.ones((4, 5, 6)), np.eye(4)), scale=2).data
    for index in 8, (0, 0, 0, 0):
        with pytest.raises(IndexError):
            result[index]


def test_a_thick_slice_shares_the_chunks_of_its_array():
    positions = []
    volume = ni.Volume(Recording(noise(16, 20, 32)), np.eye(4))
    result = ni.jacobian(lambda points: positions.append(len(points)) or points, volume).data
    result.compute()
    alone = sum(positions)
    dask.compute(result, result[1:, :-1])
    assert sum(positions) == 2 * alone


def test_assigning_changes_a_result_and_not_what_was_made_from_it():
    first = ni.resize(ni.Volume(da.ones((8, 8, 8), chunks=8), np.eye(4)), scale=2)
    second = ni.crop(first, size=18, fill=1)
    first.data[3] = 0
    assert first.data[3].max().compute() == 0
    assert ni.crop(first, size=16).data[3].max().compute() == 0
    assert second.data.min().compute() == second.data[4].min().compute() == 1


def test_a_result_can_be_pickled_for_a_spawned_worker_and_used_without_optimising():
    volume = scan()
    twist = ni.make_transform(volume, twist=40)
    held = ni.Volume(da.from_array(volume.data, 6), volume.affine)
    for operate in (lambda one: ni.warp(ni.warp(one, twist), twist), lambda one: ni.jacobian(twist, one)):
        result, expected = operate(held).data, operate(volume).data
        same(pickle.loads(pickle.dumps(result))[4].compute(), expected[4])
        same(result.compute(optimize_graph=False), expected)
        assert result.to_delayed().size == math.prod(result.numblocks)
