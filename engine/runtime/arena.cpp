#include "engine/runtime/arena.h"

#include <set>

namespace fuselens {
namespace {

constexpr int64_t alignment = 256;

/// An allocator that takes the smallest gap that fits, and joins neighbouring gaps.
class Arena {
public:
    int64_t allocate(int64_t bytes) {
        const auto fit = m_bySize.lower_bound({bytes, 0});
        if (fit == m_bySize.end()) {
            m_end += bytes;
            m_peak = std::max(m_peak, m_end);
            return m_end - bytes;
        }
        const auto [size, offset] = *fit;
        removeGap(offset);
        if (size > bytes)
            addGap(offset + bytes, size - bytes);
        return offset;
    }

    void release(int64_t offset, int64_t bytes) {
        if (m_byOffset.contains(offset + bytes))
            bytes += removeGap(offset + bytes);
        if (const auto after = m_byOffset.lower_bound(offset); after != m_byOffset.begin()) {
            const auto [start, size] = *std::prev(after);
            if (start + size == offset) {
                offset = start;
                bytes += removeGap(start);
            }
        }
        if (offset + bytes == m_end)
            m_end = offset;
        else
            addGap(offset, bytes);
    }

    int64_t peak() const { return m_peak; }

private:
    void addGap(int64_t offset, int64_t size) {
        m_byOffset.emplace(offset, size);
        m_bySize.emplace(size, offset);
    }

    int64_t removeGap(int64_t offset) {
        const int64_t size = m_byOffset.extract(offset).mapped();
        m_bySize.erase({size, offset});
        return size;
    }

    std::map<int64_t, int64_t> m_byOffset;
    std::set<std::pair<int64_t, int64_t>> m_bySize;
    int64_t m_end = 0;
    int64_t m_peak = 0;
};

std::set<int> scratchOf(const Plan& plan, Step step) {
    std::set<int> buffers;
    for (const int* number : bufferNumbersIn(step))
        if (plan.buffers[*number].role == Buffer::Role::Scratch)
            buffers.insert(*number);
    return buffers;
}

} // namespace

ScratchUses findScratchUses(const Plan& plan) {
    ScratchUses uses;
    for (const Step& step : plan.steps) {
        const std::set<int> buffers = scratchOf(plan, step);
        uses.emplace_back(buffers.begin(), buffers.end());
    }
    return uses;
}

ArenaLayout layOutArena(const Plan& plan, const ScratchUses& uses, const SizeValues& values) {
    std::vector<int> usesLeft(plan.buffers.size());
    for (const std::vector<int>& buffers : uses)
        for (const int buffer : buffers)
            ++usesLeft[buffer];
    const auto sizeOf = [&](int buffer) {
        return roundUp(std::max<int64_t>(values(plan.buffers[buffer].bytes), 1), alignment);
    };

    Arena arena;
    std::vector<int64_t> offsets(plan.buffers.size());
    std::vector<bool> placed(plan.buffers.size());
    for (const std::vector<int>& buffers : uses) {
        for (const int buffer : buffers) {
            if (!placed[buffer])
                offsets[buffer] = arena.allocate(sizeOf(buffer));
            placed[buffer] = true;
        }
        for (const int buffer : buffers) {
            if (--usesLeft[buffer] == 0)
                arena.release(offsets[buffer], sizeOf(buffer));
        }
    }
    Arena counters;
    for (int buffer = 0; buffer < std::ssize(plan.buffers); ++buffer)
        if (plan.buffers[buffer].role == Buffer::Role::Counters)
            offsets[buffer] = counters.allocate(sizeOf(buffer));
    return {std::move(offsets), arena.peak(), counters.peak()};
}

} // namespace fuselens
