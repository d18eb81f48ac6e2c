// The least of a value among the `runThreads` threads that share a run.
template <class T>
__device__ __forceinline__ T leastInRun(T value) {
#if __CUDA_ARCH__ >= 800
    if constexpr (runThreads == 32 && sizeof(T) == 4)
        return __reduce_min_sync(0xffffffffu, value);
#endif
#pragma unroll
    for (int distance = 1; distance < runThreads; distance *= 2) {
        const T other = __shfl_xor_sync(0xffffffffu, value, distance);
        value = other < value ? other : value;
    }
    return value;
}

// A run's threads hold its keys in registers, and take out the least `kept` times. Of equal keys the earliest goes
// first. What all the runs keep is the line of the next pass, in which `positions` says where each began.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Element* __restrict__ x, const Index* __restrict__ positions, Key* keptKeys, Position* keptPositions) {
    constexpr int runLength = runThreads * each;
    constexpr Index runsPerLine = (length + runLength - 1) / runLength;
    const int thread = threadIdx.x % runThreads;
    const Index run = Index(blockIdx.x) * (threads / runThreads) + threadIdx.x / runThreads;
    const Index line = run / runsPerLine;
    const Index start = run % runsPerLine * runLength;

    Key keys[each];
    unsigned waiting = 0; // A bit for each key that exists and has not been taken.
#pragma unroll
    for (int i = 0; i < each; ++i) {
        const Index place = start + i * runThreads + thread;
        const bool exists = line < lines && place < length;
        keys[i] = exists ? keyOf(x[offsetOf((line / stride * length + place) * stride + line % stride)]) : 0;
        waiting |= unsigned(exists) << i;
    }

#pragma unroll 1
    for (int rank = 0; rank < kept; ++rank) {
        Key least = ~Key(0);
        int slot = each;
#pragma unroll
        for (int i = each - 1; i >= 0; --i) {
            if ((waiting >> i & 1) && keys[i] <= least) {
                least = keys[i];
                slot = i;
            }
        }
        const unsigned offer = slot * runThreads + thread;
        const unsigned winner = leastInRun(least == leastInRun(least) ? offer : ~0u);
        if (winner != offer || slot == each)
            continue;
        waiting &= ~(1u << slot);
        const Index keptPlace = run % runsPerLine * kept + rank;
        const Index to = (line / keptStride * keptLength + keptPlace) * keptStride + line % keptStride;
        keptPositions[to] = isFirst ? start + offer : positions[line * length + start + offer];
        if (runsPerLine > 1)
            keptKeys[to] = least;
    }
}
