// The label at a point: that of the nearest voxel, or the winner of a vote.
#include "points.h"
#include "votes.h"

bool is_lower(uint64_t a, uint64_t b, Type type) {
    if (type >= FLOAT16) return load_real(&a, type) < load_real(&b, type);
    WITH_TYPE(type, return LOAD(stored, &a) < LOAD(stored, &b))
}

// As `taps.heaviest_label`: a tie goes to the lower label.
uint64_t heaviest_label(const uint64_t corners[8], Shares shares, Type type) {
    // Among floats, -0 is the same label as 0.
    uint64_t negative_zero = type >= FLOAT16 ? (uint64_t)1 << (8 * size_of(type) - 1) : 0;
    uint64_t labels[8];
    double weights[8], totals[8] = {0}, most = 0;
    for (int corner = 0; corner < 8; corner++) {
        labels[corner] = corners[corner] == negative_zero ? 0 : corners[corner];
        weights[corner] = weight_of(shares, corner);
    }
    for (int corner = 0; corner < 8; corner++) {
        for (int other = 0; other < 8; other++)
            totals[corner] += labels[other] == labels[corner] ? weights[other] : 0;
        if (totals[corner] > 0.5 + TIED_WEIGHT) return labels[corner];
        most = MAX(most, totals[corner]);
    }
    int winner = 0;
    for (int corner = 1; corner < 8; corner++) {
        bool leads = totals[corner] >= most - TIED_WEIGHT;
        bool winner_leads = totals[winner] >= most - TIED_WEIGHT;
        if (leads && (!winner_leads || is_lower(labels[corner], labels[winner], type))) winner = corner;
    }
    return labels[winner];
}

INLINE uint64_t label_at(const View *block, const char *volume, whole z, whole y, whole x, whole size,
                         uint64_t fill) {
    bool is_held =
        is_within(z, block->shape[1]) && is_within(y, block->shape[2]) && is_within(x, block->shape[3]);
    return is_held ? load_bits(volume + (z * block->step[1] + y * block->step[2] + x * block->step[3]), size)
                   : fill;
}

INLINE void copy_run(const View block, const Run *run, const char *volume, whole size, uint64_t fill,
                     char *out) {
    for (whole i = 0, count = run->count; i < count; i++) {
        uint64_t label =
            label_at(&block, volume, run->voxel[0][i], run->voxel[1][i], run->voxel[2][i], size, fill);
        store_bits(out + i * size, label, size);
    }
}

void sample_nearest(const Points *job, const Run *run, const char *volume, char *out) {
    WITH_SIZE(job->block.type, copy_run(job->block, run, volume, SIZE, load_bits(job->fill.data, SIZE), out))
}

// Whether the eight voxels from this one on hold one label.
INLINE bool is_plain(const char *first, const whole step[4], whole size) {
    uint64_t differences = 0;
    for (int corner = 1; corner < 8; corner++) {
        whole offset = (corner >> 2) * step[1] + (corner >> 1 & 1) * step[2] + (corner & 1) * step[3];
        differences |= load_bits(first + offset, size) ^ load_bits(first, size);
    }
    return !differences;
}

static uint64_t vote_anywhere(const Points *job, const Run *run, const char *volume, whole i, uint64_t fill) {
    const View *block = &job->block;
    const whole z = run->voxel[0][i], y = run->voxel[1][i], x = run->voxel[2][i];
    double shares[3][2];
    uint64_t labels[8];
    for (int axis = 0; axis < 3; axis++) {
        shares[axis][0] = 1 - run->fraction[axis][i];
        shares[axis][1] = run->fraction[axis][i];
    }
    for (int k = 0; k < 8; k++) {
        whole plane = z + (k >> 2), row = y + (k >> 1 & 1), column = x + (k & 1);
        WITH_SIZE(block->type, labels[k] = label_at(block, volume, plane, row, column, SIZE, fill))
    }
    return heaviest_label(labels, (Shares){shares[0], shares[1], shares[2]}, block->type);
}

INLINE void label_run_of(const Points *job, const Run *run, const char *volume, whole size, Decider decide,
                         char *out) {
    const View *block = &job->block;
    const uint64_t fill = load_bits(job->fill.data, size);
    const whole step[] = {0, block->step[1], block->step[2], block->step[3]}, count = run->count;
    int32_t fits[RUN];
    for (whole i = 0; i < count; i += LANES) STORE(fits + i, have_room(block, run, i, 0, 1));
    for (whole i = 0; i < count; i++) {
        const whole z = run->voxel[0][i], y = run->voxel[1][i], x = run->voxel[2][i];
        const char *first = fits[i] ? volume + offset_of(run, i, step[1], step[2], step[3]) : NULL;
        if (first && is_plain(first, step, size)) store_bits(out + i * size, load_bits(first, size), size);
        else if (MIN(MIN(z, y), x) <= LOST) store_bits(out + i * size, fill, size);
        else store_bits(out + i * size, decide(job, run, volume, i, fill), size);
    }
}

void label_run(const Points *job, const Run *run, const char *volume, Decider decide, char *out) {
    WITH_SIZE(job->block.type, label_run_of(job, run, volume, SIZE, decide, out))
}

void sample_vote(const Points *job, const Run *run, const char *volume, char *out) {
    label_run(job, run, volume, vote_anywhere, out);
}
