// Labels by their shapes, as `_kernels/shapes.py` describes: at any points, and between parallel grids.
#include "cells.h"
#include "distances.h"

enum { TAPS = 64 };

// The labels that compete in a cell, each with its distances at the cell's taps.
typedef struct {
    whole count;
    uint64_t labels[TAPS];
    four_reals distances[TAPS][4][4];
} Rivals;

// Narrow two masks of the taps, which are in C order, to those within one voxel and two along an axis.
INLINE void keep_near(int axis, bool is_between, bool is_copied, uint64_t *corners, uint64_t *near) {
    const uint64_t first[] = {0xffff, 0x000f000f000f000f, 0x1111111111111111}, shift = 16 >> 2 * axis;
    const uint64_t own = first[axis] << shift, next = own << shift;
    *corners &= is_between ? own | next : own;
    if (!is_between) *near &= is_copied ? own : first[axis] | own | next;
}

// List the labels about a voxel of the block. If the corners agree, their label is the only one.
static void list_rivals(const Points *job, const char *volume, const whole first[3], const bool is_between[3],
                        Rivals *rivals) {
    const whole *step = job->block.step + 1, count[] = {4, 4, 4};
    uint64_t corners = -1, near = -1;
    for (int axis = 0; axis < 3; axis++)
        keep_near(axis, is_between[axis], !job->shapes.square[axis], &corners, &near);
    WITH_BITS(job->block.type, {
        stored taps[TAPS];
        if (is_in_block(job, first, count) && step[2] == sizeof(stored)) {
            const char *corner = volume + (first[0] * step[0] + first[1] * step[1] + first[2] * step[2]);
            for (int k = 0; k < 16; k++)
                __builtin_memcpy(taps + 4 * k, corner + (k / 4 * step[0] + k % 4 * step[1]),
                                 4 * sizeof(stored));
        } else gather_labels(job, volume, first, count, (char *)taps);
        rivals->count = 0;
        for (uint64_t left = corners; left; left = near) {
            const stored label = rivals->labels[rivals->count++] = taps[__builtin_ctzll(left)];
            __auto_type is_equal = CONVERT(LOAD(VECTOR(stored, TAPS), taps) == label, VECTOR(bool, TAPS));
            near &= ~__builtin_bit_cast(uint64_t, is_equal);
            if (rivals->count == 1 && !(near & corners)) break;
        }
    })
}

static void find_rivals(const Points *job, const char *volume, const whole voxel[3], const bool is_between[3],
                        Rivals *rivals) {
    const whole first[] = {voxel[0] - 1, voxel[1] - 1, voxel[2] - 1}, items = job->block.step[0];
    list_rivals(job, volume, first, is_between, rivals);
    if (rivals->count == 1) return;
    whole within[3];
    Key key = {.volume = 1 + (volume == job->block.data ? 0 : (volume - job->block.data) / items)};
    for (int axis = 0; axis < 3; axis++) {
        // Bricks overlap by three voxels, so that each cell has all its taps in one.
        const uint32_t cells = brick_side(&job->shapes, axis) - 3;
        within[axis] = (uint32_t)(first[axis] + cells) % cells;
        key.first[axis] = first[axis] - within[axis];
    }
    for (whole rival = 0; rival < rivals->count; rival++) {
        key.label = rivals->labels[rival];
        const Brick *brick = brick_for(job, volume, key);
        const float *corner =
            (const float *)brick + ((within[0] * BRICK + within[1]) * BRICK_WIDTH + within[2]);
#pragma unroll
        for (int k = 0; k < 16; k++) {
            const float *row = corner + (k / 4 * BRICK + k % 4) * BRICK_WIDTH;
            rivals->distances[rival][k / 4][k % 4] = CONVERT(LOAD(VECTOR(float, 4), row), four_reals);
        }
    }
}

INLINE four_reals weights_at(const Points *job, int axis, real fraction) {
    const real *powers = ROW(real, job->polynomials, axis);
    four_reals weights = LOAD(four_reals, powers + 12);
    for (int power = 2; power >= 0; power--)
        weights = MULTIPLY_ADD(weights, (four_reals)fraction, LOAD(four_reals, powers + 4 * power));
    return weights;
}

