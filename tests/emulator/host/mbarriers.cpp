// Named barriers, mbarriers, and the TMA loads that complete on them. A load spoils its target as early as the hardware
// could, and fills it as late, so that a missing wait on either side shows as NaNs.
#include "tests/emulator/host/mbarriers.h"

#include "tests/emulator/host/grid.h"
#include "tests/emulator/host/sanitizer.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>

namespace fuselens::emulator {
namespace {

struct BoxCopy {
    unsigned char* to = nullptr;
    std::vector<unsigned char> bytes;
};

struct Mbarrier {
    unsigned arrivals = 0;
    unsigned missingArrivals = 0;
    int64_t missingBytes = 0;
    unsigned parity = 0;
    std::vector<BoxCopy> inFlight; ///< These belong to the current phase.
    std::vector<BoxCopy> complete; ///< These belong to ended phases, and the next successful wait writes them.
    std::vector<Thread*> sleepers;
};

struct NamedBarrier {
    unsigned arrived = 0;
    std::vector<Thread*> sleepers;
};

std::map<const void*, Mbarrier> mbarriers;
/// They are keyed by the block's shared memory, and by number.
std::map<std::pair<const void*, unsigned>, NamedBarrier> namedBarriers;

Mbarrier& mbarrierAt(const void* address) {
    const auto found = mbarriers.find(address);
    if (found == mbarriers.end())
        fail("An mbarrier is used before it is initialised");
    return found->second;
}

void endPhaseIfComplete(Mbarrier& barrier) {
    if (barrier.missingArrivals > 0 || barrier.missingBytes != 0)
        return;
    barrier.parity ^= 1;
    barrier.missingArrivals = barrier.arrivals;
    std::ranges::move(barrier.inFlight, std::back_inserter(barrier.complete));
    barrier.inFlight.clear();
    wake(barrier.sleepers);
}

/// The box as it will lie in shared memory, at a multiple of eight rows.
std::vector<unsigned char> readBox(const EmulatedTensorMap& map, const int* start) {
    const int last = map.rank - 1;
    const unsigned rowBytes = map.box[last] * map.elementBytes;
    unsigned elements = 1;
    for (int axis = 0; axis <= last; ++axis)
        elements *= map.box[axis];
    std::vector<unsigned char> bytes(size_t{elements} * map.elementBytes);
    for (unsigned element = 0; element < elements; ++element) {
        uint64_t address = map.address;
        bool isInside = true;
        for (int axis = last, rest = static_cast<int>(element); axis >= 0; rest /= map.box[axis--]) {
            const int coordinate = start[axis] + rest % map.box[axis];
            isInside = isInside && coordinate >= 0 && coordinate < map.sizes[axis];
            address += coordinate * map.strideBytes[axis];
        }
        if (!isInside)
            continue;
        if (__asan_region_is_poisoned(reinterpret_cast<void*>(address), map.elementBytes))
            fail("A tensor map reaches beyond its tensor's memory");
        std::memcpy(&bytes[swizzledAddress(element * map.elementBytes, rowBytes)], reinterpret_cast<void*>(address),
                    map.elementBytes);
    }
    return bytes;
}

void startCopy(void* to, void* barrierAddress, const std::vector<unsigned char>& bytes) {
    if (__asan_region_is_poisoned(to, bytes.size()))
        fail("A TMA load is out of bounds");
    std::memset(to, poisonByte, bytes.size());
    Mbarrier& barrier = mbarrierAt(barrierAddress);
    barrier.inFlight.push_back({static_cast<unsigned char*>(to), bytes});
    barrier.missingBytes -= std::ssize(bytes);
    endPhaseIfComplete(barrier);
}

} // namespace

void finishMbarriers() {
    for (const auto& [address, barrier] : mbarriers) {
        if (!barrier.sleepers.empty())
            fail("Deadlock at an mbarrier whose phase never ends");
        if (!barrier.inFlight.empty() || !barrier.complete.empty())
            fail("A block exited without waiting for a TMA load");
    }
    for (const auto& [key, barrier] : namedBarriers)
        if (!barrier.sleepers.empty())
            fail("Deadlock at a named barrier");
    mbarriers.clear();
    namedBarriers.clear();
}

} // namespace fuselens::emulator

using namespace fuselens::emulator;

void emulatedMbarrierInit(void* barrier, unsigned arrivals) {
    if (!isShared(barrier) || reinterpret_cast<uintptr_t>(barrier) % 8 != 0 || arrivals == 0)
        fail("An mbarrier lies in shared memory, is aligned to 8 bytes, and counts at least one arrival");
    mbarriers[barrier] = {.arrivals = arrivals, .missingArrivals = arrivals};
}

void emulatedMbarrierArrive(void* barrier, unsigned expectedBytes) {
    Mbarrier& state = mbarrierAt(barrier);
    if (state.missingArrivals == 0)
        fail("An mbarrier got more arrivals than its phase counts");
    --state.missingArrivals;
    state.missingBytes += expectedBytes;
    endPhaseIfComplete(state);
}

void emulatedMbarrierWait(void* barrier, unsigned parity) {
    Mbarrier& state = mbarrierAt(barrier);
    while (state.parity == parity)
        sleepAmong(state.sleepers);
    for (const BoxCopy& copy : state.complete)
        std::ranges::copy(copy.bytes, copy.to);
    state.complete.clear();
}

void emulatedNamedBarrier(unsigned number, unsigned threads, bool waits) {
    if (number < 1 || number > 15 || threads % 32 != 0)
        fail("A named barrier has a number from 1 to 15, and counts whole warps");
    gatherFromWarp({}); // The hardware counts warps, so no lane arrives twice before another has arrived once.
    NamedBarrier& barrier = namedBarriers[{emulatedShared(), number}];
    if (++barrier.arrived == threads) {
        barrier.arrived = 0;
        wake(barrier.sleepers);
    } else if (waits) {
        sleepAmong(barrier.sleepers);
    }
}

void emulatedLoadBox(void* to, const void* map, void* barrier, const int* coordinates, int rank, unsigned blocks) {
    const auto& tensor = *static_cast<const EmulatedTensorMap*>(map);
    if (rank != tensor.rank)
        fail("A TMA load has another rank than its tensor map");
    if (coordinates[rank - 1] * tensor.elementBytes % 16 != 0)
        fail("A box starts at a multiple of 16 bytes in its row");
    if (!isShared(to) || reinterpret_cast<uintptr_t>(to) % (8 * tensor.box[rank - 1] * tensor.elementBytes) != 0)
        fail("A TMA load writes to shared memory, at a multiple of eight rows");
    const std::vector<unsigned char> bytes = readBox(tensor, coordinates);
    if (blocks == 0)
        startCopy(to, barrier, bytes);
    for (unsigned block = 0; blocks >> block != 0; ++block)
        if (blocks >> block & 1)
            startCopy(emulatedClusterShared(to, block), emulatedClusterShared(barrier, block), bytes);
}
