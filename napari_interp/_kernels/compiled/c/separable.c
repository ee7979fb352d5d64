// Weight tables applied one after another, a plane at a time, so that nothing between them leaves the cache.
#include "rows.h"

// These two are also in `separable.py`, which makes the room that they need.
enum { BAND = 32, MOST_PLANES = 64 };

// A table along one axis, for the outputs of a box. `made` is (planes, h, w) of room for what it gives.
typedef struct {
    whole axis;
    View index, weight, count, made;
} Pass;

// `block` and `out` are (items, d, h, w), with contiguous rows. A pass along D is the first or the last.
typedef struct {
    View block, out, turned;
    whole count;
    Pass passes[];
} Separable;

typedef struct {
    char *data;
    Type type;
    whole height, width, step;
} Plane;

static Plane plane_of(const View *view, whole item, whole z) {
    return (Plane){address(view, item, z, 0, 0), view->type, view->shape[2], view->shape[3], view->step[2]};
}

static Plane room_of(const Pass *pass, whole place) {
    const View *made = &pass->made;
    return (Plane){address(made, place, 0, 0, 0), REAL_TYPE, made->shape[1], made->shape[2], made->step[1]};
}

INLINE char *row_of(Plane plane, whole y) { return plane.data + MIN(y, plane.height - 1) * plane.step; }

INLINE Taps taps_of(const Pass *pass, whole output, const void *source, whole step) {
    return (Taps){source, step, ROW(whole, pass->index, output), ROW(real, pass->weight, output),
                  *ROW(whole, pass->count, output)};
}

