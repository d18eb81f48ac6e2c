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
    /// Downloads inputs and results, and computes the reference on the CPU. Quicker where the Device is an emulator.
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

/// Throws ErrorKind::Missing, with the bytes needed, unless checkOnCpu and `otherBytes` fit in the host's free memory.
/// It allocates nothing: call it with inputBytes() before making the inputs.
void requireHostMemory(const Graph& graph, const Plan& plan, int64_t otherBytes);

} // namespace fuselens
