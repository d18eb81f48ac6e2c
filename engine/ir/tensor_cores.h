// What the tensor cores ask of the matrices that they read, and of the threads that run them. Fused attention and
// products with an epilogue share these facts.
#pragma once

namespace fuselens {

/// Every matrix operand has a 16-bit type.
constexpr int matrixElementBytes = 2;
/// TMA, `cp.async` and vector loads move a matrix in aligned runs of 16 bytes, which hold this many elements.
constexpr int alignedRunElements = 8;

/// A swizzled tile in shared memory starts at a multiple of eight of its rows, which take this many bytes.
constexpr int swizzleAlignment = 1024;

constexpr int warpgroupThreads = 128;
/// One `wgmma` multiplies this many rows.
constexpr int warpgroupRows = 64;
/// A thread is given its registers in multiples of this.
constexpr int registerStep = 8;
/// The warpgroup that loads the tiles keeps this many registers for each thread, and gives the rest to the others.
constexpr int loaderRegisters = 24;

} // namespace fuselens
