// The class with the best score, at the voxels and between them.
#include "cells.h"

// As in `numpy.argmax`, a tie goes to the first class, and the first NaN wins.
#define BEATS(score, best) (!((score) <= (best)) & ((best) == (best)))

// `scores` is (classes, d, h, w), with contiguous rows, and `winners` is (d, h, w) int32.
// `best` is room for one plane.
typedef struct {
    View scores, winners, best;
} Voxels;

INLINE void challenge(const char *row, Type type, int32_t label, whole width, real *restrict best,
                      int32_t *restrict winners) {
    for (whole x = 0; x < width; x++) {
        real score = load_real(row + x * size_of(type), type);
        bool wins = (label == 0) | BEATS(score, best[x]);
        best[x] = wins ? score : best[x];
        winners[x] = wins ? label : winners[x];
    }
}

EXPORT void best_of_voxels(const Voxels *job) {
    const View *scores = &job->scores;
    for (whole z = 0; z < scores->shape[1]; z++)
        for (whole label = 0; label < scores->shape[0]; label++)
            for (whole y = 0; y < scores->shape[2]; y++) {
                const char *row = address(scores, label, z, y, 0);
                int32_t *winners = (int32_t *)address(&job->winners, z, y, 0, 0);
                WITH_TYPE(scores->type,
                          challenge(row, TYPE, label, scores->shape[3], ROW(real, job->best, y), winners))
            }
}

// The cells' labels are the winners at the voxels. `first_class` is its (d, h, w) scores, and the next lie
// `class_step` bytes on. `contenders` is room for one for each class.
typedef struct {
    Cells cells;
    View first_class, contenders;
    whole class_step;
} Between;

typedef struct {
    whole label;
    real scores[8];
} Contender;

// List the classes that may win somewhere in a cell, and count them. The best score at any point is at least
// the mean of the corners' winners there. So a class below that mean at every corner cannot win between them.
INLINE whole list_contenders(const Between *job, const Cell *cell, Type type, Contender *contenders) {
    const char *corners[8];
    whole leaders[8], different = 0, count = 0, step = job->class_step;
    real bar[8] = {0};
    for (int corner = 0; corner < 8; corner++) corners[corner] = corner_of(&job->first_class, cell, corner);
    for (int corner = 0; corner < 8; corner++) {
        WITH_SIZE(job->cells.labels.type,
                  leaders[corner] = load_bits(corner_of(&job->cells.labels, cell, corner), SIZE))
        bool is_new = true;
        for (int earlier = 0; earlier < corner; earlier++) is_new &= leaders[earlier] != leaders[corner];
        different += is_new;
        for (int other = 0; other < 8 && is_new; other++)
            bar[other] += load_real(corners[other] + leaders[corner] * step, type);
    }
    for (int corner = 0; corner < 8; corner++)
        bar[corner] = (bar[corner] - __builtin_fabs(bar[corner]) * 1e-12) / different;
    for (whole label = 0, classes = job->contenders.shape[0]; label < classes; label++) {
        Contender *next = &contenders[count];
        bool is_below = true;
        next->label = label;
        for (int corner = 0; corner < 8; corner++) {
            next->scores[corner] = load_real(corners[corner] + label * step, type);
            is_below &= next->scores[corner] < bar[corner];
        }
        count += !is_below;
    }
    return count;
}

static whole highest(const Contender *contenders, whole count, Shares shares) {
    double weights[8], best = 0;
    whole winner = 0;
    for (int corner = 0; corner < 8; corner++) weights[corner] = weight_of(shares, corner);
    for (whole place = 0; place < count; place++) {
        double total = 0;
        // An infinity at a corner of no weight must not turn into NaN.
        for (int corner = 0; corner < 8; corner++)
            total += weights[corner] != 0 ? weights[corner] * contenders[place].scores[corner] : 0;
        bool wins = (place == 0) | BEATS(total, best);
        winner = wins ? contenders[place].label : winner;
        best = wins ? total : best;
    }
    return winner;
}

static void best_in_cell(const Cells *cells, const Cell *cell) {
    const Between *job = (const Between *)cells;
    Contender *contenders = ROW(Contender, job->contenders, 0);
    whole count;
    WITH_TYPE(job->first_class.type, count = list_contenders(job, cell, TYPE, contenders))
    for (whole z = cell->start[0]; z < cell->stop[0]; z++)
        for (whole y = cell->start[1]; y < cell->stop[1]; y++)
            for (whole x = cell->start[2]; x < cell->stop[2]; x++) {
                whole winner = highest(contenders, count, shares_at(cells, z, y, x));
                WITH_SIZE(cells->out.type, store_bits(address(&cells->out, z, y, x, 0), winner, SIZE))
            }
}

EXPORT void best_in_cells(const Between *job) { fill_cells(&job->cells, best_in_cell); }
