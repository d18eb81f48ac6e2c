// CUDA's keywords and built-in functions for the host compiler. It follows host/intrinsics.h in every translation unit
// of kernels, and includes nothing, because system headers would take longer to parse than the kernels do.
// clang-format off

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Left unsanitised, which makes them quicker to compile and to run: they touch none of a kernel's memory.
#define BUILT_IN static inline __attribute__((no_sanitize("address", "undefined")))

typedef unsigned long size_t;
constexpr int warpSize = 32;

#define VECTOR_TYPES(name, T)                                                                                          \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                                                 \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                                      \
    BUILT_IN name##2 make_##name##2(T x, T y) { return {x, y}; }                                                       \
    BUILT_IN name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTOR_TYPES(int, int)
VECTOR_TYPES(uint, unsigned)
VECTOR_TYPES(float, float)
VECTOR_TYPES(double, double)

// Barriers and shuffles. Fibers change only at these, so fences and atomics need nothing special.

#define __syncthreads() emulatedBlockSync(__LINE__)
BUILT_IN void __syncwarp(unsigned mask = ~0u) { emulatedExchange(mask, 0, 0); }
BUILT_IN void __threadfence() {}

template <class T> BUILT_IN T emulatedShuffle(unsigned mask, T value, unsigned from) {
    static_assert(sizeof(T) <= 8);
    union { unsigned long long bits; T value; } slot = {0};
    slot.value = value;
    slot.bits = emulatedExchange(mask, slot.bits, from);
    return slot.value;
}
// These take `+value`, as CUDA's overloads do: small integers are promoted, and structs are refused.
template <class T> BUILT_IN auto __shfl_sync(unsigned mask, T value, int from, int width = 32) {
    return emulatedShuffle(mask, +value, (emulatedLane() & -width) | (from & (width - 1)));
}
template <class T> BUILT_IN auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    const unsigned lane = emulatedLane();
    return emulatedShuffle(mask, +value, lane % width >= delta ? lane - delta : lane);
}
template <class T> BUILT_IN auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    const unsigned lane = emulatedLane();
    return emulatedShuffle(mask, +value, lane % width + delta < width ? lane + delta : lane);
}
template <class T> BUILT_IN auto __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
    const unsigned lane = emulatedLane();
    return emulatedShuffle(mask, +value, (lane ^ bits) / width <= lane / width ? lane ^ bits : lane);
}

BUILT_IN int __any_sync(unsigned mask, int holds) {
    for (int bits = 1; bits < warpSize; bits *= 2)
        holds |= __shfl_xor_sync(mask, holds, bits);
    return holds != 0;
}

// Memory. There are no atomics on floats, on purpose: their results would not repeat.

template <class T> static inline T __ldcg(const T* from) { return *from; }
#define memcpy __builtin_memcpy

static inline unsigned atomicAdd(unsigned* at, unsigned amount) { return (*at += amount) - amount; }
static inline unsigned atomicInc(unsigned* at, unsigned last) {
    const unsigned old = *at;
    *at = old >= last ? 0 : old + 1;
    return old;
}

// Bits and integers.

#define BIT_CAST(name, To, From) BUILT_IN To name(From x) { return __builtin_bit_cast(To, x); }
BIT_CAST(__float_as_uint, unsigned, float)
BIT_CAST(__uint_as_float, float, unsigned)
BIT_CAST(__double_as_longlong, long long, double)

BUILT_IN int __popc(unsigned x) { return __builtin_popcount(x); }

#define MIN_MAX(Result, A, B)                                                                                          \
    BUILT_IN Result min(A a, B b) { return (Result)a < (Result)b ? a : b; }                                            \
    BUILT_IN Result max(A a, B b) { return (Result)a > (Result)b ? a : b; }
#define INTEGER_FUNCTIONS(T)                                                                                           \
    MIN_MAX(T, T, T)                                                                                                   \
    MIN_MAX(unsigned T, unsigned T, unsigned T)                                                                        \
    MIN_MAX(unsigned T, T, unsigned T)                                                                                 \
    MIN_MAX(unsigned T, unsigned T, T)                                                                                 \
    BUILT_IN T abs(T x) { return x < 0 ? 0 - (unsigned T)x : x; }
INTEGER_FUNCTIONS(int)
INTEGER_FUNCTIONS(long)
INTEGER_FUNCTIONS(long long)

// Math: the C library's where it has the function, with CUDA's overload for float.

