#include "engine/runtime/tensor_maps.h"

#include "engine/runtime/driver.h"

namespace fuselens {

gpu::BoxedTensor boxedTensorOf(const TensorMap& map, DevicePointer address) {
    const TensorRef& tensor = map.tensor;
    const size_t rank = tensor.sizes.size();
    gpu::BoxedTensor boxed{.address = address,
                           .elementBytes = static_cast<unsigned>(bytesOf(tensor.type)),
                           .rank = static_cast<unsigned>(rank)};
    for (size_t inner = 0; inner < rank; ++inner) {
        const size_t axis = rank - 1 - inner;
        boxed.sizes.at(inner) = tensor.sizes[axis];
        boxed.strideBytes.at(inner) = tensor.strides[axis] * bytesOf(tensor.type);
        boxed.box.at(inner) = map.box[axis];
    }
    return boxed;
}

void** ListedParameters::list(const MappedTensors& mapped, std::span<const uint64_t> words) {
    const Driver& api = driver();
    m_maps.resize(mapped.maps.size());
    m_pointers.clear();
    for (size_t i = 0; i < m_maps.size(); ++i) {
        const gpu::BoxedTensor tensor = boxedTensorOf(mapped.maps[i], mapped.addressOf(mapped.maps[i]));
        api.check(gpu::encode(api.cuTensorMapEncodeTiled, tensor, m_maps[i]), "describe a tensor to TMA");
        m_pointers.push_back(&m_maps[i]);
    }
    for (const uint64_t& word : words)
        m_pointers.push_back(const_cast<uint64_t*>(&word));
    return m_pointers.data();
}

} // namespace fuselens
