"""A CPU reference for Huawei Ascend kernels: operator contracts, NPU layouts and raw dumps.

It follows Huawei's published descriptions. Nothing here has been run on Ascend hardware.
"""

from napari_interp.ascend._backward import grid_sampler_3d_backward, upsample_trilinear_3d_backward
from napari_interp.ascend._bin import read_bin
from napari_interp.ascend._contract import AclnnError
from napari_interp.ascend._layouts import from_fractal_z_3d, from_ndc1hwc0, to_fractal_z_3d, to_ndc1hwc0
from napari_interp.ascend._operators import grid_sampler_3d, upsample_trilinear_3d
from napari_interp.ascend._problem import l1_budget

__all__ = [
    "AclnnError",
    "from_fractal_z_3d",
    "from_ndc1hwc0",
    "grid_sampler_3d",
    "grid_sampler_3d_backward",
    "l1_budget",
    "read_bin",
    "to_fractal_z_3d",
    "to_ndc1hwc0",
    "upsample_trilinear_3d",
    "upsample_trilinear_3d_backward",
]
