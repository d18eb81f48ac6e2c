#include "engine/schedulers/warp_traffic.h"

#include "engine/schedulers/staging.h"

#include <algorithm>

namespace fuselens {
namespace {

/// Spreads neighbouring numbers over all 63 bits, by Fibonacci hashing.
int64_t scrambled(int64_t number) {
    constexpr uint64_t goldenRatio = 0x9e3779b97f4a7c15;
    constexpr int foldedBits = 29;
    const uint64_t product = static_cast<uint64_t>(number + 1) * goldenRatio;
    return static_cast<int64_t>((product ^ product >> foldedBits) >> 1);
}

/// Evaluates indices at one element of the iteration space.
struct Element {
    const IndexAlgebra& algebra;
    const Program& program;
    int64_t row = 0;
    int64_t column = 0;

    int64_t valueOf(Index index) const {
        const Form& form = algebra[index];
        int64_t sum = form.constant;
        for (const Term& term : form.terms)
            sum += term.coefficient * valueOf(algebra.atom(term.atom));
        return sum;
    }

    int64_t valueOf(const Atom& atom) const {
        if (atom.divisor != 0)
            return valueOf(atom.numerator) / atom.divisor;
        if (atom.dependence & onPosition)
            return scrambled(sourceOf(atom.tag)) % (atom.largest.hint() + 1);
        return atom.self == program.space.row ? row : atom.self == program.space.column ? column : 0;
    }

    /// Elements that load their position from the same place have the same position.
    int64_t sourceOf(ValueId id) const {
        // A chain of gathers would take exponential time to follow, so only its last link counts.
        while (id >= 0 && id < std::ssize(program.values)) {
            const Value& value = program[id];
            if (value.kind == Value::Kind::Load || value.kind == Value::Kind::Count)
                if (!(algebra[value.index].dependence & onPosition))
                    return valueOf(value.index);
            const auto varying =
                std::ranges::find_if(value.operands, [&](ValueId operand) { return program[operand].dependence != 0; });
            id = varying == value.operands.end() ? -1 : *varying;
        }
        return 0;
    }
};

/// The addresses must be sorted. Each access is aligned, so it lies within one piece or fills whole ones.
int countPieces(std::span<const int64_t> addresses, int64_t pieceBytes) {
    int count = 0;
    for (size_t i = 0; i < addresses.size(); ++i)
        count += i == 0 || addresses[i] / pieceBytes != addresses[i - 1] / pieceBytes ? 1 : 0;
    return count;
}

} // namespace

WarpTraffic trafficOf(const Context& context, const Program& program, const WarpShape& warp, Index offset,
                      const Access& access, int elementBytes) {
    const IterationSpace& space = program.space;
    const int width = warp.lanes.width;
    const bool alongRows = warp.lanes.alongRows;
    const int64_t vectors = ceilDiv(alongRows ? space.rows : space.columns, width);
    const int64_t runs = alongRows ? space.columns : space.rows;
    // A flat run often starts with padding, so the warp is taken from its middle.
    const int64_t firstVector = runs == 1 ? roundDown(vectors / 2, warpThreads) : 0;
    const bool isScattered = access.form == Access::Form::Scattered;
    const int accessWidth = std::min(access.width, std::max(widestAccessBytes / elementBytes, 1));
    const int accessBytes = accessWidth * elementBytes;

    WarpTraffic traffic{.instructions = access.form == Access::Form::Invariant ? 1 : std::max(width / accessWidth, 1)};
    std::array<int64_t, size_t{warpThreads} * maxLanes> all{};
    std::array<int64_t, warpThreads> addresses{};
    size_t count = 0;
    for (int instruction = 0; instruction < std::min(traffic.instructions, maxLanes); ++instruction) {
        for (int thread = 0; thread < warpThreads; ++thread) {
            if (instruction > 0 && !isScattered) {
                addresses[thread] += accessBytes;
                continue;
            }
            const int64_t along =
                std::min(firstVector + thread % warp.run, vectors - 1) * width + instruction * accessWidth;
            const int64_t across = std::min(thread / warp.run, runs - 1);
            const Element element{context.algebra, program, alongRows ? along : across, alongRows ? across : along};
            addresses[thread] = element.valueOf(offset) * elementBytes;
        }
        if (instruction == 0)
            traffic.threadStrideBytes = std::abs(addresses[1] - addresses[0]);
        std::ranges::sort(addresses);
        traffic.lines += countPieces(addresses, lineBytes);
        traffic.sectors += countPieces(addresses, sectorBytes);
        traffic.fewestSectors += static_cast<double>(ceilDiv(countPieces(addresses, 1) * accessBytes, sectorBytes));
        std::ranges::copy(addresses, all.begin() + count);
        count += warpThreads;
    }
    traffic.distinctSectors = traffic.sectors;
    if (traffic.instructions > 1) {
        std::sort(all.begin(), all.begin() + count);
        traffic.distinctSectors = countPieces({all.data(), count}, sectorBytes);
    }
    return traffic;
}

double sectorsPerElement(const Context& context, const Program& program, Index offset, int elementBytes,
                         int64_t elements) {
    constexpr int64_t maxSamples = 2048; // More would slow the planning, and seldom find more sharing.
    const int64_t count = std::min({elements, maxSamples, program.space.columns});
    const int64_t first = roundDown((program.space.columns - count) / 2, count);
    std::vector<int64_t> addresses(count);
    for (int64_t i = 0; i < count; ++i)
        addresses[i] = Element{context.algebra, program, 0, first + i}.valueOf(offset) * elementBytes;
    std::ranges::sort(addresses);
    return countPieces(addresses, sectorBytes) / static_cast<double>(count);
}

double shareWithin(const Context& context, const Program& program, const Guard& guard) {
    constexpr int samples = 32;
    if (guard.empty())
        return 1;
    int within = 0;
    for (int sample = 0; sample < samples; ++sample) {
        const Element element{context.algebra, program, scrambled(-sample) % program.space.rows,
                              scrambled(sample) % program.space.columns};
        within += std::ranges::all_of(guard, [&](Index condition) { return element.valueOf(condition) >= 0; }) ? 1 : 0;
    }
    return static_cast<double>(within) / samples;
}

} // namespace fuselens
