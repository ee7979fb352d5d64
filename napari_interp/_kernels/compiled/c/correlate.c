// Direct convolution, in which each tap is a shifted row of the padded input.
#include "rows.h"

// A tile is a cache line of outputs. Those of six channels fill twelve of AVX2's sixteen registers.
enum { TILE = 64 / sizeof(real), MOST_CHANNELS = 6 };
typedef VECTOR(real, TILE) Tile;

// `corners` is (items, groups, d, h, w), where each output's first tap lies. The others lie `offsets` on.
// `out` is (items, channels, d, h, w), with contiguous rows, and `weight` is (channels, taps).
// `patch` is aligned room for one tile of each tap.
typedef struct {
    View corners, offsets, weight, out, patch;
} Correlation;

// One output channel at a time.
EXPORT void correlate_each(const Correlation *job) {
    const View *corners = &job->corners, *out = &job->out;
    const whole per_group = out->shape[1] / corners->shape[1], width = out->shape[4];
    Taps taps = {.step = 1, .index = ROW(whole, job->offsets, 0), .count = job->offsets.shape[0]};
    for (whole item = 0; item < out->shape[0]; item++)
        for (whole channel = 0; channel < out->shape[1]; channel++)
            for (whole z = 0; z < out->shape[2]; z++)
                for (whole y = 0; y < out->shape[3]; y++) {
                    real *row = (real *)address(out, item, channel, z, y);
                    taps.source = address(corners, item, channel / per_group, z, y);
                    taps.weight = ROW(real, job->weight, channel);
                    if (corners->step[4] == sizeof(real)) sum_rows(row, taps, REAL_TYPE, width);
                    else
                        for (whole x = 0; x < width; x++)
                            row[x] = sum_values(taps, REAL_TYPE, x * corners->step[4]);
                }
}

// A few channels share each load from the patch. With a `corner`, they read the input instead, and fill the
// patch as they go, in the time that the multiplications leave free.
INLINE void sum_tile(const Correlation *job, const char *corner, const real *weight, int channels,
                     char *out) {
    const whole *offsets = ROW(whole, job->offsets, 0), taps = job->offsets.shape[0], step = job->out.step[1];
    Tile *patch = ROW(Tile, job->patch, 0), sums[MOST_CHANNELS] = {0};
#pragma unroll 2
    for (whole k = 0; k < taps; k++) {
        Tile values = corner ? (patch[k] = LOAD(Tile, corner + offsets[k])) : patch[k];
        for (int c = 0; c < channels; c++)
            sums[c] = MULTIPLY_ADD((Tile)weight[c * taps + k], values, sums[c]);
    }
    for (int c = 0; c < channels; c++) {
        STORE(out + c * step, sums[c]);
        prefetch(out, c * step + 2 * sizeof(Tile));
    }
}

// One tile of all `count` channels of a group, which has at least four.
static void correlate_tile(const Correlation *job, const char *corner, const real *weight, whole count,
                           char *out) {
    const whole *offsets = ROW(whole, job->offsets, 0), taps = job->offsets.shape[0], step = job->out.step[1];
    __builtin_assume(corner != NULL);  // So the first call keeps no test of it.
    sum_tile(job, corner, weight, 4, out);
    for (whole done = 4, channels; done < count; done += channels) {
        const real *weights = weight + done * taps;
        // Two channels could not hide each other's latency, so eight are done as four and four.
        whole left = count - done;
        channels = left >= MOST_CHANNELS && left != 8 ? MOST_CHANNELS : left >= 4 ? 4 : MIN(left, 2);
        // The input of a later tile is asked for a little at a time, so that nothing waits for it.
        for (whole k = done - 4; k < MIN(done - 4 + channels, taps); k++)
            prefetch(corner, offsets[k] + 2 * sizeof(Tile));
        if (channels == MOST_CHANNELS) sum_tile(job, NULL, weights, MOST_CHANNELS, out + done * step);
        if (channels == 4) sum_tile(job, NULL, weights, 4, out + done * step);
        if (channels == 2) sum_tile(job, NULL, weights, 2, out + done * step);
        if (channels == 1) sum_tile(job, NULL, weights, 1, out + done * step);
    }
}

// As a blocked matrix product, for contiguous rows of at least a tile. The last two tiles may overlap.
EXPORT void correlate_several(const Correlation *job) {
    const View *corners = &job->corners, *out = &job->out;
    const whole per_group = out->shape[1] / corners->shape[1], width = out->shape[4];
    for (whole item = 0; item < out->shape[0]; item++)
        for (whole group = 0; group < corners->shape[1]; group++)
            for (whole z = 0; z < out->shape[2]; z++)
                for (whole y = 0; y < out->shape[3]; y++)
                    for (whole x = 0; x < width; x += TILE) {
                        whole along = MIN(x, width - TILE) * sizeof(real), channel = group * per_group;
                        const char *corner = address(corners, item, group, z, y) + along;
                        char *first = address(out, item, channel, z, y) + along;
                        correlate_tile(job, corner, ROW(real, job->weight, channel), per_group, first);
                    }
}
