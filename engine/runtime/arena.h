// Places a Plan's scratch buffers in one allocation. Two buffers share memory only if their lifetimes do not overlap.
// Counters are placed apart from them, because counters must start as zeros.
#pragma once

#include "engine/plan/plan.h"

namespace fuselens {

struct ArenaLayout {
    std::vector<int64_t> offsets; ///< Each buffer's offset within the scratch memory, or within the counters.
    int64_t bytes = 0;            ///< The size of the scratch memory. Both sizes are multiples of 256.
    int64_t counterBytes = 0;
};

/// For each step, the scratch buffers that it uses.
using ScratchUses = std::vector<std::vector<int>>;

ScratchUses findScratchUses(const Plan& plan);
/// `values` is needed only if the Plan has open sizes.
ArenaLayout layOutArena(const Plan& plan, const ScratchUses& uses, const SizeValues& values);
inline ArenaLayout layOutArena(const Plan& plan) {
    return layOutArena(plan, findScratchUses(plan), {});
}

} // namespace fuselens
