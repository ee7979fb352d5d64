"""The compiled back end. Its kernels release the GIL and run on our own threads, never on numba's."""

from napari_interp._kernels.numba_backend.axes import blend_axis as blend_axis
from napari_interp._kernels.numba_backend.behind import compile_behind as compile_behind
from napari_interp._kernels.numba_backend.cells import best_in_cells as best_in_cells
from napari_interp._kernels.numba_backend.cells import vote_in_cells as vote_in_cells
from napari_interp._kernels.numba_backend.compiling import start as start
from napari_interp._kernels.numba_backend.correlate import convolution_method as convolution_method
from napari_interp._kernels.numba_backend.correlate import correlate as correlate
from napari_interp._kernels.numba_backend.fields import lerp_axis as lerp_axis
from napari_interp._kernels.numba_backend.linear_resize import gather_tuning as gather_tuning
from napari_interp._kernels.numba_backend.linear_resize import one_pass_resize as one_pass_resize
from napari_interp._kernels.numba_backend.picking import pick as pick
from napari_interp._kernels.numba_backend.points import blend_taps as blend_taps
from napari_interp._kernels.numba_backend.points import rounds_samples as rounds_samples
from napari_interp._kernels.numba_backend.points import sample_box as sample_box
from napari_interp._kernels.numba_backend.points import sampling_tuning as sampling_tuning
from napari_interp._kernels.numba_backend.points import vote_box as vote_box
from napari_interp._kernels.numba_backend.storing import store as store

SEPARABLE_METHOD = "gather"
DIRECT_VALUES = 2**20
