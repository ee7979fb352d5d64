"""The places where users run it: a locked container and forked workers."""

import os
import subprocess
import sys
import textwrap
import tomllib
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

RESIZE = """
from napari_interp.functional import interpolate
def resized(**options):
    return interpolate([[[0.0, 4]]], 4, mode="linear", **options).ravel().tolist()
assert resized() == [0, 1, 3, 4]
"""
READ_ONLY = """
import os, sys
def refuse_writes(event, arguments):
    writes = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and not isinstance(arguments[0], int) and arguments[0] != os.devnull:
        if not os.path.abspath(os.fsdecode(arguments[0])).startswith(os.path.join(os.getcwd(), "out")):
            raise PermissionError(13, "Permission denied", arguments[0])
sys.addaudithook(refuse_writes)
"""
"""Only paths that begin with "out" can be written, whoever runs the test."""


def run(*parts, folder=None, **variables):
    code = "\n".join(map(textwrap.dedent, parts))
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done


def test_every_dependency_has_a_lower_bound_that_the_tested_version_meets():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    for need in map(Requirement, project["dependencies"]):
        assert [bound.operator for bound in need.specifier] == [">="], need
        assert need.specifier.contains(version(need.name), prereleases=True), need


def test_a_read_only_install_and_home(tmp_path):
    np.save(tmp_path / "in.npy", np.float32([[[0, 4]]]))
    (tmp_path / "out").mkdir()
    command = """
        assert resized(backend="compiled") == [0, 1, 3, 4]
        from napari_interp._cli.main import main
        assert main("resize in.npy out/a.nrrd --size 1 1 4".split()) == 0
        assert main("convert out/a.nrrd out/b.npy".split()) == 0
    """
    done = run(READ_ONLY, RESIZE, command, folder=tmp_path)
    assert "denied" not in done.stderr
    assert np.load(tmp_path / "out" / "b.npy").ravel().tolist() == [0, 1, 3, 4]


def test_without_the_functions_that_windows_lacks():
    run(
        "import os\nfor name in 'fork', 'register_at_fork', 'sched_getaffinity': vars(os).pop(name, 0)",
        RESIZE,
    )


FORKING = """
import faulthandler, multiprocessing, threading, time
import dask.array as da, numpy as np, zarr
import napari_interp as ni

data = np.random.default_rng(0).random((8, 9, 10))
stored = zarr.create_array("scan", data=data, chunks=(4, 5, 5))

def computed(source):
    moved = ni.warp(ni.Volume(source, np.eye(4)), lambda points: points, backend="numpy")
    return np.asarray(ni.resize(moved, scale=2, align_corners=True, method="matrix").data)

def work(also):
    faulthandler.dump_traceback_later(60, exit=True)
    for source in da.from_array(data, 4), stored, da.from_zarr(stored):
        assert np.allclose(computed(source)[::15, ::17, ::19], data[::7, ::8, ::9])
    also()

def fork(also=lambda: None):
    worker = multiprocessing.get_context("fork").Process(target=work, args=(also,))
    worker.start()
    worker.join()
    assert worker.exitcode == 0
"""
FORKS = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system only spawns")


@FORKS
def test_fork_hooks_are_installed_once_and_only_for_a_lazy_volume():
    run("""
        import os
        hooks, register = [], os.register_at_fork
        def record(**given):
            if "napari_interp" in str([getattr(hook, "__module__", "") for hook in given.values()]):
                hooks.append(given)
            register(**given)
        os.register_at_fork = record

        import dask.array as da, numpy as np
        import napari_interp as ni
        ni.resize(ni.Volume(np.ones((3, 4, 5)), np.eye(4)), scale=2, method="matrix")
        assert not hooks
        for _ in range(2):
            ni.Volume(da.ones((3, 4, 5)), np.eye(4))
            assert len(hooks) == 1
    """)


@FORKS
def test_a_worker_forked_after_or_during_a_lazy_computation(tmp_path):
    pytest.importorskip("zarr")
    parent = """
        computed(da.from_zarr(stored))
        fork()

        planning = threading.Event()
        def never_ends(points):
            if threading.current_thread() is not threading.main_thread():
                planning.set()
                threading.Event().wait()
            return points
        result = ni.warp(ni.Volume(da.from_array(data, 4), np.eye(4)), never_ends).data
        threading.Thread(target=result.compute, daemon=True).start()
        planning.wait()

        import dask.config, dask.threaded, os, sys, zarr.core.sync
        locks = [dask.threaded.pools_lock, dask.config.config_lock, zarr.core.sync._get_lock()]
        locks.append(sys.modules["dask.tokenize"].tokenize_lock)
        holder = threading.Thread(target=lambda: [lock.acquire() for lock in locks])
        holder.start(), holder.join()
        fork()
        os._exit(0)
    """
    run(FORKING, parent, folder=tmp_path)


@FORKS
def test_a_worker_forked_while_another_thread_limits_blas_or_imports(tmp_path):
    pytest.importorskip("zarr")
    (tmp_path / "slow.py").write_text(
        "import __main__, time\n__main__.inside.set()\ntime.sleep(0.2)\nDONE = 1"
    )
    parent = """
        from napari_interp._core.threads import blas_lock

        ni.Volume(stored, np.eye(4))

        def hold(lock):
            with lock:
                inside.set()
                time.sleep(0.2)
        def import_in_a_task():
            ni.jacobian(lambda points: __import__("slow").DONE * points, ni.Volume(data, np.eye(4)))

        for busy, also in (
            (lambda: hold(blas_lock()), lambda: None),
            (import_in_a_task, lambda: __import__("slow").DONE),
        ):
            inside = threading.Event()
            threading.Thread(target=busy).start()
            inside.wait()
            fork(also)
    """
    run(FORKING, parent, folder=tmp_path)
