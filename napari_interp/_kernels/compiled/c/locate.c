// From outputs to positions, through the edge rule, to voxels and fractions.
#include "points.h"

typedef VECTOR(double, LANES) doubles;

#define ABS __builtin_elementwise_abs
#define FLOOR_OF __builtin_elementwise_floor
// A run's positions along one axis are `at`, in `count` vectors.
#define EACH_VECTOR for (whole v = 0; v < count; v++)

// One component of the vectors of eight points, of which only the first `count` may exist.
INLINE doubles load_component(const View *vectors, const char *at, whole count) {
    const whole step = vectors->step[3];
    if (count >= LANES && vectors->type == FLOAT32 && step == sizeof(float))
        return CONVERT(LOAD(floats, at), doubles);
    // This is PyTorch's layout of a grid. The two loads end with the last value that is wanted.
    if (count >= LANES && vectors->type == FLOAT32 && step == 3 * sizeof(float)) {
        prefetch(at, 3 * RUN * step / 2);
        VECTOR(float, 16) early = LOAD(VECTOR(float, 16), at), late = LOAD(VECTOR(float, 16), at + 2 * step);
        return CONVERT(__builtin_shufflevector(early, late, 0, 3, 6, 9, 12, 15, 28, 31), doubles);
    }
    if (count >= LANES && vectors->type == FLOAT64 && step == sizeof(double)) return LOAD(doubles, at);
    doubles values;
    for (int lane = 0; lane < LANES; lane++) {
        const char *value = at + MIN(lane, count - 1) * step;
        values[lane] = vectors->type == FLOAT32 ? LOAD(float, value) : LOAD(double, value);
    }
    return values;
}

// As `AffinePositions.at`, in its order of summing.
static void map_indices(const Points *job, const double *matrix, whole z, whole y, whole x, whole count,
                        doubles *at) {
    const whole *start = job->start;
    const int along = job->is_turned ? 1 : 2;
    const double plane = matrix[3] + matrix[0] * (start[0] + z), step = matrix[along];
    const double before = job->is_turned ? plane : plane + matrix[1] * (start[1] + y);
    const double after = job->is_turned ? matrix[2] * start[2] : 0;
    doubles index = (doubles){0, 1, 2, 3, 4, 5, 6, 7} + (double)(start[along] + x);
    for (whole v = 0; v < count; v++, index += LANES) at[v] = before + step * index + after;
}

// As `GridPositions.at`. Under a scale of 0, an infinity stays one.
static void scale_grid(Form form, const View vectors, const char *first, whole points, double scale,
                       double offset, doubles *at) {
    for (whole i = 0; i < points; i += LANES) {
        doubles values = load_component(&vectors, first + i * vectors.step[3], points - i);
        doubles *made = at + i / LANES;
        if (scale == 0) *made = ABS(values) < __builtin_inf() ? offset : values;
        else if (form == GRID) *made = values * scale + offset;
        else if (form == GRID_IN_STEPS) *made = (values + 1) * scale + (offset - scale);
        else *made = CONVERT((CONVERT(values, floats) + 1) * (float)scale + (float)(offset - scale), doubles);
    }
}

static void displace(const View vectors, const char *first, whole points, double factor, doubles *at) {
    for (whole i = 0; i < points; i += LANES)
        at[i / LANES] += factor * load_component(&vectors, first + i * vectors.step[3], points - i);
}

// As in `shapes.py`.
#define ON_A_CENTRE 1e-3

// As `coordinates.snapped`, for a position that is a half but for rounding.
INLINE doubles snapped(doubles at) {
    doubles half = ROUND(at * 2) / 2;
    return ABS(at - half) < 1e-9 ? half : at;
}

INLINE doubles reflected(doubles at, double low, double span) {
    // An axis of one voxel has no span, and only an infinity fails to land on that voxel.
    if (span == 0) return at * 0;
    doubles distance = ABS(at - low);
    distance -= FLOOR_OF(distance / (2 * span)) * (2 * span);
    doubles mirrored = distance > span ? 2 * span - distance : distance;
    return (at >= low) & (at <= low + span) ? at : mirrored + low;
}

static double wrapped(double at, Edge edge, double last) {
    if (!(at < 0 || at > last)) return at;
    double period = edge == CIRCULAR ? last + 1 : last;
    double over = period == 0 ? at * 0 : __builtin_fmod(__builtin_fabs(at), period);
    return at > 0 || (edge == CIRCULAR && over == 0) ? over : period - over;
}

INLINE bool clamps(Edge edge, double reach) {
    return edge == PAST_CENTRES || edge == MIRROR || (reach == 1 && edge != ZEROS && edge != CIRCULAR);
}

