// How a kernel reports an index that is out of range. It clamps the index, so it touches no other memory, and leaves
// this record where the host can read it without waiting for the GPU.
#pragma once

#include "engine/platform/error.h"

#include <cstdint>

namespace fuselens {

/// The layout is that of resources/device/checked_index.cuh. A record of zeros holds no fault.
struct alignas(16) IndexFault {
    int64_t index = 0; ///< Never 0 in a fault, since binding refuses to index an empty axis.
    uint64_t size : 40 = 0;
    uint64_t line : 24 = 0;

    /// The error for the user, which names the line of the op.
    Error error() const;
};

} // namespace fuselens
