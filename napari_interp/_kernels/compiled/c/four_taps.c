// Samples with four taps along each axis: cubic, and the B-spline of prefiltered values.
#include "points.h"

// The weight of tap k along an axis is `weights[axis][k][point]`.
typedef real Weights[3][4][RUN];

static void weigh(const real (*restrict powers)[4], const Run *restrict run, Weights weights) {
    for (int axis = 0; axis < 3; axis++)
        for (whole i = 0; i < run->count; i += LANES)
            for (int k = 0; k < 4; k++) {
                reals t = fractions_at(run, axis, i), weight = powers[3][k];
                for (int power = 2; power >= 0; power--)
                    weight = MULTIPLY_ADD(weight, t, (reals)powers[power][k]);
                STORE(weights[axis][k] + i, weight);
            }
}

INLINE reals load_two_rows(const char *at, whole row, Type type) {
    WITH_TYPE(type, return AS_REALS(JOIN_4(LOAD(VECTOR(stored, 4), at), LOAD(VECTOR(stored, 4), at + row))))
}

// Blend the 4 x 4 x 4 voxels from `corner` on along D and H, which leaves four columns.
INLINE four_reals blend_columns(const char *corner, whole plane, whole row, Type type, Weights weights,
                                whole i) {
    reals total = 0;
    for (int y = 0; y < 4; y += 2) {
        reals rows = 0;
        for (int z = 0; z < 4; z++)
            rows = MULTIPLY_ADD((reals)weights[0][z][i],
                                load_two_rows(corner + z * plane + y * row, row, type), rows);
        reals down = JOIN_4((four_reals)weights[1][y][i], (four_reals)weights[1][y + 1][i]);
        total = MULTIPLY_ADD(down, rows, total);
    }
    return total.lo + total.hi;
}

// Blend the four columns of each of eight points.
INLINE reals blend_along_width(const four_reals columns[LANES], Weights weights, whole i) {
    typedef VECTOR(real, 16) sixteen;
    sixteen early = LOAD(sixteen, columns), late = LOAD(sixteen, columns + 4);
    // `s048c` picks the lanes 0, 4, 8 and 12, which are the first columns of four points.
    reals taps[] = {JOIN_4(early.s048c, late.s048c), JOIN_4(early.s159d, late.s159d),
                    JOIN_4(early.s26ae, late.s26ae), JOIN_4(early.s37bf, late.s37bf)};
    reals sum = 0;
    for (int k = 0; k < 4; k++) sum = MULTIPLY_ADD(LOAD(reals, weights[2][k] + i), taps[k], sum);
    return sum;
}

// Share the weight of the taps outside among the others. With none left, the nearest voxel stands in.
static void exclude(whole first, whole length, real weights[4][RUN], whole i) {
    double total = 0;
    for (int k = 0; k < 4; k++) total += is_within(first + k, length) ? weights[k][i] : 0;
    for (int k = 0; k < 4; k++) {
        if (__builtin_fabs(total) < 1e-9) weights[k][i] = k == 0;
        else weights[k][i] = is_within(first + k, length) ? weights[k][i] / total : 0;
    }
}

INLINE four_reals load_taps(const char *row, const whole columns[4], whole step, Type type, real fill) {
    four_reals taps;
    for (int k = 0; k < 4; k++)
        taps[k] = columns[k] == OUTSIDE ? fill : load_real(row + columns[k] * step, type);
    return taps;
}

// Any point. Its taps are gathered into a cube, in which a tap outside is the fill and one of weight 0 is 0.
static real blend_anywhere(const Points *job, const Run *run, const char *volume, Weights weights, whole i) {
    const View *block = &job->block;
    const real fill = load_real(job->fill.data, REAL_TYPE);
    whole voxels[3][4];
    for (int axis = 0; axis < 3; axis++) {
        whole first = run->voxel[axis][i] - 1 + job->origin[axis], length = job->length[axis];
        for (int k = 0; k < 4; k++) {
            whole voxel = stand_in(first + k, length, job->tap_edge) - job->origin[axis];
            voxels[axis][k] = is_within(voxel, block->shape[axis + 1]) ? voxel : OUTSIDE;
        }
        if (job->tap_edge == EXCLUDE && !is_within(first, length - 3))
            exclude(first, length, weights[axis], i);
    }
    four_reals cube[4][4];
    for (int z = 0; z < 4; z++)
        for (int y = 0; y < 4; y++) {
            whole plane = voxels[0][z], row = voxels[1][y];
            whole at = plane * block->step[1] + row * block->step[2];
            if (weights[0][z][i] == 0 || weights[1][y][i] == 0) cube[z][y] = 0;
            else if (plane == OUTSIDE || row == OUTSIDE) cube[z][y] = fill;
            else
                WITH_TYPE(block->type,
                          cube[z][y] = load_taps(volume + at, voxels[2], block->step[3], TYPE, fill))
        }
    four_reals columns = blend_columns((char *)cube, sizeof *cube, sizeof **cube, REAL_TYPE, weights, i);
    real value = 0;
    for (int k = 0; k < 4; k++)
        value = MULTIPLY_ADD(weights[2][k][i], weights[2][k][i] == 0 ? 0 : columns[k], value);
    return value;
}

// The usual case, of points whose taps all lie inside the block. The others get NaN.
INLINE void blend_inside(const View block, const Run *run, const char *volume, Type type, Weights weights,
                         four_reals *columns) {
    const whole plane = block.step[1], row = block.step[2], count = run->count;
    for (whole first = 0; first < count; first += LANES) {
        int32_t fits[LANES];
        STORE(fits, block.step[3] == size_of(type) ? have_room(&block, run, first, 1, 2) : 0);
#pragma nounroll
        for (whole i = first; i < first + LANES; i++) {
            if (!fits[i - first]) {
                columns[i] = __builtin_nanf("");
                continue;
            }
            whole at = offset_of(run, i, plane, row, size_of(type));
            const char *corner = volume + (at - plane - row - size_of(type));
            // A tilted row crosses many planes, which the processor cannot foresee.
            prefetch(corner, (i & 3) * plane + 6 * row);
            columns[i] = blend_columns(corner, plane, row, type, weights, i);
        }
    }
}

void sample_four_taps(const Points *job, const Run *run, const char *volume, char *out) {
    const real fill = load_real(job->fill.data, REAL_TYPE);
    Weights weights;
    four_reals columns[RUN];
    real values[RUN];
    weigh((void *)job->polynomials.data, run, weights);
    WITH_TYPE(job->block.type, blend_inside(job->block, run, volume, TYPE, weights, columns))
    for (whole first = 0; first < run->count; first += LANES) {
        reals sum = blend_along_width(columns + first, weights, first);
        ints lowest = MIN(MIN(voxels_at(run, 0, first), voxels_at(run, 1, first)), voxels_at(run, 2, first));
        mask is_lost = CONVERT(lowest <= LOST, mask), is_done = is_lost | IS_FINITE(sum);
        STORE(values + first, is_lost ? fill : sum);
        // A NaN or an infinity may also have come from a tap of weight 0.
        for (int lane = 0; lane < LANES && !ALL(is_done); lane++)
            if (!is_done[lane])
                values[first + lane] = blend_anywhere(job, run, volume, weights, first + lane);
    }
    store_row(out, job->out.type, values, run->count);
}
