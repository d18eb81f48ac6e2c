// Reads what ran on the GPU, and for how long, from CUPTI's activity records.
// CUPTI serves one client in a process, so a trace cannot coexist with another trace, torch.profiler or Nsight.
#pragma once

#include "engine/runtime/device.h"

namespace fuselens {

struct Activity {
    std::string name; ///< It is a kernel's demangled name, "memset" or "memcpy".
    uint64_t startNs = 0;
    uint64_t endNs = 0;
    // The rest describes a kernel's launch, and stays zero for a memset or a memcpy.
    std::array<int64_t, 3> grid = {};
    std::array<int64_t, 3> block = {};
    int64_t sharedBytes = 0; ///< Static and dynamic together.
    int registers = 0;
};

/// Records the work of every library in the process. Launches cost the host more while it lives.
class ActivityTrace {
public:
    /// Throws ErrorKind::Missing where CUPTI is absent, or cannot attach.
    explicit ActivityTrace(Device& device);
    ActivityTrace(const ActivityTrace&) = delete;
    ActivityTrace& operator=(const ActivityTrace&) = delete;
    ~ActivityTrace();

    /// Waits for the GPU, and gives what has run since the last call, in the order in which it started.
    std::vector<Activity> take();

    /// Returns CUPTI's API version, as in "130001".
    static std::string version();

private:
    Device& m_device;
};

} // namespace fuselens
