#include "tests/emulator/host/grid.h"

#include "tests/emulator/host/fiber.h"
#include "tests/emulator/host/mbarriers.h"
#include "tests/emulator/host/sanitizer.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

EmulatedIndex threadIdx, blockIdx, blockDim, gridDim;

namespace fuselens::emulator {

constexpr unsigned warpSize = 32;

struct Barrier {
    size_t expected = 0;
    std::vector<Thread*> waiting;
};

struct Warp {
    Barrier barrier;
    /// Exchanges use the two sets in turn, so that a lane which runs ahead cannot overwrite what others have yet to
    /// read.
    std::array<WarpWords, 2> values{};
};

struct Block {
    EmulatedIndex index{};
    Barrier barrier;
    int barrierLine = 0;
    size_t runningThreads = 0;
    unsigned char* shared = nullptr; ///< Null once the block has exited.
    std::vector<Warp> warps;
};

struct AsyncCopy {
    void* to;
    std::array<char, 16> data;
    int bytes;
    int group;
};

struct Thread {
    EmulatedIndex index{};
    unsigned lane = 0;
    Block* block = nullptr;
    Warp* warp = nullptr;
    Fiber* fiber = nullptr; ///< From its first turn until it exits.
    unsigned exchanges = 0;
    int committedGroups = 0;
    std::vector<AsyncCopy> copies;
};

namespace {

/// The launch in progress. It is global because kernels reach it through plain functions.
struct Grid {
    const EmulatedKernel* kernel = nullptr;
    const Launch* launch = nullptr;
    const unsigned long long* parameters = nullptr;
    std::minstd_rand random;
    std::vector<Block> blocks;
    std::vector<Thread> threads;
    Barrier clusterBarrier;
    /// A stack, so that a warp runs on to its next block barrier before others start: that exposes missing ones.
    std::vector<Thread*> ready;
    std::vector<Fiber*> idleFibers;
    Thread* current = nullptr;
} grid;

EmulatedIndex indexOf(uint64_t flat, const EmulatedIndex& sizes) {
    return {unsigned(flat % sizes.x), unsigned(flat / sizes.x % sizes.y), unsigned(flat / sizes.x / sizes.y)};
}

void wait(Barrier& barrier) {
    barrier.waiting.push_back(grid.current);
    if (barrier.waiting.size() == barrier.expected)
        wake(barrier.waiting);
    grid.current->fiber->pause();
}

void completeCopiesBefore(int group) {
    std::erase_if(grid.current->copies, [&](const AsyncCopy& copy) {
        if (copy.group >= group)
            return false;
        __asan_unpoison_memory_region(copy.to, copy.bytes);
        std::memcpy(copy.to, copy.data.data(), copy.bytes);
        return true;
    });
}

/// A fiber serves one thread after another, so a kernel with no barrier needs a single stack.
[[noreturn]] void runThreads() {
    while (true) {
        grid.kernel->run(grid.parameters);
        Thread& thread = *grid.current;
        completeCopiesBefore(thread.committedGroups + 1);
        if (--thread.block->runningThreads == 0)
            std::free(std::exchange(thread.block->shared, nullptr));
        grid.idleFibers.push_back(thread.fiber);
        std::exchange(thread.fiber, nullptr)->pause();
    }
}

void makeCurrent(Thread& thread) {
    grid.current = &thread;
    threadIdx = thread.index;
    blockIdx = thread.block->index;
}

void giveTurn(Thread& thread) {
    makeCurrent(thread);
    if (!thread.fiber) {
        if (grid.idleFibers.empty())
            grid.idleFibers.push_back(new Fiber(runThreads));
        thread.fiber = grid.idleFibers.back();
        grid.idleFibers.pop_back();
    }
    thread.fiber->resume();
}

void failIfWaiting(const Barrier& barrier, const char* name) {
    if (barrier.waiting.empty())
        return;
    makeCurrent(*barrier.waiting.front());
    std::fprintf(stderr, "Only %zu of %zu threads reached %s.\n", barrier.waiting.size(), barrier.expected, name);
    fail("Deadlock at a divergent barrier");
}

void arrangeCluster() {
    const unsigned blockSize = blockDim.x * blockDim.y * blockDim.z;
    grid.blocks.assign(grid.launch->cluster, {});
    grid.threads.clear();
    for (Block& block : grid.blocks) {
        block.barrier.expected = blockSize;
        block.warps.resize((blockSize + warpSize - 1) / warpSize);
        for (Warp& warp : block.warps)
            std::memset(warp.values.data(), poisonByte, sizeof warp.values);
        for (unsigned i = 0; i < blockSize; ++i) {
            Warp& warp = block.warps[i / warpSize];
            ++warp.barrier.expected;
            grid.threads.push_back({indexOf(i, blockDim), i % warpSize, &block, &warp});
        }
    }
    grid.clusterBarrier.expected = grid.threads.size();
}

void runCluster(uint64_t cluster) {
    uint64_t flat = cluster * grid.blocks.size();
    for (Block& block : grid.blocks) {
        block.index = indexOf(flat++, gridDim);
        block.runningThreads = block.barrier.expected;
        block.shared = allocatePoisoned(grid.launch->sharedBytes, 1024);
    }
    for (Thread& thread : grid.threads) {
        thread.exchanges = 0;
        grid.ready.push_back(&thread);
    }
    std::shuffle(grid.ready.begin(), grid.ready.end(), grid.random);
    while (!grid.ready.empty()) {
        Thread& thread = *grid.ready.back();
        grid.ready.pop_back();
        giveTurn(thread);
    }
    finishMbarriers();
    for (const Block& block : grid.blocks) {
        for (const Warp& warp : block.warps)
            failIfWaiting(warp.barrier, "a shuffle, a tensor-core instruction or __syncwarp");
        failIfWaiting(block.barrier, "__syncthreads");
    }
    failIfWaiting(grid.clusterBarrier, "the cluster's barrier");
}

} // namespace

void sleepAmong(std::vector<Thread*>& sleepers) {
    sleepers.push_back(grid.current);
    grid.current->fiber->pause();
}

void wake(std::vector<Thread*>& sleepers) {
    std::shuffle(sleepers.begin(), sleepers.end(), grid.random);
    grid.ready.insert(grid.ready.end(), sleepers.begin(), sleepers.end());
    sleepers.clear();
}

bool isShared(const void* address) {
    const auto offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(emulatedShared());
    return offset < grid.launch->sharedBytes;
}

const WarpWords& gatherFromWarp(const LaneWords& mine) {
    Thread& thread = *grid.current;
    WarpWords& values = thread.warp->values[thread.exchanges++ % 2];
    values[thread.lane] = mine;
    wait(thread.warp->barrier);
    return values;
}

void runGrid(const EmulatedKernel& kernel, const Launch& launch, std::span<const unsigned long long> parameters) {
    if (parameters.size() != kernel.parameterCount) {
        std::fprintf(stderr, "%s takes %d parameters, not %zu.\n", launch.name.data(), kernel.parameterCount,
                     parameters.size());
        fail("Bad launch");
    }
    grid.kernel = &kernel;
    grid.launch = &launch;
    grid.parameters = parameters.data();
    grid.random.seed(launch.seed);
    gridDim = {launch.grid[0], launch.grid[1], launch.grid[2]};
    blockDim = {launch.block[0], launch.block[1], launch.block[2]};
    arrangeCluster();

    std::vector<uint64_t> clusters(uint64_t{gridDim.x} * gridDim.y * gridDim.z / launch.cluster);
    std::iota(clusters.begin(), clusters.end(), 0);
    std::shuffle(clusters.begin(), clusters.end(), grid.random);
    for (const uint64_t cluster : clusters)
        runCluster(cluster);
    grid.current = nullptr;
}

void printRunningThread() {
    if (grid.current)
        std::fprintf(stderr, "In kernel %s, block (%u, %u, %u), thread (%u, %u, %u):\n", grid.launch->name.data(),
                     blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z);
}

unsigned char* allocatePoisoned(uint64_t bytes, uint64_t alignment) {
    void* memory = nullptr;
    if (posix_memalign(&memory, alignment, std::max<uint64_t>(bytes, 1)) != 0)
        fail("Out of memory");
    std::memset(memory, poisonByte, bytes);
    if (bytes == 0)
        __asan_poison_memory_region(memory, 1);
    return static_cast<unsigned char*>(memory);
}

void fail(const char* problem) {
    printRunningThread();
    std::fprintf(stderr, "%s.\n", problem);
    if (grid.current)
        __sanitizer_print_stack_trace();
    std::_Exit(1);
}

} // namespace fuselens::emulator

