// The L2 flush that precedes each timed execution, and the copy that it is compared with. The Device must outlive both.
#pragma once

#include "engine/runtime/device_memory.h"

namespace fuselens {

/// Evicts everything from L2 and leaves no dirty line there.
class CacheFlush {
public:
    static constexpr std::string_view kernelName = "fuselens_flush_cache";

    /// Reads `bytes`, or four times the cache's size if that is more.
    explicit CacheFlush(Device& device, int64_t bytes = 200'000'000);
    void launch();

private:
    Device& m_device;
    DeviceMemory m_zeros;
    KernelHandle m_kernel;
};

/// One kernel that reads half of `bytes` and writes the other half. It is the floor for a fusion that moves as many.
class PlainCopy {
public:
    PlainCopy(Device& device, int64_t bytes);
    void launch();

    const DeviceMemory& source() const { return m_source; }
    const DeviceMemory& result() const { return m_result; }

private:
    Device& m_device;
    DeviceMemory m_source;
    DeviceMemory m_result;
    KernelHandle m_kernel;
};

} // namespace fuselens
