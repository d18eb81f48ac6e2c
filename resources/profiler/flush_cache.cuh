// Empties L2 by reading a buffer several times its size. Writing one would leave dirty lines for the next kernel to
// pay for. The buffer holds zeros, so the store never happens; it is there to keep the loads.
extern "C" __global__ void __launch_bounds__(256, 1) fuselens_flush_cache(uint4* __restrict__ zeros, long long count) {
    const long long i = blockIdx.x * 256LL + threadIdx.x;
    if (i >= count)
        return;
    const uint4 words = zeros[i];
    if (words.x | words.y | words.z | words.w)
        zeros[i].x = 0;
}
