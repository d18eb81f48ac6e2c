// The judge: runs a Plan, and compares what it gives with the float64 reference. docs/checking.md has the method.
#pragma once

#include "engine/runtime/executor.h"

namespace fuselens {

/// A tensor that a peer returned, in the memory that the inputs are in. A complex one counts complex elements.
struct PeerOutput {
    DevicePointer address = 0;
    DType type = DType::Float;
    Shape sizes;
    Shape strides;
};

struct CheckOptions {
    GeneratorState generator = {0x5eed, 4};
    /// How many executions must agree bit for bit.
    int repeats = 5;
    /// Downloads inputs and results, and computes the reference on the CPU. That is quicker where the Device is an
    /// emulator.
    bool referenceOnHost = false;
    /// What eager PyTorch returned for equal inputs, one for each returned output; or nothing. A peer that writes in
    /// place needs an InputData of its own.
    std::vector<PeerOutput> eager;
};

/// `graph` is as bound, and `plan` was made from it. Inputs that are written in place get their old values back.
CheckReport checkOnDevice(const Graph& graph, const Plan& plan, Device& device, std::span<const CallArgument> arguments,
                          const CheckOptions& options = {});

/// Judges the interpreter, run on the Plan's own Graph in the declared types; so it checks the passes, and no kernel.
/// The arguments are in host memory, and are only read.
CheckReport checkOnCpu(const Graph& graph, const Plan& plan, std::span<const CallArgument> arguments,
                       const CheckOptions& options = {});

/// Whether over half of some output is NaN in the reference, so that the verdict says little about it.
bool isMostlyNan(const CheckReport& report);

struct HostCost {
    int64_t bytes = 0;  ///< The most memory that is held at once.
    double seconds = 0; ///< This is an estimate, for the cores that the process may use.
};

/// What checkOnCpu would take, together with making `inputBytes` of inputs. It allocates and computes nothing.
HostCost costOfCheckOnCpu(const Graph& graph, const Plan& plan, int64_t inputBytes);

} // namespace fuselens
