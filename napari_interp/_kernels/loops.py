"""What a back end promises: the inner loops, and how they are best used."""

from collections.abc import Callable
from typing import Protocol

from napari_interp._core.arrays import Array, Box, DType, Shape
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.positions import GridPositions, Positions
from napari_interp._kernels.stencil import Stencil
from napari_interp._kernels.taps import Lookup, Taps
from napari_interp._kernels.weights import AxisWeights, Tables

OnePassResize = Callable[[Array, Shape, Tables, Shape, Box, Array], None]
"""A loop that takes a block, its origin, the tables, the order of the axes that change, a box and `out`."""
BestInCells = Callable[[Array, Taps, Array], None]
"""A loop that takes (classes, ...) scores, two taps for each output on each axis, and (d, h, w) to fill."""


class Loops(Protocol):
    """The members of a back end's module: `numpy_backend` or `compiled`.

    A `block` is a (batch, d, h, w) part of the input, which starts at the index `origin`. A loop fills `out`.
    """

    VOTING_TUNING: Tuning
    """The boxes that suit `vote_in_cells`."""
    PICKED_VOXELS: int
    """How many outputs one box of `pick` should hold."""
    DIRECT_VALUES: int
    """How many values of input and output one box of `correlate` should hold."""

    def separable_method(self, tables: Tables) -> str:
        """The fastest form of a resize or a separable filter, which is what method="auto" means."""

    def gather_tuning(self, tables: Tables) -> Tuning:
        """The boxes that suit the gathering form, with one pass or with several."""

    def one_pass_resize(self, tables: Tables) -> OnePassResize | None:
        """A loop that applies these three tables at once, if the back end has one."""

    def blend_axis(
        self, block: Array, origin: int, table: AxisWeights, outputs: slice, axis: int, out: Array
    ) -> None:
        """Apply a table along one spatial axis, to make a run of its outputs."""

    def pick(self, block: Array, voxels: list[Array], order: Shape, out: Array) -> None:
        """Copy the voxels at every combination of three lists of indices. Only axes in `order` change."""

    def vote_in_cells(self, labels: Array, pairs: Taps, out: Array) -> None:
        """Give each of (d, h, w) outputs the heaviest label of its two taps on each axis, all in `labels`."""

    @property
    def best_in_cells(self) -> BestInCells | None:
        """A loop that finds the best class without blending every class, if the back end has one."""

    def convolution_method(self, weight: Array, groups: int, stencil: Stencil, separates: bool) -> str:
        """The fastest form of a convolution. `separates` says whether its kernels are outer products."""

    def correlate(self, padded: Array, weight: Array, stride: Shape, dilation: Shape, out: Array) -> None:
        """Cross-correlate (batch, cin, ...) with (cout, cin / groups, ...) into (batch, cout, ...)."""

    def sampling_tuning(self, lookup: Lookup, positions: Positions) -> Tuning:
        """The boxes that suit `sample_box`."""

    def rounds_samples(self, lookup: Lookup) -> bool:
        """Whether `sample_box` can round its values straight into an `out` of short integers."""

    def sample_box(
        self, block: Array, origin: Shape, lookup: Lookup, positions: Positions, box: Box, out: Array
    ) -> None:
        """Sample a block, or vote among its labels, at the positions of one box of a warp."""

    def spread_box(
        self, gradient: Array, lookup: Lookup, positions: Positions, box: Box, total: Array
    ) -> None:
        """Add each sample's gradient, times its weights, to its taps in `total`, which is the whole input."""

    def slopes_box(
        self, source: Array, gradient: Array, lookup: Lookup, positions: GridPositions, box: Box, out: Array
    ) -> None:
        """Fill `out` with the gradient of a box of a grid, summed over the batch of the whole `source`.

        Its last axis is x, y and z, or for an image only x and y.
        """

    def blend_taps(self, block: Array, per_axis: Taps, fill: float, dtype: DType) -> Array:
        """Return the weighted sum of the taps that are listed for each point, as (batch, points)."""

    def lerp_axis(self, values: Array, low: Array, fraction: Array, axis: int) -> Array:
        """Return values a `fraction` of the way from the voxels `low` to the next. A constant stays exact."""

    def sum_moments(self, fixed: Array, moving: Array, cell: Shape, out: Array) -> None:
        """Sum the products of every two of 1, fixed, moving and its three slopes, into (21, d, h, w) cells.

        A voxel at which any is NaN is left out. The cells start at the index 1 of the float32 volumes, which
        go on for a voxel past them along D and H, and for eight along W.
        """

    def store(self, values: Array, out: Array) -> bool:
        """Copy into `out`, rounding and clipping for integers, and return whether any value was clipped."""