INLINE four_reals blend_four(const four_reals rows[4], four_reals weights) {
    return MULTIPLY_ADD(rows[0], weights.xxxx, rows[1] * weights.y) +
           MULTIPLY_ADD(rows[2], weights.zzzz, rows[3] * weights.w);
}

// Blend each rival's distances along D and H, which leaves four columns.
INLINE void blend_planes(const Rivals *rivals, four_reals along_depth, four_reals down, four_reals *columns) {
    for (whole rival = 0; rival < rivals->count; rival++) {
        four_reals planes[4];
        for (int z = 0; z < 4; z++) planes[z] = blend_four(rivals->distances[rival][z], down);
        columns[rival] = blend_four(planes, along_depth);
    }
}

// Return the rival whose distance is highest. A tie goes to the lower label.
INLINE uint64_t deepest(const Rivals *rivals, const four_reals *columns, four_reals across, Type type) {
    real most = -__builtin_inf();
    whole winner = 0;
    for (whole rival = 0; rival < rivals->count; rival++) {
        const four_reals parts = columns[rival] * across;
        const real depth = (parts.x + parts.z) + (parts.y + parts.w);
        bool wins = depth > most;
        if (__builtin_elementwise_abs(depth - most) <= TIED_WEIGHT)
            wins = is_lower(rivals->labels[rival], rivals->labels[winner], type);
        winner = wins ? rival : winner;
        most = MAX(most, depth);
    }
    return rivals->labels[winner];
}

static uint64_t shape_at_point(const Points *job, const Run *run, const char *volume, whole i, uint64_t) {
    const real z = run->fraction[0][i], y = run->fraction[1][i], x = run->fraction[2][i];
    const whole voxel[] = {run->voxel[0][i], run->voxel[1][i], run->voxel[2][i]};
    Rivals rivals;
    four_reals columns[TAPS];
    find_rivals(job, volume, voxel, (bool[]){z > 0, y > 0, x > 0}, &rivals);
    if (rivals.count == 1) return rivals.labels[0];
    blend_planes(&rivals, weights_at(job, 0, z), weights_at(job, 1, y), columns);
    return deepest(&rivals, columns, weights_at(job, 2, x), job->block.type);
}

void sample_shapes(const Points *job, const Run *run, const char *volume, char *out) {
    label_run(job, run, volume, shape_at_point, out);
}

// The cells lie in the one volume of the job's block. Their `weights` are the four of each output.
typedef struct {
    Cells cells;
    Points job;
} ShapesInCells;

static void shapes_in_cell(const Cells *cells, const Cell *cell) {
    const Points *job = &((const ShapesInCells *)cells)->job;
    whole voxel[3];
    bool is_between[3];
    for (int axis = 0; axis < 3; axis++) {
        voxel[axis] = cell->voxels[axis][0];
        is_between[axis] = cell->voxels[axis][1] != voxel[axis];
    }
    Rivals rivals;
    four_reals columns[TAPS];
    find_rivals(job, job->block.data, voxel, is_between, &rivals);
#define WEIGHTS(axis, output) LOAD(four_reals, ROW(real, cells->axes[axis].weights, output))
    WITH_SIZE(cells->out.type, {
        for (whole z = cell->start[0]; z < cell->stop[0]; z++)
            for (whole y = cell->start[1]; y < cell->stop[1]; y++) {
                blend_planes(&rivals, WEIGHTS(0, z), WEIGHTS(1, y), columns);
                for (whole x = cell->start[2]; x < cell->stop[2]; x++)
                    store_bits(address(&cells->out, z, y, x, 0),
                               deepest(&rivals, columns, WEIGHTS(2, x), cells->out.type), SIZE);
            }
    })
}

EXPORT void shapes_in_cells(const ShapesInCells *both) { fill_cells(&both->cells, shapes_in_cell); }
