// The least of a value among the `team` threads that share a run.
template <class T>
__device__ __forceinline__ T leastInTeam(T value) {
#if __CUDA_ARCH__ >= 800
    if constexpr (team == 32 && sizeof(T) == 4)
        return __reduce_min_sync(0xffffffffu, value);
#endif
#pragma unroll
    for (int distance = 1; distance < team; distance *= 2) {
        const T other = __shfl_xor_sync(0xffffffffu, value, distance);
        value = other < value ? other : value;
    }
    return value;
}

// A team holds the keys of one run of a line in registers, and takes out the least `kept` times. Of equal keys the
// earliest goes first. What all the runs keep is the line of the next pass, in which `positions` says where each began.
extern "C" __global__ void __launch_bounds__(THREADS)
    KERNEL(const Element* __restrict__ x, const Index* __restrict__ positions, Key* keptKeys, Position* keptPositions) {
    constexpr int runLength = team * each;
    constexpr Index runsPerLine = (length + runLength - 1) / runLength;
    const int member = threadIdx.x % team;
    const Index run = Index(blockIdx.x) * (threads / team) + threadIdx.x / team;
    const Index line = run / runsPerLine;
    const Index start = run % runsPerLine * runLength;

    Key keys[each];
    unsigned waiting = 0; // A bit for each key that exists and has not been taken.
#pragma unroll
    for (int i = 0; i < each; ++i) {
        const Index place = start + i * team + member;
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
        const unsigned offer = slot * team + member;
        const unsigned winner = leastInTeam(least == leastInTeam(least) ? offer : ~0u);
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
