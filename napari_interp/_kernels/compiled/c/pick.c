// A nearest resize, which only copies voxels.
#include "arrays.h"

// `block` and `out` are (items, d, h, w). For each axis, `offsets` has the bytes to the voxel that each
// output copies.
typedef struct {
    View block, out, offsets[3];
} Picking;

INLINE void pick_row(char *restrict out, const char *row, const whole *columns, whole width, whole size) {
    for (whole x = 0; x < width; x++) __builtin_memcpy(out + x * size, row + columns[x], size);
}

EXPORT void pick(const Picking *job) {
    const View *block = &job->block, *out = &job->out;
    const whole *planes = ROW(whole, job->offsets[0], 0), *rows = ROW(whole, job->offsets[1], 0);
    const whole *columns = ROW(whole, job->offsets[2], 0), width = out->shape[3];
    for (whole item = 0; item < out->shape[0]; item++)
        for (whole z = 0; z < out->shape[1]; z++)
            for (whole y = 0; y < out->shape[2]; y++) {
                char *at = address(out, item, z, y, 0);
                const char *row = address(block, item, 0, 0, 0) + (planes[z] + rows[y]);
                // A row that repeats an earlier one is copied whole.
                if (y > 0 && rows[y] == rows[y - 1])
                    __builtin_memcpy(at, at - out->step[2], width * size_of(out->type));
                else if (z > 0 && planes[z] == planes[z - 1])
                    __builtin_memcpy(at, at - out->step[1], width * size_of(out->type));
                else WITH_SIZE(out->type, pick_row(at, row, columns, width, SIZE))
            }
}
