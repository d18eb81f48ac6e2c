// Vectors that may hang over an end of their row. `mask` has a bit for each lane that is inside it.
template <int lanes, class Index>
__device__ __forceinline__ unsigned lanesWithin(Index first, Index begin, Index end) {
    const unsigned below = first >= end ? 0 : end - first < lanes ? end - first : lanes;
    return ((1u << below) - 1) & ~0u << (first < begin ? begin - first : 0);
}

// Lanes of the next row are loaded and ignored. Only at the ends of the tensor's `span` must lanes be left out.
template <int lanes, int width, class T, class Index>
__device__ __forceinline__ Pack<T, lanes> loadEdge(const T* tensor, Index first, Index span, unsigned mask) {
    if (first <= span - lanes)
        return loadPack<lanes, width>(tensor + first);
    Pack<T, lanes> pack = {};
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane)
        if (mask >> lane & 1)
            pack.set(lane, tensor[first + lane]);
    return pack;
}

template <int width, class T, int lanes, class Index>
__device__ __forceinline__ void storeEdge(T* tensor, Index first, const Pack<T, lanes>& pack, unsigned mask) {
    if (mask == (1u << lanes) - 1)
        return storePack<width>(tensor + first, pack);
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane)
        if (mask >> lane & 1)
            tensor[first + lane] = pack.get(lane);
}
