// Fast forms of math functions. Each is right for infinities, NaN, zeros and subnormals. Their errors are relative, and
// are given in units of u = 2^-24.

// The hardware's 2^x and 1/x are off by up to 4u and 2u, and treat subnormals as zero.
__device__ __forceinline__ float flushedExp2(float x) {
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return x < -126.0f ? 0.0f : exp2f(x);
#endif
}
__device__ __forceinline__ float flushedReciprocal(float x) {
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return fabsf(x) > 0x1p126f ? copysignf(0.0f, x) : 1.0f / (fabsf(x) < 0x1p-126f ? x * 0.0f : x);
#endif
}

// The error is at most (9 + 1.25|x|)u. Squaring exp(x/2) reaches subnormal results without a branch.
__device__ __forceinline__ float fastExp(float x) {
    const float root = flushedExp2(x * 0.72134752f);
    return __fmul_rn(root, root);
}
// The error is at most 2u.
__device__ __forceinline__ float fastReciprocal(float x) {
#ifdef __CUDA_ARCH__
    asm("rcp.approx.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 1.0f / x;
#endif
}
// The error is at most 4u. One correction keeps exact quotients exact, so floor(41 / 41) is 1.
__device__ __forceinline__ float fastDivide(float a, float b) {
    float rough;
#ifdef __CUDA_ARCH__
    asm("div.full.f32 %0, %1, %2;" : "=f"(rough) : "f"(a), "f"(b));
#else
    rough = a / b;
#endif
    const float corrected = fmaf(fmaf(-b, rough, a), flushedReciprocal(b), rough);
    return rough != 0.0f && fabsf(corrected) <= 0x1.fffffep127f ? corrected : rough;
}
// The error is at most (7 + 1.25|x|)u, and a result below 2^-126 becomes 0.
__device__ __forceinline__ float fastSigmoid(float x) {
    return flushedReciprocal(__fadd_rn(1.0f, flushedExp2(x * -1.44269504f)));
}
// The error is at most 9u. This is a minimax fit of erf(x) / x by a ratio of polynomials in x^2. Beyond |x| = 4 the
// ratio is held constant, and the clamp gives +-1.
__device__ __forceinline__ float fastErf(float x) {
    const float square = fminf(x * x, 16.0f);
    const float aboveTerms[] = {2.0359232e-6f, 2.8475843e-4f, 3.7902065e-3f, 0.052821837f, 0.19106895f, 1.1283791f};
    const float belowTerms[] = {3.7939e-5f, 1.16725e-3f, 0.015018825f, 0.11436979f, 0.50266314f, 1.0f};
    float above = aboveTerms[0], below = belowTerms[0];
#pragma unroll
    for (int i = 1; i < 6; ++i) {
        above = fmaf(above, square, aboveTerms[i]);
        below = fmaf(below, square, belowTerms[i]);
    }
    float ratio = x * (above * flushedReciprocal(below));
#if __CUDA_ARCH__ >= 860
    asm("min.NaN.xorsign.abs.f32 %0, %0, 0f3F800000;" : "+f"(ratio)); // It limits the magnitude, and keeps the sign.
    return ratio;
#else
    return maximum(minimum(ratio, 1.0f), -1.0f);
#endif
}
