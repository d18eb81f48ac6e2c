// What a reduction of no elements gives. Binding and the passes must agree on it; the reference has its own.
#pragma once

#include "engine/ir/graph.h"

#include <limits>

namespace fuselens {

/// The caller converts the result to `type`, which turns an infinity into an integer type's extreme.
constexpr double identityOf(Reduction reduction, DType type) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    switch (reduction) {
    case Reduction::Prod: return 1;
    case Reduction::Max: return type == DType::Bool ? 0 : -infinity;
    case Reduction::Min: return infinity;
    case Reduction::Mean: return std::numeric_limits<double>::quiet_NaN();
    default: return 0;
    }
}

} // namespace fuselens
