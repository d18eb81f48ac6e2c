// Arithmetic that is rounded as written. The compiler may contract a plain a * b + c in one place and not in another,
// which would give one value two results. It never contracts these, whatever its options.
__device__ __forceinline__ float roundedAdd(float a, float b) {
    return __fadd_rn(a, b);
}
__device__ __forceinline__ double roundedAdd(double a, double b) {
    return __dadd_rn(a, b);
}
__device__ __forceinline__ float roundedSub(float a, float b) {
    return __fsub_rn(a, b);
}
__device__ __forceinline__ double roundedSub(double a, double b) {
    return __dsub_rn(a, b);
}
__device__ __forceinline__ float roundedMul(float a, float b) {
    return __fmul_rn(a, b);
}
__device__ __forceinline__ double roundedMul(double a, double b) {
    return __dmul_rn(a, b);
}
