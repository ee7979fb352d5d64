// The loop over the runs of a box.
#include "points.h"

EXPORT void sample(const Points *job) {
    Sampler *const samplers[] = {sample_nearest, sample_vote, sample_shapes, sample_linear, sample_four_taps};
    const View *out = &job->out;
    Run run = {};
    EACH_RUN (job, run) {
        for (whole item = 0; item < out->shape[0]; item++)
            samplers[job->kernel](job, &run, address(&job->block, item, 0, 0, 0),
                                  address(out, item, z, y, x));
    }
}
