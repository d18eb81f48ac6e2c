// Kernels for the ops that fit no fused skeleton: scan, sort and scatter. Each is a segment of its own.
#pragma once

#include "engine/plan/plan.h"

namespace fuselens {

/// Launches in order; `launches[i].kernel` indexes `kernels`. Buffers are numbered locally: the node's operands, then
/// its result, all dense and row-major, then `scratchBytes`.
struct TemplateKernels {
    std::string scheduler; ///< "scan", "sort" or "scatter".
    std::string why;
    std::vector<KernelReport> kernels;
    std::vector<KernelLaunch> launches;
    std::vector<int64_t> scratchBytes;
};

/// For a Scan, Sort or Scatter node with at least one element.
TemplateKernels emitTemplateKernels(const Graph& graph, NodeId node, const Target& target);

} // namespace fuselens