#define FROM_LIBM(name, doubles, floats, arguments)                                                                    \
    extern "C" double name doubles;                                                                                    \
    extern "C" float name##f floats;                                                                                   \
    BUILT_IN float name floats { return name##f arguments; }
#define UNARY(name) FROM_LIBM(name, (double x), (float x), (x))
#define BINARY(name) FROM_LIBM(name, (double x, double y), (float x, float y), (x, y))
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil) UNARY(cos)
UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp10) UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor)
UNARY(lgamma) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(nearbyint) UNARY(rint) UNARY(round) UNARY(sin)
UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(tgamma) UNARY(trunc)
BINARY(atan2) BINARY(copysign) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot) BINARY(nextafter) BINARY(pow)
BINARY(remainder)
FROM_LIBM(fma, (double x, double y, double z), (float x, float y, float z), (x, y, z))
FROM_LIBM(ldexp, (double x, int power), (float x, int power), (x, power))
FROM_LIBM(frexp, (double x, int* power), (float x, int* power), (x, power))

// The host compiler cannot see through `opaque`, so it contracts none of these, even where it is told to contract.
template <class T> BUILT_IN T opaque(T x) { asm("" : "+m"(x)); return x; }
#define ROUNDED(prefix, T)                                                                                             \
    BUILT_IN T prefix##add_rn(T a, T b) { return opaque(a) + opaque(b); }                                              \
    BUILT_IN T prefix##sub_rn(T a, T b) { return opaque(a) - opaque(b); }                                              \
    BUILT_IN T prefix##mul_rn(T a, T b) { return opaque(a * b); }
ROUNDED(__f, float)
ROUNDED(__d, double)

#define DIRECTED(name, From)                                                                                           \
    BUILT_IN float name##_rd(From x) { return float(x) > (long double)x ? nextafterf(x, -__builtin_inff()) : float(x); } \
    BUILT_IN float name##_ru(From x) { return float(x) < (long double)x ? nextafterf(x, __builtin_inff()) : float(x); }
DIRECTED(__double2float, double)
DIRECTED(__ll2float, long long)

#define CUDA_ONLY(name, value)                                                                                         \
    BUILT_IN double name(double x) { return value; }                                                                   \
    BUILT_IN float name##f(float x) { return name(double(x)); }                                                        \
    BUILT_IN float name(float x) { return name##f(x); }
CUDA_ONLY(rsqrt, 1 / sqrt(x))
CUDA_ONLY(erfinv, emulatedErfinv(x))
CUDA_ONLY(erfcinv, emulatedErfcinv(x))

#define FLOATING_FUNCTIONS(T)                                                                                          \
    BUILT_IN bool isnan(T x) { return __builtin_isnan(x); }                                                            \
    BUILT_IN bool isinf(T x) { return __builtin_isinf(x); }                                                            \
    BUILT_IN bool isfinite(T x) { return __builtin_isfinite(x); }                                                      \
    BUILT_IN bool signbit(T x) { return __builtin_signbit(x); }                                                        \
    BUILT_IN T abs(T x) { return fabs(x); }                                                                            \
    BUILT_IN T min(T a, T b) { return fmin(a, b); }                                                                    \
    BUILT_IN T max(T a, T b) { return fmax(a, b); }
FLOATING_FUNCTIONS(float)
FLOATING_FUNCTIONS(double)

// Calling a kernel with an array of 8-byte words. A tensor map takes 16 of them, and any other parameter one.

template <class T> BUILT_IN T emulatedParameter(const unsigned long long*& next) {
    static_assert(sizeof(T) % 8 == 0);
    T parameter;
    memcpy(&parameter, next, sizeof(T));
    next += sizeof(T) / 8;
    return parameter;
}
template <auto kernel, class... Parameters> struct EmulatedCall {
    BUILT_IN void run(const unsigned long long* next) {
        // Braces, unlike a call's parentheses, evaluate from left to right.
        EmulatedCall{emulatedParameter<Parameters>(next)...};
    }
    __attribute__((no_sanitize("address", "undefined"))) EmulatedCall(Parameters... values) { kernel(values...); }
};
template <auto kernel, class... Parameters> constexpr EmulatedKernel emulatedEntry(void (*)(Parameters...)) {
    return {EmulatedCall<kernel, Parameters...>::run, int((0 + ... + sizeof(Parameters)) / 8)};
}

/// For the namespace that holds a source, whose own functions would otherwise hide these where CUDA overloads them.
#define EMULATED_OVERLOADS using ::abs, ::min, ::max, ::isnan, ::isinf, ::isfinite, ::signbit, ::pow, ::remainder;

#undef BINARY
#undef BIT_CAST
#undef UNARY
