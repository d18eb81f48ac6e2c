// Reductions that replace two dependent ones and need one pass. With `fast`, floats use the hardware's exp2 and 1/x.

// The sum of exp(x - max x). The total is rescaled whenever the maximum so far rises.
template <class T, bool fast>
struct SumExp {
    // Finite, so that a run of -inf adds zeros rather than NaN.
    T peak = sizeof(T) == 4 ? T(-0x1.fffffep127f) : T(-0x1.fffffffffffffp1023);
    T total = 0;

    static __device__ __forceinline__ T power(T x) {
        if constexpr (sizeof(T) == 8)
            return exp(x);
        else
            return fast ? flushedExp2(x * 1.44269504f) : expf(x);
    }
    __device__ __forceinline__ void raise(T height) {
        total *= power(peak - height);
        peak = height;
    }
    __device__ __forceinline__ void add(T term) {
        const T ratio = power(term > peak ? peak - term : term - peak);
        total = term > peak ? total * ratio + 1 : total + ratio;
        peak = maximum(peak, term);
    }
    template <int lanes>
    __device__ __forceinline__ void add(const T (&terms)[lanes], unsigned mask = ~0u) {
        raise(maximum(peak, foldLanes<Greatest<T>>(terms, mask)));
        T powers[lanes];
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane)
            powers[lane] = power(terms[lane] - peak);
        total += foldLanes<Adding<T>>(powers, mask);
    }
    __device__ __forceinline__ void merge(SumExp other) {
        raise(maximum(peak, other.peak));
        total += other.total * power(other.peak - peak);
    }
    template <int count, int stride = 1>
    __device__ __forceinline__ void combine() {
        raise(foldThreads<Greatest<T>, count, stride>(peak));
        total = foldThreads<Adding<T>, count, stride>(total);
    }
    __device__ __forceinline__ T largest() const { return total == 0 ? lowestOf<T>() : peak; }
    // An infinite maximum gives NaN, as subtracting it from itself would have.
    __device__ __forceinline__ T result() const { return total + (largest() - largest()); }
};

// The sum of (x - mean x)^2, by Chan's rule for merging counts, means and sums of squares.
template <class T, bool fast>
struct SquaredDeviations {
    T count = 0;
    T mean = 0;
    T squares = 0;

    static __device__ __forceinline__ T inverse(T number) {
        if constexpr (sizeof(T) == 4 && fast)
            return flushedReciprocal(fmaxf(number, 1));
        else
            return 1 / (number < 1 ? 1 : number);
    }
    __device__ __forceinline__ void merge(SquaredDeviations other) {
        const T gap = other.mean - mean;
        const T step = gap * (count == 0 ? 1 : other.count * inverse(count + other.count));
        squares += other.squares + count * step * gap;
        mean += step;
        count += other.count;
    }
    __device__ __forceinline__ void add(T term) { merge({1, term, 0}); }
    template <int lanes>
    __device__ __forceinline__ void add(const T (&terms)[lanes], unsigned mask = ~0u) {
        const T number = mask == ~0u ? lanes : __popc(mask);
        const T centre = foldLanes<Adding<T>>(terms, mask) * (mask == ~0u ? T(1) / lanes : inverse(number));
        T deviations[lanes];
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane)
            deviations[lane] = (terms[lane] - centre) * (terms[lane] - centre);
        merge({number, centre, foldLanes<Adding<T>>(deviations, mask)});
    }
    template <int threads, int stride = 1>
    __device__ __forceinline__ void combine() {
        const T number = foldThreads<Adding<T>, threads, stride>(count);
        const T centre = foldThreads<Adding<T>, threads, stride>(count * mean) * inverse(number);
        squares = foldThreads<Adding<T>, threads, stride>(squares + count * (mean - centre) * (mean - centre));
        count = number;
        mean = centre;
    }
    __device__ __forceinline__ T result() const { return squares; }
};
