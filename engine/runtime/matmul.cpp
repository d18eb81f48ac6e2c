#include "engine/runtime/matmul.h"

#include "engine/platform/error.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

cudaDataType dataTypeOf(DType type) {
    switch (type) {
    case DType::Half: return CUDA_R_16F;
    case DType::BFloat16: return CUDA_R_16BF;
    case DType::Float: return CUDA_R_32F;
    case DType::Double: return CUDA_R_64F;
    default: throw Error(ErrorKind::Internal, fmt::format("cuBLASLt cannot multiply {} matrices", nameOf(type)));
    }
}

} // namespace

gpu::Matrix transposedMatrixOf(const TensorRef& tensor, DevicePointer address) {
    const bool isRowMajor = tensor.strides[2] == 1 && tensor.strides[1] >= tensor.sizes[2];
    const int inner = isRowMajor ? 2 : 1;
    const int outer = isRowMajor ? 1 : 2;
    return {.address = address,
            .rows = tensor.sizes[inner],
            .columns = tensor.sizes[outer],
            .leading = tensor.strides[outer],
            .batchStride = tensor.sizes[0] > 1 ? tensor.strides[0] : 0,
            .transposed = !isRowMajor};
}

void MatmulLibrary::multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, DevicePointer workspace,
                             void* stream) {
    const auto addressOf = [&](const TensorRef& x) { return buffers[x.buffer] + x.offset.fixed() * bytesOf(x.type); };
    const gpu::Product product{.type = dataTypeOf(call.result.type),
                               .batch = static_cast<int32_t>(call.result.sizes[0]),
                               .a = transposedMatrixOf(call.right, addressOf(call.right)),
                               .b = transposedMatrixOf(call.left, addressOf(call.left)),
                               .bias = call.bias ? addressOf(*call.bias) : 0,
                               .result = transposedMatrixOf(call.result, addressOf(call.result)),
                               .allowsTf32 = call.allowsTf32,
                               .residual = call.residual ? addressOf(*call.residual) : 0};
    static const LoadedCublasLt api;
    try {
        if (!m_multiplier)
            m_multiplier.emplace(api);
        m_multiplier->multiply(product, workspace, static_cast<cudaStream_t>(stream));
    } catch (const std::runtime_error& error) {
        api.library.requireDriverSupport();
        throw Error(ErrorKind::Internal, error.what());
    }
}

} // namespace fuselens
