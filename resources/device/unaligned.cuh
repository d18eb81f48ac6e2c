// Eight 16-bit elements from any offset: two aligned vectors, moved down by whole words and then by half a word.
// Lanes outside the tensor's `span` are zero.
template <class T, class Index>
__device__ __forceinline__ Pack<T, 8> loadUnaligned(const T* tensor, Index first, Index span) {
    const unsigned past = (unsigned(reinterpret_cast<unsigned long long>(tensor) / 2) + unsigned(first)) % 8;
    unsigned words[8];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        const Index start = first - past + 8 * half;
        const Pack<T, 8> aligned =
            loadEdge<8, 8>(tensor, start, span, lanesWithin<8, Index>(start + 16, 16, span + 16));
#pragma unroll
        for (int i = 0; i < 4; ++i)
            words[4 * half + i] = aligned.words[i];
    }
#pragma unroll
    for (int i = 0; i < 6; ++i)
        words[i] = past & 4 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; ++i)
        words[i] = past & 2 ? words[i + 1] : words[i];
    Pack<T, 8> pack;
#pragma unroll
    for (int i = 0; i < 4; ++i)
        pack.words[i] = (static_cast<unsigned long long>(words[i + 1]) << 32 | words[i]) >> past % 2 * 16;
    return pack;
}
