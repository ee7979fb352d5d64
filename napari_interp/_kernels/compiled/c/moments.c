// The sums from which a registration learns how two volumes agree in each small cell.
#include "vectors.h"

enum { MOMENTS = 21 };

// `fixed` and `moving` have one shape, with contiguous rows of whole vectors. They have a margin of one voxel
// on every side, which only lends slopes. `sums` is (MOMENTS, cells along D, H and W), and `columns` is
// scratch with a row for each moment.
typedef struct {
    View fixed, moving, sums, columns;
    whole cell[3];
} Summing;

#define AT(view, z, y, x) LOAD(reals, address(&(view), z, y, x, 0))

// Sum the products of every two of 1, fixed, moving and moving's three slopes, down one row of cells.
INLINE void sum_columns(const Summing *job, whole first_z, whole first_y, whole x) {
    reals totals[MOMENTS] = {};
    for (whole z = first_z; z < first_z + job->cell[0]; z++)
        for (whole y = first_y; y < first_y + job->cell[1]; y++) {
            reals terms[6] = {
                1,
                AT(job->fixed, z, y, x),
                AT(job->moving, z, y, x),
                (AT(job->moving, z + 1, y, x) - AT(job->moving, z - 1, y, x)) * (real)0.5,
                (AT(job->moving, z, y + 1, x) - AT(job->moving, z, y - 1, x)) * (real)0.5,
                (AT(job->moving, z, y, x + 1) - AT(job->moving, z, y, x - 1)) * (real)0.5,
            };
            reals all = terms[1] + terms[2] + terms[3] + terms[4] + terms[5];
#pragma unroll
            for (int a = 0; a < 6; a++) terms[a] = all == all ? terms[a] : 0;
            int moment = 0;
#pragma unroll
            for (int a = 0; a < 6; a++)
#pragma unroll
                for (int b = a; b < 6; b++, moment++)
                    totals[moment] = MULTIPLY_ADD(terms[a], terms[b], totals[moment]);
        }
    for (int moment = 0; moment < MOMENTS; moment++)
        STORE(ROW(real, job->columns, moment) + x - 1, totals[moment]);
}

EXPORT void sum_moments(const Summing *job) {
    const whole *counts = job->sums.shape + 1, *cell = job->cell;
    for (whole z = 0; z < counts[0]; z++)
        for (whole y = 0; y < counts[1]; y++) {
            for (whole x = 0; x < counts[2] * cell[2]; x += LANES)
                sum_columns(job, 1 + z * cell[0], 1 + y * cell[1], 1 + x);
            for (int moment = 0; moment < MOMENTS; moment++) {
                const real *column = ROW(real, job->columns, moment);
                real *sums = (real *)address(&job->sums, moment, z, y, 0);
                for (whole x = 0; x < counts[2]; x++) {
                    real total = 0;
                    for (whole part = 0; part < cell[2]; part++) total += *column++;
                    sums[x] = total;
                }
            }
        }
}
