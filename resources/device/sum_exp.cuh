// The sum of exp(x - max x), in one pass. The total is rescaled whenever the maximum so far rises. With `fast`, floats
// use the hardware's exp2.
template <class T, bool fast>
struct SumExp {
    // The peak starts finite, so that a run of -inf adds zeros rather than NaN.
    T peak = sizeof(T) == 4 ? T(-0x1.fffffep127f) : T(-0x1.fffffffffffffp1023);
    T total = 0;

    static __device__ __forceinline__ T exponential(T gap) {
        if constexpr (sizeof(T) == 8)
            return exp(gap);
        else
            return fast ? flushedExp2(gap * 1.44269504f) : expf(gap);
    }
    static __device__ __forceinline__ T ratio(T low, T high) { return exponential(roundedSub(low, high)); }
    // Raises the peak to `height`, and adds terms that are already relative to that.
    __device__ __forceinline__ void raise(T height, T terms) {
        total = fma(total, ratio(peak, height), terms);
        peak = height;
    }
    __device__ __forceinline__ void add(T term) {
        const T scale = exponential(-fabs(roundedSub(term, peak)));
        total = term > peak ? fma(total, scale, T(1)) : roundedAdd(total, scale);
        peak = maximum(peak, term);
    }
    template <int lanes>
    __device__ __forceinline__ void add(T (&terms)[lanes], unsigned mask = (1u << lanes) - 1) {
        blankLanes(terms, mask, lowestOf<T>());
        const T height = maximum(peak, foldLanes<Greatest<T>>(terms));
#pragma unroll
        for (T& term : terms)
            term = ratio(term, height);
        raise(height, foldLanes<Adding<T>>(terms));
    }
    __device__ __forceinline__ void merge(SumExp other) {
        const T height = maximum(peak, other.peak);
        raise(height, roundedMul(other.total, ratio(other.peak, height)));
    }
    template <int count, int stride = 1>
    __device__ __forceinline__ void combine() {
        raise(foldThreads<Greatest<T>, count, stride>(peak), 0);
        total = foldThreads<Adding<T>, count, stride>(total);
    }
    __device__ __forceinline__ T largest() const { return total == 0 ? lowestOf<T>() : peak; }
    // An infinite maximum gives NaN, as subtracting it from itself would have.
    __device__ __forceinline__ T result() const { return roundedAdd(total, roundedSub(largest(), largest())); }
};
