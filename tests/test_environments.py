"""The places where users run it: a locked container, a numba that does not work, and forked workers."""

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
    pytest.importorskip("numba")
    np.save(tmp_path / "in.npy", np.float32([[[0, 4]]]))
    (tmp_path / "out").mkdir()
    command = """
        assert resized(backend="numba") == [0, 1, 3, 4]
        from napari_interp._cli.main import main
        assert main("resize in.npy out/a.nrrd --size 1 1 4".split()) == 0
        assert main("convert out/a.nrrd out/b.npy".split()) == 0
    """
    done = run(READ_ONLY, RESIZE, command, folder=tmp_path)
    assert "denied" not in done.stderr
    assert np.load(tmp_path / "out" / "b.npy").ravel().tolist() == [0, 1, 3, 4]


ASK_FOR_NUMBA = """
try:
    resized(backend="numba")
except ImportError as error:
    print(error)
"""


def test_with_the_jit_turned_off_auto_is_numpy():
    pytest.importorskip("numba")
    assert "turned off by NUMBA_DISABLE_JIT" in run(RESIZE, ASK_FOR_NUMBA, NUMBA_DISABLE_JIT=1).stdout


@pytest.mark.parametrize("failure", ["OSError('no libllvmlite')", "ImportError('needs an older NumPy')"])
def test_with_a_numba_that_fails_to_import_auto_is_numpy(failure, tmp_path):
    (tmp_path / "numba.py").write_text(f"raise {failure}")
    said = run(RESIZE, ASK_FOR_NUMBA, folder=tmp_path).stdout
    assert "fails to import" in said
    assert failure.split("'")[1] in said


def _flipped_in_the_middle(content):
    middle = len(content) // 2
    return (
        content[:middle] + bytes(255 - byte for byte in content[middle : middle + 8]) + content[middle + 8 :]
    )


def _doubled(values):
    return 2 * values


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage", [lambda content: b"", lambda content: content[:99], _flipped_in_the_middle]
)
def test_a_damaged_cache_is_replaced(suffix, damage, tmp_path, monkeypatch):
    numba = pytest.importorskip("numba")
    from napari_interp._kernels.numba_backend.caching import enable_cache

    def is_read_from_the_cache():
        enable_cache(kernel := numba.njit(_doubled))
        assert kernel(21) == 42
        return bool(kernel.stats.cache_hits)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [is_read_from_the_cache(), is_read_from_the_cache()] == [False, True]
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [is_read_from_the_cache(), is_read_from_the_cache()] == [False, True]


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
def test_a_fork_waits_for_a_thread_that_compiles_limits_blas_or_imports(tmp_path):
    pytest.importorskip("zarr")
    pytest.importorskip("numba")
    (tmp_path / "slow.py").write_text(
        "import __main__, time\n__main__.inside.set()\ntime.sleep(0.2)\nDONE = 1"
    )
    parent = """
        import numba
        from numba.core.compiler_lock import global_compiler_lock
        from napari_interp._kernels.threads import blas_lock

        def hold(lock):
            with lock:
                inside.set()
                time.sleep(0.2)
        def import_in_a_task():
            ni.jacobian(lambda points: __import__("slow").DONE * points, ni.Volume(data, np.eye(4)))

        for busy, also in (
            (lambda: hold(global_compiler_lock), numba.njit(lambda: 1)),
            (lambda: hold(blas_lock), lambda: None),
            (import_in_a_task, lambda: __import__("slow").DONE),
        ):
            inside = threading.Event()
            threading.Thread(target=busy).start()
            inside.wait()
            fork(also)
    """
    run(FORKING, parent, folder=tmp_path)
