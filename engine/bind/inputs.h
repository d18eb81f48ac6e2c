// What binding needs to know about the arguments of one execution: layouts and host scalars, never a tensor's values.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// Sizes and strides count elements of `type`, which may be complex.
struct InputDescription {
    std::optional<Scalar> scalar; ///< A host scalar, or the value of a CPU tensor of rank 0; the rest is then unused.
    DType type = DType::Float;
    Shape sizes;
    Shape strides;
    int alignment = 16;             ///< A power of two, at most 16, that divides the first element's address.
    int storage = -1;               ///< Inputs whose memory may overlap share a number; −1 when it overlaps none.
    std::optional<Size> openScalar; ///< An integer scalar that is an open size has its formula here.
    bool operator==(const InputDescription&) const = default;
};

/// A Case's inputs, with each of its storages starting on a 16-byte boundary.
std::vector<InputDescription> describeInputs(const Case& source);

} // namespace fuselens
