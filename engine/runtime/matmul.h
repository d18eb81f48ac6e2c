// A Plan's MatmulCall as a call of cuBLASLt, which is loaded on first use.
#pragma once

#include "engine/runtime/device.h"
#include "engine/runtime/shared_library.h"
#include "resources/standalone/matmul.h"

namespace fuselens {

/// Describes a tensor of sizes [batch, m, n] to cuBLASLt, whose matrices are column-major. To it, a row-major matrix is
/// its own transpose. So it is asked for resultᵀ = rightᵀ × leftᵀ, which also puts the bias on its epilogue's axis.
gpu::Matrix transposedMatrixOf(const TensorRef& tensor, DevicePointer address = 0);

struct LoadedCublasLt {
    SharedLibrary library = SharedLibrary::cuda("cublasLt", "nvidia-cublas");
    FOR_EACH_CUBLASLT_FUNCTION(FUSELENS_IMPORT);
};

class MatmulLibrary {
public:
    /// A context must be current. Throws ErrorKind::Missing where cuBLASLt is absent.
    void multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, DevicePointer workspace,
                  void* stream);

private:
    std::optional<gpu::Multiplier<LoadedCublasLt>> m_multiplier;
};

} // namespace fuselens
