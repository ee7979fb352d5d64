// The weighted sum of any taps, which Python lists for each point.
#include "arrays.h"

// `block` is (items, d, h, w) reals, and `out` (items, points). Each axis has (points, taps) voxels and
// double weights. A negative voxel is the fill, and a tap of weight 0 is not read.
typedef struct {
    View block, fill, out;
    struct {
        View voxels, weights;
    } z, y, x;
} Listed;

static double sum_line(const Listed *job, const char *row, whole point) {
    const whole *voxels = ROW(whole, job->x.voxels, point);
    const double *weights = ROW(double, job->x.weights, point);
    double sum = 0;
    for (whole k = 0; k < job->x.voxels.shape[1]; k++) {
        const char *tap = row && voxels[k] >= 0 ? row + voxels[k] * job->block.step[3] : job->fill.data;
        if (weights[k] != 0) sum += weights[k] * LOAD(real, tap);
    }
    return sum;
}

EXPORT void blend_taps(const Listed *job) {
    for (whole item = 0; item < job->out.shape[0]; item++)
        for (whole point = 0; point < job->out.shape[1]; point++) {
            const whole *planes = ROW(whole, job->z.voxels, point), *rows = ROW(whole, job->y.voxels, point);
            double sum = 0;
            for (whole i = 0; i < job->z.voxels.shape[1]; i++)
                for (whole j = 0; j < job->y.voxels.shape[1]; j++) {
                    double weight =
                        ROW(double, job->z.weights, point)[i] * ROW(double, job->y.weights, point)[j];
                    bool is_held = planes[i] >= 0 && rows[j] >= 0;
                    const char *row = is_held ? address(&job->block, item, planes[i], rows[j], 0) : NULL;
                    if (weight != 0) sum += weight * sum_line(job, row, point);
                }
            ROW(real, job->out, item)[point] = sum;
        }
}
