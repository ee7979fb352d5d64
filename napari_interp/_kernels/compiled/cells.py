"""Labels between parallel grids, for `cells.c` and `scores.c`."""

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._kernels.compiled.library import FLOAT64, call, check_rows, indices, with_rows
from napari_interp._kernels.operator import Tuning
from napari_interp._kernels.taps import Taps

VOTING_TUNING = Tuning(2**20, 12)


def cell_fields(labels: Array, pairs: Taps, out: Array) -> list[Array]:
    """The fields of `Cells` in `cells.h`."""
    check_rows(out, tuple(len(index) for index, _ in pairs), labels.dtype)
    fields = [with_rows(labels), out, np.empty(labels.shape[2], np.uint8)]
    for (index, weight), length in zip(pairs, labels.shape):
        changes = np.flatnonzero((index[1:] != index[:-1]).any(axis=1)) + 1
        fields += [np.concatenate([[0], changes, [len(index)]]), indices(index, length), weight]
    return fields


def vote_in_cells(labels: Array, pairs: Taps, out: Array) -> None:
    call("vote_in_cells", FLOAT64, cell_fields(labels, pairs, out))


def best_in_cells(scores: Array, pairs: Taps, out: Array) -> None:
    scores, winners = with_rows(scores), np.empty(scores.shape[1:], np.int32)
    real = np.dtype(np.float32) if np.can_cast(scores.dtype, np.float32) else FLOAT64
    call("best_of_voxels", real, (scores, winners, np.empty(scores.shape[2:], real)))
    # A contender is its label and its scores at eight corners.
    contenders = np.empty((len(scores), 9))
    cells = cell_fields(winners.astype(out.dtype), pairs, out)
    call("best_in_cells", FLOAT64, (*cells, scores[0], contenders, scores.strides[0]))
