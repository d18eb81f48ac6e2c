// Kernels for the ops that fit no fused skeleton: scan, sort and scatter. Each is a segment of its own.
#pragma once

#include "engine/passes/layouts.h"
#include "engine/plan/plan.h"

namespace fuselens {

/// What one launch does, for the cost model.
struct LaunchWork {
    int64_t elements = 0;
    double instructionsPerElement = 0;
    double loadedBytesPerElement = 0;
    double storedBytesPerElement = 0;
};

/// The launches are in order, and `launches[i].kernel` indexes `kernels`. Buffers are numbered locally: first those
/// that the node's operands view, then its result, which is dense and row-major, and then `scratchBytes`. A scatter
/// works in place, so its result must already hold its first operand.
struct TemplateKernels {
    std::string scheduler; ///< "scan", "sort" or "scatter".
    std::string why;
    std::vector<KernelReport> kernels;
    std::vector<KernelLaunch> launches;
    std::vector<int64_t> scratchBytes;
    std::vector<LaunchWork> work; ///< Each launch has an entry.
};

/// The node is a Scan, a Sort or a Scatter, and has at least one element.
TemplateKernels emitTemplateKernels(const Graph& graph, const Layouts& layouts, NodeId node, const Target& target);

} // namespace fuselens
