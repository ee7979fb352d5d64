// The backward pass of sampling. A run's taps are weighed once, and then serve every channel.
#pragma once

#include "points.h"

// A tap of weight 0 is no part of a sum, even if its value is not finite.
#define TERM(weight, value) ((weight) == 0 ? 0 : (weight) * (value))

// The run starts at the output (z, y, x). `job->block` is the whole input or its gradient, and `job->out` is
// the gradient of a box. Both are reals, and the rows of both are contiguous.
//
// A spreader adds each point's gradient, times its weights, to its taps.
typedef void Spreader(const Points *job, const Run *run, whole z, whole y, whole x);
Spreader spread_linear, spread_any;

// This adds to `sums` each point's slopes along D, H and W, times its gradient. The slopes of an axis's
// weights add up to 0, so the taps outside can be left out if the fill is subtracted from the others.
typedef void SlopeAdder(const Points *job, const Run *run, whole z, whole y, whole x, real sums[3][RUN]);
SlopeAdder add_linear_slopes, add_any_slopes;
