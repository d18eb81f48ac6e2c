// Runs one launch: clusters one after another in shuffled order, and a cluster's threads together, as fibers.
#pragma once

#include "tests/emulator/host/intrinsics.h"
#include "tests/emulator/host/protocol.h"

#include <array>
#include <span>
#include <vector>

namespace fuselens::emulator {

void runGrid(const EmulatedKernel& kernel, const Launch& launch, std::span<const unsigned long long> parameters);

using LaneWords = std::array<unsigned, 6>;
using WarpWords = std::array<LaneWords, 32>;
/// Waits for the running thread's whole warp, and gives the words that each lane brought.
const WarpWords& gatherFromWarp(const LaneWords& mine);

struct Thread;
/// Puts the running thread to sleep among `sleepers`, until they are woken.
void sleepAmong(std::vector<Thread*>& sleepers);
void wake(std::vector<Thread*>& sleepers);

/// Whether the address lies in the running block's shared memory.
bool isShared(const void* address);

/// Names the kernel, block and thread that are running, if any, on standard error.
void printRunningThread();

/// Exactly `bytes` of poison; even with none, the address is distinct and cannot be read.
unsigned char* allocatePoisoned(uint64_t bytes, uint64_t alignment);

[[noreturn]] void fail(const char* problem);

} // namespace fuselens::emulator
