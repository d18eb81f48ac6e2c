// loadRuns, as copies into shared memory that run while the thread goes on.
template <int width, class T, int lanes, class Index>
__device__ __forceinline__ void copyRunsAsync(Pack<T, lanes>* to, const T* tensor, Index first, Index second,
                                              unsigned firstRun, unsigned mask) {
#pragma unroll
    for (int lane = 0; lane < lanes; lane += width) {
        Pack<T, width>* const piece = reinterpret_cast<Pack<T, width>*>(to) + lane / width;
        if (mask >> lane & 1)
            copyAsync<width>(piece, elementAt(tensor, firstRun >> lane & 1 ? first : second) + lane);
        else
            *piece = {};
    }
}
