// The blocks of a cluster write into each other's shared memory. None may do so before all have started.
__device__ __forceinline__ void announceStart() {
#ifdef __CUDA_ARCH__
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#endif
}
__device__ __forceinline__ void awaitCluster() {
#ifdef __CUDA_ARCH__
    asm volatile("barrier.cluster.wait;" ::: "memory");
#else
    emulatedClusterSync();
#endif
}
__device__ __forceinline__ void syncCluster() {
#ifdef __CUDA_ARCH__
    asm volatile("barrier.cluster.arrive;" ::: "memory");
#endif
    awaitCluster();
}

// The same place in the shared memory of another block of the cluster.
template <class T>
__device__ __forceinline__ T* inBlock(T* own, unsigned block) {
    void* place = own;
#ifdef __CUDA_ARCH__
    asm("mapa.u64 %0, %0, %1;" : "+l"(place) : "r"(block));
#else
    place = emulatedClusterShared(place, block);
#endif
    return static_cast<T*>(place);
}

// Posts a warp's state to every block. `thread` counts threads through the whole cluster.
template <int blocks, class State>
__device__ __forceinline__ void postToCluster(State state, State* slots, unsigned thread) {
    state.template combine<32>();
    if (thread % 32 < blocks)
        *inBlock(slots + thread / 32, thread % 32) = state;
}

// Merges `count` layers of states, each with one for every row, into the layer `merged` of every block.
template <int count, int rows, int threads, int blocks, class State>
__device__ __forceinline__ void postLayersToCluster(const State* layers, State* merged) {
    for (unsigned row = threadIdx.x; row < rows; row += threads) {
        const State state = mergeStates<count>(layers + row, rows);
#pragma unroll
        for (unsigned block = 0; block < blocks; ++block)
            *inBlock(merged + row, block) = state;
    }
}
