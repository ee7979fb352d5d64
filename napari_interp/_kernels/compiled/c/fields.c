// Linear interpolation of a field's vectors along D or H, where each tap is a contiguous run.
#include "arrays.h"

// `values` and `out` are contiguous (outer, along, run). Each output goes from the run `low` towards the
// next.
typedef struct {
    View values, low, fraction, out;
} Lerping;

EXPORT void lerp_runs(const Lerping *job) {
    for (whole outer = 0; outer < job->out.shape[0]; outer++)
        for (whole place = 0; place < job->out.shape[1]; place++) {
            whole low = *ROW(whole, job->low, place), high = MIN(low + 1, job->values.shape[1] - 1);
            const real *below = (real *)address(&job->values, outer, low, 0, 0);
            const real *above = (real *)address(&job->values, outer, high, 0, 0);
            real *out = (real *)address(&job->out, outer, place, 0, 0),
                 share = *ROW(real, job->fraction, place);
            for (whole x = 0, run = job->out.shape[2]; x < run; x++)
                out[x] = (above[x] - below[x]) * share + below[x];
        }
}
