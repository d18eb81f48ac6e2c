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
        Plain,     ///< Its size is declared or computed, and only happens to be 1 if it is.
        Broadcast, ///< Its size is known to be 1.
        Expanded,  ///< A broadcast axis that has been given a size.
    };
    Size size = unknownSize;
    Role role = Role::Plain;

    bool known() const { return size.hint() != unknownSize; }
    /// An axis that an op sizes itself; at 1 it is a broadcast axis.
    static Extent made(Size size) { return {size, size == 1 ? Role::Broadcast : Role::Plain}; }
    static Extent expanded(Size size) { return {size, size == 1 ? Role::Broadcast : Role::Expanded}; }
};

/// True only when both sizes are known.
inline bool differ(Size a, Size b) {
    return a.hint() != unknownSize && b.hint() != unknownSize && a != b;
}

struct ValueInfo {
    int id = -1; ///< A bare number has −1.
    bool isTensor = false;
    DType type = DType::Double;
    std::vector<Extent> axes;
    DType operandType = DType::Double; ///< An elementwise op's operands are converted to this type.
    bool fullyReduced = false;         ///< The direct result of a full reduction promotes like a tensor with axes.
    std::optional<Axes> order;         ///< The axes in memory, outermost first, where `stride_order` has set them.
    int slot = -1;                     ///< The input that it is.
    int castOf = -1;                   ///< The value that it is a cast of.
    bool onHost = false;               ///< An input that arrives as a number.
    int padOf = -1;                    ///< The value that it is a pad of,
    Shape padStarts;                   ///< and where that begins, if known.
    std::optional<Scalar> scalar;      ///< A scalar's value, where the host has worked it out.
    bool varies = false;               ///< A scalar that depends on a scalar input, or on an open size.
    std::vector<int> sources;          ///< The varying scalars that it was computed from.
    bool followsOpenSize = false; ///< A scalar that depends on an open size. `scalar` is then its value for the hints.
    std::optional<Size> formula;  ///< Such a scalar has this if it is an integer whose arithmetic is understood.

    int rank() const { return static_cast<int>(axes.size()); }
    Shape sizes() const;
    bool isConstant() const { return !isTensor && scalar && !varies; }
};

ValueInfo tensorValue(DType type, std::vector<Extent> axes);
ValueInfo scalarValue(DType type, std::optional<Scalar> value);
/// The product, or unknownSize. It saturates, so that an absurd size can be refused.
Size countOf(std::span<const Extent> axes);
/// "Float[4, ?]", or "Double scalar".
std::string describe(const ValueInfo& value);

} // namespace fuselens
