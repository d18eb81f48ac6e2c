// What an export calls a Plan's kernels, and where it keeps the Plan's buffers.
#pragma once

#include "engine/plan/plan.h"

#include <unordered_map>

namespace fuselens {

/// The Plan must outlive it.
struct Inventory {
    struct Kernel {
        const KernelReport* report = nullptr;
        std::string stem;        ///< The kernel's name, with a number if another source has that name too.
        int64_t sharedBytes = 0; ///< The most of any launch.

        std::string path(const std::string& extension) const { return "kernels/" + stem + "." + extension; }
    };

    explicit Inventory(const Plan& plan);

    std::vector<Kernel> kernels; ///< One for each distinct source, in the order of their first launches.
    std::unordered_map<std::string_view, int> kernelOfSource;
    bool callsLibrary = false;
    /// For each buffer: an input's slot, an output's number, or its offset in the scratch memory or the counters.
    std::vector<int64_t> places;
    std::vector<int64_t> outputBytes;
    int64_t scratchBytes = 0;
    int64_t counterBytes = 0;
};

} // namespace fuselens
