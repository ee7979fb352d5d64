import asyncio
import itertools
import signal
import sys
import threading
import time
from contextlib import closing

import dask
import dask.array as da
import numpy as np
import pytest

from napari_interp import Volume, read, write
from napari_interp._io.files import check_destination, load, save
from napari_interp._spatial.geometry import assumed_affine
from tests.io.scans import noise, spacing_assumed

zarr = pytest.importorskip("zarr")
yaozarrs = pytest.importorskip("yaozarrs")


def foreign(path, version, unit="micrometer", names="zyx"):
    group = zarr.create_group(path, zarr_format=2 if version == "0.4" else 3)
    group.create_array("full", data=noise().data)
    steps = [{"type": "scale", "scale": [4, 2, 1]}, {"type": "translation", "translation": [10, 20, 30]}]
    axes = [
        {"name": name, "type": "space", "unit": unit} if name != "c" else {"name": "c", "type": "channel"}
        for name in names
    ]
    multiscale = {"axes": axes, "datasets": [{"path": "full", "coordinateTransformations": steps}]}
    multiscale["coordinateTransformations"] = [{"type": "scale", "scale": [1, 1, 3]}]
    old = {"multiscales": [multiscale | {"version": version}]}
    group.attrs.update(
        old if version == "0.4" else {"ome": {"version": version, "multiscales": [multiscale]}}
    )
    return path


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_scale_translation_and_unit(tmp_path, version):
    volume = read(foreign(tmp_path / "a.zarr", version))
    assert isinstance(volume.data, zarr.Array)
    np.testing.assert_allclose(volume.affine @ (1, 1, 1, 1), (-0.093, -0.022, -0.014, 1))


def test_what_cannot_be_placed(tmp_path):
    assert spacing_assumed(load(foreign(tmp_path / "a.zarr", "0.5", unit=None)))
    with pytest.raises(ValueError, match="three spatial"):
        read(foreign(tmp_path / "b.zarr", "0.5", names="cyx"))
    with pytest.raises(ValueError, match=r"OME-Zarr 0\.9"):
        read(foreign(tmp_path / "c.zarr", "0.9"))


@pytest.mark.parametrize("kind", ["image", "labels"])
def test_a_pyramid_from_one_pass_over_the_input(tmp_path, kind):
    data, calls = noise((3, 10, 601), "f4" if kind == "image" else "u1").data, []
    lazy = da.from_array(data, (2, 10, 200)).map_blocks(lambda block: calls.append(1) or block, meta=data[:0])
    write(Volume(lazy, assumed_affine((8, 1, 1)), kind), path := tmp_path / "a.zarr")
    assert len(calls) == lazy.npartitions
    half, quarter = load(path).levels
    assert (half.shape, quarter.shape) == ((3, 5, 301), (3, 3, 151))
    pairs = np.pad(data, ((0, 0), (0, 0), (0, 1)), "edge").reshape(3, 5, 2, 301, 2)
    np.testing.assert_array_equal(half, pairs.mean((2, 4)) if kind == "image" else data[:, ::2, ::2])
    image = yaozarrs.v05.Image.model_validate(zarr.open_group(path).attrs["ome"])
    scale, shift = image.multiscales[0].datasets[2].coordinateTransformations
    assert (scale.scale, shift.translation) == ([8, 4, 4], [0, 1.5, 1.5] if kind == "image" else [0, 0, 0])


def test_an_unfinished_store_is_no_image_and_a_cancelled_one_leaves_nothing(tmp_path):
    def look_and_cancel(fraction):
        if fraction > 0.5:
            with pytest.raises(ValueError, match="unfinished"):
                read(next(tmp_path.iterdir()))
            raise KeyboardInterrupt

    slow = da.ones((16, 4, 4), chunks=(1, 4, 4)).map_blocks(
        lambda block: time.sleep(0.01) or block, dtype=float
    )
    with pytest.raises(KeyboardInterrupt):
        save(Volume(slow, np.eye(4)), tmp_path / "a.zarr", look_and_cancel)
    time.sleep(0.1)  # for tasks that were still running
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_progress_follows_the_tasks_of_this_write_alone(tmp_path, scheduler):
    """This fails if dask changes the tuple of callbacks, or the state that it passes to them."""
    seen = []

    def watch(fraction):
        seen.append((fraction, threading.current_thread()))
        (other := threading.Thread(target=da.ones(4, chunks=1).sum().compute)).start()
        other.join()

    with dask.config.set(scheduler=scheduler):
        save(Volume(da.ones((8, 4, 4), chunks=(1, 4, 4)), np.eye(4)), tmp_path / "a.zarr", watch)
    fractions, threads = zip(*seen)
    assert len(seen) >= 8 and fractions == pytest.approx(np.arange(1, len(seen) + 1) / len(seen))
    assert set(threads) == {threading.current_thread()}


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")  # Older dask says so.
@pytest.mark.parametrize("is_default", [True, False])
def test_on_a_distributed_scheduler(tmp_path, monkeypatch, is_default):
    distributed = pytest.importorskip("distributed")
    volume, seen = noise((6, 8, 300)), []
    lazy = Volume(da.from_array(volume.data, (2, 4, 150)), volume.affine)
    loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    client = distributed.Client(processes=False, n_workers=1, set_as_default=is_default, **loopback)
    with closing(client), dask.config.set({} if is_default else {"scheduler": client}):
        save(lazy, tmp_path / "a.zarr", seen.append)
        with pytest.raises(ZeroDivisionError):
            save(lazy, tmp_path / "b.zarr", lambda fraction: 1 / 0)
        with dask.config.set(scheduler="synchronous"), monkeypatch.context() as patch:
            patch.setattr(client, "persist", None)  # A scheduler that was chosen wins over an open client.
            save(lazy, tmp_path / "a.zarr")
    np.testing.assert_array_equal(read(tmp_path / "a.zarr").data, volume.data)
    assert len(seen) > 12 and seen[-1] == 1
    assert [path.name for path in tmp_path.iterdir()] == ["a.zarr"]


def test_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "napari_interp._io.formats.ome_zarr", raising=False)
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(ImportError, match=r"the extra \[zarr\]"):
        check_destination(tmp_path / "a.zarr")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a signal to one thread")
@pytest.mark.parametrize("nth", range(3), ids=["group", "array", "attributes"])
def test_ctrl_c_while_zarr_writes_metadata(tmp_path, monkeypatch, nth):
    calls, done = itertools.count(), threading.Event()

    def interrupting(write):
        async def late(store, key, *args, **options):
            if not key.endswith("zarr.json") or next(calls) != nth:
                return await write(store, key, *args, **options)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            await asyncio.sleep(0.1)
            await write(store, key, *args, **options)
            done.set()

        return late

    monkeypatch.setattr(zarr.storage.LocalStore, "set", interrupting(zarr.storage.LocalStore.set))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            save(noise(), tmp_path / "a.zarr")
    finally:
        signal.signal(signal.SIGINT, before)
    assert done.wait(5)
    assert not list(tmp_path.iterdir())
