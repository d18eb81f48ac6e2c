// Eight 16-bit elements from any offset: two aligned vectors, moved down by whole words and then by half a word.
// Lanes outside the tensor's `span` are zero.
template <class T, class Index>
__device__ __forceinline__ Pack<T, 8> loadUnaligned(const T* tensor, Index first, Index span) {
    const unsigned past = (unsigned(reinterpret_cast<unsigned long long>(tensor) / 2) + unsigned(first)) % 8;
    const Index start = first - past;
    Pack<T, 8> pack = {};
    if (span < 16 || start > span - 16) {
#pragma unroll
        for (int lane = 0; lane < 8; ++lane)
            if (Index(first + lane) < span)
                pack.set(lane, elementAt(tensor, first)[lane]);
        return pack;
    }
    Pack<T, 16> both = loadPack<16, 8>(tensor + start);
    unsigned(&words)[8] = both.words;
#pragma unroll
    for (int i = 0; i < 6; ++i)
        words[i] = past & 4 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; ++i)
        words[i] = past & 2 ? words[i + 1] : words[i];
#pragma unroll
    for (int i = 0; i < 4; ++i)
        pack.words[i] = (static_cast<unsigned long long>(words[i + 1]) << 32 | words[i]) >> past % 2 * 16;
    return pack;
}
