#include "views/layout/repeats.h"

namespace fuselens {
namespace {

/// Layers that are longer than this are not found. The search takes this many steps for each item.
constexpr int maxPeriod = 128;
constexpr int minCopies = 3;

} // namespace

std::vector<Repeat> splitIntoRepeats(const std::vector<size_t>& signatures, int shortest) {
    const int size = static_cast<int>(signatures.size());
    std::vector<Repeat> pieces;
    for (int first = 0; first < size; first += pieces.back().length()) {
        Repeat best = {first, 1, 1};
        for (int period = 1; period <= maxPeriod && first + minCopies * period <= size; ++period) {
            int end = first + period;
            while (end < size && signatures[end] == signatures[end - period])
                ++end;
            const Repeat run = {first, period, (end - first) / period};
            if (run.count >= minCopies && run.length() >= shortest && run.length() > best.length())
                best = run;
        }
        pieces.push_back(best);
    }
    return pieces;
}

} // namespace fuselens
