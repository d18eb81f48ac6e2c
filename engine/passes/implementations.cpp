#include "engine/passes/implementations.h"

#include "engine/ir/products.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace fuselens {
namespace {

/// Each row of a row product reads the weights again, from L1. Beyond this many multiplications, that costs more than
/// the launches that fusing saves.
constexpr int64_t maxRowProductMultiplications = 1 << 23;

/// The epilogue of a tensor-core product works in vectors of this many columns.
constexpr int64_t narrowestTiledProduct = 8;

/// A block has at most this many threads, and each takes one vector of the row.
constexpr int64_t maxRowScanVectors = 1024;
constexpr int64_t widestRowScanVector = 8;

/// The rows are in the order of the enum.
constexpr std::array<ImplementationInfo, 7> implementationTable = {{
    {"fused", OperandLayout::Any, false, ""},
    {"row product", OperandLayout::Any, true, ""},
    {"row scan", OperandLayout::Any, true, ""},
    {"library", OperandLayout::Matrices, true, "cuBLASLt computes it, from memory to memory"},
    {"tensor core", OperandLayout::Matrices, true, "it loads its operands from memory, in tiles"},
    {"attention", OperandLayout::Rows, true, "its kernel multiplies whole tiles, from memory to memory"},
    {"template", OperandLayout::RowMajor, true, "it moves elements between threads, in kernels of its own"},
}};

template <Implementation... Candidates>
constexpr std::array ranked = {Candidates...};

std::span<const Implementation> productCandidates(const Graph& graph, const Node& product) {
    using enum Implementation;
    using Candidates = std::span<const Implementation>;
    // The library takes its sizes at run time, where the other implementations would be compiled again for each.
    if (isOpen(product) || isOpen(graph[product.operands[0]]))
        return ranked<Library>;
    const int64_t terms = graph[product.operands[0]].shape.back();
    const bool isBatched = product.shape.size() > 2;
    if (product.type == DType::Double || residualOf(graph, product) != noNode)
        return ranked<Library>;
    const bool suitsTiles = isNarrow(product.type) && product.shape.back() >= narrowestTiledProduct;
    if (isBatched || std::max(terms, product.shape[1]) > widestRowProduct)
        return suitsTiles ? Candidates(ranked<Library, TensorCore>) : ranked<Library>;
    if (elementCount(product.shape) * terms > maxRowProductMultiplications)
        return suitsTiles ? Candidates(ranked<Library, TensorCore, RowProduct>) : ranked<Library, RowProduct>;
    return suitsTiles ? Candidates(ranked<RowProduct, Library, TensorCore>) : ranked<RowProduct, Library>;
}

std::span<const Implementation> scanCandidates(const Node& scan) {
    using enum Implementation;
    const Size length = scan.shape.symbolic(scan.axis);
    // An open row that is too long for single elements fits only if it consists of the widest vectors.
    const int64_t width = length > maxRowScanVectors && isMultipleOf(length, widestRowScanVector)
                              ? widestRowScanVector
                              : std::gcd(knownFactor(length), widestRowScanVector);
    if (denseStrides(scan.shape).symbolic(scan.axis) == 1 && length > 1 && length <= maxRowScanVectors * width)
        return ranked<RowScan, Template>;
    return ranked<Template>;
}

} // namespace

const ImplementationInfo& infoOf(Implementation implementation) {
    return implementationTable[static_cast<size_t>(implementation)];
}

std::span<const Implementation> candidatesFor(const Graph& graph, const Node& node) {
    switch (node.kind) {
    case Kind::Matmul: return productCandidates(graph, node);
    case Kind::Scores:
    case Kind::Attention:
    case Kind::LogSumExp: return ranked<Implementation::Attention>;
    case Kind::Scan: return scanCandidates(node);
    case Kind::Sort:
    case Kind::Scatter: return ranked<Implementation::Template>;
    default: return ranked<Implementation::Fused>;
    }
}

std::optional<Implementation> choiceFor(const Graph& graph, const Node& node, const ImplementationChoices& choices) {
    const auto choice = choices.find(node.origin);
    if (choice == choices.end() || std::ranges::count(candidatesFor(graph, node), choice->second) == 0)
        return std::nullopt;
    return choice->second;
}

} // namespace fuselens
