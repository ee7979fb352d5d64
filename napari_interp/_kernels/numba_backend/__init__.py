"""The compiled back end. Its kernels release the GIL and run on our own threads, never on numba's."""

from napari_interp._kernels.numba_backend.axes import blend_axis
from napari_interp._kernels.numba_backend.correlate import correlate
from napari_interp._kernels.numba_backend.linear_resize import sweep, sweeps
from napari_interp._kernels.numba_backend.points import blend_taps, fuses, sample_box

__all__ = ["blend_axis", "blend_taps", "correlate", "fuses", "sample_box", "sweep", "sweeps"]
