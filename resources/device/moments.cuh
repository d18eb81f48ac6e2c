// The mean and the sum of (x - mean)^2, in one pass. The terms are summed as offsets from a centre that is kept near
// their mean. The centre need not equal the mean, so unlike in Welford's method its rounding adds no error: equal terms
// give their own value and exactly 0, however large they are. With `fast`, floats use the hardware's reciprocal.
template <class T, bool fast>
struct Moments {
    T count = 0;
    T centre = 0;  // It is always finite, so that an infinite term leaves an infinite mean and not NaN.
    T offsets = 0; // The sum of x - centre.
    T squares = 0; // The sum of (x - centre)^2.

    static __device__ __forceinline__ T inverse(T number) {
        if constexpr (sizeof(T) == 4 && fast)
            return flushedReciprocal(number);
        else
            return 1 / number;
    }
    static __device__ __forceinline__ T finiteOr(T wanted, T fallback) {
        return fabs(wanted) < -lowestOf<T>() ? wanted : fallback;
    }
    // The mean of `number` terms whose offsets from `base` add up to `total`, as a centre.
    static __device__ __forceinline__ T centreOf(T base, T total, T number) {
        return finiteOr(fma(total, inverse(number), base), base);
    }
    __device__ __forceinline__ T offsetsFrom(T base) const { return fma(count, roundedSub(centre, base), offsets); }
    __device__ __forceinline__ void moveCentre(T next) {
        const T moved = offsetsFrom(next);
        squares = fma(roundedSub(centre, next), roundedAdd(offsets, moved), squares);
        offsets = moved;
        centre = next;
    }

    // Columns that advance together are told the new count, so that they take the branch together. The centre is the
    // mean of at least half of the terms, which keeps `squares` within twice the result.
    __device__ __forceinline__ void add(T term, T newCount) {
        const bool isPowerOfTwo = __float_as_uint(float(newCount)) << 9 == 0;
        if (isPowerOfTwo) {
            count = newCount - 1; // Reading each column's own count would keep a register for it.
            moveCentre(centreOf(centre, roundedAdd(offsets, roundedSub(term, centre)), newCount));
        }
        const T offset = roundedSub(term, centre);
        offsets = roundedAdd(offsets, offset);
        squares = fma(offset, offset, squares);
        count = newCount;
    }
    __device__ __forceinline__ void add(T term) { add(term, count + 1); }
    template <int lanes>
    __device__ __forceinline__ void add(T (&terms)[lanes], unsigned mask = (1u << lanes) - 1) {
        if (count == 0) {
#pragma unroll
            for (int lane = lanes - 1; lane >= 0; --lane)
                centre = mask >> lane & 1 ? terms[lane] : centre;
            centre = finiteOr(centre, 0);
        } else {
            moveCentre(centreOf(centre, offsets, count));
        }
        blankLanes(terms, mask, centre);
        T ownSquares = 0;
#pragma unroll
        for (T& term : terms) {
            term = roundedSub(term, centre);
            ownSquares = fma(term, term, ownSquares);
        }
        offsets = roundedAdd(offsets, foldLanes<Adding<T>>(terms));
        squares = roundedAdd(squares, ownSquares);
        count += mask == (1u << lanes) - 1 ? lanes : __popc(mask);
    }
    // Either state may be empty. If both are, their mean is NaN, and the centre stays where it is.
    __device__ __forceinline__ void merge(Moments other) {
        const T base = count == 0 ? other.centre : centre;
        const T common = centreOf(base, roundedAdd(offsets, other.offsetsFrom(base)), count + other.count);
        moveCentre(common);
        other.moveCentre(common);
        count += other.count;
        offsets = roundedAdd(offsets, other.offsets);
        squares = roundedAdd(squares, other.squares);
    }
    // Terms are dealt out from the first thread on, so that one has a centre if any has.
    template <int threads, int stride = 1>
    __device__ __forceinline__ void combine() {
        const T base = __shfl_sync(0xffffffffu, centre, threadIdx.x & ~((threads - 1) * stride));
        const T number = foldThreads<Adding<T>, threads, stride>(count);
        moveCentre(centreOf(base, foldThreads<Adding<T>, threads, stride>(offsetsFrom(base)), number));
        count = number;
        offsets = foldThreads<Adding<T>, threads, stride>(offsets);
        squares = foldThreads<Adding<T>, threads, stride>(squares);
    }

    template <class Result>
    __device__ __forceinline__ Result mean() const {
        return fma(Result(offsets), Result(inverse(count)), Result(centre));
    }
    // The sum of (x - mean)^2. It is infinite where finite terms overflow it, and NaN where a term is not finite.
    __device__ __forceinline__ T result() const {
        const T sum = fma(-offsets, roundedMul(offsets, inverse(count)), squares);
        return sum == sum ? fmax(sum, T(0)) : roundedSub(roundedSub(offsets, offsets), lowestOf<T>());
    }
};
