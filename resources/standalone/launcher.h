// Runs the fusion. To use it in a program of your own, take this file, launcher.cpp, gpu.*, tensor_map.h, any
// matmul.h and the cubins.
#pragma once

#include "gpu.h"

#include <vector>

/// One argument of the fusion: a tensor or a scalar. The kernels are made for the sizes, strides and alignments that
/// manifest.json lists, and serve no others.
struct Input {
    gpu::Address address = 0; ///< Of the first element.
    long long integer = 0;
    double real = 0;
    double imaginary = 0;
};

struct Arguments {
    std::vector<Input> inputs;
    std::vector<gpu::Address> outputs; ///< One buffer for each of outputBytes(), aligned to 256 bytes.
    /// Of the random generator.
    long long seed = 0;
    long long offset = 0;
};

/// The executions of one Launcher share its scratch memory, so they must not overlap. Make one for each stream.
class Launcher {
public:
    /// A context must be current. `folder` holds the cubins.
    explicit Launcher(const std::string& folder);

    /// With the script's scalars, and no addresses.
    static Arguments scriptArguments();
    static std::vector<long long> outputBytes();

    /// Starts one execution, and does not wait for it.
    void run(const Arguments& arguments, CUstream stream = nullptr) const;
    /// Waits for the GPU, and throws std::out_of_range if an execution met an index that was out of range. The kernels
    /// clamp such an index, so they touch no other memory, but their results are wrong.
    void checkIndices() const { m_indexFault.throwIfSet(); }

private:
    std::vector<gpu::Kernel> m_kernels;
    gpu::Memory m_scratch;
    gpu::Memory m_counters;  ///< Kernels leave them at zero.
    gpu::Memory m_workspace; ///< For cuBLASLt.
    gpu::IndexFault m_indexFault;
};
