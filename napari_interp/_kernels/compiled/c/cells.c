// Where a cell's corners agree on a label, so does every point between them. Only other cells are weighed.
#include "cells.h"

INLINE void enter(const Cells *cells, int axis, whole number, Cell *cell) {
    const whole *starts = ROW(whole, cells->axes[axis].starts, 0) + number;
    cell->start[axis] = starts[0];
    cell->stop[axis] = starts[1];
    cell->voxels[axis] = ROW(whole, cells->axes[axis].voxels, starts[0]);
}

// All the cells along W that lie where `cell` does along D and H.
INLINE void fill_row_of_cells(const Cells *cells, Cell cell, whole size,
                              void decide(const Cells *, const Cell *)) {
    const View *labels = &cells->labels, *out = &cells->out;
    const whole(*voxels)[2] = (void *)cells->axes[2].voxels.data;
    const whole *starts = ROW(whole, cells->axes[2].starts, 0);
    const whole length = labels->shape[2], width = out->shape[2];
    const whole count = cells->axes[2].starts.shape[0] - 1;
    const char *rows[4];
    for (int k = 0; k < 4; k++) rows[k] = address(labels, cell.voxels[0][k / 2], cell.voxels[1][k % 2], 0, 0);
#define LABEL(row, x) load_bits(rows[row] + (x) * size, size)
    char *first = address(out, cell.start[0], cell.start[1], 0, 0);
    char *restrict differs = cells->differs.data;
    for (whole x = 0; x < width; x++) store_bits(first + x * size, LABEL(0, voxels[x][0]), size);
    for (whole z = cell.start[0]; z < cell.stop[0]; z++)
        for (whole y = cell.start[1]; y < cell.stop[1]; y++)
            if (address(out, z, y, 0, 0) != first)
                __builtin_memcpy(address(out, z, y, 0, 0), first, width * size);
    for (whole x = 0; x < length; x++)
        differs[x] =
            (LABEL(0, x) != LABEL(1, x)) | (LABEL(0, x) != LABEL(2, x)) | (LABEL(0, x) != LABEL(3, x));
    for (whole number = 0; number < count; number++) {
        whole left = voxels[starts[number]][0], right = voxels[starts[number]][1];
        if (!(differs[left] | differs[right] | (LABEL(0, left) != LABEL(0, right)))) continue;
        enter(cells, 2, number, &cell);
        decide(cells, &cell);
    }
}

void fill_cells(const Cells *cells, void decide(const Cells *, const Cell *)) {
    Cell cell = {0};
    for (whole z = 0; z < cells->axes[0].starts.shape[0] - 1; z++)
        for (whole y = 0; y < cells->axes[1].starts.shape[0] - 1; y++) {
            enter(cells, 0, z, &cell);
            enter(cells, 1, y, &cell);
            WITH_SIZE(cells->out.type, fill_row_of_cells(cells, cell, SIZE, decide))
        }
}

// Most cells have just one label besides the first corner's, so the share of that one decides.
INLINE void vote_in_cell_of(const Cells *cells, const Cell *cell, whole size) {
    uint64_t labels[8], rival = 0;
    double is_first[8];
    bool has_one_rival = true;
    for (int corner = 0; corner < 8; corner++) {
        labels[corner] = load_bits(corner_of(&cells->labels, cell, corner), size);
        is_first[corner] = labels[corner] == labels[0];
        rival = labels[corner] == labels[0] ? rival : labels[corner];
    }
    for (int corner = 1; corner < 8; corner++)
        has_one_rival &= (labels[corner] == labels[0]) | (labels[corner] == rival);
    for (whole z = cell->start[0]; z < cell->stop[0]; z++)
        for (whole y = cell->start[1]; y < cell->stop[1]; y++)
            for (whole x = cell->start[2]; x < cell->stop[2]; x++) {
                Shares shares = shares_at(cells, z, y, x);
                double share = 0;
                for (int corner = 0; corner < 8; corner++)
                    share += is_first[corner] * weight_of(shares, corner);
                uint64_t winner = share > 0.5 ? labels[0] : rival;
                if (share <= 0.5 + TIED_WEIGHT && !(has_one_rival && share < 0.5 - TIED_WEIGHT))
                    winner = heaviest_label(labels, shares, cells->out.type);
                store_bits(address(&cells->out, z, y, x, 0), winner, size);
            }
}

static void vote_in_cell(const Cells *cells, const Cell *cell) {
    WITH_SIZE(cells->out.type, vote_in_cell_of(cells, cell, SIZE))
}

EXPORT void vote_in_cells(const Cells *cells) { fill_cells(cells, vote_in_cell); }
