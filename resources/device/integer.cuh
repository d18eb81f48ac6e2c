// Integer arithmetic that is defined for all operands: overflow wraps, and division by zero gives 0.
template <class T>
__device__ __forceinline__ T wrappingAdd(T a, T b) {
    return T(0ULL + a + b);
}
template <class T>
__device__ __forceinline__ T wrappingSub(T a, T b) {
    return T(0ULL + a - b);
}
template <class T>
__device__ __forceinline__ T wrappingMul(T a, T b) {
    return T(1ULL * a * b);
}
template <class T>
__device__ __forceinline__ T wrappingNeg(T a) {
    return T(0ULL - a);
}
template <class T>
__device__ __forceinline__ T truncatedQuotient(T a, T b) {
    return b == 0 ? T(0) : b == T(-1) ? wrappingNeg(a) : T(a / b);
}
template <class T>
__device__ __forceinline__ T truncatedRemainder(T a, T b) {
    return b == 0 || b == T(-1) ? T(0) : T(a % b);
}
