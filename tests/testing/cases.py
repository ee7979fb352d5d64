"""Wrong kernels, each with a call that shows its mistake and the cause a debugger should name."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from tests.testing.conv_kernels import conv3d
from tests.testing.grid_kernels import grid_sample
from tests.testing.resize_kernels import interpolate

KERNELS = {"interpolate": interpolate, "grid_sample": grid_sample, "conv3d": conv3d}


@dataclass(frozen=True)
class Case:
    """`options` are the call's keywords, and sizes for `arguments`: `points`, or `filters` and `taps`."""

    function: str
    bug: str
    cause: str
    shape: tuple
    options: dict
    dtype: str = "float32"


def arguments(case, seed=0):
    """The (args, kwargs) of the call, without `bug`, so that they suit a reference too."""
    rng = np.random.default_rng(seed)
    kwargs = dict(case.options)
    args = [rng.standard_normal(case.shape)]
    if case.function == "grid_sample":
        # Reaching past the faces lets the padding matter.
        args.append(rng.uniform(-1.25, 1.25, (case.shape[0], *kwargs.pop("points", (5, 6, 7)), 3)))
    if case.function == "conv3d":
        filters, depth = kwargs.pop("filters", 4), case.shape[1] // kwargs.get("groups", 1)
        args.append(rng.standard_normal((filters, depth, *kwargs.pop("taps", (3, 3, 3)))))
        args.append(rng.standard_normal(filters))
    dtype = ml_dtypes.bfloat16 if case.dtype == "bfloat16" else case.dtype
    return tuple(array.astype(dtype) for array in args), kwargs


SMALL, BATCH, LONG, DEEP = (1, 2, 5, 7, 9), (2, 3, 4, 6, 7), (1, 2, 4, 6, 37), (1, 20, 4, 5, 6)
FOUR_CHANNELS = (1, 4, 5, 6, 7)
UP, WIDE, PADDED = {"size": (8, 11, 20)}, {"size": (6, 7, 61)}, {"padding": 1}

