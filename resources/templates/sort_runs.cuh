// Where a slot is kept, so that a warp meets every bank in every step.
__device__ __forceinline__ int swizzled(int slot) {
    return slot ^ (slot >> 3 & 31);
}

// Up to three steps of the network, in registers: those of the bits below `top`, in the merge into runs of `size`.
__device__ __forceinline__ void exchangeEight(Key* keys, int* places, int group, int top, int size) {
    const int bottom = top < 3 ? 0 : top - 3;
    const int first = (group >> bottom << (bottom + 3)) + (group & ((1 << bottom) - 1));
    Key key[8];
    int place[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
        key[i] = keys[swizzled(first + (i << bottom))];
        place[i] = places[swizzled(first + (i << bottom))];
    }
#pragma unroll
    for (int bit = 2; bit >= 0; --bit) {
        if (bottom + bit >= top)
            continue;
#pragma unroll
        for (int pair = 0; pair < 4; ++pair) {
            const int low = 2 * pair - pair % (1 << bit), high = low + (1 << bit);
            const Key lowKey = key[low], highKey = key[high];
            const int lowPlace = place[low], highPlace = place[high];
            const bool inOrder = (lowKey < highKey) | ((lowKey == highKey) & (lowPlace < highPlace));
            const bool stays = inOrder == (((first + (low << bottom)) & (runLength - 1) & size) == 0);
            key[low] = stays ? lowKey : highKey;
            key[high] = stays ? highKey : lowKey;
            place[low] = stays ? lowPlace : highPlace;
            place[high] = stays ? highPlace : lowPlace;
        }
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
        keys[swizzled(first + (i << bottom))] = key[i];
        places[swizzled(first + (i << bottom))] = place[i];
    }
}

// A block sorts runs of `runLength` elements with a bitonic network in shared memory. Equal keys are ordered by their
// positions, which makes the sort stable and leaves the slots past a line's end last. After a selection, `positions`
// says where each key began. Only the first `kept` of each line are written.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Element* __restrict__ x, const Index* positions, Key* sortedKeys, Position* sortedPositions) {
    extern __shared__ __align__(16) unsigned char shared[];
    Key* const keys = reinterpret_cast<Key*>(shared);
    int* const places = reinterpret_cast<int*>(keys + slots);
    constexpr Index runsPerLine = (length + runLength - 1) / runLength;
    const Index firstRun = Index(blockIdx.x) * (slots / runLength);

    for (int slot = threadIdx.x; slot < slots; slot += threads) {
        const Index run = firstRun + slot / runLength;
        const Index line = run / runsPerLine;
        const Index position = run % runsPerLine * runLength + slot % runLength;
        const bool exists = line < lines && position < length;
        keys[swizzled(slot)] =
            exists ? keyOf(x[offsetOf((line / stride * length + position) * stride + line % stride)]) : ~Key(0);
        places[swizzled(slot)] = slot % runLength;
    }
    __syncthreads();

#pragma unroll
    for (int bits = 1; 1 << bits <= runLength; ++bits) {
#pragma unroll
        for (int top = bits; top > 0; top -= 3) {
            if (threadIdx.x < slots / 8)
                exchangeEight(keys, places, threadIdx.x, top, 1 << bits);
            __syncthreads();
        }
    }

    for (int slot = threadIdx.x; slot < slots; slot += threads) {
        const Index run = firstRun + slot / runLength;
        const Index line = run / runsPerLine;
        const Index start = run % runsPerLine * runLength;
        const Index rank = start + slot % runLength;
        if (line >= lines || rank >= length || rank >= kept)
            continue;
        const Index to = (line / sortedStride * kept + rank) * sortedStride + line % sortedStride;
        const Index place = start + places[swizzled(slot)];
        sortedPositions[to] = isFirst ? place : positions[line * length + place];
        if (!isLast)
            sortedKeys[to] = keys[swizzled(slot)];
    }
}
