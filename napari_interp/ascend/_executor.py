"""The second phase of an aclnn call."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from napari_interp._core.arrays import Array
from napari_interp._core.threads import thread_count
from napari_interp._kernels.job import Job, run_jobs

_BOOKKEEPING_BYTES, _BYTES_PER_JOB = 2**15, 2**12
"""Allowances for threads, row buffers and the list of tasks."""


@dataclass(frozen=True, eq=False)
class Executor:
    """A checked call that is ready to run. It holds views of the tensors, and reads them when it runs."""

    workspace_size: int
    """An estimate of the most bytes that `run` allocates on this computer. The NPU's need differs."""
    _work: Callable[[], None] = field(repr=False)

    def run(self) -> None:
        """Compute the results, and write them into the call's outputs."""
        self._work()


def executor_of(work: Sequence[tuple[Job, Array]]) -> Executor:
    """The executor that fills each array from its job."""
    return Executor(_workspace(*work[0], len(work)) if work else 0, partial(run_jobs, work))


def _workspace(job: Job, out: Array, jobs: int) -> int:
    """The jobs all have one shape and type, and they share the threads."""
    traits = job.operator.traits
    at_once = min(jobs * out.size, traits.box_voxels * thread_count())
    scratch = min(jobs * job.scratch_bytes, at_once * (traits.scratch_per_voxel + traits.dtype.itemsize))
    # A box of a strided `out` is formed in a buffer first.
    staging = 0 if out.flags.c_contiguous and out.flags.aligned else at_once * traits.dtype.itemsize
    return math.ceil(scratch) + staging + bookkeeping_bytes(jobs)


def bookkeeping_bytes(jobs: int) -> int:
    return _BOOKKEEPING_BYTES + _BYTES_PER_JOB * jobs
