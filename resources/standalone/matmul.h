// Matrix products by cuBLASLt. TF32 is used only on request, and partial sums are never rounded to the result's type.
// Fuselens and its exported projects both compile this file, so they choose the same algorithms.
#pragma once

#include <cublasLt.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

namespace gpu {

/// NVIDIA recommends this much for Hopper. With less, some of the fastest kernels are not offered.
constexpr int64_t workspaceBytes = 32 << 20;

/// A batch of column-major matrices, as it lies in memory.
struct Matrix {
    uint64_t address = 0;
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t leading = 0;
    int64_t batchStride = 0;
    bool transposed = false; ///< The product takes its transpose.
};

/// result = a × b + bias + residual. `bias` is 0 or the address of one value for each row, and `residual` is 0 or the
/// address of a matrix that is laid out like the result.
struct Product {
    cudaDataType type = CUDA_R_32F;
    int32_t batch = 1;
    Matrix a;
    Matrix b;
    uint64_t bias = 0;
    Matrix result;
    bool allowsTf32 = false;
    uint64_t residual = 0;
};

/// Chooses an algorithm once for each layout and alignment. `Api` holds cuBLASLt's functions, which Fuselens loads at
/// run time. It serves one thread at a time, and throws std::runtime_error on failure.
template <class Api>
class Multiplier {
public:
    explicit Multiplier(const Api& api) : m_api(api) { check(m_api.cublasLtCreate(&m_handle)); }
    Multiplier(const Multiplier&) = delete;
    Multiplier& operator=(const Multiplier&) = delete;
    ~Multiplier() { m_api.cublasLtDestroy(m_handle); }

    /// Products that overlap in time need separate workspaces, of workspaceBytes each.
    void multiply(const Product& product, uint64_t workspace, cudaStream_t stream) {
        if (m_solutions.size() > maxSolutions)
            m_solutions.clear();
        std::optional<Solution>& solution = m_solutions[keyOf(product)];
        if (!solution)
            solution = solve(product, false);
        if (!solution && product.bias && !product.residual)
            solution = solve(product, true);
        if (!solution)
            throw std::runtime_error("cuBLASLt has no algorithm for a product of " +
                                     std::to_string(product.result.columns) + " by " +
                                     std::to_string(product.result.rows));
        auto& [operation, a, b, addend, result, algorithm, biasIsAddend] = *solution;
        if (product.bias && !biasIsAddend)
            set(m_api.cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias);

        static constexpr std::array<float, 2> floats = {0, 1};
        static constexpr std::array<double, 2> doubles = {0, 1};
        const auto scale = [&](bool isOne) {
            return product.type == CUDA_R_64F ? static_cast<const void*>(&doubles[isOne]) : &floats[isOne];
        };
        const auto pointer = [](uint64_t address) { return reinterpret_cast<void*>(address); };
        const uint64_t added = biasIsAddend ? product.bias : product.residual;
        check(m_api.cublasLtMatmul(
            m_handle, &operation, scale(true), pointer(product.a.address), &a, pointer(product.b.address), &b,
            scale(added != 0), pointer(added ? added : product.result.address), &addend,
            pointer(product.result.address), &result, &algorithm, pointer(workspace), workspaceBytes, stream));
    }

private:
    /// Changing sizes ask for ever more solutions. A higher limit costs a kilobyte for each, and asks cuBLASLt less
    /// often.
    static constexpr size_t maxSolutions = 1 << 14;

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
    /// This is all that the choice of an algorithm depends on.
    using Key = std::array<std::array<int64_t, 6>, 4>;

    /// cuBLASLt gains nothing from an alignment above 256 bytes.
    static uint32_t alignmentOf(uint64_t address) { return (address | 256) & -(address | 256); }

    static Key keyOf(const Product& product) {
        const auto numbersOf = [](const Matrix& x) {
            return Key::value_type{x.rows, x.columns, x.leading, x.batchStride, x.transposed, alignmentOf(x.address)};
        };
        return {numbersOf(product.a),
                numbersOf(product.b),
                numbersOf(product.result),
                {product.type, product.batch, product.bias ? alignmentOf(product.bias) : 0, product.allowsTf32,
                 product.residual ? alignmentOf(product.residual) : 0}};
    }

    void check(cublasStatus_t status) const {
        if (status != CUBLAS_STATUS_SUCCESS)
            throw std::runtime_error(std::string("cuBLASLt failed: ") + m_api.cublasLtGetStatusString(status));
    }

