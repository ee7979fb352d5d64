"""Work the viewer as a user does, and read what it shows. Qt is imported late, since it may be absent."""

import time

import npe2
import numpy as np

import napari_interp as ni
from napari_interp._spatial.geometry import assumed_affine

PLUGIN = "napari-interp"
WIDGETS = tuple(
    one.display_name for one in npe2.PluginManifest.from_distribution(PLUGIN).contributions.widgets
)


def pump():
    from qtpy.QtCore import QEvent
    from qtpy.QtWidgets import QApplication

    QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the viewer never came to rest"
        pump()
        time.sleep(0.003)


def press(widget, text):
    from qtpy.QtWidgets import QPushButton

    (found,) = [button for button in widget.native.findChildren(QPushButton) if button.text() == text]
    found.click()


def clipboard():
    from qtpy.QtWidgets import QApplication

    return QApplication.clipboard().text()


def noise(shape=(6, 10, 12), dtype="float32", seed=0):
    return np.random.default_rng(seed).integers(1, 200, shape).astype(dtype)


def scan(shape=(6, 10, 12), affine=None):
    return ni.Volume(noise(shape), assumed_affine((2.5, 0.8, 1.25)) if affine is None else affine)


def organs():
    labels = np.zeros((6, 10, 12), np.uint8)
    labels[4:, 2:5, 3:9], labels[1, 8, 1] = 5, 9
    return ni.Volume(labels, scan().affine, "labels")


def is_waiting(layer):
    return getattr(layer.data, "waiting", False)


def on_screen(layer):
    """The slice that napari holds for drawing, which has no public name."""
    until(lambda: not is_waiting(layer))
    return np.array(layer._slice.image.raw)


def volume_of(layer):
    from napari_interp._gui.layers.volumes import volume_of

    return volume_of(layer)


def assert_same_volume(found, expected, atol=0.0):
    """Equal voxels at equal places in the patient, whatever the order of the axes."""
    found, expected = ni.reorient(found), ni.reorient(expected)
    np.testing.assert_allclose(found.affine, expected.affine, atol=1e-4)
    assert found.shape == expected.shape
    np.testing.assert_allclose(np.asarray(found.data), np.asarray(expected.data), rtol=0, atol=atol)


def outer_corners(layer):
    return np.array([layer.data_to_world(at) for at in (np.full(3, -0.5), np.array(layer.data.shape) - 0.5)])


class Session:
    """A viewer, and the widgets that a test has asked for by name."""

    def __init__(self, viewer):
        self.viewer, self.layers, self.widgets = viewer, viewer.layers, {}

    def __getitem__(self, name):
        if name not in self.widgets:
            self.widgets[name] = self.viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)[1]
        return self.widgets[name]

    @property
    def names(self):
        from napari_interp._gui.layers.volumes import is_drawn_in_3d

        return [layer.name for layer in self.layers if not is_drawn_in_3d(layer)]

    def _in_window(self, kind):
        """The window's own children of a class. findChildren would go through thousands of widgets."""
        from napari_interp._gui.docks import main_window

        return [child for child in main_window(self.viewer).children() if isinstance(child, kind)]

    def launch(self, *paths, demo=False):
        """Make this the window that the command opens."""
        from napari_interp._gui.launch import prepare

        self.widgets = prepare(self.viewer, list(paths), demo)
        self.wait()

    def wait(self):
        from napari_interp._gui.docks import open_widgets
        from napari_interp._gui.watching import Watcher

        recoveries = [watcher.recovery for watcher in self._in_window(Watcher)]

        def is_busy():
            return any(one.busy for one in (*open_widgets(self.viewer).values(), *recoveries))

        until(lambda: not is_busy() and not any(map(is_waiting, self.layers)))

    def add(self, volume, name="scan"):
        from napari_interp._gui.layers.volumes import add_layer, layer_data

        return add_layer(self.viewer, *layer_data(volume, name))

    def press(self, name, text):
        """Returns the widget's message afterwards."""
        press(self[name], text)
        self.wait()
        return self[name].message.value

    def open(self, path):
        self["Open"].path.value = path
        self.press("Open", "Open")
        return self.layers[-1]

    def set(self, name, by=None, **settings):
        form = self[name].form
        if by:
            form.by.value = by
        form.set(settings)
        self.wait()

    def apply(self, name, by=None, **settings):
        """Apply with no preview on the way, and return the new layer."""
        self[name].live.value, before = False, list(self.layers)
        self.set(name, by, **settings)
        message = self.press(name, "Apply")
        made = [layer for layer in self.layers if layer not in before and layer.name in self.names]
        assert made, message
        return made[0]

    def undock(self, name):
        self.viewer.window.remove_dock_widget(self.widgets.pop(name).native)

    def reset(self):
        from napari_interp._gui import docks, panel, session

        for one in self._in_window(panel.WidgetPanel):
            one.deleteLater()
        self.widgets = docks.open_widgets(self.viewer)
        for name, widget in list(self.widgets.items()):
            self.undock(name)
            # Left until the end, hundreds of them would take longer to go than pytest waits.
            widget.native.deleteLater()
        self.viewer.canvas.grid.enabled, self.viewer.dims.ndisplay = False, 2
        self.layers.clear()
        pump()
        # The next test shares the viewer, but must not find this one's settings.
        vars(session.session_of(self.viewer)).update(vars(session.Session()))