// As `sampling.fold`, except that a point which gets the fill goes to LOST. Every result fits an int32.
static void fold(Edge edge, double reach, double last, whole count, doubles *at) {
    const double nan = __builtin_nan("");
    if (edge == ZEROS) EACH_VECTOR at[v] = (at[v] > -reach) & (at[v] < last + reach) ? at[v] : nan;
    if (edge == ITK) EACH_VECTOR at[v] = (at[v] >= -0.5) & (at[v] < last + 0.5) ? at[v] : nan;
    if (edge == SCIPY_CONSTANT) EACH_VECTOR at[v] = (at[v] >= 0) & (at[v] <= last) ? at[v] : nan;
    if (edge == MIRROR) EACH_VECTOR at[v] = reflected(at[v], 0, last);
    if (edge == SYMMETRIC) EACH_VECTOR at[v] = reflected(at[v], -0.5, last + 1);
    if (edge == PAST_FACES)
        EACH_VECTOR at[v] = ABS(at[v] - last / 2) > (last + 1) / 2 ? CLAMP(at[v], 0.0, last) : at[v];
    if (edge == CIRCULAR || edge == SCIPY_WRAP)
        EACH_VECTOR for (int lane = 0; lane < LANES; lane++) at[v][lane] = wrapped(at[v][lane], edge, last);
    const double low = clamps(edge, reach) ? 0 : -reach - 1, high = last - low;
    EACH_VECTOR at[v] = at[v] == at[v] ? CLAMP(at[v], low, high) : (double)LOST;
}

// Fold positions, and say how each then moves with the one that was given.
static void fold_with_directions(Edge edge, double reach, double last, whole count, doubles *at,
                                 real *directions) {
    bool is_inside = true;
    EACH_VECTOR is_inside &= ALL((at[v] > 0) & (at[v] < last));
    if (is_inside) {
        EACH_VECTOR STORE(directions + v * LANES, (reals)1);
        return;
    }
    doubles given[RUN / LANES];
    EACH_VECTOR given[v] = at[v];
    fold(edge, reach, last, count, at);
    const double low = edge == MIRROR ? 0 : -0.5, period = 2 * (last - 2 * low);
    EACH_VECTOR {
        doubles direction = 1;
        // A linear sample at -1 is the fill, but its slope is that towards the first voxel.
        if (edge == ZEROS) at[v] = given[v] == -1 ? given[v] : at[v];
        if (edge == MIRROR || edge == SYMMETRIC) {
            doubles turns = (given[v] - low) / period;
            direction = turns - FLOOR_OF(turns) < 0.5 ? direction : -direction;
        } else if (edge != CIRCULAR && edge != SCIPY_WRAP) direction = at[v] == given[v] ? direction : 0;
        if (clamps(edge, reach)) direction = (at[v] > 0) & (at[v] < last) ? direction : 0;
        STORE(directions + v * LANES, CONVERT(direction, reals));
    }
}

static bool all_inside(Form form, double last, whole count, const doubles *at) {
    // The points of a line lie between its ends.
    double one = at[0][0], other = at[count - 1][LANES - 1];
    if (form == AFFINE) return one >= 0 && one <= last && other >= 0 && other <= last;
    EACH_VECTOR if (!ALL((at[v] >= 0) & (at[v] <= last))) return false;
    return true;
}

// Move positions so that the voxel below each is its nearest.
static void round_to_voxels(const Points *job, double length, whole count, doubles *at) {
    if (job->rounding == CEIL) EACH_VECTOR at[v] = __builtin_elementwise_ceil(at[v]);
    if (job->rounding == HALF_EVEN) EACH_VECTOR at[v] = ROUND(at[v]);
    if (job->rounding == HALF_UP) EACH_VECTOR at[v] += 0.5;
    if (job->rounding == HALF_DOWN) EACH_VECTOR at[v] = __builtin_elementwise_ceil(at[v] - 0.5);
    if (job->edge == CIRCULAR) EACH_VECTOR at[v] = at[v] >= length ? 0 : at[v];
}

// Locate a run of outputs, from (z, y, x) of the box on.
void locate(const Points *job, whole z, whole y, whole x, Run *run) {
    const View *vectors = &job->vectors;
    run->count = MIN(RUN, job->out.shape[3] - x);
    const whole points = run->count, count = (points + LANES - 1) / LANES;
    doubles at[RUN / LANES];
    for (int axis = 0; axis < 3; axis++) {
        const double *matrix = ROW(double, job->matrix, axis), last = job->length[axis] - 1;
        if (job->form >= GRID)
            scale_grid(job->form, *vectors, address(vectors, axis, z, y, x), points, matrix[axis], matrix[3],
                       at);
        else map_indices(job, matrix, z, y, x, count, at);
        if (job->form == DISPLACED) {
            for (int k = 0; k < 3; k++)
                if (matrix[4 + k] != 0)
                    displace(*vectors, address(vectors, k, z, y, x), points, matrix[4 + k], at);
        }
        if (job->form == DISPLACED || job->kernel == SHAPES) EACH_VECTOR at[v] = snapped(at[v]);
        if (run->has_directions)
            fold_with_directions(job->edge, job->reach, last, count, at, run->direction[axis]);
        else if (!all_inside(job->form, last, count, at)) fold(job->edge, job->reach, last, count, at);
        if (job->kernel == SHAPES)
            EACH_VECTOR at[v] = ABS(at[v] - ROUND(at[v])) < ON_A_CENTRE ? ROUND(at[v]) : at[v];
        const bool is_copied = job->kernel == SHAPES && !job->shapes.square[axis];
        if (job->kernel == NEAREST || is_copied) round_to_voxels(job, last + 1, count, at);
        if (is_copied) EACH_VECTOR at[v] = FLOOR_OF(at[v]);
        const int32_t origin = job->origin[axis];
        EACH_VECTOR {
            doubles position = at[v], below = FLOOR_OF(position);
            STORE(run->voxel[axis] + v * LANES, CONVERT(below, ints) - origin);
            STORE(run->fraction[axis] + v * LANES, CONVERT(position - below, reals));
        }
    }
}
