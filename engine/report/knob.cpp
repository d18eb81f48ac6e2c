#include "engine/report/knob.h"

#include <fmt/format.h>

#include <bit>

namespace fuselens {

bool Knob::admits(int64_t value) const {
    const bool isPower = value == 0 || std::has_single_bit(static_cast<uint64_t>(value));
    const bool isWholeWarps = value % 32 == 0;
    return value >= min && value <= max &&
           (values == Values::All || (isPower && values != Values::WholeWarps) ||
            (isWholeWarps && values != Values::PowersOfTwo));
}

std::string Knob::rangeText() const {
    switch (values) {
    case Values::PowersOfTwo: return fmt::format("{}a power of two up to {}", min == 0 ? "0, or " : "", max);
    case Values::WholeWarps: return fmt::format("a multiple of 32, up to {}", max);
    case Values::PartOrWholeWarps: return fmt::format("a power of two up to 32, or a multiple of 32 up to {}", max);
    default: return max == min + 1 ? fmt::format("{} or {}", min, max) : fmt::format("from {} to {}", min, max);
    }
}

} // namespace fuselens
