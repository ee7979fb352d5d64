// The backward pass of any kernel, one point and one tap at a time.
#include "backward.h"

// The taps of one point along one axis. Those outside, and those with no weight and no slope, are left out.
typedef struct {
    int count;
    whole offset[4];
    real weight[4], slope[4];
} Line;

INLINE Line line_of(const Points *job, const Run *run, int axis, whole i) {
    const whole below = run->voxel[axis][i], length = job->length[axis], step = job->block.step[axis + 1];
    if (job->kernel == NEAREST) return (Line){is_within(below, length), {below * step}, {1}, {}};
    four_reals powers[4];
    for (int power = 0; power < 4; power++)
        powers[power] = LOAD(four_reals, ROW(real, job->polynomials, power));
    const real t = run->fraction[axis][i];
    four_reals weights = powers[0] + t * (powers[1] + t * (powers[2] + t * powers[3]));
    four_reals slopes = powers[1] + t * (2 * powers[2] + 3 * t * powers[3]);
    Line line = {};
    for (int k = 0; k < 4 && below > LOST; k++) {
        whole voxel = stand_in(below + k - 1, length, job->tap_edge);
        if (voxel == OUTSIDE || (weights[k] == 0 && (slopes[k] == 0 || !run->has_directions))) continue;
        line.offset[line.count] = voxel * step;
        line.weight[line.count] = weights[k];
        line.slope[line.count++] = slopes[k];
    }
    return line;
}

void spread_any(const Points *job, const Run *run, whole z, whole y, whole x) {
    for (whole i = 0; i < run->count; i++) {
        const Line d = line_of(job, run, 0, i), h = line_of(job, run, 1, i), w = line_of(job, run, 2, i);
        for (whole item = 0; item < job->out.shape[0]; item++) {
            const real gradient = LOAD(real, address(&job->out, item, z, y, x + i));
            for (int a = 0; a < d.count; a++)
                for (int b = 0; b < h.count; b++) {
                    char *row = address(&job->block, item, 0, 0, 0) + d.offset[a] + h.offset[b];
                    const real share = gradient * d.weight[a] * h.weight[b];
                    for (int c = 0; c < w.count; c++) *(real *)(row + w.offset[c]) += share * w.weight[c];
                }
        }
    }
}

void add_any_slopes(const Points *job, const Run *run, whole z, whole y, whole x, real sums[3][RUN]) {
    const real fill = load_real(job->fill.data, REAL_TYPE);
    for (whole i = 0; i < run->count; i++) {
        const Line d = line_of(job, run, 0, i), h = line_of(job, run, 1, i), w = line_of(job, run, 2, i);
        for (whole item = 0; item < job->out.shape[0]; item++) {
            real along[3] = {};
            for (int a = 0; a < d.count; a++)
                for (int b = 0; b < h.count; b++) {
                    const char *row = address(&job->block, item, 0, 0, 0) + d.offset[a] + h.offset[b];
                    real value = 0, slope = 0;
                    for (int c = 0; c < w.count; c++) {
                        const real voxel = LOAD(real, row + w.offset[c]) - fill;
                        value += TERM(w.weight[c], voxel);
                        slope += TERM(w.slope[c], voxel);
                    }
                    along[0] += TERM(d.slope[a] * h.weight[b], value);
                    along[1] += TERM(d.weight[a] * h.slope[b], value);
                    along[2] += TERM(d.weight[a] * h.weight[b], slope);
                }
            const real gradient = LOAD(real, address(&job->out, item, z, y, x + i));
            for (int axis = 0; axis < 3; axis++) sums[axis][i] += TERM(along[axis], gradient);
        }
    }
}
