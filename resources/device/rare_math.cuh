// The remainder that has the divisor's sign, from the one that has the dividend's.
template <class T>
__device__ __forceinline__ T withDivisorSign(T remainder, T divisor) {
    if (remainder == 0 || (remainder < 0) == (divisor < 0))
        return remainder;
    if constexpr (T(0.5) != 0.5)
        return remainder + divisor;
    else
        return roundedAdd(remainder, divisor);
}

// A count that is negative, or not below the width, shifts every bit out.
template <class T>
__device__ __forceinline__ T shiftLeft(T a, T count) {
    return 0ULL + count < 8 * sizeof(T) ? T((0ULL + a) << count) : T(0);
}
template <class T>
__device__ __forceinline__ T shiftRight(T a, T count) {
    return a >> (0ULL + count < 8 * sizeof(T) ? count : 8 * sizeof(T) - 1);
}
template <class T>
__device__ __forceinline__ T shiftRightLogical(T a, T count) {
    return 0ULL + count < 8 * sizeof(T) ? T((a & (~0ULL >> (64 - 8 * sizeof(T)))) >> count) : T(0);
}

template <class T>
__device__ T integerPower(T base, T exponent) {
    if (exponent < 0 && base != 1 && base != T(-1))
        return 0;
    unsigned long long result = 1, square = base;
    for (unsigned long long rest = exponent; rest != 0; rest >>= 1, square *= square)
        result *= rest & 1 ? square : 1;
    return T(result);
}

template <class T>
__device__ T greatestCommonDivisor(T a, T b) {
    unsigned long long x = a < 0 ? 0ULL - a : a, y = b < 0 ? 0ULL - b : b;
    while (y != 0) {
        const unsigned long long rest = x % y;
        x = y;
        y = rest;
    }
    return T(x);
}
