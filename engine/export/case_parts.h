// The pieces from which exports, what-if, sweeps and minimising make new Cases.
#pragma once

#include "engine/report/definition.h"

#include <functional>

namespace fuselens {

Argument argumentOf(const Shape& numbers);
Argument argumentOf(const Axes& numbers);
/// The `stride_order` of a tensor with these strides: for each axis its place in memory, 0 being innermost.
Argument strideOrderOf(const Shape& strides);
/// The arguments of a `define_tensor` that promises just what the input is.
std::map<std::string, Argument> declarationOf(const InputRecipe& input);
/// Values that suit most ops: in [−1, 1), or for whole types 0 and 1, which are valid positions in nearly any tensor.
StorageRecipe randomStorage(DType type, int64_t count);

/// Each id of a value that an argument holds, at any depth.
void forEachReference(Argument& argument, const std::function<void(ValueRef&)>& visit);
std::vector<int> operandsOf(Statement statement);

} // namespace fuselens
