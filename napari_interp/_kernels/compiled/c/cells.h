// Labels between parallel grids. A cell is the outputs that share eight corners.
#pragma once

#include "votes.h"

// Along one axis: each cell's first output and then the end, each output's two voxels, and their weights.
typedef struct {
    View starts, voxels, weights;
} CellsAlong;

// `labels` and `out` are (d, h, w), with contiguous rows. `differs` is room for a byte for each column of
// labels.
typedef struct {
    View labels, out, differs;
    CellsAlong axes[3];
} Cells;

// Along each axis, a cell's outputs and its two voxels.
typedef struct {
    whole start[3], stop[3];
    const whole *voxels[3];
} Cell;

INLINE const char *corner_of(const View *view, const Cell *cell, int corner) {
    return address(view, cell->voxels[0][corner >> 2], cell->voxels[1][corner >> 1 & 1],
                   cell->voxels[2][corner & 1], 0);
}

INLINE Shares shares_at(const Cells *cells, whole z, whole y, whole x) {
    const CellsAlong *axes = cells->axes;
    return (Shares){ROW(double, axes[0].weights, z), ROW(double, axes[1].weights, y),
                    ROW(double, axes[2].weights, x)};
}

// Give every output its first corner's label. Then let `decide` mend each cell whose corners disagree.
void fill_cells(const Cells *cells, void decide(const Cells *cells, const Cell *cell));
