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
    __device__ __forceinline__ void add(T (&terms)[lanes], unsigned mask = (1u << lanes) - 1) {
        blankLanes(terms, mask, lowestOf<T>());
        raise(maximum(peak, foldLanes<Greatest<T>>(terms)));
#pragma unroll
        for (T& term : terms)
            term = power(term - peak);
        total += foldLanes<Adding<T>>(terms);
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

    // Of a count that is at least 1.
    static __device__ __forceinline__ T inverse(T number) {
        if constexpr (sizeof(T) == 4 && fast)
            return flushedReciprocal(number);
        else
            return 1 / number;
    }
    __device__ __forceinline__ void merge(SquaredDeviations other) {
        const T gap = other.mean - mean;
        const T step = gap * (count == 0 ? 1 : other.count * inverse(count + other.count));
        squares += other.squares + count * step * gap;
        mean += step;
        count += other.count;
    }
    // Columns that advance together are told the new count, and so share its inverse.
    __device__ __forceinline__ void add(T term, T newCount) {
        const T gap = term - mean;
        mean += gap * inverse(count = newCount);
        squares += gap * (term - mean);
    }
    __device__ __forceinline__ void add(T term) { add(term, count + 1); }
    template <int lanes>
    __device__ __forceinline__ void add(T (&terms)[lanes], unsigned mask = (1u << lanes) - 1) {
        const bool isWhole = mask == (1u << lanes) - 1;
        const T number = isWhole ? lanes : __popc(mask);
        blankLanes(terms, mask, T(0));
        const T centre = foldLanes<Adding<T>>(terms) * (isWhole ? T(1) / lanes : inverse(number));
        blankLanes(terms, mask, centre);
        T own = 0;
#pragma unroll
        for (const T term : terms)
            own += (term - centre) * (term - centre);
        merge({number, centre, own});
    }
    template <int threads, int stride = 1>
    __device__ __forceinline__ void combine() {
        const T number = foldThreads<Adding<T>, threads, stride>(count);
        const T centre = foldThreads<Adding<T>, threads, stride>(count * mean) * inverse(number < 1 ? 1 : number);
        squares = foldThreads<Adding<T>, threads, stride>(squares + count * (mean - centre) * (mean - centre));
        count = number;
        mean = centre;
    }
    __device__ __forceinline__ T result() const { return squares; }
};
