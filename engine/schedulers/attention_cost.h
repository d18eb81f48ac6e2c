// Counts attention's arithmetic, and prices it. The constants were fitted to kernels that were timed on sm_90.
#pragma once

#include "engine/schedulers/attention.h"

namespace fuselens {

/// The multiplications that all the products spend on one score.
int64_t productTermsOf(const Context& context, const AttentionWork& work);
/// The floating-point instructions that one score takes between the products.
int64_t instructionsPerScore(const AttentionWork& work);

/// Counts the products' operations on the scores that positions do not mask.
double attentionFlops(const Context& context, const AttentionWork& work);
/// The time of the launches and of the busiest SM, if memory kept up. A mask in memory is taken to hide nothing.
double attentionArithmeticUs(const Context& context, const AttentionWork& work, const AttentionSchedule& schedule);

} // namespace fuselens
