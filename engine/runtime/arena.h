// Places a Plan's scratch buffers in one allocation. Two share memory only when no step lies in both their lifetimes.
#pragma once

#include "engine/plan/plan.h"

namespace fuselens {

struct ArenaLayout {
    std::vector<int64_t> offsets; ///< For each of the Plan's buffers; meaningful for scratch only.
    int64_t bytes = 0;
};

ArenaLayout layOutArena(const Plan& plan);

} // namespace fuselens
