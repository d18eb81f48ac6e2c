// The 16-bit floating types, and convert<To>(x) between any two element types. Narrowing rounds to nearest even.
struct Half {
    unsigned short bits;
};
struct BFloat16 {
    unsigned short bits;
};

template <class T>
__device__ __forceinline__ T widen(T x) {
    return x;
}
__device__ __forceinline__ float widen(BFloat16 x) {
    return __uint_as_float(unsigned(x.bits) << 16);
}
__device__ __forceinline__ float widen(Half x) {
#ifdef __CUDA_ARCH__
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
#else
    return __builtin_bit_cast(_Float16, x.bits);
#endif
}

// Two floats narrowed into one word, `low` first in memory. The last argument only names the type.
__device__ __forceinline__ unsigned narrowPair(float low, float high, Half) {
    unsigned pair;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#elif defined(__CUDA_ARCH__)
    asm("{.reg .b16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
        : "=r"(pair)
        : "f"(low), "f"(high));
#else
    const _Float16 both[] = {_Float16(low), _Float16(high)};
    __builtin_memcpy(&pair, both, 4);
#endif
    return pair;
}
__device__ __forceinline__ unsigned narrowPair(float low, float high, BFloat16) {
#if __CUDA_ARCH__ >= 800
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    const auto rounded = [](float x) {
        const unsigned bits = __float_as_uint(x);
        return x != x ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
    };
    return rounded(low) | rounded(high) << 16;
#endif
}

// Of the two floats around x, this is the one whose last bit is set. Narrowing that float rounds as narrowing x itself
// would, whereas the nearest float could land on a tie.
template <class From>
__device__ __forceinline__ float roundedToOdd(From x) {
    if constexpr (sizeof(From) == 1 || (sizeof(From) == 4 && From(0.5) != 0))
        return x;
    else if constexpr (From(0.5) != 0)
        return __float_as_uint(__double2float_rd(x)) & 1 ? __double2float_rd(x) : __double2float_ru(x);
    else
        return __float_as_uint(__ll2float_rd(x)) & 1 ? __ll2float_rd(x) : __ll2float_ru(x);
}

template <class From>
__device__ __forceinline__ Half narrow(From x, Half type) {
    return {static_cast<unsigned short>(narrowPair(roundedToOdd(x), 0.0f, type))};
}
// In the high half of a word, with zeros below it, the result is already the float that widening it would give.
template <class From>
__device__ __forceinline__ BFloat16 narrow(From x, BFloat16 type) {
    const unsigned pair = narrowPair(0.0f, roundedToOdd(x), type);
#ifdef __CUDA_ARCH__
    __builtin_assume((pair & 0xffffu) == 0);
#endif
    return {static_cast<unsigned short>(pair >> 16)};
}
// A float becomes an integer by truncation; overflow saturates, and NaN gives 0.
template <class From, class To>
__device__ __forceinline__ To narrow(From x, To) {
    if constexpr (From(0.5) == 0.5 && To(0.5) == 0) {
        constexpr To highest = To((1ULL << (8 * sizeof(To) - 1)) - 1);
        return x != x ? 0 : x >= From(highest) ? highest : x <= From(~highest) ? ~highest : To(x);
    } else {
        return To(x);
    }
}

template <class To, class From>
__device__ __forceinline__ To convert(From x) {
    return narrow(widen(x), To{});
}
