// Gives the copy floats in [1, 2) with random mantissas to move, since constant data takes less power than real data.
extern "C" __global__ void __launch_bounds__(256, 1) fuselens_scramble(unsigned* __restrict__ words, long long count) {
    const long long i = blockIdx.x * 256LL + threadIdx.x;
    if (i >= count)
        return;
    const unsigned long long mixed = i * 0x9E3779B97F4A7C15ULL;
    words[i] = 0x3F800000 | (mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9ULL >> 41;
}
