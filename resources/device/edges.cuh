// Vectors that may hang over an end of their row. `mask` has a bit for each lane that is inside it.
template <int lanes, class Index>
__device__ __forceinline__ unsigned lanesWithin(Index first, Index begin, Index end) {
    const unsigned below = first >= end ? 0 : end - first < lanes ? end - first : lanes;
    const unsigned skipped = first >= begin ? 0 : begin - first < lanes ? begin - first : lanes;
    return ((1u << below) - 1) & ~0u << skipped;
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
