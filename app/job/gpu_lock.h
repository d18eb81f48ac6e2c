// Makes one user's Fuselens processes take turns at timing, since two on one GPU would slow each other's kernels.
#pragma once

#include "engine/platform/descriptor.h"

#include <string>

namespace fuselens {

/// Waits for its turn. Processes that CUDA_VISIBLE_DEVICES points at different GPUs do not wait for each other, and
/// where no lock can be made, nobody waits.
class GpuLock {
public:
    /// `remote` is the machine that has the GPU; empty for this one.
    explicit GpuLock(const std::string& remote);

private:
    Descriptor m_file;
};

} // namespace fuselens
