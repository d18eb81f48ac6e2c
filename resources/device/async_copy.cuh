// Copies into shared memory that take no registers and run while the thread goes on. Before sm_80 they are plain
// copies.
template <int width, class T, int lanes>
__device__ __forceinline__ void copyAsync(Pack<T, lanes>* to, const T* from) {
#if __CUDA_ARCH__ >= 800
    const unsigned address = unsigned(__cvta_generic_to_shared(to));
#pragma unroll
    for (int lane = 0; lane < lanes; lane += width)
        if constexpr (width * sizeof(T) == 16)
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address + lane * int(sizeof(T))),
                         "l"(from + lane)
                         : "memory");
        else
            asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address + lane * int(sizeof(T))),
                         "l"(from + lane), "n"(width * sizeof(T))
                         : "memory");
#elif defined(__CUDA_ARCH__)
    *to = loadPack<lanes, width>(from);
#else
    for (int lane = 0; lane < lanes; lane += width)
        emulatedCopyAsync(reinterpret_cast<T*>(to) + lane, from + lane, width * sizeof(T));
#endif
}

template <int width, class T, int lanes, class Index>
__device__ __forceinline__ void copyEdgeAsync(Pack<T, lanes>* to, const T* tensor, Index first, Index span,
                                              unsigned mask) {
    if (first <= span - lanes)
        copyAsync<width>(to, tensor + first);
    else
        *to = loadEdge<lanes, width>(tensor, first, span, mask);
}

// Ends a group of copies.
__device__ __forceinline__ void commitCopies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#elif !defined(__CUDA_ARCH__)
    emulatedCopyCommit();
#endif
}

// Waits for all but this thread's newest `pending` groups.
template <int pending>
__device__ __forceinline__ void waitForCopies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#elif !defined(__CUDA_ARCH__)
    emulatedCopyWait(pending);
#endif
}

// Waits for group `number` of this thread's newest `groups`. In an unrolled loop, only one instruction remains.
template <int groups>
__device__ __forceinline__ void waitForGroup(int number) {
    if (number == 0)
        waitForCopies<groups - 1>();
    else if constexpr (groups > 1)
        waitForGroup<groups - 1>(number - 1);
}
