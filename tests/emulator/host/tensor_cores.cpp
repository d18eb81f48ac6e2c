// ldmatrix, mma.sync and wgmma. Each lane posts its words to the warp, and then computes its own share of the result.
#include "engine/index/fragments.h"
#include "tests/emulator/host/grid.h"
#include "tests/emulator/host/mbarriers.h"
#include "tests/emulator/host/sanitizer.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <map>

namespace fuselens::emulator {
namespace {

constexpr int depth = 16; ///< One instruction sums this many products for each result.

/// Names the lane that holds an element of a matrix, and the element's number in that lane.
struct Holder {
    int lane = 0;
    int element = 0;
};
using Holders = std::array<std::array<Holder, depth>, depth>;

constexpr Holders holdersOf(const FragmentLayout& layout, int elements) {
    Holders holders{};
    for (int lane = 0; lane < 32; ++lane)
        for (int element = 0; element < elements; ++element)
            holders[coordinateOf(layout.row, lane, element)][coordinateOf(layout.column, lane, element)] = {lane,
                                                                                                            element};
    return holders;
}

uint16_t elementOf(const LaneWords& words, int element) {
    return static_cast<uint16_t>(words[element / 2] >> 16 * (element % 2));
}

float widened(uint16_t bits, bool isBFloat16) {
    if (isBFloat16)
        return std::bit_cast<float>(uint32_t{bits} << 16);
    // A half's fields, moved into a float's, make a number that is 2¹¹² times too small.
    const uint32_t magnitude = (bits & 0x7fffU) << 13;
    const bool isFinite = (bits & 0x7c00U) != 0x7c00U;
    const float value =
        isFinite ? std::bit_cast<float>(magnitude) * 0x1p112F : std::bit_cast<float>(magnitude | 0x7f800000U);
    return bits >> 15 != 0 ? -value : value;
}

/// Tensor cores truncate their sums, where other instructions round to nearest.
float truncated(double sum) {
    const auto nearest = static_cast<float>(sum);
    return std::isfinite(nearest) && std::abs(nearest) > std::abs(sum) ? std::nextafter(nearest, 0.0F) : nearest;
}

using Line = std::array<float, depth>;

/// Reads one row of a left operand, or one column of a right operand, through a wgmma's descriptor.
Line readLine(uint64_t descriptor, int line, bool isTransposed, bool isBFloat16) {
    const auto field = [&](int shift) { return 16 * static_cast<unsigned>(descriptor >> shift & 0x3fff); };
    if (descriptor >> 62 == 0)
        fail("Only swizzled operands of wgmma are emulated");
    const unsigned rowBytes = 256 >> (descriptor >> 62);
    const unsigned panelBytes = field(16);
    const unsigned eightRowsBytes = field(32);
    Line values{};
    for (int k = 0; k < depth; ++k) {
        const unsigned row = isTransposed ? k : line;
        const unsigned byte = 2 * (isTransposed ? line : k);
        const unsigned address =
            field(0) + row / 8 * eightRowsBytes + row % 8 * rowBytes + byte / rowBytes * panelBytes + byte % rowBytes;
        const unsigned char* element = emulatedShared() + swizzledAddress(address, rowBytes);
        if (!isShared(element))
            fail("wgmma is out of bounds");
        values[k] = widened(*reinterpret_cast<const uint16_t*>(element), isBFloat16);
    }
    return values;
}

struct PendingProduct {
    EmulatedProduct product;
    std::array<Line, 2> leftRows{}; ///< These are the thread's two rows, if the left operand came from registers.
    int group = 0;
};

struct ProductQueue {
    std::deque<PendingProduct> products;
    int committedGroups = 0;
};

ProductQueue& runningThreadsQueue() {
    static std::map<std::pair<const void*, unsigned>, ProductQueue> queues;
    return queues[{emulatedShared(), threadIdx.x}];
}

void complete(PendingProduct pending) {
    constexpr int warpgroupThreads = 128;
    const EmulatedProduct& product = pending.product;
    const int thread = static_cast<int>(threadIdx.x) % warpgroupThreads;
    for (int half = 0; half < 2 && !product.leftWords; ++half)
        pending.leftRows[half] = readLine(product.left, coordinateOf(sumFragment.row, thread, 2 * half),
                                          product.transposesLeft, product.isBFloat16);
    for (int element = 0; element < product.count; ++element) {
        const Line column = readLine(product.right, coordinateOf(sumFragment.column, thread, element),
                                     product.transposesRight, product.isBFloat16);
        double sum = product.accumulates ? product.sums[element] : 0;
        for (int k = 0; k < depth; ++k)
            sum += double{pending.leftRows[element / 2 % 2][k]} * column[k];
        product.sums[element] = truncated(sum);
    }
}

} // namespace
} // namespace fuselens::emulator

