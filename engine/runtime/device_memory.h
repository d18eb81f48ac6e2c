// Owns one allocation on a Device. The Device must outlive it.
#pragma once

#include "engine/runtime/device.h"

#include <utility>

namespace fuselens {

class DeviceMemory {
public:
    DeviceMemory() = default;
    DeviceMemory(Device& device, int64_t bytes)
        : m_device(&device), m_address(device.allocate(bytes)), m_bytes(bytes) {}
    DeviceMemory(DeviceMemory&& other) noexcept { swap(other); }
    DeviceMemory& operator=(DeviceMemory&& other) noexcept {
        swap(other);
        return *this;
    }
    ~DeviceMemory() {
        if (m_device)
            m_device->release(m_address);
    }

    DevicePointer address() const { return m_address; }
    int64_t bytes() const { return m_bytes; }

private:
    void swap(DeviceMemory& other) noexcept {
        std::swap(m_device, other.m_device);
        std::swap(m_address, other.m_address);
        std::swap(m_bytes, other.m_bytes);
    }

    Device* m_device = nullptr;
    DevicePointer m_address = 0;
    int64_t m_bytes = 0;
};

} // namespace fuselens
