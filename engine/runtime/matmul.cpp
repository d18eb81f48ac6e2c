// cuBLASLt's matrices are column-major, where a row-major one reads as its transpose. So it is asked for
// resultᵀ = rightᵀ × leftᵀ, which also puts the bias along the axis that its epilogue adds to.
#include "engine/runtime/matmul.h"

#include "engine/platform/error.h"
#include "engine/runtime/shared_library.h"

#include <cublasLt.h>
#include <fmt/core.h>

#include <bit>

namespace fuselens {
namespace {

struct CublasLt {
    SharedLibrary library = SharedLibrary::cuda("cublasLt", "nvidia-cublas");
    FUSELENS_IMPORT(cublasLtCreate);
    FUSELENS_IMPORT(cublasLtDestroy);
    FUSELENS_IMPORT(cublasLtGetStatusString);
    FUSELENS_IMPORT(cublasLtMatmul);
    FUSELENS_IMPORT(cublasLtMatmulAlgoGetHeuristic);
    FUSELENS_IMPORT(cublasLtMatmulDescInit_internal);
    FUSELENS_IMPORT(cublasLtMatmulDescSetAttribute);
    FUSELENS_IMPORT(cublasLtMatmulPreferenceInit_internal);
    FUSELENS_IMPORT(cublasLtMatmulPreferenceSetAttribute);
    FUSELENS_IMPORT(cublasLtMatrixLayoutInit_internal);
    FUSELENS_IMPORT(cublasLtMatrixLayoutSetAttribute);
};

const CublasLt& api() {
    static const CublasLt loaded;
    return loaded;
}

void check(cublasStatus_t status) {
    if (status == CUBLAS_STATUS_SUCCESS)
        return;
    api().library.requireDriverSupport();
    throw Error(ErrorKind::Internal, fmt::format("cuBLASLt failed: {}", api().cublasLtGetStatusString(status)));
}

template <class Setter, class Object, class Attribute, class Value>
void set(Setter setter, Object& object, Attribute attribute, Value value) {
    check(setter(&object, attribute, &value, sizeof value));
}

cudaDataType dataTypeOf(DType type) {
    switch (type) {
    case DType::Half: return CUDA_R_16F;
    case DType::BFloat16: return CUDA_R_16BF;
    case DType::Float: return CUDA_R_32F;
    case DType::Double: return CUDA_R_64F;
    default: throw Error(ErrorKind::Internal, fmt::format("cuBLASLt cannot multiply {} matrices", nameOf(type)));
    }
}

/// One operand, as it lies in memory.
struct Matrix {
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t leading = 0;
    int64_t batchStride = 0;
    bool transposed = false;
    uint32_t alignment = 0;
    auto operator<=>(const Matrix&) const = default;
};

/// All that the choice of an algorithm depends on.
struct Problem {
    DType type = DType::Float;
    int32_t batch = 1;
    Matrix a;
    Matrix b;
    Matrix result;
    uint32_t biasAlignment = 0; ///< 0 with no bias.
    auto operator<=>(const Problem&) const = default;
};

/// The descriptors are plain structs, which need no destruction.
struct Solution {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t a;
    cublasLtMatrixLayoutOpaque_t b;
    cublasLtMatrixLayoutOpaque_t addend;
    cublasLtMatrixLayoutOpaque_t result;
    cublasLtMatmulAlgo_t algorithm;
    bool biasIsAddend;
};

uint32_t alignmentOf(DevicePointer address) {
    return uint32_t{1} << std::countr_zero(address | 256);
}

Matrix matrixOf(const TensorRef& tensor, DevicePointer address) {
    const bool rowMajor = tensor.strides[2] == 1 && tensor.strides[1] >= tensor.sizes[2];
    const int inner = rowMajor ? 2 : 1;
    const int outer = rowMajor ? 1 : 2;
    return {
        tensor.sizes[inner], tensor.sizes[outer], tensor.strides[outer], tensor.sizes[0] > 1 ? tensor.strides[0] : 0,
        !rowMajor,           alignmentOf(address)};
}

cublasLtMatrixLayoutOpaque_t layoutOf(const Matrix& matrix, const Problem& problem) {
    cublasLtMatrixLayoutOpaque_t layout{};
    check(api().cublasLtMatrixLayoutInit_internal(&layout, sizeof layout, dataTypeOf(problem.type), matrix.rows,
                                                  matrix.columns, matrix.leading));
    const auto setter = api().cublasLtMatrixLayoutSetAttribute;
    set(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, problem.batch);
    set(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batchStride);
    return layout;
}

cublasLtMatmulPreferenceOpaque_t preferenceFor(const Problem& problem, const Matrix& addend) {
    cublasLtMatmulPreferenceOpaque_t preference{};
    check(api().cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference));
    const auto setter = api().cublasLtMatmulPreferenceSetAttribute;
    set(setter, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{MatmulLibrary::workspaceBytes});
    set(setter, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    set(setter, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, problem.a.alignment);
    set(setter, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, problem.b.alignment);
    set(setter, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, addend.alignment);
    set(setter, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
        std::min(addend.alignment, problem.result.alignment));
    return preference;
}

/// The bias goes to the epilogue or, with `biasIsAddend`, stands as a matrix whose columns are all the same memory.
std::optional<Solution> solve(cublasLtHandle_t handle, const Problem& problem, DevicePointer bias, bool biasIsAddend) {
    Matrix addend = problem.result;
    if (bias)
        addend.alignment = std::min(addend.alignment, problem.biasAlignment);
    if (biasIsAddend)
        addend.leading = addend.batchStride = 0;
    Solution solution{.a = layoutOf(problem.a, problem),
                      .b = layoutOf(problem.b, problem),
                      .addend = layoutOf(addend, problem),
                      .result = layoutOf(problem.result, problem),
                      .biasIsAddend = biasIsAddend};

    auto& operation = solution.operation;
    const bool wide = problem.type == DType::Double;
    check(api().cublasLtMatmulDescInit_internal(
        &operation, sizeof operation, wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, wide ? CUDA_R_64F : CUDA_R_32F));
    const auto setter = api().cublasLtMatmulDescSetAttribute;
    set(setter, operation, CUBLASLT_MATMUL_DESC_TRANSA, problem.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(setter, operation, CUBLASLT_MATMUL_DESC_TRANSB, problem.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (bias && !biasIsAddend) {
        set(setter, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
        set(setter, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    }

    auto preference = preferenceFor(problem, addend);
    cublasLtMatmulHeuristicResult_t choice{};
    int found = 0;
    const cublasStatus_t status =
        api().cublasLtMatmulAlgoGetHeuristic(handle, &operation, &solution.a, &solution.b, &solution.addend,
                                             &solution.result, &preference, 1, &choice, &found);
    if (status != CUBLAS_STATUS_SUCCESS || found == 0)
        return std::nullopt;
    solution.algorithm = choice.algo;
    return solution;
}

Solution solve(cublasLtHandle_t handle, const Problem& problem, DevicePointer bias) {
    std::optional<Solution> solution = solve(handle, problem, bias, false);
    if (!solution && bias)
        solution = solve(handle, problem, bias, true);
    if (!solution)
        throw Error(ErrorKind::Internal,
                    fmt::format("cuBLASLt has no algorithm for a {} product of [{}, {}, {}]", nameOf(problem.type),
                                problem.batch, problem.result.columns, problem.result.rows));
    return *solution;
}

} // namespace

struct MatmulLibrary::State {
    cublasLtHandle_t handle = nullptr;
    std::map<Problem, Solution> solutions;
};

MatmulLibrary::MatmulLibrary() : m_state(new State) {
    check(api().cublasLtCreate(&m_state->handle));
}

MatmulLibrary::~MatmulLibrary() {
    api().cublasLtDestroy(m_state->handle);
}

void MatmulLibrary::multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, DevicePointer workspace,
                             void* stream) {
    const DType type = call.result.type;
    const auto addressOf = [&](const TensorRef& tensor) {
        return buffers[tensor.buffer] + tensor.offset * bytesOf(type);
    };
    const DevicePointer a = addressOf(call.right);
    const DevicePointer b = addressOf(call.left);
    const DevicePointer result = addressOf(call.result);
    const DevicePointer bias = call.bias ? addressOf(*call.bias) : 0;
    const Problem problem{type,
                          static_cast<int32_t>(call.result.sizes[0]),
                          matrixOf(call.right, a),
                          matrixOf(call.left, b),
                          matrixOf(call.result, result),
                          bias ? alignmentOf(bias) : 0};

    auto known = m_state->solutions.find(problem);
    if (known == m_state->solutions.end())
        known = m_state->solutions.emplace(problem, solve(m_state->handle, problem, bias)).first;
    Solution& solution = known->second;
    if (bias && !solution.biasIsAddend)
        set(api().cublasLtMatmulDescSetAttribute, solution.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);

    static constexpr std::array<float, 2> floats = {0, 1};
    static constexpr std::array<double, 2> doubles = {0, 1};
    const auto scale = [&](bool one) -> const void* {
        return type == DType::Double ? static_cast<const void*>(&doubles[one]) : &floats[one];
    };
    const auto pointer = [](DevicePointer address) { return reinterpret_cast<void*>(address); };
    check(api().cublasLtMatmul(
        m_state->handle, &solution.operation, scale(true), pointer(a), &solution.a, pointer(b), &solution.b,
        scale(solution.biasIsAddend), pointer(solution.biasIsAddend ? bias : result), &solution.addend, pointer(result),
        &solution.result, &solution.algorithm, pointer(workspace), workspaceBytes, static_cast<cudaStream_t>(stream)));
}

} // namespace fuselens