using namespace fuselens;
using namespace fuselens::emulator;

void emulatedLoadMatrices(unsigned* words, const void* row, bool transposed) {
    constexpr int rowBytes = 16;
    if (!isShared(row) || reinterpret_cast<uintptr_t>(row) % rowBytes != 0)
        fail("ldmatrix reads rows of shared memory that are aligned to 16 bytes");
    if (__asan_region_is_poisoned(const_cast<void*>(row), rowBytes))
        fail("ldmatrix is out of bounds, or its row awaits a copy");
    LaneWords mine{};
    std::memcpy(mine.data(), row, rowBytes);
    const WarpWords& rows = gatherFromWarp(mine);
    const unsigned lane = emulatedLane();
    for (unsigned matrix = 0; matrix < 4; ++matrix) {
        const LaneWords* pair = &rows[8 * matrix + 2 * (lane % 4)];
        const int column = static_cast<int>(lane / 4);
        words[matrix] = transposed ? elementOf(pair[0], column) | unsigned{elementOf(pair[1], column)} << 16
                                   : rows[8 * matrix + lane / 4][lane % 4];
    }
}

void emulatedMultiplyFragments(float* sums, const unsigned* left, const unsigned* right, bool isBFloat16) {
    constexpr int leftElements = 8;
    static constexpr Holders leftHolders = holdersOf(sumFragment, leftElements);
    static constexpr Holders rightHolders = holdersOf(rightFragment, 4);
    const WarpWords& warp = gatherFromWarp({left[0], left[1], left[2], left[3], right[0], right[1]});
    const int lane = static_cast<int>(emulatedLane());
    for (int element = 0; element < 4; ++element) {
        const int row = coordinateOf(sumFragment.row, lane, element);
        const int column = coordinateOf(sumFragment.column, lane, element);
        double sum = sums[element];
        for (int k = 0; k < depth; ++k) {
            const Holder a = leftHolders[row][k];
            const Holder b = rightHolders[k][column];
            sum += double{widened(elementOf(warp[a.lane], a.element), isBFloat16)} *
                   widened(elementOf(warp[b.lane], leftElements + b.element), isBFloat16);
        }
        sums[element] = truncated(sum);
    }
}

void emulatedMultiplyTiles(EmulatedProduct product) {
    PendingProduct pending{.product = product, .group = runningThreadsQueue().committedGroups};
    if (const unsigned* words = product.leftWords) {
        static constexpr Holders leftHolders = holdersOf(sumFragment, 8);
        const WarpWords& warp = gatherFromWarp({words[0], words[1], words[2], words[3]});
        for (int half = 0; half < 2; ++half) {
            for (int k = 0; k < depth; ++k) {
                const Holder holder = leftHolders[emulatedLane() / 4 + 8 * half][k];
                pending.leftRows[half][k] = widened(elementOf(warp[holder.lane], holder.element), product.isBFloat16);
            }
        }
    }
    runningThreadsQueue().products.push_back(pending);
}

void emulatedProductsCommit() {
    ++runningThreadsQueue().committedGroups;
}

void emulatedProductsWait(int groupsLeftPending) {
    ProductQueue& queue = runningThreadsQueue();
    for (; !queue.products.empty() && queue.products.front().group < queue.committedGroups - groupsLeftPending;
         queue.products.pop_front())
        complete(queue.products.front());
    gatherFromWarp({}); // No lane goes on, to release an operand, before all have read it.
}
