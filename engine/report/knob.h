// A knob is a field of a segment's schedule that a what-if or a tuner may set. Its scheduler declares it.
#pragma once

#include <cstdint>
#include <string>

namespace fuselens {

struct Knob {
    /// Which of the values from `min` to `max` are allowed. A `min` of 0 is always allowed.
    enum class Values { All, PowersOfTwo, WholeWarps, PartOrWholeWarps };
    std::string name;
    int64_t min = 0;
    int64_t max = 1;
    Values values = Values::All;

    bool admits(int64_t value) const;
    /// Says what `admits` allows, as in "a multiple of 32, up to 1024".
    std::string rangeText() const;
};

} // namespace fuselens
