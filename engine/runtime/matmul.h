// Matrix products by cuBLASLt, in full precision: no TF32, and partial sums are never rounded to the result's type.
#pragma once

#include "engine/runtime/device.h"

namespace fuselens {

/// Chooses an algorithm once for each layout and alignment.
class MatmulLibrary {
public:
    /// NVIDIA recommends this much for Hopper; with less, some of the fastest kernels are not offered.
    static constexpr int64_t workspaceBytes = 32 << 20;

    /// A context must be current. Throws ErrorKind::Missing where cuBLASLt is absent.
    MatmulLibrary();
    ~MatmulLibrary();

    void multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, DevicePointer workspace,
                  void* stream);

private:
    struct State;
    std::unique_ptr<State> m_state;
};

} // namespace fuselens
