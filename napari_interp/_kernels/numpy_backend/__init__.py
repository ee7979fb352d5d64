"""The back end that is always there: vectorised NumPy, with loops over taps and never over voxels.

`Loops` says what each member does.
"""

from napari_interp._core.arrays import store as store
from napari_interp._kernels.numpy_backend.axes import blend_axis as blend_axis
from napari_interp._kernels.numpy_backend.axes import gather_tuning as gather_tuning
from napari_interp._kernels.numpy_backend.axes import lerp_axis as lerp_axis
from napari_interp._kernels.numpy_backend.axes import one_pass_resize as one_pass_resize
from napari_interp._kernels.numpy_backend.axes import pick as pick
from napari_interp._kernels.numpy_backend.axes import separable_method as separable_method
from napari_interp._kernels.numpy_backend.backward import slopes_box as slopes_box
from napari_interp._kernels.numpy_backend.backward import spread_box as spread_box
from napari_interp._kernels.numpy_backend.cells import VOTING_TUNING as VOTING_TUNING
from napari_interp._kernels.numpy_backend.cells import vote_in_cells as vote_in_cells
from napari_interp._kernels.numpy_backend.correlate import convolution_method as convolution_method
from napari_interp._kernels.numpy_backend.correlate import correlate as correlate
from napari_interp._kernels.numpy_backend.moments import sum_moments as sum_moments
from napari_interp._kernels.numpy_backend.points import blend_taps as blend_taps
from napari_interp._kernels.numpy_backend.points import rounds_samples as rounds_samples
from napari_interp._kernels.numpy_backend.points import sample_box as sample_box
from napari_interp._kernels.numpy_backend.points import sampling_tuning as sampling_tuning

DIRECT_VALUES = 2**18
PICKED_VOXELS = 2**19
best_in_cells = None
"""NumPy has no such loop, since it blends every class faster than it finds the few that can win."""
