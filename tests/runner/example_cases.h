// Small Cases, as a reader would send them.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

inline Argument integers(const Shape& values) {
    std::vector<Argument> list;
    for (const int64_t value : values)
        list.push_back({Scalar{value}});
    return {list};
}

inline Argument value(int id) {
    return {ValueRef{id}};
}

/// Declares a float tensor, and gives it a storage of its own.
inline void addInput(Case& source, const Shape& declared, const Shape& sizes) {
    const int slot = static_cast<int>(source.inputs.size());
    source.definition.statements.push_back({"define_tensor", {{"shape", integers(declared)}}, {slot}, slot + 1});
    source.storages.push_back({.count = elementCount(sizes), .first = -1.0, .second = 1.0});
    source.inputs.push_back({.storage = slot, .sizes = sizes, .strides = denseStrides(sizes)});
}

/// Returns `total = x + y`, and `x` transposed.
inline Case sumAndView(const Shape& sizesOfY = {6, 8}) {
    Case source{.definition = {.name = "sum_and_view", .valueNames = {"x", "y", "total"}}};
    addInput(source, {-1, -1}, {6, 8});
    addInput(source, {-1, -1}, sizesOfY);
    auto& statements = source.definition.statements;
    statements.push_back({"add", {{"a", value(0)}, {"b", value(1)}}, {2}, 3});
    statements.push_back({"permute", {{"arg", value(0)}, {"dims", integers({1, 0})}}, {3}, 4});
    statements.push_back({"add_output", {{"output", value(2)}}, {}, 5});
    statements.push_back({"add_output", {{"output", value(3)}}, {}, 6});
    return source;
}

} // namespace fuselens
