// Describes a tensor to the Tensor Memory Accelerator (TMA). Fuselens and its exported projects both compile this file.
#pragma once

#include <cuda.h>

#include <array>

namespace gpu {

/// A tensor, and the box of it that one copy moves. The innermost axis comes first, and is contiguous.
struct BoxedTensor {
    CUdeviceptr address = 0;
    unsigned elementBytes = 0;
    unsigned rank = 0;
    std::array<cuuint64_t, 5> sizes{};
    std::array<cuuint64_t, 5> strideBytes{};
    std::array<cuuint32_t, 5> box{}; ///< Its rows have 32, 64 or 128 bytes, and arrive with the swizzle of that width.
};

/// `encodeTiled` is cuTensorMapEncodeTiled, which Fuselens loads at run time.
inline CUresult encode(decltype(&cuTensorMapEncodeTiled) encodeTiled, const BoxedTensor& tensor, CUtensorMap& map) {
    const CUtensorMapDataType type = tensor.elementBytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                     : tensor.elementBytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                     : tensor.elementBytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                                                : CU_TENSOR_MAP_DATA_TYPE_UINT64;
    const unsigned rowBytes = tensor.box[0] * tensor.elementBytes;
    const CUtensorMapSwizzle swizzle = rowBytes == 32   ? CU_TENSOR_MAP_SWIZZLE_32B
                                       : rowBytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                                        : CU_TENSOR_MAP_SWIZZLE_128B;
    const std::array<cuuint32_t, 5> everyElement = {1, 1, 1, 1, 1};
    return encodeTiled(&map, type, tensor.rank, reinterpret_cast<void*>(tensor.address), tensor.sizes.data(),
                       &tensor.strideBytes[1], tensor.box.data(), everyElement.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                       swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

} // namespace gpu
