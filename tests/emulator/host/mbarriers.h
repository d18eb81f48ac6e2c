// The state of the running cluster's mbarriers and named barriers.
#pragma once

namespace fuselens::emulator {

/// Call this once no thread of the cluster can run. It fails if one still waits, or if nobody waited for a copy.
void finishMbarriers();

/// Where a byte of a swizzled tile lies, given its address in shared memory without the swizzle.
constexpr unsigned swizzledAddress(unsigned address, unsigned rowBytes) {
    return address ^ (address >> 3 & (rowBytes - 16));
}

} // namespace fuselens::emulator
