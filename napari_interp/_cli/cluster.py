"""`--scheduler`: the connection to a cluster, and files that its workers open for themselves."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.errors import error_text
from napari_interp._spatial.volume import Volume

CONNECT_SECONDS = 10


@dataclass(frozen=True)
class MappedFile:
    """A lazy array that is pickled as its place in a file. A memmap would be pickled with every voxel."""

    filename: str
    offset: int
    shape: Shape
    dtype: DType
    order: Literal["C", "F"]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def chunks(self) -> Shape:
        return (1,) * (self.ndim - 3) + tuple(min(n, 128) for n in self.shape[-3:])

    def __getitem__(self, index: Any) -> Array:
        return np.array(np.memmap(self.filename, self.dtype, "r", self.offset, self.shape, self.order)[index])


def by_reference(volume: Volume) -> Volume:
    """Replace a newly read volume's memory map by its file's name, for the workers to open."""
    data = volume.data
    # A view whose leading axes are in another order than the file's cannot be described by its shape.
    if not isinstance(data, np.memmap) or not (data.flags.c_contiguous or data.flags.f_contiguous):
        return volume
    order: Literal["C", "F"] = "C" if data.flags.c_contiguous else "F"
    mapped = MappedFile(str(data.filename), data.offset, data.shape, data.dtype, order)
    return replace(volume, data=mapped)


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the client, which logs tracebacks for what it then raises, and warns of a large graph."""
    logging.disable()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Let dask compute on the cluster for a block, and turn whatever goes wrong there into an OSError."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            "--scheduler needs dask.distributed; install napari-interp with the extra [cluster]"
        ) from error
    with _quiet():
        try:
            client = Client(address, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise OSError(f"no scheduler answers at {address}; check its address ({error})") from error
        try:
            yield client
        except (ValueError, TypeError, OSError, MemoryError):
            raise  # An ImportError is not among these, since it mostly comes from a worker that lacks us.
        except Exception as error:
            raise OSError(
                f"the cluster at {address} failed ({error_text(error)[:200]}); "
                "see its logs, and check that each worker has this version of napari-interp"
            ) from error
        finally:
            client.close()
