// Places a Plan's scratch buffers in one allocation. Two share memory only when no step lies in both their lifetimes.
// Counters are placed apart from them, because counters must start as zeros.
#pragma once

#include "engine/plan/plan.h"

namespace fuselens {

struct ArenaLayout {
    std::vector<int64_t> offsets; ///< For each of the Plan's buffers, within the scratch memory or the counters.
    int64_t bytes = 0;            ///< Of the scratch memory. Like the next, it is a multiple of 256.
    int64_t counterBytes = 0;
};

ArenaLayout layOutArena(const Plan& plan);

} // namespace fuselens
