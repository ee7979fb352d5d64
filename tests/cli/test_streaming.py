"""OME-Zarr outputs, here and on a cluster of two processes on loopback."""

import logging
import pickle
import socket

import dask
import numpy as np
import pytest

import napari_interp as ni
from napari_interp._cli import cluster
from tests import references
from tests.cli.running import AFFINE, CT, MASK
from tests.kernels.inputs import close, noise, same

zarr = pytest.importorskip("zarr")
distributed = pytest.importorskip("distributed")

OPERATIONS = ["resample --spacing 0.9", "warp --rotate 10 0 30 --orientation RAS", "filter --sigma 1"]


def stored(path):
    return zarr.open_group(path, mode="r")["0"][...]


def local_cluster(workers):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    # With no address for it, the scheduler would still serve its health pages on port 8787.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, scheduler_kwargs=scheduler, **options
    )


@pytest.fixture(scope="module")
def address():
    with local_cluster(2) as started:
        yield started.scheduler_address


@pytest.mark.parametrize("operation", [*OPERATIONS, "convert --dtype uint8"])
def test_streaming_equals_memory(cli, operation):
    command, flags = operation.split(" ", 1)
    expected = cli.result(command, flags)
    cli("convert ct.nii.gz ct.ome.zarr")
    for source in ("ct.nii.gz", "ct.ome.zarr"):
        cli(f"{command} {source} out.ome.zarr --force {flags}")
        close(stored("out.ome.zarr"), expected.data, 1e-3)
        close(ni.read("out.ome.zarr").affine, expected.affine)
    close(cli.result(command, flags, source="ct.ome.zarr").data, expected.data, 1e-3)


def test_labels_stream(cli):
    cli("resize mask.nii.gz out.ome.zarr --labels --scale 1 1 2")
    same(stored("out.ome.zarr"), MASK.repeat(2, axis=2))
    assert "uint8 labels" in cli("info out.ome.zarr --labels")


@pytest.mark.parametrize(
    ("source", "operation"), list(zip(["ct.nii.gz", "ct.ome.zarr", "ct.nii"], OPERATIONS))
)
def test_a_cluster_gives_the_same(cli, address, source, operation):
    command, flags = operation.split(" ", 1)
    expected = cli.result(command, flags)
    cli(f"convert ct.nii.gz {source} --force")
    cli(f"{command} {source} out.ome.zarr {flags} --backend numpy --scheduler {address}")
    assert ("sent to the cluster whole" in cli.err) == (source == "ct.nii.gz")
    close(stored("out.ome.zarr"), expected.data, 1e-3)


@pytest.mark.parametrize("source", ["big.nii", "big.npy", "fortran.npy"])
@pytest.mark.parametrize(
    "line", ["convert", "warp --backend numpy", "resize --scale 1 --backend numpy --orientation"]
)
def test_workers_map_the_file_themselves(cli, address, monkeypatch, source, line):
    data, sizes, persist = noise(40, 80, 90), [], distributed.Client.persist
    ni.write(ni.Volume(data, AFFINE), "big.nii")
    np.save("big.npy", data)
    np.save("fortran.npy", np.asfortranarray(data))

    def measured(client, array):
        sizes.append(len(distributed.protocol.pickle.dumps(dict(array.__dask_graph__()))))
        return persist(client, array)

    monkeypatch.setattr(distributed.Client, "persist", measured)
    command, *flags = line.split()
    turns = ["LSA"] * line.endswith("orientation")
    cli(f"{command} {source} out.ome.zarr --scheduler {address}", *flags, *turns)
    assert 0 < max(sizes) < data.nbytes / 20
    same(stored("out.ome.zarr"), cli.result(command, "", *flags, *turns, source=source).data)


def test_a_mapped_file_is_pickled_by_name(cli):
    cli("convert ct.nii.gz ct.nii")
    copy = pickle.loads(pickle.dumps(cluster.by_reference(ni.read("ct.nii"))))
    close(ni.resize(copy, size=(7, 9, 9)).data.compute(), references.resize(CT, (7, 9, 9)), 1e-3)


def test_a_damaged_chunk_on_a_worker(cli, address, tmp_path):
    cli("convert ct.nii.gz ct.ome.zarr")
    (tmp_path / "ct.ome.zarr/0/c/0/0/0").write_bytes(b"not a chunk" * 9)
    for flags in ("", f"--scheduler {address}"):
        cli.refuses(f"filter ct.ome.zarr out.ome.zarr --backend numpy {flags}", saying=["ct.ome.zarr"])
    cli.refuses("info ct.ome.zarr", saying=["ct.ome.zarr"])


def test_a_cluster_runs_a_recipe_over_cases(cli, address, tmp_path):
    cli("crop ct.nii.gz tuned.nii --around mask.nii.gz --label 200 --recipe recipe.json")
    (tmp_path / "broken.nii").write_text("no scan")
    line = f"run recipe.json ct.nii.gz mask.nii.gz broken.nii --out out --scheduler {address}"
    assert cli.status(line) == 1 and "1 done, 1 failed" in cli.out
    same(ni.read("out/ct.nii.gz").data, ni.read("tuned.nii").data)
    assert "1 skipped" in cli("run recipe.json ct.nii.gz mask.nii.gz --out out")


def test_a_scheduler_that_goes_away(cli, monkeypatch):
    persist, logged = distributed.Client.persist, []

    def then_close(client, array):
        persisted = persist(client, array)
        idle.sync(idle.scheduler.close)
        return persisted

    monkeypatch.setattr(distributed.Client, "persist", then_close)
    monkeypatch.setattr(logging.getLogger("distributed.client"), "callHandlers", logged.append)
    # Closing the cluster tries to reach its scheduler for this long.
    with dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}), local_cluster(0) as idle:
        address = idle.scheduler_address
        cli.refuses(f"filter ct.nii.gz out.ome.zarr --backend numpy --scheduler {address}", saying=[address])
    assert "no workers yet" in cli.err
    assert not logged


def test_no_scheduler_at_the_address(cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        silent = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        cli.refuses(f"convert ct.nii.gz out.ome.zarr --scheduler {silent}", saying=[silent, "no scheduler"])
