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

// Posts a warp's state to every block. `thread` counts threads through the whole cluster.
template <int blocks, class State>
__device__ __forceinline__ void postToCluster(State state, State* slots, unsigned thread) {
    state.template combine<32>();
    if (thread % 32 < blocks) {
        void* slot = slots + thread / 32;
#ifdef __CUDA_ARCH__
        asm("mapa.u64 %0, %0, %1;" : "+l"(slot) : "r"(thread % 32));
#else
        slot = emulatedClusterShared(slot, thread % 32);
#endif
        *static_cast<State*>(slot) = state;
    }
}
