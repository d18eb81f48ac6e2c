// Vectors that may hang over an end of their row. `mask` has a bit for each lane that is inside it.
template <int lanes, class Index>
__device__ __forceinline__ unsigned lanesWithin(Index first, Index begin, Index end) {
    const auto lanesBefore = [first](Index limit) {
        const Index distance = (limit > first ? limit : first) - first;
        return unsigned(distance < lanes ? distance : lanes);
    };
    unsigned mask = (1u << lanesBefore(end)) - (1u << lanesBefore(begin));
#ifdef __CUDA_ARCH__
    // This hides where the mask came from. CUDA 13.0 would otherwise compute it again at each use, and its assembler
    // has been seen to take a part of one such copy from a branch that had not run.
    asm("" : "+r"(mask));
#endif
    return mask;
}

// A vector's offset wraps around where its first lanes lie before the tensor.
template <class T, class Index>
__device__ __forceinline__ T* elementAt(T* tensor, Index offset) {
    return sizeof(Index) == 4 ? tensor + int(offset) : tensor + static_cast<long long>(offset);
}

// Lanes of the next row are loaded and ignored. Only at the ends of the tensor's `span` must lanes be left out.
template <int lanes, int width, class T, class Index>
__device__ __forceinline__ Pack<T, lanes> loadEdge(const T* tensor, Index first, Index span, unsigned mask) {
    const T* from = elementAt(tensor, first);
    if (first <= span - lanes)
        return loadPack<lanes, width>(from);
    Pack<T, lanes> pack = {};
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane)
        if (mask >> lane & 1)
            pack.set(lane, from[lane]);
    return pack;
}

template <int width, class T, int lanes, class Index>
__device__ __forceinline__ void storeEdge(T* tensor, Index first, const Pack<T, lanes>& pack, unsigned mask) {
    T* to = elementAt(tensor, first);
    if (mask == (1u << lanes) - 1)
        return storePack<width>(to, pack);
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane)
        if (mask >> lane & 1)
            to[lane] = pack.get(lane);
}
