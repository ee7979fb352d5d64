// Labels' signed distances, as `_kernels/shapes.py` describes them. They are found for a small brick of
// voxels when a point first needs them, and are kept for the points that follow.
#pragma once

#include "points.h"

// `compiled/shapes.py` makes room for bricks and their keys.
enum { BRICK = 10, BRICK_WIDTH = 16 };
typedef float Brick[BRICK][BRICK][BRICK_WIDTH];

// How many of a brick's voxels along an axis hold distances. A thick axis spends two on its neighbours.
INLINE whole brick_side(const Shapes *shapes, int axis) {
    return (axis == 2 ? BRICK_WIDTH : BRICK) - 2 * shapes->is_thick[axis];
}

// A label, the brick's first voxel, and its volume. Those count from 1, so that zeros mark an unused key.
typedef struct {
    uint64_t label;
    int32_t first[3], volume;
} Key;

// Copy a box of labels, which starts at a voxel of the block, through the edge rule.
void gather_labels(const Points *job, const char *volume, const whole first[3], const whole count[3],
                   char *out);

INLINE bool is_in_block(const Points *job, const whole first[3], const whole count[3]) {
    bool is_held = true;
    for (int axis = 0; axis < 3; axis++)
        is_held &= first[axis] >= 0 && first[axis] + count[axis] <= job->block.shape[axis + 1];
    return is_held;
}

// Return the distances for a key. They last until the next call.
const Brick *brick_for(const Points *job, const char *volume, Key key);

// As WITH_TYPE, for labels that are only compared, and so need one unsigned type for each size.
#define WITH_BITS(type, ...) \
    switch (2 * __builtin_ctz(size_of(type))) { \
        AS_UNSIGNED(__VA_ARGS__) \
        default: \
            __builtin_unreachable(); \
    }
