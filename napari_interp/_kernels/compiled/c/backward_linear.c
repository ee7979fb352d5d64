// The backward pass of trilinear samples, eight points at a time.
#include "backward.h"
#include "pairs.h"

// Eight points, each with a cell of 2 x 2 x 2 voxels that lies wholly inside the input. At an edge the cell
// is moved inwards, and those of its voxels that are no taps have no weight and no slope.
typedef struct {
    whole corner[LANES];
    Pair weight[3], slope[3];
    bool is_outside;
} Cells;

INLINE Cells cells_at(const Points *job, const Run *run, whole i) {
    Cells cells;
    ints touches = -1, firsts[3];
    for (int axis = 0; axis < 3; axis++) {
        const int32_t last = job->length[axis] - 1;
        const ints below = voxels_at(run, axis, i), first = CLAMP(below, (ints)0, (ints)MAX(last - 1, 0));
        const reals t = fractions_at(run, axis, i), one = 1;
        const mask moved = CONVERT(first - below, mask), has_second = last > 0 ? -1 : 0;
        cells.weight[axis].low = moved == 0 ? 1 - t : moved == 1 ? t : 0;
        cells.weight[axis].high = ((moved == 0) & has_second) ? t : ((moved == -1) & has_second) ? 1 - t : 0;
        cells.slope[axis].low = moved == 0 ? -one : moved == 1 ? one : 0;
        cells.slope[axis].high = ((moved == 0) & has_second) ? one : ((moved == -1) & has_second) ? -one : 0;
        firsts[axis] = first;
        touches &= (below >= -1) & (below <= last);
    }
    const whole *step = job->block.step;
    for (int lane = 0; lane < LANES; lane++)
        cells.corner[lane] =
            firsts[0][lane] * step[1] + firsts[1][lane] * step[2] + firsts[2][lane] * sizeof(real);
    cells.is_outside = ALL(~touches);
    return cells;
}

// The bytes to a cell's second voxel along an axis. On an axis of one voxel, that is the first again.
INLINE whole second_along(const Points *job, int axis) {
    return job->length[axis] > 1 ? job->block.step[axis + 1] : 0;
}

// The gradients of eight points, of which only the first `count` may exist.
INLINE reals load_gradients(const char *first, whole count) {
    if (count >= LANES) return LOAD(reals, first);
    reals gradients = 0;
    for (int lane = 0; lane < count; lane++) gradients[lane] = LOAD(real, first + lane * sizeof(real));
    return gradients;
}

// A tilted row crosses many planes, which the processor cannot foresee.
INLINE void fetch_ahead(const char *volume, const whole corner[LANES], const whole steps[4]) {
    for (int k = 0; k < 4; k++) prefetch(volume, corner[k % 2 * LANES / 2] + steps[k / 2 * 2] + 4 * steps[1]);
}

// Add a gradient, times the weights of point i, to the first `count` voxels of its cell. They are taken one
// by one, since a load of two would wait for the previous point's store to only one of them.
INLINE void spread_point(char *corner, const whole steps[4], int count, real weights[8][RUN], whole i,
                         real gradient, bool is_finite) {
    for (int k = 0; k < count; k++) {
        char *voxel = corner + steps[k / 2] + k % 2 * sizeof(real);
        STORE(voxel,
              LOAD(real, voxel) + (is_finite ? weights[k][i] * gradient : TERM(weights[k][i], gradient)));
    }
}

