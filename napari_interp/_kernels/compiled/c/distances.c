#include "distances.h"

// As in `shapes.py`: the finest spacing in the units of a distance, and the furthest reach in voxels.
enum { STEP = 6, FURTHEST_REACH = 16 };

// A row of a brick, as squared distances that are negative outside the label.
typedef VECTOR(int16_t, BRICK_WIDTH) Squares;
#define LESSER __builtin_elementwise_min
#define GREATER __builtin_elementwise_max

void gather_labels(const Points *job, const char *volume, const whole first[3], const whole count[3],
                   char *out) {
    const View block = job->block;
    whole voxels[3][BRICK_WIDTH + 2 * FURTHEST_REACH];
    for (int axis = 0; axis < 3; axis++)
        for (whole k = 0, origin = job->origin[axis]; k < count[axis]; k++) {
            whole voxel = stand_in(origin + first[axis] + k, job->length[axis], job->tap_edge) - origin;
            voxels[axis][k] = is_within(voxel, block.shape[axis + 1]) ? voxel : OUTSIDE;
        }
    WITH_SIZE(block.type, {
        const uint64_t fill = load_bits(job->fill.data, SIZE);
        for (whole z = 0; z < count[0]; z++)
            for (whole y = 0; y < count[1]; y++) {
                const whole row = voxels[0][z] * block.step[1] + voxels[1][y] * block.step[2];
                const bool has_row = voxels[0][z] != OUTSIDE && voxels[1][y] != OUTSIDE;
                for (whole x = 0, width = count[2]; x < width; x++, out += SIZE) {
                    const whole at = row + voxels[2][x] * block.step[3];
                    store_bits(out, has_row && voxels[2][x] != OUTSIDE ? load_bits(volume + at, SIZE) : fill,
                               SIZE);
                }
            }
    })
}

// Give each voxel of a box the furthest square, with the sign of its side.
static void mark_sides(const Points *job, const char *volume, uint64_t label, const whole first[3],
                       const whole count[3], int16_t *squares) {
    const View *block = &job->block;
    const whole size = size_of(block->type), planes = count[0], rows = count[1], width = count[2];
    const char *labels = job->shapes.window.data;
    whole plane = rows * width * size, row = width * size;
    if (is_in_block(job, first, count) && block->step[3] == size) {
        plane = block->step[1], row = block->step[2];
        labels = volume + (first[0] * plane + first[1] * row + first[2] * size);
    } else gather_labels(job, volume, first, count, job->shapes.window.data);
    const Squares inside = (int16_t)job->shapes.furthest;
    WITH_BITS(block->type, {
        for (whole start = 0; start < width; start += BRICK_WIDTH)
            // The last vector overlaps the one before it, so that it ends with the row.
            for (whole z = 0, x = MIN(start, width - BRICK_WIDTH); z < planes; z++)
                for (whole y = 0; y < rows; y++) {
                    __auto_type some =
                        LOAD(VECTOR(stored, BRICK_WIDTH), labels + (z * plane + y * row + x * size));
                    STORE(squares + (z * rows + y) * width + x,
                          CONVERT(some == (stored)label, Squares) ? inside : -inside);
                }
    })
}

// As `_nearest_along_last`, for some rows, `apart` from each other. Each replaces the first row that it read.
static void find_nearest(int16_t *first, whole rows, whole apart, whole step, whole reach, whole square) {
    for (whole row = 0; row < rows; row++) {
        const int16_t *centre = first + row * apart + reach * step;
        const Squares own = LOAD(Squares, centre), is_outside = own < 0;
        Squares least = __builtin_elementwise_abs(own);
#pragma nounroll
        for (whole k = 1; k <= reach; k++) {
            Squares before = LOAD(Squares, centre - k * step), after = LOAD(Squares, centre + k * step);
            Squares other = is_outside ? -GREATER(before, after) : LESSER(before, after);
            least = LESSER(least, GREATER(other, (Squares)0) + (int16_t)(k * k * square));
        }
        STORE(first + row * apart, is_outside ? -least : least);
    }
}

// As `_with_plates_kept`. `across` has the step along each thick axis, and 0 for the others.
INLINE Squares with_plates_kept(const int16_t *at, const whole across[3], const whole square[3]) {
    const Squares own = LOAD(Squares, at);
    Squares size = __builtin_elementwise_abs(own);
    for (int axis = 0; axis < 3; axis++) {
        if (!across[axis]) continue;
        const Squares before = LOAD(Squares, at - across[axis]), after = LOAD(Squares, at + across[axis]);
        const Squares lesser = GREATER(LESSER(before, after), -GREATER(before, after));
        size = lesser >= (int16_t)square[axis] ? GREATER(size, lesser / 3) : size;
    }
    return own < 0 ? -size : size;
}

// As `LabelShapes.distances`.
static void measure(const Points *job, const char *volume, const Key *key, Brick brick) {
    const whole *reach = job->shapes.reach, *square = job->shapes.square;
    whole first[3];
    for (int axis = 0; axis < 3; axis++)
        first[axis] = key->first[axis] - reach[axis] - job->shapes.is_thick[axis];
    const whole count[] = {BRICK + 2 * reach[0], BRICK + 2 * reach[1], BRICK_WIDTH + 2 * reach[2]};
    const whole row = count[2], plane = count[1] * row;
    int16_t *squares = ROW(int16_t, job->shapes.squares, 0);
    mark_sides(job, volume, key->label, first, count, squares);
    find_nearest(squares, count[0] * count[1], row, 1, reach[2], square[2]);
    for (whole z = 0; z < count[0]; z++)
        find_nearest(squares + z * plane, BRICK, row, row, reach[1], square[1]);
    for (whole z = 0; z < BRICK; z++)
        find_nearest(squares + z * plane, BRICK, row, plane, reach[0], square[0]);
    const whole *is_thick = job->shapes.is_thick,
                across[] = {is_thick[0] * plane, is_thick[1] * row, is_thick[2]};
    for (whole z = 0, planes = brick_side(&job->shapes, 0); z < planes; z++)
        for (whole y = 0, rows = brick_side(&job->shapes, 1); y < rows; y++) {
            const int16_t *own = squares + (z * plane + y * row + across[0] + across[1] + across[2]);
            __auto_type found = CONVERT(with_plates_kept(own, across, square), VECTOR(float, BRICK_WIDTH));
            __auto_type distance = __builtin_elementwise_sqrt(__builtin_elementwise_abs(found)) - STEP / 2;
            STORE(brick[z][y], __builtin_elementwise_copysign(distance, found));
        }
}

const Brick *brick_for(const Points *job, const char *volume, Key key) {
    const Shapes *shapes = &job->shapes;
    uint64_t hash = key.label;
    for (int axis = 0; axis < 3; axis++) hash = (hash << 16 ^ hash >> 48) + (uint32_t)key.first[axis];
    const whole slot = (hash * 0x9e3779b97f4a7c15u >> 32) * (uint64_t)shapes->keys.shape[0] >> 32;
    Key *held = ROW(Key, shapes->keys, slot);
    Brick *brick = ROW(Brick, shapes->bricks, slot);
    bool is_held = held->label == key.label && held->volume == key.volume;
    for (int axis = 0; axis < 3; axis++) is_held &= held->first[axis] == key.first[axis];
    if (is_held) return brick;
    *held = key;
    measure(job, volume, held, *brick);
    return brick;
}
