// Reads whole tensors where they lie, and brings back only a summary.
#pragma once

#include "engine/reference/tensor.h"

#include <string>

namespace fuselens {

using portable::Differences;

/// The two have one shape. Elements are numbered row-major.
Differences compare(Machine& machine, const Tensor& reference, const Tensor& actual);

/// The relative L2 distance over the finite elements; the absolute one where the reference is all zero.
double relativeError(const Differences& differences);

/// "element [3, 7] is 1.5, where the reference has 1.25 and allows 1.24 to 1.26"
std::string describeElement(Machine& machine, const Tensor& reference, const Tensor& actual, int64_t index);

/// A hash of an exact tensor's bits. Those of disjoint views with one first address add up to their union's.
uint64_t fingerprint(Machine& machine, const Tensor& x);

} // namespace fuselens
