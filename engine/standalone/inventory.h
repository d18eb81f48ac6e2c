// Assigns an export's file names to a Plan's kernels, and places to its buffers.
#pragma once

#include "engine/plan/plan.h"

#include <unordered_map>

namespace fuselens {

/// The Plan must outlive it.
struct Inventory {
    struct Kernel {
        const KernelReport* report = nullptr;
        std::string stem;        ///< The kernel's name, with a number if another source has that name too.
        int64_t sharedBytes = 0; ///< The most dynamic shared memory that any of its launches uses.

        std::string path(const std::string& extension) const { return "kernels/" + stem + "." + extension; }
    };

    explicit Inventory(const Plan& plan);

    /// The architecture that all the kernels compile for. It is sm_90a if one of them needs that.
    std::string archName(int arch) const;

    std::vector<Kernel> kernels; ///< There is one for each distinct source, in order of first launch.
    std::unordered_map<std::string_view, int> kernelOfSource;
    bool callsLibrary = false;
    /// A buffer's place is an input's slot, an output's number, or an offset in the scratch memory or the counters.
    std::vector<int64_t> places;
    std::vector<int64_t> outputBytes;
    int64_t scratchBytes = 0;
    int64_t counterBytes = 0;
};

} // namespace fuselens
