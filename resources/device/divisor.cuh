// Divides by a size that is known only at launch, with one multiplication and one shift where indices have 32 bits. The
// host works out the reciprocal: its low word is the multiplier, and its high word the shift. Dividends are below 2^31.
template <class Index>
struct Divisor {
    Index value;
    long long reciprocal;

    friend __device__ __forceinline__ Index operator/(Index x, Divisor divisor) {
        if (sizeof(Index) > 4)
            return x / divisor.value;
        return Index(static_cast<unsigned long long>(x) * unsigned(divisor.reciprocal) >> (divisor.reciprocal >> 32));
    }
    friend __device__ __forceinline__ Index operator%(Index x, Divisor divisor) {
        return x - x / divisor * divisor.value;
    }
};
