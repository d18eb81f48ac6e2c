// The reference's work on a Case, recorded without running it, for resources/standalone/reference.cpp to replay. So an
// export is made with no GPU and no large files, and yet judges its results by the same bounds as `check`.
#pragma once

#include "engine/plan/plan.h"

namespace fuselens {

struct ReferenceRecording {
    std::string steps;   ///< Sections that each close with "end": the inputs, the reference, and then the trials.
    std::string kernels; ///< The CUDA of those that the steps launch.
};

ReferenceRecording recordReference(const Case& source, const Graph& graph, const Plan& plan, const Target& target);

} // namespace fuselens
