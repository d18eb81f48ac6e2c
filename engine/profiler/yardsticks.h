// The two pieces of GPU work that every measurement needs beside its subject. The Device must outlive them.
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

/// The practical limit for a fusion that must move `bytes`: one kernel that reads half of them and writes half.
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
