"""The working memory of a call."""

import math
from collections.abc import Sequence

from napari_interp._kernels.arrays import Array
from napari_interp._kernels.job import Job
from napari_interp._kernels.threads import thread_count

_BOOKKEEPING, _PER_JOB = 2**15, 2**12
"""Bytes for threads, row buffers and the list of tasks."""


def workspace_size(work: Sequence[tuple[Job, Array]]) -> int:
    """For jobs of one shape and type, which share the threads."""
    if not work:
        return 0
    job, out = work[0]
    traits = job.operator.traits
    at_once = min(len(work) * out.size, traits.box_voxels * thread_count())
    scratch = min(len(work) * job.scratch_bytes, at_once * (traits.scratch_per_voxel + traits.dtype.itemsize))
    # A box of a strided `out` is formed in a buffer first.
    staging = 0 if out.flags.c_contiguous and out.flags.aligned else at_once * traits.dtype.itemsize
    return math.ceil(scratch) + staging + _BOOKKEEPING + _PER_JOB * len(work)
