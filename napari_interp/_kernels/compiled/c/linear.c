// Trilinear samples, eight points at a time.
#include "pairs.h"
#include "points.h"

// As `load_neighbours`, for voxels that lie `step` bytes apart.
INLINE Pair load_apart(const char *row, const whole at[LANES], whole step, Type type) {
    if (step == size_of(type)) return load_neighbours(row, at, type);
    Pair pair;
    for (int lane = 0; lane < LANES; lane++) {
        pair.low[lane] = load_real(row + at[lane], type);
        pair.high[lane] = load_real(row + at[lane] + step, type);
    }
    return pair;
}

// It is not fused, so that it rounds as the NumPy back end does.
INLINE reals lerp(Pair pair, reals t) { return t * (pair.high - pair.low) + pair.low; }

// A tap of weight 0 is no part of the result. And the difference of two infinities is NaN, unlike their mean.
INLINE reals careful_lerp(Pair pair, reals t) {
    reals value = lerp(pair, t);
    return IS_FINITE(value) ? value : t == 0 ? pair.low : (1 - t) * pair.low + t * pair.high;
}

INLINE mask lanes_within(ints voxel, int32_t length) {
    return CONVERT((voxel >= 0) & (voxel < length), mask);
}

// Any eight points. Voxels are read from the nearest place inside the block, and then replaced by the fill.
static void blend_anywhere(const Points *job, const Run *run, const char *volume, whole i, real *out) {
    const View *block = &job->block;
    const int32_t depth = block->shape[1], height = block->shape[2], width = block->shape[3];
    const reals fill = load_real(job->fill.data, REAL_TYPE);
    ints z = voxels_at(run, 0, i), y = voxels_at(run, 1, i), x = voxels_at(run, 2, i);
    mask touches =
        lanes_within(z + 1, depth + 1) & lanes_within(y + 1, height + 1) & lanes_within(x + 1, width + 1);
    STORE(out, fill);
    if (ALL(~touches)) return;
    ints left = CLAMP(x, (ints)0, (ints)MAX(width - 2, 0));
    reals rows[4];
    for (int k = 0; k < 4; k++) {
        ints plane = CLAMP(z + k / 2, (ints)0, (ints)(depth - 1));
        ints row = CLAMP(y + k % 2, (ints)0, (ints)(height - 1));
        whole at[LANES];
        for (int lane = 0; lane < LANES; lane++)
            at[lane] =
                plane[lane] * block->step[1] + row[lane] * block->step[2] + left[lane] * block->step[3];
        Pair read;
        WITH_TYPE(block->type, read = load_apart(volume, at, width > 1 ? block->step[3] : 0, TYPE))
        mask is_held = lanes_within(z + k / 2, depth) & lanes_within(y + k % 2, height);
        reals low = CONVERT(x > left, mask) ? read.high : read.low;
        reals high = CONVERT(x < left, mask) ? read.low : read.high;
        Pair taps = {lanes_within(x, width) ? low : fill, lanes_within(x + 1, width) ? high : fill};
        rows[k] = is_held ? careful_lerp(taps, fractions_at(run, 2, i)) : fill;
    }
    reals near = careful_lerp((Pair){rows[0], rows[1]}, fractions_at(run, 1, i));
    reals far = careful_lerp((Pair){rows[2], rows[3]}, fractions_at(run, 1, i));
    STORE(out, touches ? careful_lerp((Pair){near, far}, fractions_at(run, 0, i)) : fill);
}

// The usual case, of eight points whose taps all lie inside the block. Says whether it applied.
INLINE bool blend_inside(const View *block, const Run *run, const char *volume, whole i, Type type,
                         real *out) {
    whole plane = block->step[1], row = block->step[2], at[LANES];
    if (!ALL(have_room(block, run, i, 0, 1)) || block->step[3] != size_of(type)) return false;
    if (plane == 0 && !ALL(fractions_at(run, 0, i) == 0)) return false;
    for (int lane = 0; lane < LANES; lane++) at[lane] = offset_of(run, i + lane, plane, row, size_of(type));
    reals across = fractions_at(run, 2, i), down = fractions_at(run, 1, i), planes[2];
    for (int k = 0; k < 2; k++) {
        const char *top = volume + k * plane;
        // A tilted row crosses many planes, which the processor cannot foresee.
        prefetch(top, at[0] + 4 * row);
        prefetch(top, at[LANES / 2] + 4 * row);
        reals upper = lerp(load_neighbours(top, at, type), across);
        reals lower = lerp(load_neighbours(top + row, at, type), across);
        planes[k] = lerp((Pair){upper, lower}, down);
    }
    reals values = lerp((Pair){planes[0], planes[1]}, fractions_at(run, 0, i));
    STORE(out, values);
    return type < FLOAT16 || ALL(IS_FINITE(values));
}

INLINE void blend_run(const Points *job, const Run *run, const char *volume, Type type, real *values) {
    View block = job->block;
    // A single plane is taken as two that lie in one place, so that the points on it count as inside.
    if (block.shape[1] == 1) {
        block.shape[1] = 2;
        block.step[1] = 0;
    }
    for (whole i = 0; i < run->count; i += LANES)
        if (!blend_inside(&block, run, volume, i, type, values + i))
            blend_anywhere(job, run, volume, i, values + i);
}

void sample_linear(const Points *job, const Run *run, const char *volume, char *out) {
    real values[RUN];
    WITH_TYPE(job->block.type, blend_run(job, run, volume, TYPE, values))
    store_row(out, job->out.type, values, run->count);
}
