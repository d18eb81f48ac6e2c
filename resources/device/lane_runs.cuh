// Vectors that a pad, a cat or the end of a row cuts into one or two runs of lanes. A mask has a bit for each lane.

// The lanes below `count`, which is read as a signed number.
template <int lanes, class Index>
__device__ __forceinline__ unsigned lanesBelow(Index count) {
    int clamped;
    if constexpr (sizeof(Index) == 4)
        clamped = min(max(int(count), 0), lanes);
    else
        clamped = int(min(max(static_cast<long long>(count), 0LL), static_cast<long long>(lanes)));
    return (1u << clamped) - 1;
}

// Takes the lanes of `firstRun` from one mask, and the rest from the other.
__device__ __forceinline__ unsigned joinRuns(unsigned firstRun, unsigned first, unsigned second) {
    return (first & firstRun) | (second & ~firstRun);
}

// A lane of `firstRun` reads `tensor[first + lane]`, and any other `tensor[second + lane]`, `width` to an instruction.
// Lanes outside `mask` are zero.
template <int lanes, int width, class T, class Index>
__device__ __forceinline__ Pack<T, lanes> loadRuns(const T* tensor, Index first, Index second, unsigned firstRun,
                                                   unsigned mask) {
    Pack<T, lanes> pack = {};
#pragma unroll
    for (int lane = 0; lane < lanes; lane += width) {
        const T* from = elementAt(tensor, firstRun >> lane & 1 ? first : second) + lane;
        moveLanes<width>(pack, lane, mask >> lane & 1 ? loadPack<width, width>(from) : Pack<T, width>{}, 0);
    }
    return pack;
}

// The same where a whole run reads one element.
template <int lanes, class T, class Index>
__device__ __forceinline__ Pack<T, lanes> broadcastRuns(const T* tensor, Index first, Index second, unsigned firstRun,
                                                        unsigned mask) {
    mask &= (1u << lanes) - 1;
    const T early = mask & firstRun ? tensor[first] : T{};
    const T late = mask & ~firstRun ? tensor[second] : T{};
    Pack<T, lanes> pack = {};
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane)
        pack.set(lane, !(mask >> lane & 1) ? T{} : firstRun >> lane & 1 ? early : late);
    return pack;
}