// Swap the rows and the columns of a tile of 8 x 8.
INLINE void transpose(reals tile[LANES]) {
    reals twos[LANES], fours[LANES];
    for (int i = 0; i < LANES; i += 2) {
        twos[i] = __builtin_shufflevector(tile[i], tile[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        twos[i + 1] = __builtin_shufflevector(tile[i], tile[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (int i = 0; i < LANES; i += 2) {
        int from = i / 4 * 4 + i / 2 % 2;
        fours[i] = __builtin_shufflevector(twos[from], twos[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        fours[i + 1] = __builtin_shufflevector(twos[from], twos[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (int i = 0; i < 4; i++) {
        tile[i] = JOIN_4(fours[i].lo, fours[i + 4].lo);
        tile[i + 4] = JOIN_4(fours[i].hi, fours[i + 4].hi);
    }
}

// Copy eight rows from `top` on into eight columns of `turned`. Past the end, the last row is repeated.
INLINE void turn_rows(real (*turned)[BAND], int column, Plane in, Type type, whole top) {
    for (whole next = 0; next < in.width; next += LANES) {
        whole x = MIN(next, in.width - LANES);
        reals tile[LANES];
        for (int i = 0; i < LANES; i++) tile[i] = load_reals(row_of(in, top + i) + x * size_of(type), type);
        transpose(tile);
        for (int i = 0; i < LANES; i++) STORE(&turned[x + i][column], tile[i]);
    }
}

// A band of rows is turned on its side, so that along W too each tap is a whole row.
static void blend_band(Plane out, Plane in, const Pass *pass, real (*turned)[BAND], whole top) {
    for (int y = 0; y < BAND; y += LANES) WITH_TYPE(in.type, turn_rows(turned, y, in, TYPE, top + y))
    real sums[LANES][BAND];
    for (whole x = 0; out.width < LANES && x < out.width; x++) {
        sum_vectors(sums[0], taps_of(pass, x, turned, sizeof *turned), REAL_TYPE, 0, BAND / LANES);
        for (int y = 0; y < BAND; y++) ((real *)row_of(out, top + y))[x] = sums[0][y];
    }
    for (whole next = 0; out.width >= LANES && next < out.width; next += LANES) {
        whole x = MIN(next, out.width - LANES);
        for (int i = 0; i < LANES; i++)
            sum_vectors(sums[i], taps_of(pass, x + i, turned, sizeof *turned), REAL_TYPE, 0, BAND / LANES);
        for (int y = 0; y < BAND; y += LANES) {
            reals tile[LANES];
            for (int i = 0; i < LANES; i++) tile[i] = LOAD(reals, &sums[i][y]);
            transpose(tile);
            for (int i = 0; i < LANES; i++) STORE((real *)row_of(out, top + y + i) + x, tile[i]);
        }
    }
}

INLINE void blend_row_by_row(Plane out, Plane in, const Pass *pass, Type type) {
    for (whole y = 0; y < out.height; y++)
        for (whole x = 0; x < out.width; x++)
            ((real *)row_of(out, y))[x] = sum_values(taps_of(pass, x, row_of(in, y), size_of(type)), type, 0);
}

static void along_width(Plane out, Plane in, const Pass *pass, const View *turned) {
    Plane sums = out.type == REAL_TYPE ? out : room_of(pass, 0);
    // Python gives no room where the rows are too few or too short to be turned.
    if (turned->shape[0] == 0) WITH_TYPE(in.type, blend_row_by_row(sums, in, pass, TYPE))
    else
        for (whole top = 0; top < out.height; top += BAND)
            blend_band(sums, in, pass, (void *)turned->data, top);
    for (whole y = 0; out.type != REAL_TYPE && y < out.height; y++)
        store_row(row_of(out, y), out.type, (real *)row_of(sums, y), out.width);
}

INLINE void blend_rows_of(Plane out, Plane in, const Pass *pass, Taps planes, Type type) {
    for (whole y = 0; y < out.height; y++) {
        Taps taps = pass->axis == 1 ? taps_of(pass, y, in.data, in.step) : planes;
        if (pass->axis == 0) taps.source = row_of(in, y);
        sum_rows((real *)(out.type == REAL_TYPE ? row_of(out, y) : pass->made.data), taps, type, out.width);
        if (out.type != REAL_TYPE) store_row(row_of(out, y), out.type, (real *)pass->made.data, out.width);
    }
}

// Along D or H. Along D, the taps of every row are `planes`, which count from the plane `in`.
static void across_rows(Plane out, Plane in, const Pass *pass, Taps planes) {
    WITH_TYPE(in.type, blend_rows_of(out, in, pass, planes, TYPE))
}

// Make plane z of what the first `count` passes give.
static void make_plane(const Separable *job, whole count, whole item, whole z, Plane out) {
    Plane in = plane_of(&job->block, item, job->passes[0].axis == 0 ? 0 : z);
    for (whole place = 0; place < count; place++) {
        const Pass *pass = &job->passes[place];
        Plane made = place == count - 1 ? out : room_of(pass, 0);
        if (pass->axis == 0) across_rows(made, in, pass, taps_of(pass, z, NULL, job->block.step[1]));
        if (pass->axis == 1) across_rows(made, in, pass, (Taps){});
        if (pass->axis == 2) along_width(made, in, pass, &job->turned);
        in = made;
    }
}

// Where D comes last, the planes that it blends are kept in a ring, since the next outputs need most of them.
static void blend_ring(const Separable *job, whole item, whole z, whole held[], Plane out) {
    const Pass *last = &job->passes[job->count - 1], *before = last - 1;
    Taps taps = taps_of(last, z, NULL, before->made.step[0]);
    whole places[MOST_PLANES];
    for (whole k = 0; k < taps.count; k++) {
        whole plane = taps.index[k], place = places[k] = plane % before->made.shape[0];
        if (held[place] != plane) make_plane(job, job->count - 1, item, plane, room_of(before, place));
        held[place] = plane;
    }
    taps.index = places;
    across_rows(out, room_of(before, 0), last, taps);
}

EXPORT void blend_axes(const Separable *job) {
    const Pass *last = &job->passes[job->count - 1];
    for (whole item = 0; item < job->out.shape[0]; item++) {
        whole held[MOST_PLANES];
        for (int place = 0; place < MOST_PLANES; place++) held[place] = -1;
        for (whole z = 0; z < job->out.shape[1]; z++) {
            Plane out = plane_of(&job->out, item, z);
            if (last->axis == 0 && job->count > 1) blend_ring(job, item, z, held, out);
            else make_plane(job, job->count, item, z, out);
        }
    }
}
