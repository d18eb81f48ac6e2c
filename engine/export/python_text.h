// Values and recipes as Python expressions.
#pragma once

#include "engine/report/definition.h"

#include <string>

namespace fuselens {

/// It evaluates to exactly this value, of this kind.
std::string pythonLiteral(const Scalar& value);
std::string pythonTuple(const Shape& sizes);
/// "torch.bfloat16"
std::string torchName(DType type);
/// A flat CUDA tensor, filled and cast as the recipe says.
std::string storageExpression(StorageRecipe recipe);

} // namespace fuselens
