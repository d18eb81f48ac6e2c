// Barriers for blocks whose warps have different roles, on sm_90 and later.

__device__ __forceinline__ unsigned sharedAddress(const void* pointer) {
#ifdef __CUDA_ARCH__
    return unsigned(__cvta_generic_to_shared(pointer));
#else
    return unsigned(static_cast<const unsigned char*>(pointer) - emulatedShared());
#endif
}

// An mbarrier lies in shared memory. Its phase ends, and the next begins, once it has counted its arrivals and all the
// bytes that they announced.
struct Mbarrier {
    unsigned long long state;

    // Follow this with publishMbarriers and a barrier of all who will use it.
    __device__ __forceinline__ void init(unsigned arrivals) {
#ifdef __CUDA_ARCH__
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(sharedAddress(this)), "r"(arrivals) : "memory");
#else
        emulatedMbarrierInit(this, arrivals);
#endif
    }
    __device__ __forceinline__ void arrive() {
#ifdef __CUDA_ARCH__
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(sharedAddress(this)) : "memory");
#else
        emulatedMbarrierArrive(this, 0);
#endif
    }
    // Arrives, and announces that TMA will bring this many bytes.
    __device__ __forceinline__ void arriveAndExpect(unsigned bytes) {
#ifdef __CUDA_ARCH__
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(sharedAddress(this)), "r"(bytes)
                     : "memory");
#else
        emulatedMbarrierArrive(this, bytes);
#endif
    }
    // Arrives at the same barrier in block `rank` of the cluster.
    __device__ __forceinline__ void arriveInBlock(unsigned rank) {
#ifdef __CUDA_ARCH__
        asm volatile("{.reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                     " mbarrier.arrive.shared::cluster.b64 _, [remote];}" ::"r"(sharedAddress(this)),
                     "r"(rank)
                     : "memory");
#else
        emulatedMbarrierArrive(emulatedClusterShared(this, rank), 0);
#endif
    }
    // Waits for the end of the phase with this parity. A new barrier is in phase 0, so a wait for 1 returns at once.
    __device__ __forceinline__ void wait(unsigned parity) {
#ifdef __CUDA_ARCH__
        asm volatile("{.reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
                     " @!ended bra again;}" ::"r"(sharedAddress(this)),
                     "r"(parity)
                     : "memory");
#else
        emulatedMbarrierWait(this, parity);
#endif
    }
};

// Makes new mbarriers visible to TMA and to the other blocks of the cluster.
__device__ __forceinline__ void publishMbarriers() {
#ifdef __CUDA_ARCH__
    asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

// A place in a ring of buffers, each with a "full" and an "empty" mbarrier. Whoever fills a slot first waits for
// `parity ^ 1` on its empty barrier, and whoever reads it waits for `parity` on its full one.
template <int slots>
struct RingPosition {
    unsigned slot = 0;
    unsigned parity = 0;

    __device__ __forceinline__ void advance() {
        if (++slot == slots) {
            slot = 0;
            parity ^= 1;
        }
    }
};

// A named barrier lets `threads` threads, in whole warps, meet without the rest of the block. Its number is from 1 to
// 15. Those that only arrive do not wait.
__device__ __forceinline__ void syncNamedBarrier(unsigned number, unsigned threads) {
#ifdef __CUDA_ARCH__
    asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
#else
    emulatedNamedBarrier(number, threads, true);
#endif
}
__device__ __forceinline__ void arriveAtNamedBarrier(unsigned number, unsigned threads) {
#ifdef __CUDA_ARCH__
    asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
#else
    emulatedNamedBarrier(number, threads, false);
#endif
}
