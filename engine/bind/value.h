// What is known about one value of a Definition: all of it once the inputs are, and before that its kind, rank and
// type.
#pragma once

#include "engine/ir/dtype.h"
#include "engine/ir/shape.h"

#include <optional>
#include <span>
#include <string>

namespace fuselens {

constexpr int64_t unknownSize = -1;

struct Extent {
    enum class Role {
        Plain,     ///< Never stretches, even where its size turns out to be 1.
        Broadcast, ///< Known to be 1.
        Expanded,  ///< A broadcast axis that has been given a size.
    };
    int64_t size = unknownSize;
    Role role = Role::Plain;

    bool known() const { return size != unknownSize; }
    /// An axis that an op sizes itself; at 1 it is a broadcast axis.
    static Extent made(int64_t size) { return {size, size == 1 ? Role::Broadcast : Role::Plain}; }
    static Extent expanded(int64_t size) { return {size, size == 1 ? Role::Broadcast : Role::Expanded}; }
};

/// True only when both sizes are known.
constexpr bool differ(int64_t a, int64_t b) {
    return a != unknownSize && b != unknownSize && a != b;
}

struct ValueInfo {
    int id = -1; ///< −1 for a bare number.
    bool isTensor = false;
    DType type = DType::Double;
    std::vector<Extent> axes;
    DType operandType = DType::Double; ///< For an elementwise op's result: the type that its operands are brought to.
    bool fullyReduced = false;         ///< The direct result of a full reduction promotes like a tensor with axes.
    std::optional<Axes> order;         ///< Set by `stride_order`: the axes in memory, outermost first.
    int slot = -1;                     ///< The input that it is.
    int castOf = -1;                   ///< The value that it is a cast of.
    bool onHost = false;               ///< An input that arrives as a number.
    int padOf = -1;                    ///< The value that it is a pad of,
    Shape padStarts;                   ///< and where that begins, if known.
    std::optional<Scalar> scalar;      ///< A scalar's value, where the host has worked it out.
    bool varies = false;               ///< A scalar that depends on a scalar input.
    std::vector<int> sources;          ///< The varying scalars that it was computed from.

    int rank() const { return static_cast<int>(axes.size()); }
    Shape sizes() const;
    bool isConstant() const { return !isTensor && scalar && !varies; }
};

ValueInfo tensorValue(DType type, std::vector<Extent> axes);
ValueInfo scalarValue(DType type, std::optional<Scalar> value);
/// The product, or unknownSize. It saturates, so that an absurd size can be refused.
int64_t countOf(std::span<const Extent> axes);
/// "Float[4, ?]", or "Double scalar".
std::string describe(const ValueInfo& value);

} // namespace fuselens
