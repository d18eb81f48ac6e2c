#include "engine/platform/out_of_memory.h"
#include "engine/reference/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

namespace fuselens {
namespace {

/// The number after the word `label` in a file, or without a label its first word.
std::optional<int64_t> numberIn(const char* path, std::string_view label = {}) {
    std::ifstream file(path);
    for (std::string word; !label.empty() && file >> word && word != label;) {
    }
    int64_t number = 0;
    return file >> number ? std::optional(number) : std::nullopt;
}

int64_t freeMemory() {
    int64_t bytes = numberIn("/proc/meminfo", "MemAvailable:").value_or(INT64_MAX >> 10) << 10;
    // A container sees the whole machine's memory there, and is killed at its own limit.
    if (const auto limit = numberIn("/sys/fs/cgroup/memory.max"))
        bytes = std::min(bytes, *limit - numberIn("/sys/fs/cgroup/memory.stat", "anon").value_or(0));
    return bytes;
}

} // namespace

Block DryMachine::allocate(int64_t bytes) {
    m_bytes += bytes;
    m_peakBytes = std::max(m_peakBytes, m_bytes);
    // Any address but 0 will do.
    return {new DevicePointer(256), [this, bytes](const DevicePointer* address) {
                m_bytes -= bytes;
                delete address;
            }};
}

void DryMachine::download(void* to, DevicePointer /*from*/, int64_t bytes) {
    std::fill_n(static_cast<char*>(to), bytes, 0);
}

void requireFreeMemory(int64_t bytes, std::string_view work, std::string_view advice) {
    // Asking takes longer than a small evaluation does.
    constexpr int64_t surelyFree = 64 << 20;
    if (bytes <= surelyFree)
        return;
    if (const int64_t available = freeMemory(); bytes > available)
        throw OutOfMemory(fmt::format("{} needs {} bytes ({:.1f} GiB) of memory, and {:.1f} GiB are free. {}", work,
                                      bytes, bytes * 0x1p-30, available * 0x1p-30, advice));
}

} // namespace fuselens
