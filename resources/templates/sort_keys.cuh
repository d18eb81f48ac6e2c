// Unsigned keys that compare as the values do, with NaN greatest and both zeros equal.
__device__ __forceinline__ unsigned orderedBits(float x) {
    const unsigned bits = __float_as_uint(x);
    return x != x ? ~0u : x < 0 ? ~bits : bits | 1u << 31;
}
__device__ __forceinline__ unsigned long long orderedBits(double x) {
    const unsigned long long bits = __double_as_longlong(x);
    return x != x ? ~0ull : x < 0 ? ~bits : bits | 1ull << 63;
}
__device__ __forceinline__ unsigned orderedBits(int x) {
    return unsigned(x) ^ 1u << 31;
}
__device__ __forceinline__ unsigned long long orderedBits(long long x) {
    return static_cast<unsigned long long>(x) ^ 1ull << 63;
}
