// Starts a small tensor on its way into the cache, a 32-byte sector for each thread.
template <int elements, int threads, class T>
__device__ __forceinline__ void prefetchTensor(const T* tensor) {
#ifdef __CUDA_ARCH__
    constexpr unsigned sector = 32 / sizeof(T);
#pragma unroll
    for (unsigned first = 0; first < elements; first += threads * sector)
        if (first + threadIdx.x * sector < elements)
            asm volatile("prefetch.global.L1 [%0];" ::"l"(tensor + first + threadIdx.x * sector));
#endif
}

// A row in shared memory times a column of weights. Four sums side by side shorten the chain of dependent additions.
template <int terms, class Weights>
__device__ __forceinline__ float dotRow(const float* row, const Weights& weights) {
    constexpr int width = terms > 2 ? 4 : 1;
    float sums[4] = {};
#pragma unroll
    for (int first = 0; first < terms; first += width) {
        const auto piece = loadPack<width, width>(row + first);
#pragma unroll
        for (int i = 0; i < width; ++i)
            if (first + i < terms)
                sums[i] = fmaf(piece.get(i), convert<float>(weights.get(first + i)), sums[i]);
    }
    return __fadd_rn(__fadd_rn(sums[0], sums[1]), __fadd_rn(sums[2], sums[3]));
}
