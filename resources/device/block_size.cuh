// The compiler does not take this from the launch bounds. With it, only a thread's last vector needs a bounds check.
template <unsigned threads>
__device__ __forceinline__ void assumeBlockSize() {
#ifdef __CUDA_ARCH__
    __builtin_assume(threadIdx.x < threads);
#endif
}
