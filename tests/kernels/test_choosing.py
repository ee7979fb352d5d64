"""What backend="auto" does in a new process, with numba's cache empty, full or impossible."""

import pytest

from tests.test_environments import READ_ONLY, run

pytest.importorskip("numba")

START = """
import sys, threading
import numpy as np
import napari_interp as ni
from napari_interp._kernels import choosing
from napari_interp._kernels.choosing import on_best_backend
from napari_interp._kernels.threads import thread_count

def chosen(seconds_saved):
    def picked(backend):
        volume = ni.Volume(np.int16([[[3, 5]]]), np.eye(4), "labels")
        assert ni.resize(volume, size=(1, 1, 4), backend=backend).data.ravel().tolist() == [3, 3, 5, 5]
        return backend
    return on_best_backend("a kind", seconds_saved * 1e9 * thread_count(), picked)

def join(name):
    for thread in threading.enumerate():
        if thread.name == f"napari-interp {name}":
            thread.join()
"""


def test_a_command_on_a_small_scan_never_imports_numba(tmp_path):
    command = """
        from napari_interp._cli.main import main
        np.save("in.npy", np.zeros((40, 100, 100), np.int16))
        for words in "warp in.npy a.npy --rotate 0 0 9", "resample in.npy b.npy --spacing 0.5":
            assert main(words.split()) == 0
        assert "numba" not in sys.modules
    """
    run(START, command, folder=tmp_path)


def test_numpy_answers_while_another_process_compiles_and_the_next_run_finds_the_loop(tmp_path):
    first = """
        assert chosen(1) == "numpy"
        join("compiling")
        assert chosen(1) == "numba"
    """
    run(START, first, NUMBA_CACHE_DIR=tmp_path)
    repeated = """
        choices = [chosen(0.02) for _ in range(20)]
        assert choices[:3] == ["numpy"] * 3 and choices[-3:] == ["numba"] * 3, choices
    """
    run(START, repeated, NUMBA_CACHE_DIR=tmp_path)


def test_a_job_that_saves_more_than_compiling_costs_waits_for_it(tmp_path):
    run(START, 'assert chosen(60) == "numba"', NUMBA_CACHE_DIR=tmp_path)


def test_with_no_cache_a_loop_is_compiled_once_numpy_has_cost_as_much():
    repeated = """
        choices = [chosen(1.5) for _ in range(4)]
        assert choices == ["numpy", "numpy", "numba", "numba"], choices
    """
    run(READ_ONLY, START, repeated)


def test_a_compiler_that_cannot_start_stops_nothing(tmp_path):
    repeated = """
        sys.executable = "/no/such/python"
        assert [chosen(1.5) for _ in range(3)] == ["numpy", "numpy", "numba"]
    """
    run(START, repeated, NUMBA_CACHE_DIR=tmp_path)