using namespace fuselens::emulator;

unsigned char* emulatedShared() {
    return grid.current->block->shared;
}

unsigned emulatedLane() {
    return grid.current->lane;
}

void emulatedBlockSync(int line) {
    Block& block = *grid.current->block;
    if (!block.barrier.waiting.empty() && block.barrierLine != line) {
        std::fprintf(stderr, "Threads wait at the __syncthreads of lines %d and %d.\n", block.barrierLine, line);
        fail("Deadlock at a divergent barrier");
    }
    block.barrierLine = line;
    wait(block.barrier);
}

unsigned long long emulatedExchange(unsigned mask, unsigned long long value, unsigned from) {
    if (mask != ~0U)
        fail("Only full masks are emulated");
    const LaneWords& words = gatherFromWarp({unsigned(value), unsigned(value >> 32)})[from % warpSize];
    return words[0] | uint64_t{words[1]} << 32;
}

void emulatedClusterSync() {
    wait(grid.clusterBarrier);
}

void* emulatedClusterShared(void* mine, unsigned rank) {
    if (!isShared(mine) || rank >= grid.blocks.size())
        fail("The address is not in the cluster's shared memory");
    if (!grid.blocks[rank].shared)
        fail("The block whose shared memory is wanted has exited");
    return grid.blocks[rank].shared + (static_cast<unsigned char*>(mine) - emulatedShared());
}

void emulatedCopyAsync(void* to, const void* from, int bytes) {
    if (bytes != 4 && bytes != 8 && bytes != 16)
        fail("cp.async copies 4, 8 or 16 bytes");
    if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % bytes != 0)
        fail("cp.async was given a misaligned address");
    if (!isShared(to) || isShared(from))
        fail("cp.async copies from global to shared memory");
    if (__asan_region_is_poisoned(to, bytes) || __asan_region_is_poisoned(const_cast<void*>(from), bytes))
        fail("cp.async is out of bounds, or its target awaits an earlier copy");
    AsyncCopy copy{to, {}, bytes, grid.current->committedGroups};
    std::memcpy(copy.data.data(), from, bytes);
    grid.current->copies.push_back(copy);
    std::memset(to, poisonByte, bytes);
    // The sanitizer marks memory in units of 8 bytes; smaller targets have only their NaNs to show.
    if (bytes >= 8)
        __asan_poison_memory_region(to, bytes);
}

void emulatedCopyCommit() {
    ++grid.current->committedGroups;
}

void emulatedCopyWait(int groupsLeftPending) {
    completeCopiesBefore(grid.current->committedGroups - groupsLeftPending);
}
