// A MatmulCall by three plain loops, on any Device's memory. It also holds the call to its contract.
#pragma once

#include "engine/runtime/device.h"

namespace fuselens::emulator {

void multiplyOnHost(Device& device, const MatmulCall& call, std::span<const DevicePointer> buffers);

} // namespace fuselens::emulator
