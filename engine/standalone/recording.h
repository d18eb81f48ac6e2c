// Records the reference's launches for a Case without running them, for resources/standalone/reference.cpp to replay.
// An export thus needs no GPU to make and holds no large files, but judges its results by the same bounds as `check`.
#pragma once

#include "engine/plan/plan.h"

namespace fuselens {

struct ReferenceRecording {
    std::string steps;   ///< Sections that each close with "end": the inputs, the reference, and then the trials.
    std::string kernels; ///< The CUDA source of the kernels that the steps launch.
};

ReferenceRecording recordReference(const Case& source, const Graph& graph, const Plan& plan, const Target& target);

} // namespace fuselens
