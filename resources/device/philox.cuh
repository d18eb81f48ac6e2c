// Philox4x32-10. A call gives the uniform random numbers in [0, 1) of elements 4 * group to 4 * group + 3.
struct Draws {
    float value[4];
};

// In plain C++, CUDA 13.0 multiplies 64 bits by 32, and spends a third of Philox's instructions on adding zeros.
__device__ __forceinline__ unsigned long long wideProduct(unsigned a, unsigned b) {
#ifdef __CUDA_ARCH__
    unsigned long long product;
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
    return product;
#else
    return 1ULL * a * b;
#endif
}

__device__ __forceinline__ Draws philoxUniform(long long seed, long long offset, unsigned long long group) {
    unsigned a = unsigned(group), b = unsigned(group >> 32), c = unsigned(offset), d = unsigned(offset >> 32);
#pragma unroll
    for (unsigned round = 0; round < 10; ++round) {
        const unsigned long long first = wideProduct(a, 0xD2511F53u), second = wideProduct(c, 0xCD9E8D57u);
        a = unsigned(second >> 32) ^ b ^ (unsigned(seed) + round * 0x9E3779B9u);
        b = unsigned(second);
        c = unsigned(first >> 32) ^ d ^ (unsigned(seed >> 32) + round * 0xBB67AE85u);
        d = unsigned(first);
    }
    return {{float(a >> 8) * 0x1p-24f, float(b >> 8) * 0x1p-24f, float(c >> 8) * 0x1p-24f, float(d >> 8) * 0x1p-24f}};
}