void spread_linear(const Points *job, const Run *run, whole z, whole y, whole x) {
    const whole plane = second_along(job, 0), row = second_along(job, 1),
                steps[] = {0, row, plane, plane + row};
    real weights[8][RUN];
    whole corners[RUN], firsts[RUN / LANES], used = 0;
    for (whole i = 0; i < run->count; i += LANES) {
        const Cells cells = cells_at(job, run, i);
        if (cells.is_outside) continue;
        firsts[used++] = i;
        for (int lane = 0; lane < LANES; lane++) corners[i + lane] = cells.corner[lane];
        const Pair d = cells.weight[0], h = cells.weight[1], w = cells.weight[2];
        for (int k = 0; k < 8; k++)
            STORE(weights[k] + i,
                  (k & 4 ? d.high : d.low) * (k & 2 ? h.high : h.low) * (k & 1 ? w.high : w.low));
    }
    for (whole item = 0; item < job->out.shape[0]; item++) {
        const char *gradients = address(&job->out, item, z, y, x);
        char *volume = address(&job->block, item, 0, 0, 0);
        for (whole v = 0; v < used; v++) {
            fetch_ahead(volume, corners + firsts[v], steps);
            for (whole i = firsts[v], end = MIN(i + LANES, run->count); i < end; i++) {
                const real gradient = LOAD(real, gradients + i * sizeof(real));
                char *corner = volume + corners[i];
                if (!IS_FINITE(gradient)) spread_point(corner, steps, 8, weights, i, gradient, false);
                else if (plane) spread_point(corner, steps, 8, weights, i, gradient, true);
                else spread_point(corner, steps, 4, weights, i, gradient, true);
            }
        }
    }
}

INLINE reals weigh(Pair weights, Pair values, bool is_finite) {
    if (is_finite) return MULTIPLY_ADD(weights.low, values.low, weights.high * values.high);
    return MULTIPLY_ADD(weights.low, weights.low == 0 ? 0 : values.low, TERM(weights.high, values.high));
}

// The slopes along D, H and W within eight cells, from their four rows.
INLINE void slopes_within(const Cells *cells, const Pair rows[4], bool is_finite, reals along[3]) {
    reals level[2], down[2], across[2];
    for (int k = 0; k < 2; k++) {
        const Pair upper = rows[2 * k], lower = rows[2 * k + 1];
        Pair values = {weigh(cells->weight[2], upper, is_finite), weigh(cells->weight[2], lower, is_finite)};
        Pair slopes = {weigh(cells->slope[2], upper, is_finite), weigh(cells->slope[2], lower, is_finite)};
        level[k] = weigh(cells->weight[1], values, is_finite);
        down[k] = weigh(cells->slope[1], values, is_finite);
        across[k] = weigh(cells->weight[1], slopes, is_finite);
    }
    along[0] = weigh(cells->slope[0], (Pair){level[0], level[1]}, is_finite);
    along[1] = weigh(cells->weight[0], (Pair){down[0], down[1]}, is_finite);
    along[2] = weigh(cells->weight[0], (Pair){across[0], across[1]}, is_finite);
}

void add_linear_slopes(const Points *job, const Run *run, whole z, whole y, whole x, real sums[3][RUN]) {
    const whole plane = second_along(job, 0), row = second_along(job, 1),
                steps[] = {0, row, plane, plane + row};
    const real fill = load_real(job->fill.data, REAL_TYPE);
    Cells all_cells[RUN / LANES];
    for (whole i = 0; i < run->count; i += LANES) all_cells[i / LANES] = cells_at(job, run, i);
    for (whole item = 0; item < job->out.shape[0]; item++) {
        const char *gradients = address(&job->out, item, z, y, x);
        const char *volume = address(&job->block, item, 0, 0, 0);
        for (whole i = 0; i < run->count; i += LANES) {
            const Cells *cells = &all_cells[i / LANES];
            if (cells->is_outside) continue;
            fetch_ahead(volume, cells->corner, steps);
            Pair rows[4];
            for (int k = 0; k < 4; k++) {
                rows[k] = load_neighbours(volume + steps[k], cells->corner, REAL_TYPE);
                rows[k] = (Pair){rows[k].low - fill, rows[k].high - fill};
            }
            reals along[3], gradient = load_gradients(gradients + i * sizeof(real), run->count - i);
            slopes_within(cells, rows, true, along);
            if (!ALL(IS_FINITE(along[0] + along[1] + along[2]))) slopes_within(cells, rows, false, along);
            for (int axis = 0; axis < 3; axis++)
                STORE(sums[axis] + i, LOAD(reals, sums[axis] + i) + TERM(along[axis], gradient));
        }
    }
}
