"""The demo's phantom, which another core makes while napari is loading."""

from concurrent.futures import Future, ThreadPoolExecutor

from napari_interp._samples.phantom import phantom
from napari_interp._spatial.volume import Volume

_started: list[Future[tuple[Volume, Volume]]] = []


def start_phantom() -> None:
    _started.append(ThreadPoolExecutor(1).submit(phantom))


def take_phantom() -> tuple[Volume, Volume]:
    """Return the phantom that was started, or else a new one. Each is used once, since layers get edited."""
    return _started.pop().result() if _started else phantom()
