// The findings on Fuselens's matrix products: those in float32, and attention whose scores pass through memory.
#pragma once

#include "engine/report/report.h"

namespace fuselens {

/// Products in TF32, and fused attention, reach about this share of the tensor cores' peak.
constexpr double reachedShareOfPeak = 0.5;
constexpr std::string_view adviceOnWrittenAttention =
    "Call F.scaled_dot_product_attention in place of the two products and the softmax";

/// Sets the FLOPs of float32 products beside the peak rates with and without TF32.
std::string describeFloatWork(double flops, const std::optional<PeakRates>& peak);

/// Whether the segment is a library call or a tensor-core kernel. Either loads its operands from memory.
bool computesProduct(const SegmentReport& segment);

std::vector<Finding> findingsOnProducts(const FusionReport& fusion);

} // namespace fuselens
