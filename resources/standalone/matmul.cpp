#include "matmul.h"

#include <cublasLt.h>

#include <cstdint>
#include <stdexcept>

namespace gpu {
namespace {

void require(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS)
        throw std::runtime_error(std::string("cuBLASLt failed: ") + cublasLtGetStatusString(status));
}

template <class Setter, class Object, class Attribute, class Value>
void put(Setter setter, Object& object, Attribute attribute, Value value) {
    require(setter(&object, attribute, &value, sizeof value));
}

uint32_t alignmentOf(Address address) {
    return (address | 256) & -(address | 256);
}

void* pointerTo(Address address) {
    return reinterpret_cast<void*>(address);
}

/// The bias goes to the epilogue or, with `asAddend`, stands as a matrix whose columns are all the same memory.
/// False if cuBLASLt has no algorithm for that.
bool tryProduct(cudaDataType type, int batch, const Matrix& a, const Matrix& b, Address bias, bool asAddend,
                const Matrix& result, Address workspace, CUstream stream) {
    // It is never destroyed, because the context may be gone by the time that statics are.
    static cublasLtHandle_t handle = nullptr;
    if (!handle)
        require(cublasLtCreate(&handle));

    const Matrix addend = asAddend ? Matrix{bias, result.rows, result.columns} : result;
    const Matrix* const matrices[] = {&a, &b, &addend, &result};
    cublasLtMatrixLayoutOpaque_t layouts[4] = {};
    for (int i = 0; i < 4; ++i) {
        const Matrix& matrix = *matrices[i];
        require(cublasLtMatrixLayoutInit(&layouts[i], type, matrix.rows, matrix.columns, matrix.leading));
        put(cublasLtMatrixLayoutSetAttribute, layouts[i], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
        put(cublasLtMatrixLayoutSetAttribute, layouts[i], CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
            matrix.batchStride);
    }

    const bool isDouble = type == CUDA_R_64F;
    cublasLtMatmulDescOpaque_t product{};
    require(cublasLtMatmulDescInit(&product, isDouble ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                                   isDouble ? CUDA_R_64F : CUDA_R_32F));
    const auto describe = [&](auto key, auto value) { put(cublasLtMatmulDescSetAttribute, product, key, value); };
    describe(CUBLASLT_MATMUL_DESC_TRANSA, a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    describe(CUBLASLT_MATMUL_DESC_TRANSB, b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (bias && !asAddend) {
        describe(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
        describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    }

    cublasLtMatmulPreferenceOpaque_t wishes{};
    require(cublasLtMatmulPreferenceInit(&wishes));
    const auto wish = [&](auto key, auto value) { put(cublasLtMatmulPreferenceSetAttribute, wishes, key, value); };
    wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{workspaceBytes});
    wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignmentOf(a.address));
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignmentOf(b.address));
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignmentOf(result.address | bias));
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignmentOf(result.address | bias));

    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    if (cublasLtMatmulAlgoGetHeuristic(handle, &product, &layouts[0], &layouts[1], &layouts[2], &layouts[3], &wishes, 1,
                                       &best, &count) != CUBLAS_STATUS_SUCCESS ||
        count == 0)
        return false;

    const float singles[] = {1, asAddend ? 1.0F : 0.0F};
    const double doubles[] = {singles[0], singles[1]};
    const auto factor = [&](int i) { return isDouble ? static_cast<const void*>(doubles + i) : singles + i; };
    require(cublasLtMatmul(handle, &product, factor(0), pointerTo(a.address), &layouts[0], pointerTo(b.address),
                           &layouts[1], factor(1), pointerTo(addend.address), &layouts[2], pointerTo(result.address),
                           &layouts[3], &best.algo, pointerTo(workspace), workspaceBytes, stream));
    return true;
}

} // namespace

void multiply(cudaDataType type, int batch, const Matrix& a, const Matrix& b, Address bias, const Matrix& result,
              Address workspace, CUstream stream) {
    if (!tryProduct(type, batch, a, b, bias, false, result, workspace, stream) &&
        !(bias && tryProduct(type, batch, a, b, bias, true, result, workspace, stream)))
        throw std::runtime_error("cuBLASLt has no algorithm for a product of this fusion");
}

} // namespace gpu
