"""What the whole suite shares: a display, private settings and recovery data, and no skips in CI."""

import gc
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from napari_interp._core.telemetry import decline_telemetry
from napari_interp._kernels import backend

_PACKAGES = (
    "xvfb libgl1-mesa-dri libglx-mesa0 fonts-dejavu-core libegl1 libgl1 libdbus-1-3 libfontconfig1 "
    "libglib2.0-0 libx11-xcb1 libxkbcommon-x11-0 libxcb-cursor0 libxcb-glx0 libxcb-icccm4 libxcb-image0 "
    "libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-shm0 libxcb-sync1 "
    "libxcb-util1 libxcb-xfixes0 libxcb-xkb1"
)
_TRY_QT = """
from qtpy.QtGui import QOpenGLContext
from qtpy.QtWidgets import QApplication
app = QApplication([])
assert QOpenGLContext().create(), "there is no OpenGL"
"""


def pytest_configure(config):
    config.addinivalue_line("markers", "unstyled: looks only at the panes, so napari's style sheet stays off")
    # napari rewrites its settings file when a viewer closes.
    folder = tempfile.TemporaryDirectory(prefix="napari-interp-")
    config.add_cleanup(folder.cleanup)
    os.environ["NAPARI_CONFIG"] = str(Path(folder.name, "settings.yaml"))
    os.environ["NAPARI_INTERP_STATE"] = str(Path(folder.name, "state"))
    decline_telemetry()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # Otherwise each full collection of garbage would go through PyTorch and every other module.
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_sessionfinish():
    # pytest collects garbage several times as it exits. xdist interrupts a worker that takes five seconds
    # over that, so the long collection is done here, and what it leaves is kept out of the others.
    gc.collect()
    gc.freeze()


@pytest.fixture(params=["numpy", "compiled"])
def each_backend(request, monkeypatch):
    """What "auto" means, for code that has no `backend` argument."""
    monkeypatch.setattr(backend, "installed_backends", lambda: (request.param,))


def _skip(cause):
    pytest.skip(f"{cause}. Install the extra [all], and on Debian or Ubuntu: apt-get install {_PACKAGES}")


def _start_xvfb():
    """The server picks a free display, and ends when its last client does.

    That is this process's Qt, which would abort if the server went first.
    """
    if not shutil.which("Xvfb"):
        _skip("there is no display, and no Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1200x24", "-nolisten", "tcp", "-terminate"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    with server.stdout as lines:
        number = lines.readline().strip()
    if not number:
        _skip(f"Xvfb ended with status {server.wait()}")
    return server, f":{number}"


def _has_display():
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _check_qt():
    """Qt aborts the process when it cannot start, so it is tried in another one."""
    server, name = (None, None) if _has_display() else _start_xvfb()
    environment = os.environ | ({"DISPLAY": name} if server else {})
    trial = subprocess.run([sys.executable, "-c", _TRY_QT], capture_output=True, text=True, env=environment)
    if server:
        server.terminate()
        server.wait()
    if trial.returncode:
        _skip(f"Qt cannot open a window ({trial.stderr.strip()[-200:]})")


@pytest.fixture(scope="session")
def display():
    """For any test that opens a window. Each xdist worker gets a server of its own."""
    _check_qt()
    if not _has_display():
        server, os.environ["DISPLAY"] = _start_xvfb()
        # It outlives this process by a moment, so it cannot be waited for.
        server.returncode = 0
    from napari.qt import get_qapp

    return get_qapp()


def _fail_skip(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"Nothing may skip in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_skip((yield))
