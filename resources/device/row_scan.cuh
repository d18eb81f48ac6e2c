// Turns each thread's `lanes` neighbours of a row into running totals of that row, which `rowThreads` threads share in
// order. Every thread of the block must call it. `warpTotals` has a slot for each warp, and is unused if a row group is
// one warp or less.
template <int rowThreads, int lanes, class T, class Join>
__device__ __forceinline__ void scanRow(T (&values)[lanes], T* warpTotals, Join join) {
    constexpr int width = rowThreads < 32 ? rowThreads : 32;
    const int place = threadIdx.x % width;
#pragma unroll
    for (int lane = 1; lane < lanes; ++lane)
        values[lane] = join(values[lane - 1], values[lane]);
    T upToMine = values[lanes - 1];
#pragma unroll
    for (int distance = 1; distance < width; distance *= 2) {
        const T earlier = __shfl_up_sync(0xffffffffu, upToMine, distance, width);
        if (place >= distance)
            upToMine = join(earlier, upToMine);
    }
    T before = __shfl_up_sync(0xffffffffu, upToMine, 1, width);
    bool isFirst = place == 0;
    if constexpr (rowThreads > 32) {
        if (place == 31)
            warpTotals[threadIdx.x / 32] = upToMine;
        __syncthreads();
        for (int warp = threadIdx.x / 32; warp % (rowThreads / 32) > 0; --warp, isFirst = false)
            before = isFirst ? warpTotals[warp - 1] : join(warpTotals[warp - 1], before);
    }
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane)
        if (!isFirst)
            values[lane] = join(before, values[lane]);
}
