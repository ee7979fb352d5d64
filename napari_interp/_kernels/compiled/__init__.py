"""The compiled back end: the loops in `c/`, and for each the Python that prepares its arguments.

`Loops` says what each member does.
"""

from napari_interp._kernels.compiled.cells import VOTING_TUNING as VOTING_TUNING
from napari_interp._kernels.compiled.cells import best_in_cells as best_in_cells
from napari_interp._kernels.compiled.cells import vote_in_cells as vote_in_cells
from napari_interp._kernels.compiled.correlate import convolution_method as convolution_method
from napari_interp._kernels.compiled.correlate import correlate as correlate
from napari_interp._kernels.compiled.moments import sum_moments as sum_moments
from napari_interp._kernels.compiled.points import blend_taps as blend_taps
from napari_interp._kernels.compiled.points import lerp_axis as lerp_axis
from napari_interp._kernels.compiled.points import rounds_samples as rounds_samples
from napari_interp._kernels.compiled.points import sample_box as sample_box
from napari_interp._kernels.compiled.points import sampling_tuning as sampling_tuning
from napari_interp._kernels.compiled.points import slopes_box as slopes_box
from napari_interp._kernels.compiled.points import spread_box as spread_box
from napari_interp._kernels.compiled.separable import blend_axis as blend_axis
from napari_interp._kernels.compiled.separable import gather_tuning as gather_tuning
from napari_interp._kernels.compiled.separable import one_pass_resize as one_pass_resize
from napari_interp._kernels.compiled.separable import pick as pick
from napari_interp._kernels.compiled.separable import separable_method as separable_method
from napari_interp._kernels.compiled.storing import store as store

DIRECT_VALUES = 2**21
PICKED_VOXELS = 2**21
