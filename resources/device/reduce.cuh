// The running state of a reduction. Each kind can add terms, merge another state, and combine itself over `count`
// threads of a warp that lie `stride` apart, which leaves the same bits in all of them. The order of these steps is
// fixed, so every run gives the same result.
template <class T>
__device__ __forceinline__ T lowestOf() {
    if constexpr (T(0.5) == 0)
        return T(1ULL << (8 * sizeof(T) - 1));
    else
        return -T(__uint_as_float(0x7f800000u));
}

template <class T>
struct Adding {
    static __device__ __forceinline__ T identity() { return 0; }
    static __device__ __forceinline__ T apply(T a, T b) {
        if constexpr (T(0.5) == 0)
            return T(0ULL + a + b);
        else
            return roundedAdd(a, b);
    }
};
template <class T>
struct Multiplying {
    static __device__ __forceinline__ T identity() { return 1; }
    static __device__ __forceinline__ T apply(T a, T b) {
        if constexpr (T(0.5) == 0)
            return T(1ULL * a * b);
        else
            return roundedMul(a, b);
    }
};
template <class T>
struct Greatest {
    static __device__ __forceinline__ T identity() { return lowestOf<T>(); }
    static __device__ __forceinline__ T apply(T a, T b) { return maximum(a, b); }
};
template <class T>
struct Least {
    static __device__ __forceinline__ T identity() { return -(lowestOf<T>() + 1); }
    static __device__ __forceinline__ T apply(T a, T b) { return minimum(a, b); }
};

// Replaces the terms whose bits are not set in `mask`. Most vectors have none.
template <class T, int lanes>
__device__ __forceinline__ void blankLanes(T (&terms)[lanes], unsigned mask, T blank) {
    if (mask == (1u << lanes) - 1)
        return;
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane)
        terms[lane] = mask >> lane & 1 ? terms[lane] : blank;
}

template <class Rule, class T, int lanes>
__device__ __forceinline__ T foldLanes(const T (&terms)[lanes]) {
    T total = terms[0];
#pragma unroll
    for (int lane = 1; lane < lanes; ++lane)
        total = Rule::apply(total, terms[lane]);
    return total;
}

template <class Rule, int count, int stride, class T>
__device__ __forceinline__ T foldThreads(T total) {
#pragma unroll
    for (int distance = stride; distance < count * stride; distance *= 2)
        total = Rule::apply(total, __shfl_xor_sync(0xffffffffu, total, distance));
    return total;
}

// A product that a sum adds with one fused multiply-add.
template <class T>
struct Factors {
    T left, right;
};

template <class T, class Rule>
struct Fold {
    T total = Rule::identity();

    __device__ __forceinline__ void add(T term) { total = Rule::apply(total, term); }
    template <int lanes>
    __device__ __forceinline__ void add(T (&terms)[lanes], unsigned mask = (1u << lanes) - 1) {
        blankLanes(terms, mask, Rule::identity());
        add(foldLanes<Rule>(terms));
    }
    __device__ __forceinline__ void add(Factors<T> term) { total = fma(term.left, term.right, total); }
    template <int lanes>
    __device__ __forceinline__ void add(Factors<T> (&terms)[lanes], unsigned mask = (1u << lanes) - 1) {
        blankLanes(terms, mask, Factors<T>{});
        Fold own;
#pragma unroll
        for (const Factors<T> term : terms)
            own.add(term);
        merge(own);
    }
    __device__ __forceinline__ void merge(Fold other) { add(other.total); }
    template <int count, int stride = 1>
    __device__ __forceinline__ void combine() {
        total = foldThreads<Rule, count, stride>(total);
    }
    __device__ __forceinline__ T result() const { return total; }
};
template <class T>
using Sum = Fold<T, Adding<T>>;
template <class T>
using Product = Fold<T, Multiplying<T>>;
template <class T>
using Maximum = Fold<T, Greatest<T>>;
template <class T>
using Minimum = Fold<T, Least<T>>;

// The merge of `count` states that lie `stride` apart, as a tree, so that the merges overlap.
template <int count, class State>
__device__ __forceinline__ State mergeStates(const State* states, int stride) {
    if constexpr (count == 1) {
        return states[0];
    } else {
        State merged = mergeStates<count / 2>(states, stride);
        merged.merge(mergeStates<count - count / 2>(states + count / 2 * stride, stride));
        return merged;
    }
}