CASES = [
    Case("interpolate", "corners_always", "align_corners", SMALL, UP),
    Case("interpolate", "corners_never", "align_corners", BATCH, {"size": (3, 9, 5), "align_corners": True}),
    Case("interpolate", "edge_reads_zero", "padding", SMALL, UP),
    Case("interpolate", "edge_wraps", "padding", SMALL, {"scale_factor": 2}),
    Case("interpolate", "nearest_rounds", "rounding", SMALL, {**UP, "mode": "nearest"}),
    Case("interpolate", "exact_ignored", "rounding", SMALL, {**UP, "mode": "nearest-exact"}),
    Case("interpolate", "lerp_backwards", "swapped_weights", SMALL, UP),
    Case("interpolate", "no_half_voxels", "shift", SMALL, {"scale_factor": 2}),
    Case("interpolate", "half_voxel_not_taken_back", "shift", SMALL, UP),
    Case("interpolate", "stores_columns_as_rows", "axis_order", SMALL, UP),
    Case("interpolate", "planes_channel_major", "channel_order", BATCH, UP),
    Case("interpolate", "half_coordinates", "precision", LONG, WIDE),
    Case("interpolate", "half_coordinates", "precision", LONG, WIDE, "float16"),
    Case("interpolate", "half_lerps", "precision", SMALL, UP),
    Case("interpolate", "lerps_in_input_type", "precision", SMALL, UP, "bfloat16"),
    Case("interpolate", "last_tile_dropped", "unwritten", SMALL, UP),
    Case("interpolate", "no_halo", "seam", LONG, WIDE),
    Case("interpolate", "weights_sum_to_255", "gain", SMALL, {"size": (9, 13, 17), "align_corners": True}),
    Case("interpolate", "smoothstep", "unknown", SMALL, UP),
    Case("interpolate", "step_from_size", "scale", SMALL, {"scale_factor": 1.7}),
    Case("grid_sample", "corners_always", "align_corners", SMALL, {}),
    Case("grid_sample", "corners_never", "align_corners", BATCH, {"mode": "nearest", "align_corners": True}),
    Case("grid_sample", "zeros_as_border", "padding", SMALL, {}),
    Case("grid_sample", "border_as_zeros", "padding", BATCH, {"padding_mode": "border"}, "float16"),
    Case("grid_sample", "reflection_as_border", "padding", SMALL, {"padding_mode": "reflection"}),
    Case("grid_sample", "mirrors_about_centres", "padding", SMALL, {"padding_mode": "reflection"}),
    Case("grid_sample", "nearest_floors", "rounding", SMALL, {"mode": "nearest"}),
    Case("grid_sample", "cast_for_floor", "rounding", SMALL, {}),
    Case("grid_sample", "weights_swapped", "swapped_weights", SMALL, {"padding_mode": "border"}),
    Case("grid_sample", "half_voxel_not_taken_back", "shift", SMALL, {}),
    Case("grid_sample", "one_based", "shift", BATCH, {"padding_mode": "border", "align_corners": True}),
    Case("grid_sample", "x_along_depth", "axis_order", SMALL, {}),
    Case("grid_sample", "x_and_y_swapped", "axis_order", BATCH, {"align_corners": True}),
    Case("grid_sample", "reads_channels_last", "axis_order", BATCH, {}),
    Case("grid_sample", "channels_counted_down", "channel_order", BATCH, {}),
    Case("grid_sample", "half_coordinates", "precision", LONG, {}),
    Case("grid_sample", "coordinates_in_input_type", "precision", LONG, {}, "bfloat16"),
    Case("grid_sample", "half_sums", "precision", SMALL, {}),
    Case("grid_sample", "last_tile_dropped", "unwritten", BATCH, {}),
    Case("grid_sample", "last_lane_not_loaded", "seam", SMALL, {"points": (6, 7, 9)}),
    Case("grid_sample", "averages_the_corners", "gain", SMALL, {}),
    Case("grid_sample", "seven_corners", "kernel", SMALL, {}),
    Case("conv3d", "halo_clamped", "padding", SMALL, PADDED),
    Case("conv3d", "halo_wraps", "padding", BATCH, {"padding": (1, 2, 1), "stride": (1, 2, 1)}),
    Case("conv3d", "padding_all_in_front", "shift", SMALL, PADDED),
    Case("conv3d", "taps_transposed", "axis_order", SMALL, {"padding": "valid"}),
    Case("conv3d", "groups_interleaved", "channel_order", FOUR_CHANNELS, {"groups": 2, "filters": 6}),
    Case("conv3d", "half_sums", "precision", SMALL, PADDED),
    Case("conv3d", "sums_in_input_type", "precision", DEEP, PADDED, "float16"),
    Case("conv3d", "odd_plane_dropped", "unwritten", SMALL, PADDED),
    Case("conv3d", "no_halo", "seam", LONG, PADDED),
    Case("conv3d", "divides_by_taps", "gain", SMALL, PADDED),
    Case("conv3d", "taps_counted_down", "flipped_kernel", BATCH, {"taps": (2, 3, 4)}),
    Case("conv3d", "dilation_ignored", "dilation", SMALL, {"dilation": (1, 2, 3)}),
    Case("conv3d", "odd_voxel_first", "padding_split", SMALL, {"padding": "same", "taps": (2, 3, 4)}),
    Case("conv3d", "bias_dropped", "bias", SMALL, {"stride": 2}, "bfloat16"),
    Case("conv3d", "bias_of_first_group", "bias", FOUR_CHANNELS, {"groups": 2, "filters": 6}),
    Case("conv3d", "whole_channel_blocks_only", "channel_tail", DEEP, PADDED),
    Case("conv3d", "sum_reset_each_plane", "kernel", SMALL, PADDED),
    Case("conv3d", "relu_left_fused", "gain", SMALL, PADDED),
    Case("conv3d", "groups_share_input", "channel_order", FOUR_CHANNELS, {"groups": 2, "filters": 6}),
]
