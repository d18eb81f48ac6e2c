struct BlockSum {
    unsigned before; // The sum over the threads with lower numbers.
    unsigned total;
};

// A barrier must lie between two calls, since they share `warpSums`.
__device__ __forceinline__ BlockSum sumOverBlock(unsigned value, unsigned* warpSums) {
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    unsigned upToMine = value;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        const unsigned earlier = __shfl_up_sync(0xffffffffu, upToMine, distance);
        upToMine += lane >= distance ? earlier : 0;
    }
    if (lane == 31)
        warpSums[warp] = upToMine;
    __syncthreads();
    BlockSum sum = {upToMine - value, 0};
#pragma unroll
    for (int other = 0; other < threads / 32; ++other) {
        sum.before += other < warp ? warpSums[other] : 0;
        sum.total += warpSums[other];
    }
    return sum;
}

// A block holds one run of a line in registers, and keeps its least `kept` keys, unsorted and in their old order. It
// finds the threshold byte by byte, from histograms of the keys. Of the keys equal to it, the earliest are kept.
// What all the runs keep is the line of the next pass, in which `positions` says where each key began.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Element* __restrict__ x, const Index* __restrict__ positions, Key* __restrict__ keptKeys,
           Index* __restrict__ keptPositions) {
    extern __shared__ __align__(16) unsigned char shared[];
    Key* const staged = reinterpret_cast<Key*>(shared);
    unsigned* const warpSums = reinterpret_cast<unsigned*>(staged + threads * (each + 1));
    constexpr int runLength = threads * each;
    constexpr Index runsPerLine = (length + runLength - 1) / runLength;
    const Index line = blockIdx.x / runsPerLine;
    const Index run = blockIdx.x % runsPerLine;
    const Index start = run * runLength;
    const unsigned wanted = length - start < kept ? unsigned(length - start) : unsigned(kept);

    // The loads are coalesced and all in flight at once. The keys then change hands so that each thread has neighbours.
    Element elements[each];
#pragma unroll
    for (int i = 0; i < each; ++i) {
        const Index place = start + i * threads + threadIdx.x;
        const Index element = (line / stride * length + (place < length ? place : length - 1)) * stride + line % stride;
        elements[i] = x[offsetOf(element)];
    }
#pragma unroll
    for (int i = 0; i < each; ++i) {
        const int slot = i * threads + threadIdx.x;
        staged[slot + slot / each] = start + slot < length ? keyOf(elements[i]) : ~Key(0);
    }
    __syncthreads();
    Key keys[each];
#pragma unroll
    for (int i = 0; i < each; ++i)
        keys[i] = staged[threadIdx.x * (each + 1) + i];
    __syncthreads();

    // The keys have left shared memory, which now takes a count for each value of a digit, and then the chosen one.
    static_assert(threads == 256, "each thread looks after one value of a byte");
    unsigned* const histogram = reinterpret_cast<unsigned*>(shared);
    unsigned* const chosen = histogram + threads;
    histogram[threadIdx.x] = 0;
    __syncthreads();
    Key threshold = 0;
    unsigned missing = wanted; // So many of the keys that begin with the threshold's digits so far are kept.
#pragma unroll 1
    for (int shift = 8 * sizeof(Key) - 8; shift >= 0; shift -= 8) {
#pragma unroll
        for (int i = 0; i < each; ++i)
            if (const Key digit = (keys[i] ^ threshold) >> shift; digit < threads)
                atomicAdd(&histogram[digit], 1u);
        __syncthreads();
        const unsigned count = histogram[threadIdx.x];
        histogram[threadIdx.x] = 0;
        const unsigned before = sumOverBlock(count, warpSums).before;
        if (before < missing && missing <= before + count) {
            chosen[0] = threadIdx.x;
            chosen[1] = missing - before;
            chosen[2] = count;
        }
        __syncthreads();
        threshold |= Key(chosen[0]) << shift;
        missing = chosen[1];
        if (missing == chosen[2]) { // All of them are kept, whatever their other digits.
            threshold |= (Key(1) << shift) - 1;
            break;
        }
    }

    // The low half of a count is of the keys below the threshold, and the high half is of those equal to it.
    unsigned counts = 0;
#pragma unroll
    for (int i = 0; i < each; ++i)
        counts += keys[i] < threshold ? 1 : keys[i] == threshold ? 1 << 16 : 0;
    const BlockSum sum = sumOverBlock(counts, warpSums);
    const unsigned equalWanted = wanted - (sum.total & 0xffff);
    unsigned equal = sum.before >> 16;
    // The kept keys are packed in shared memory first, so that they leave in coalesced stores.
    unsigned* const slots = reinterpret_cast<unsigned*>(staged + kept);
    unsigned to = (sum.before & 0xffff) + (equal < equalWanted ? equal : equalWanted);
#pragma unroll
    for (int i = 0; i < each; ++i) {
        if (keys[i] < threshold || (keys[i] == threshold && equal++ < equalWanted)) {
            slots[to] = threadIdx.x * each + i;
            staged[to++] = keys[i];
        }
    }
    __syncthreads();
#pragma unroll 4
    for (unsigned rank = threadIdx.x; rank < wanted; rank += threads) {
        const Index place = start + slots[rank];
        keptPositions[line * keptLength + run * kept + rank] = isFirst ? place : positions[line * length + place];
        keptKeys[line * keptLength + run * kept + rank] = staged[rank];
    }
}
