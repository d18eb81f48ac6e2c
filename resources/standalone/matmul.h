// Matrix products by cuBLASLt, with the algorithm that Fuselens would choose: no TF32, and no narrow partial sums.
#pragma once

#include "gpu.h"

#include <library_types.h>

namespace gpu {

constexpr long long workspaceBytes = 32 << 20;

/// Column-major, as it lies in memory.
struct Matrix {
    Address address = 0;
    long long rows = 0;
    long long columns = 0;
    long long leading = 0;
    long long batchStride = 0;
    bool transposed = false; ///< The product takes its transpose.
};

/// result = a × b + bias, where the bias has one value for each row, or is 0. Products that overlap need separate
/// workspaces.
void multiply(cudaDataType type, int batch, const Matrix& a, const Matrix& b, Address bias, const Matrix& result,
              Address workspace, CUstream stream);

} // namespace gpu
