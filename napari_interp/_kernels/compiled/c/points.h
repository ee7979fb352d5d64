// Sampling at any positions. A run of points is located, and then a kernel reads the voxels around each.
#pragma once

#include "rows.h"

// These four lists are in the order of those in `points.py`.
typedef enum : whole { NEAREST, VOTE, SHAPES, LINEAR, FOUR_TAPS } Kernel;
typedef enum : whole { AFFINE, DISPLACED, GRID, GRID_IN_STEPS, GRID_IN_FLOAT32 } Form;
typedef enum : whole { FLOOR, CEIL, HALF_EVEN, HALF_UP, HALF_DOWN } Rounding;
typedef enum : whole {
    ZEROS,
    BORDER,
    MIRROR,
    SYMMETRIC,
    CIRCULAR,
    EXCLUDE,
    ITK,
    SCIPY_CONSTANT,
    SCIPY_WRAP,
    PAST_CENTRES,
    PAST_FACES
} Edge;

// As `LabelShapes` in `_kernels/shapes.py`, with room for `distances.c` to work in.
typedef struct {
    whole square[3], reach[3], is_thick[3], furthest;
    // The labels about one brick, and their squared distances.
    View window, squares;
    // The bricks that are kept, and what each one is.
    View bricks, keys;
} Shapes;

typedef struct {
    // Both are (items, d, h, w). The rows of `out` are contiguous.
    View block, out;
    // The fill has the type of `block` for NEAREST, VOTE and SHAPES, and is otherwise real.
    View fill;
    Kernel kernel;
    // The weights of four taps (columns), in powers of a position's fraction (rows). SHAPES has some for each
    // axis.
    View polynomials;
    // A position is rounded to a voxel. It is FLOOR for every kernel but NEAREST and SHAPES.
    Rounding rounding;
    // `reach` is 2 for a cubic kernel, whose taps follow `tap_edge`, and otherwise 1.
    whole reach;
    Edge edge, tap_edge;
    // The size of the whole input, the place of `block` in it, and the place of `out` in the whole result.
    whole length[3], origin[3], start[3];
    // A box that is one voxel wide comes with H and W swapped, in `out` and in `vectors`.
    whole is_turned;
    // The first four columns of the matrix map output indices, or scale a grid's (3, d, h, w) vectors.
    // For DISPLACED, three more columns turn the vectors into shifts.
    Form form;
    View matrix, vectors;
    // Only the kernel SHAPES is given this.
    Shapes shapes;
} Points;

// The most points in a run, and a voxel that is far outside any block.
enum { RUN = 128, LOST = -(1 << 29) };
// As in `edges.py`, the index of a tap that counts as the fill.
enum { OUTSIDE = -1 };

// Each point's voxel in the block, and how far past it the point lies. A point that gets the fill has a voxel
// of at most LOST on some axis. Spare points make up a multiple of LANES.
typedef struct {
    whole count;
    int32_t voxel[3][RUN];
    real fraction[3][RUN];
    // If they are asked for, how each folded position moves with the position, as `slopes.fold_slope`.
    bool has_directions;
    real direction[3][RUN];
} Run;

INLINE bool is_within(whole voxel, whole length) { return (size_t)voxel < (size_t)MAX(length, 0); }

// As `edges.remap`.
static inline whole stand_in(whole index, whole length, Edge edge) {
    if (is_within(index, length)) return index;
    if (edge == ZEROS) return OUTSIDE;
    if (edge != CIRCULAR && edge != SYMMETRIC && edge != MIRROR) return CLAMP(index, 0, length - 1);
    whole period = edge == CIRCULAR ? length : edge == SYMMETRIC ? 2 * length : MAX(2 * length - 2, 1);
    whole place = (index % period + period) % period;
    return edge == CIRCULAR ? place : MIN(place, period - place - (edge == SYMMETRIC));
}

INLINE ints voxels_at(const Run *run, int axis, whole i) { return LOAD(ints, run->voxel[axis] + i); }
INLINE reals fractions_at(const Run *run, int axis, whole i) { return LOAD(reals, run->fraction[axis] + i); }

// The bytes from the block's first voxel to that of point i, given the steps of the three axes.
INLINE whole offset_of(const Run *run, whole i, whole plane, whole row, whole column) {
    return run->voxel[0][i] * plane + run->voxel[1][i] * row + run->voxel[2][i] * column;
}

// For eight points, whether the voxels from `before` below each to `after` above it all lie inside the block.
INLINE ints have_room(const View *block, const Run *run, whole i, int32_t before, int32_t after) {
    ints fits = -1;
    for (int axis = 0; axis < 3; axis++) {
        ints voxel = voxels_at(run, axis, i);
        fits &= (voxel >= before) & (voxel < (int32_t)block->shape[axis + 1] - after);
    }
    return fits;
}

void locate(const Points *job, whole z, whole y, whole x, Run *run);

// Locate each run of a box in turn, and run the statement that follows. The run starts at (z, y, x).
#define EACH_RUN(job, run) \
    for (whole z = 0; z < (job)->out.shape[1]; z++) \
        for (whole y = 0; y < (job)->out.shape[2]; y++) \
            for (whole x = 0; x < (job)->out.shape[3] && (locate(job, z, y, x, &run), true); x += RUN)

// Each kernel fills `out` for one run, from the item of the block that starts at `volume`.
typedef void Sampler(const Points *job, const Run *run, const char *volume, char *out);
Sampler sample_nearest, sample_vote, sample_shapes, sample_linear, sample_four_taps;

// Give each point the label of its eight corners. Where they disagree, or are not all in the block, `decide`.
typedef uint64_t Decider(const Points *job, const Run *run, const char *volume, whole i, uint64_t fill);
void label_run(const Points *job, const Run *run, const char *volume, Decider decide, char *out);
