// The 8-bit floating types, for convert<To>(x). As in nvFuser, each saturates at its largest finite value.
struct Float8E4M3 {
    unsigned char bits;
};
struct Float8E5M2 {
    unsigned char bits;
};
struct Float8E8M0 {
    unsigned char bits;
};

__device__ __forceinline__ float widen(Float8E4M3 x) {
    const unsigned magnitude = x.bits & 0x7fu;
    const float wide = magnitude == 0x7f ? __uint_as_float(0x7fc00000u) : __uint_as_float(magnitude << 20) * 0x1p120f;
    return x.bits & 0x80 ? -wide : wide;
}
__device__ __forceinline__ float widen(Float8E5M2 x) {
    return widen(Half{static_cast<unsigned short>(x.bits << 8)});
}
__device__ __forceinline__ float widen(Float8E8M0 x) {
    return __uint_as_float(x.bits == 0 ? 0x00400000u : x.bits == 0xff ? 0x7fc00000u : unsigned(x.bits) << 23);
}

template <int mantissa, int bias, unsigned largest>
__device__ __forceinline__ unsigned char float8Bits(float x) {
    constexpr int dropped = 23 - mantissa;
    const unsigned magnitude = __float_as_uint(x) & 0x7fffffffu;
    unsigned code;
    if (magnitude < (128u - bias) << 23) {
        // Adding a number whose last place is the subnormals' step rounds to that step.
        constexpr unsigned anchor = (128u - bias + dropped) << 23;
        code = __float_as_uint(__fadd_rn(fabsf(x), __uint_as_float(anchor))) - anchor;
    } else {
        code = (magnitude - ((127u - bias) << 23) + (1u << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped;
    }
    return (x != x ? 0x7f : code < largest ? code : largest) | (__float_as_uint(x) >> 24 & 0x80);
}
template <class From>
__device__ __forceinline__ Float8E4M3 narrow(From x, Float8E4M3) {
#if __CUDA_ARCH__ >= 890
    unsigned short pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(float(x)));
    return {static_cast<unsigned char>(pair)};
#else
    return {float8Bits<3, 7, 0x7e>(float(x))};
#endif
}
template <class From>
__device__ __forceinline__ Float8E5M2 narrow(From x, Float8E5M2) {
#if __CUDA_ARCH__ >= 890
    unsigned short pair;
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(float(x)));
    return {static_cast<unsigned char>(pair)};
#else
    return {float8Bits<2, 15, 0x7b>(float(x))};
#endif
}
// The magnitude is rounded up to a power of two, so that a block's scale covers all of its elements.
template <class From>
__device__ __forceinline__ Float8E8M0 narrow(From x, Float8E8M0) {
    const unsigned magnitude = __float_as_uint(float(x)) & 0x7fffffffu;
    const unsigned code = magnitude <= 0x00400000u ? 0 : (magnitude + 0x007fffffu) >> 23;
    return {static_cast<unsigned char>(magnitude > 0x7f800000u ? 0xff : code < 0xfe ? code : 0xfe)};
}
