// Runs the fusion. To use it in a program of your own, take this file, launcher.cpp, gpu.*, any matmul.* and the
// cubins.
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

/// Executions share scratch memory, so they must not overlap.
class Launcher {
public:
    /// A context must be current. `folder` holds the cubins.
    explicit Launcher(const std::string& folder);

    /// With the script's scalars, and no addresses.
    static Arguments scriptArguments();
    static std::vector<long long> outputBytes();

    /// Starts one execution, and does not wait for it.
    void run(const Arguments& arguments, CUstream stream = nullptr) const;

private:
    std::vector<gpu::Kernel> m_kernels;
    gpu::Memory m_scratch;
    gpu::Memory m_counters; ///< Kernels leave them at zero.
};
