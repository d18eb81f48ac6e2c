struct BlockSum {
    unsigned before; // The sum over the threads with lower numbers.
    unsigned total;
};

// Consecutive calls must use different `warpSums`, since one barrier does not keep them apart.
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
// finds the threshold bit by bit, counting the keys below each guess. Of the keys equal to it, the earliest are kept.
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

    // The loads are coalesced, and the keys then change hands so that each thread has neighbours.
#pragma unroll
    for (int i = 0; i < each; ++i) {
        const int slot = i * threads + threadIdx.x;
        const Index element = (line / stride * length + start + slot) * stride + line % stride;
        staged[slot + slot / each] = start + slot < length ? keyOf(x[offsetOf(element)]) : ~Key(0);
    }
    __syncthreads();
    Key keys[each];
#pragma unroll
    for (int i = 0; i < each; ++i)
        keys[i] = staged[threadIdx.x * (each + 1) + i];

    Key threshold = 0;
    int round = 0;
#pragma unroll 1
    for (Key bit = ~(~Key(0) >> 1); bit != 0; bit >>= 1) {
        unsigned below = 0;
#pragma unroll
        for (int i = 0; i < each; ++i)
            below += keys[i] < (threshold | bit);
        below = sumOverBlock(below, warpSums + round++ % 2 * (threads / 32)).total;
        if (below <= wanted)
            threshold |= bit;
        if (below == wanted)
            break;
    }

    // The low half of a count is of the keys below the threshold, and the high half is of those equal to it.
    unsigned counts = 0;
#pragma unroll
    for (int i = 0; i < each; ++i)
        counts += keys[i] < threshold ? 1 : keys[i] == threshold ? 1 << 16 : 0;
    const BlockSum sum = sumOverBlock(counts, warpSums + round % 2 * (threads / 32));
    const unsigned equalWanted = wanted - (sum.total & 0xffff);
    unsigned equal = sum.before >> 16;
    Index to = line * keptLength + run * kept + (sum.before & 0xffff) + (equal < equalWanted ? equal : equalWanted);
#pragma unroll
    for (int i = 0; i < each; ++i) {
        if (keys[i] < threshold || (keys[i] == threshold && equal++ < equalWanted)) {
            const Index place = start + threadIdx.x * each + i;
            keptPositions[to] = isFirst ? place : positions[line * length + place];
            keptKeys[to++] = keys[i];
        }
    }
}
