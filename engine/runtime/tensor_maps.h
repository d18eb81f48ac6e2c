// A Plan's tensor maps, as the driver encodes them.
#pragma once

#include "engine/runtime/device.h"
#include "resources/standalone/tensor_map.h"

namespace fuselens {

/// The map in the driver's terms, whose axes run from the innermost outwards.
gpu::BoxedTensor boxedTensorOf(const TensorMap& map, DevicePointer address = 0);

/// The parameters of a kernel that takes tensor maps. It keeps its memory, so that a warm launch allocates none.
class ListedParameters {
public:
    /// Encodes the maps, and returns a pointer to each of them and then to each word. They hold until the next call.
    void** list(const MappedTensors& mapped, std::span<const uint64_t> words);

private:
    std::vector<CUtensorMap> m_maps;
    std::vector<void*> m_pointers;
};

} // namespace fuselens
