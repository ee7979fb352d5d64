import gc
import logging
import sys
import threading
from types import SimpleNamespace

import pytest

from tests.gui.driving import Session, until


@pytest.fixture(scope="module")
def shared_viewer(display):
    import napari

    # Each layer is thousands of objects, so by default Python would look for garbage all the time.
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    viewer = napari.Viewer(show=False)
    viewer.window.resize(1366, 768)
    yield viewer
    viewer.close()
    gc.set_threshold(*thresholds)


@pytest.fixture(scope="module")
def set_styled(shared_viewer):
    """Puts napari's style sheet on or takes it off. Qt matches every new widget against all its rules."""
    window = shared_viewer.window
    sheets = {part: part.styleSheet() for part in (window._qt_window, window._qt_viewer)}

    def set_styled(is_styled):
        for part, sheet in sheets.items():
            if bool(part.styleSheet()) != is_styled:
                part.setStyleSheet(sheet if is_styled else "")

    return set_styled


@pytest.fixture
def notices(display):
    """The texts of napari's notifications."""
    from napari.utils.notifications import notification_manager

    found = []

    def record(notice):
        found.append(notice.message)

    notification_manager.notification_ready.connect(record)
    yield found
    notification_manager.notification_ready.disconnect(record)


@pytest.fixture
def gui(shared_viewer, set_styled, notices, caplog, monkeypatch, request):
    """An empty viewer. A test fails if an error escapes into Qt or the log, or if it leaves a thread."""
    escaped = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: escaped.append(error))
    # napari collects garbage at each removal of a layer, which is slow with every module to go through.
    # What the last test left goes first, or its widgets would stay, and answer every event from then on.
    gc.collect()
    gc.freeze()
    set_styled("shown" in request.fixturenames and not request.node.get_closest_marker("unstyled"))
    session = Session(shared_viewer)
    yield session
    session.reset()
    until(lambda: not any(thread.name == "napari-interp" for thread in threading.enumerate()))
    if escaped:
        raise escaped[0]
    records = [*caplog.get_records("call"), *caplog.records]
    assert not [record.getMessage() for record in records if record.levelno >= logging.ERROR]


@pytest.fixture
def shown(gui):
    """The same, styled and on screen. That is slow, so it is for tests of pictures, sizes and the mouse."""
    gui.viewer.window.show()
    gui.viewer.window.resize(1366, 768)
    yield gui
    gui.viewer.window._qt_window.hide()


@pytest.fixture
def dialogs(display, monkeypatch):
    """Stands in for the user at Qt's save dialogs and questions."""
    from qtpy.QtWidgets import QFileDialog, QMessageBox

    user = SimpleNamespace(types=[], answers=[], asked=[])

    def choose(parent, caption, proposed, filter, options=None):
        """The first type of file is kept, as it is by a user who only types a name."""
        return str(user.types.pop(0)) if user.types else "", filter.split(";;")[0]

    def answer(parent, title, question, buttons, default):
        user.asked.append(question)
        return getattr(QMessageBox.StandardButton, user.answers.pop(0))

    monkeypatch.setattr(QFileDialog, "getSaveFileName", staticmethod(choose))
    monkeypatch.setattr(QMessageBox, "warning", staticmethod(answer))
    return user


@pytest.fixture
def gate(monkeypatch):
    """Holds every Apply at 40% until `gate.set()`."""
    from napari_interp._spatial.plan import Plan

    opened, run = threading.Event(), Plan.run

    def held(plan, progress=None):
        while progress and not opened.wait(0.002):
            progress(0.4)
        return run(plan, progress)

    monkeypatch.setattr(Plan, "run", held)
    yield opened
    opened.set()


@pytest.fixture
def boxes(monkeypatch):
    """The shape of each box that a plan computes."""
    from napari_interp._kernels.job import Job

    found, compute = [], Job.compute

    def counted(job, *args, **options):
        values = compute(job, *args, **options)
        found.append(values.shape)
        return values

    monkeypatch.setattr(Job, "compute", counted)
    return found
