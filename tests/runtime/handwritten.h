// Kernels and buffers written by hand, for testing what runs them apart from what generates them.
#pragma once

#include "engine/runtime/device_memory.h"

namespace fuselens {

/// `text` is the kernel from its parameter list on.
inline KernelReport handwritten(const std::string& name, int64_t blocks, int64_t threads, const std::string& text,
                                int64_t sharedBytes = 0, int cluster = 1) {
    const std::string clusters = cluster > 1 ? "__cluster_dims__(" + std::to_string(cluster) + ", 1, 1) " : "";
    return {.name = name,
            .source = "extern \"C\" __global__ void __launch_bounds__(" + std::to_string(threads) + ", 1) " + clusters +
                      name + text,
            .grid = {blocks, 1, 1},
            .block = {threads, 1, 1},
            .cluster = cluster,
            .sharedBytes = sharedBytes};
}

inline KernelHandle loadOne(Device& device, const KernelReport& kernel) {
    return device.load(std::array{&kernel}).front();
}

template <class T>
DeviceMemory uploaded(Device& device, const std::vector<T>& values) {
    DeviceMemory memory(device, values.size() * sizeof(T));
    device.upload(memory.address(), values.data(), memory.bytes());
    return memory;
}

template <class T>
std::vector<T> downloaded(Device& device, DevicePointer address, size_t count) {
    std::vector<T> values(count);
    device.download(values.data(), address, count * sizeof(T));
    return values;
}

} // namespace fuselens
