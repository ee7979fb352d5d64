"""What another tool's output should have been, kept for its layers so that the Probe can explain them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._gui.session import LayerId
from napari_interp._kernels.job import Job
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume


@dataclass(frozen=True, eq=False)
class Expectation:
    """A call and the tool's output for it. Their tensors are in stored order, unlike the layers."""

    text: str
    job: Callable[[int], Job]
    align_corners: bool
    output: Array
    shape: Shape
    """The shape of the output's layer."""
    to_output: Array
    """The matrix from that layer's indices to the output's."""
    source: LayerId
    to_source: Array
    """The matrix from the input's indices to those of its layer."""

    def voxel_at(self, index: Shape) -> Shape:
        """Give the output's five indices for a voxel of its layer."""
        spatial = np.rint(map_points(self.to_output, np.array(index[-3:]))).astype(int).tolist()
        return (0,) * (5 - len(index)) + (*index[:-3], *spatial)

    def stored_axis(self, axis: int) -> int:
        return int(np.abs(self.to_output[:3, axis]).argmax())

    def plan(self, item: int) -> Plan:
        """Plan the call for one item of the batch."""
        job = self.job(item)
        source, counts = Volume(job.source, np.eye(4)), job.operator.traits.shape
        geometry = Geometry(counts, np.diag([*np.divide(source.shape[-3:], counts), 1]))
        return Plan(
            source, job.operator, geometry, job.dtype, source.description, align_corners=self.align_corners
        )
