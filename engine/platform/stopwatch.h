// Host time.
#pragma once

#include <chrono>

namespace fuselens {

class Stopwatch {
public:
    /// The time since construction or the previous lap.
    double lapUs() {
        const auto previous = m_start;
        m_start = Clock::now();
        return std::chrono::duration<double, std::micro>(m_start - previous).count();
    }
    double lapMs() { return lapUs() / 1e3; }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point m_start = Clock::now();
};

} // namespace fuselens
