// Exports a Plan's kernels as PTX, as cubins, or as a CUDA project that checks and times them without Fuselens.
// The project's fixed files are in resources/standalone. A script's own text goes into the manifest, and nowhere else.
#pragma once

#include "engine/plan/plan.h"
#include "engine/runtime/kernel_compiler.h"

namespace fuselens {

/// Maps each file's relative path to its contents.
using ExportedFiles = std::map<std::string, std::string>;

/// `graph` is `source` as bound, and `plan` was made from it for `target`.
ExportedFiles standaloneProject(const Case& source, const Graph& graph, const Plan& plan, const Target& target);

/// Returns the manifest, and each distinct kernel in the format "ptx" or "cubin".
ExportedFiles compiledKernels(const Case& source, const Plan& plan, int arch, const std::string& format,
                              KernelCompiler& compiler);

} // namespace fuselens
