// The backward pass of a box of samples.
#include "backward.h"

// A linear sample takes two neighbours along W with one load, so it needs a row that has two.
INLINE bool has_pairs(const Points *job) { return job->kernel == LINEAR && job->length[2] > 1; }

EXPORT void spread_samples(const Points *job) {
    Run run = {};
    EACH_RUN (job, run) {
        (has_pairs(job) ? spread_linear : spread_any)(job, &run, z, y, x);
    }
}

// `of_grid` is (d, h, w, components), which are x, y and for a volume z. `scales` has the voxels for one unit
// of the grid along D, H and W.
typedef struct {
    View of_grid, scales;
    Points points;
} GridGradient;

EXPORT void grid_gradient(const GridGradient *wanted) {
    const Points *job = &wanted->points;
    const real *scales = (real *)wanted->scales.data;
    Run run = {.has_directions = true};
    EACH_RUN (job, run) {
        real sums[3][RUN];
        for (int axis = 0; axis < 3; axis++)
            for (whole i = 0; i < run.count; i += LANES) STORE(sums[axis] + i, (reals)0);
        (has_pairs(job) ? add_linear_slopes : add_any_slopes)(job, &run, z, y, x, sums);
        for (int axis = 0; axis < 3; axis++)
            for (whole i = 0; i < run.count; i += LANES) {
                reals factor = scales[axis] * LOAD(reals, run.direction[axis] + i);
                STORE(sums[axis] + i, TERM(factor, LOAD(reals, sums[axis] + i)));
            }
        char *vector = address(&wanted->of_grid, z, y, x, 0);
        const whole step = wanted->of_grid.step[2];
        const bool has_z = wanted->of_grid.shape[3] == 3;
        for (whole i = 0; i < run.count; i++, vector += step) {
            ((real *)vector)[0] = sums[2][i];
            ((real *)vector)[1] = sums[1][i];
            if (has_z) ((real *)vector)[2] = sums[0][i];
        }
    }
}
