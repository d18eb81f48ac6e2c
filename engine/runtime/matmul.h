// Matrix products by cuBLASLt, in full precision: no TF32, and partial sums are never rounded to the result's type.
#pragma once

#include "engine/runtime/device_memory.h"

namespace fuselens {

/// Chooses an algorithm once for each layout and alignment. Its calls share a workspace, so they must not overlap.
class MatmulLibrary {
public:
    /// The Device's context must be current. Throws ErrorKind::Missing where cuBLASLt is absent.
    explicit MatmulLibrary(Device& device);
    ~MatmulLibrary();

    void multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, void* stream);

private:
    struct State;
    std::unique_ptr<State> m_state;
};

} // namespace fuselens