    template <class Setter, class Object, class Attribute, class Value>
    void set(Setter setter, Object& object, Attribute attribute, Value value) const {
        check(setter(&object, attribute, &value, sizeof value));
    }

    cublasLtMatrixLayoutOpaque_t layoutOf(const Matrix& matrix, const Product& product) const {
        cublasLtMatrixLayoutOpaque_t layout{};
        check(m_api.cublasLtMatrixLayoutInit_internal(&layout, sizeof layout, product.type, matrix.rows, matrix.columns,
                                                      matrix.leading));
        const auto setter = m_api.cublasLtMatrixLayoutSetAttribute;
        set(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, product.batch);
        set(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batchStride);
        return layout;
    }

    /// The bias goes to the epilogue or, with `biasIsAddend`, is added as a matrix whose columns all share its memory.
    std::optional<Solution> solve(const Product& product, bool biasIsAddend) const {
        const Matrix& result = product.result;
        const Matrix addend = biasIsAddend ? Matrix{product.bias, result.rows, result.columns} : result;
        Solution solution{{},
                          layoutOf(product.a, product),
                          layoutOf(product.b, product),
                          layoutOf(addend, product),
                          layoutOf(result, product),
                          {},
                          biasIsAddend};

        const bool isDouble = product.type == CUDA_R_64F;
        const auto floatArithmetic = product.allowsTf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
        check(m_api.cublasLtMatmulDescInit_internal(&solution.operation, sizeof solution.operation,
                                                    isDouble ? CUBLAS_COMPUTE_64F : floatArithmetic,
                                                    isDouble ? CUDA_R_64F : CUDA_R_32F));
        const auto describe = [&](auto attribute, auto value) {
            set(m_api.cublasLtMatmulDescSetAttribute, solution.operation, attribute, value);
        };
        describe(CUBLASLT_MATMUL_DESC_TRANSA, product.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
        describe(CUBLASLT_MATMUL_DESC_TRANSB, product.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
        if (product.bias && !biasIsAddend) {
            describe(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
            describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias);
        }

        cublasLtMatmulPreferenceOpaque_t preference{};
        check(m_api.cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference));
        const auto prefer = [&](auto attribute, auto value) {
            set(m_api.cublasLtMatmulPreferenceSetAttribute, preference, attribute, value);
        };
        prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{workspaceBytes});
        prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignmentOf(product.a.address));
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignmentOf(product.b.address));
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
               alignmentOf(result.address | product.bias | product.residual));
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignmentOf(result.address | product.bias));

        cublasLtMatmulHeuristicResult_t best{};
        int found = 0;
        const cublasStatus_t status =
            m_api.cublasLtMatmulAlgoGetHeuristic(m_handle, &solution.operation, &solution.a, &solution.b,
                                                 &solution.addend, &solution.result, &preference, 1, &best, &found);
        solution.algorithm = best.algo;
        return status == CUBLAS_STATUS_SUCCESS && found > 0 ? std::optional(solution) : std::nullopt;
    }

    Api m_api;
    cublasLtHandle_t m_handle = nullptr;
    std::map<Key, std::optional<Solution>> m_solutions;
};

/// Calls `function` with the name of each function that an `Api` must hold.
#define FOR_EACH_CUBLASLT_FUNCTION(function)                                                                           \
    function(cublasLtCreate);                                                                                          \
    function(cublasLtDestroy);                                                                                         \
    function(cublasLtGetStatusString);                                                                                 \
    function(cublasLtMatmul);                                                                                          \
    function(cublasLtMatmulAlgoGetHeuristic);                                                                          \
    function(cublasLtMatmulDescInit_internal);                                                                         \
    function(cublasLtMatmulDescSetAttribute);                                                                          \
    function(cublasLtMatmulPreferenceInit_internal);                                                                   \
    function(cublasLtMatmulPreferenceSetAttribute);                                                                    \
    function(cublasLtMatrixLayoutInit_internal);                                                                       \
    function(cublasLtMatrixLayoutSetAttribute)

#define LINKED_FUNCTION(name) static constexpr auto name = ::name
struct LinkedCublasLt {
    FOR_EACH_CUBLASLT_FUNCTION(LINKED_FUNCTION);
};

/// An exported project calls this. The Multiplier is never destroyed, because the context may be gone by then.
inline void multiply(const Product& product, uint64_t workspace, cudaStream_t stream) {
    thread_local auto* const multiplier = new Multiplier(LinkedCublasLt{});
    multiplier->multiply(product, workspace, stream);
}

} // namespace gpu
