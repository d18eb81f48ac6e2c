// Masks that lie in memory. Which tiles they hide is known only when the kernel runs, so a small kernel scans them
// first, once for all the heads that share them.
#pragma once

#include "engine/lowering/attention.h"

namespace fuselens {

/// A value that does not depend on the scores, and that chooses between them and another value, or is added to them.
struct MaskTerm {
    ValueId value = 0;
    bool keptWhen = false; ///< A condition lets the scores through when it has this value, and an addend when it is 0.
    bool canHide = false;  ///< The score becomes −∞ where a condition has the other value, or an addend is −∞.
    bool boundsInterior = false; ///< It lets every score of an interior tile through.
};

struct StoredMask {
    std::vector<MaskTerm> terms;
    int64_t groupsPerMask = 1; ///< This many successive matrices have the same terms.
};

/// It is absent unless a tensor in memory could hide some scores of a softmax.
std::optional<StoredMask> findStoredMask(const Context& context, const AttentionWork& work);

} // namespace fuselens
