// The properties of a GPU that schedules are chosen from.
#pragma once

#include <cstdint>
#include <string>

namespace fuselens {

/// A block may use this much shared memory on every GPU. A kernel must opt in to more.
constexpr int64_t sharedWithoutOptIn = 48 << 10;

/// Only this architecture has `wgmma`.
constexpr int hopperArch = 90;

/// The defaults describe an H100 SXM.
struct Target {
    int arch = 90; ///< It is 90 for sm_90.
    int multiprocessors = 132;
    int threadsPerSm = 2048;
    int blocksPerSm = 32;
    int registersPerSm = 65536;
    int64_t sharedPerSm = 228 << 10;
    int64_t sharedPerBlock = 227 << 10;
    int64_t cacheBytes = 50 << 20; ///< This is the size of L2.
    int largestCluster = 8;        ///< It is 1 where there are no clusters.
    double bytesPerUs = 3.0e6;     ///< This is the memory bandwidth.
};

/// The GPU reads this many elements in about the time that a kernel takes to start.
inline int64_t elementsWorthALaunch(const Target& target) {
    constexpr int64_t perSm = 16 << 10;
    return perSm * target.multiprocessors;
}

} // namespace fuselens
